set(kernel_root ${PROJECT_SOURCE_DIR}/kernels_cl)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/kernel_files.inc)
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS ${kernel_root}/*.cl)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${kernel_root} -DOUTPUT=${embedded} -P
          ${PROJECT_SOURCE_DIR}/tools/cmake/embed_kernels.cmake
  DEPENDS ${kernel_files} ${PROJECT_SOURCE_DIR}/tools/cmake/embed_kernels.cmake
  COMMENT "Embedding the kernels")
add_custom_target(clinfer_kernel_files DEPENDS ${embedded})

clinfer_layer(kernels USES graph SOURCES
  attention.cpp
  chained_window.cpp
  expression.cpp
  indexing.cpp
  lower.cpp
  map.cpp
  matrix_cores.cpp
  problem_name.cpp
  product_boxes.cpp
  product_configs.cpp
  product_cost.cpp
  product_kernels.cpp
  product_library.cpp
  product_problem.cpp
  product_source.cpp
  product_winograd.cpp
  reduce.cpp
  sliding_window.cpp
  source_builder.cpp
  standalone.cpp)
target_include_directories(clinfer_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(clinfer_kernels clinfer_kernel_files)
