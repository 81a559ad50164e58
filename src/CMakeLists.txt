# From the bottom up; each folder's CMakeLists.txt names the layers that it uses.
set(layers core ops backends device model import graph passes kernels runtime)
foreach(layer IN LISTS layers)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt)
    add_subdirectory(${layer})
    list(APPEND present clinfer_${layer})
  endif()
endforeach()

add_library(clinfer SHARED)
add_library(clinfer::clinfer ALIAS clinfer)
foreach(layer IN LISTS present)
  target_sources(clinfer PRIVATE $<TARGET_OBJECTS:${layer}>)
  target_link_libraries(clinfer PRIVATE ${layer})
endforeach()
target_compile_features(clinfer PUBLIC cxx_std_20)
target_include_directories(clinfer PUBLIC ${PROJECT_SOURCE_DIR}/api)
set_target_properties(clinfer PROPERTIES LINKER_LANGUAGE CXX VERSION ${PROJECT_VERSION}
                                         SOVERSION ${PROJECT_VERSION_MAJOR})
