clinfer_test(kernels SOURCES attention_test.cpp blocks_test.cpp candidates_test.cpp chained_cpu_test.cpp chained_gpu_test.cpp
                             composites_test.cpp
                             elementwise_test.cpp few_rows_cpu_test.cpp few_rows_test.cpp layouts_test.cpp
                             pairs_test.cpp persistent_test.cpp products_test.cpp quantised_test.cpp
                             recurrence_test.cpp reductions_test.cpp slices_test.cpp standalone_test.cpp sweep_test.cpp
                             types_test.cpp units_test.cpp winograd_test.cpp
             LIBRARIES clinfer_test_support DEVICE SHARDS 2)

find_package(CUDAToolkit QUIET)
if(TARGET CUDA::nvrtc)
  clinfer_test(nvrtc SOURCES nvrtc_test.cpp LIBRARIES clinfer_test_support)
  # CMake's target would bring in the driver's library, which a machine without a GPU lacks.
  target_include_directories(nvrtc_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(nvrtc_tests PRIVATE ${CUDA_nvrtc_LIBRARY})
else()
  message(STATUS "NVRTC was not found, so the test that compiles the kernels as CUDA is left out")
endif()
