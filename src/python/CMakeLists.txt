find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3 CONFIG REQUIRED)
find_package(nlohmann_json REQUIRED)

# The build folder holds a whole package, so that the tests need no installation.
set(package ${PROJECT_BINARY_DIR}/python/clinfer)

# The library is inside the module, so a wheel cannot meet another release of it.
nanobind_add_module(clinfer_python NB_SUPPRESS_WARNINGS arrays.cpp detecting.cpp generating.cpp models.cpp module.cpp running.cpp)
clinfer_configure(clinfer_python)
set_target_properties(clinfer_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(clinfer_python PRIVATE clinfer_detect clinfer_generate clinfer_tune clinfer_verify nlohmann_json::nlohmann_json)
target_link_options(clinfer_python PRIVATE LINKER:--exclude-libs,ALL)

file(GLOB sources CONFIGURE_DEPENDS clinfer/*.py clinfer/*.pyi clinfer/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

add_custom_target(clinfer_python_builder COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:clinfer_builder>
                                                 ${package})

file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/api/clinfer/primitives/*.hpp
     ${PROJECT_SOURCE_DIR}/api/clinfer/data_types.hpp)
add_custom_command(
  OUTPUT ${package}/primitives.py
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/write_primitives.py ${package}/primitives.py ${headers}
  DEPENDS write_primitives.py ${headers}
  COMMENT "Writing the primitives in Python")
add_custom_target(clinfer_python_primitives DEPENDS ${package}/primitives.py)
add_dependencies(clinfer_python clinfer_python_builder clinfer_python_primitives)

install(TARGETS clinfer_python LIBRARY DESTINATION clinfer COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS clinfer_builder DESTINATION clinfer COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${sources} ${package}/primitives.py DESTINATION clinfer COMPONENT python EXCLUDE_FROM_ALL)
