# Every driver, loader and vendor's library is opened at run time.
find_path(OpenCL_INCLUDE_DIR CL/cl_icd.h REQUIRED)

clinfer_layer(backends
  SOURCES device.cpp group_dealer.cpp host_copies.cpp mirrored_buffer.cpp nvidia/driver_compiler.cpp nvidia/ptx.cpp
          opencl/api.cpp opencl/buffer.cpp opencl/capabilities.cpp opencl/device.cpp opencl/discovery.cpp opencl/events.cpp
          opencl/kernel_step.cpp opencl/machine_code.cpp opencl/pocl.cpp opencl/program.cpp opencl/queue.cpp
          opencl/clblast.cpp opencl/loader.cpp opencl/pocl_code.cpp opencl/pocl_runs.cpp opencl/pocl_threads.cpp
  USES core)
target_compile_definitions(clinfer_backends PUBLIC CL_TARGET_OPENCL_VERSION=120)
target_include_directories(clinfer_backends SYSTEM PUBLIC ${OpenCL_INCLUDE_DIR})

if(CLINFER_WITH_CUDA OR CLINFER_WITH_HIP)
  target_sources(clinfer_backends PRIVATE cuda_hip/compiler.cpp cuda_hip/connection.cpp cuda_hip/events.cpp
                 cuda_hip/graphs.cpp cuda_hip/libraries.cpp cuda_hip/replay.cpp cuda_hip/reports.cpp
                 cuda_hip/resources.cpp cuda_hip/steps.cpp cuda_hip/stream.cpp)
endif()
if(CLINFER_WITH_CUDA)
  target_sources(clinfer_backends PRIVATE cuda_hip/cuda.cpp cuda_hip/cuda_compilers.cpp cuda_hip/cuda_libraries.cpp
                 cuda_hip/ptx_linker.cpp)
else()
  target_sources(clinfer_backends PRIVATE cuda_hip/no_cuda.cpp)
endif()
if(CLINFER_WITH_HIP)
  target_sources(clinfer_backends PRIVATE cuda_hip/hip.cpp cuda_hip/hip_libraries.cpp)
else()
  target_sources(clinfer_backends PRIVATE cuda_hip/no_hip.cpp)
endif()
