clinfer_test(backends SOURCES backend_test.cpp capabilities_test.cpp choice_test.cpp group_dealer_test.cpp
             pocl_runs_test.cpp pocl_threads_test.cpp ptx_test.cpp simulated_test.cpp LIBRARIES clinfer_backends DEVICE)

if(TARGET cuda_headers)
  clinfer_test(cuda_calls SOURCES cuda_calls_test.cpp LIBRARIES clinfer_backends cuda_headers)
  target_compile_definitions(cuda_calls_tests PRIVATE CLINFER_CUDA_STUB="${CUDAToolkit_LIBRARY_DIR}/stubs/libcuda.so")
endif()
if(TARGET hip_headers)
  clinfer_test(hip_calls SOURCES hip_calls_test.cpp LIBRARIES clinfer_backends hip_headers)
endif()
