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
  chain_steps.cpp
  device_rates.cpp
  expression.cpp
  followers.cpp
  indexing.cpp
  kernel_files.cpp
  matrix_cores.cpp
  merge_launches.cpp
  problem_name.cpp
  records.cpp
  reduction_stages.cpp
  selector.cpp
  short_launches.cpp
  source_builder.cpp
  weights_ahead.cpp
  families/attention_cpu.cpp
  families/attention_few.cpp
  families/attention_matrix.cpp
  families/attention_portable.cpp
  families/attention_problem.cpp
  families/chain_cost.cpp
  families/chained_window_cpu.cpp
  families/chained_window_gpu.cpp
  families/cpu_tile.cpp
  families/gpu_cost.cpp
  families/gpu_tile.cpp
  families/map.cpp
  families/matrix_vector.cpp
  families/norm.cpp
  families/persistent_configs.cpp
  families/product_few_rows.cpp
  families/product_few_rows_cpu.cpp
  families/product_boxes.cpp
  families/product_cpu.cpp
  families/product_decoded.cpp
  families/product_first_layer.cpp
  families/product_library.cpp
  families/product_pair.cpp
  families/product_persistent.cpp
  families/product_problem.cpp
  families/product_source.cpp
  families/product_tiled.cpp
  families/product_winograd.cpp
  families/recurrence.cpp
  families/reduce.cpp
  families/sliding_window.cpp
  families/standalone.cpp
  families/tiled_configs.cpp)
target_include_directories(clinfer_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(clinfer_kernels clinfer_kernel_files)
