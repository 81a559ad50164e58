find_package(OpenCL REQUIRED)
find_package(CLBlast QUIET)

clinfer_layer(backends
  SOURCES device.cpp opencl/api.cpp opencl/buffer.cpp opencl/device.cpp opencl/discovery.cpp opencl/queue.cpp
          opencl/sm90a.cpp
  USES core
  LIBRARIES OpenCL::OpenCL)
target_compile_definitions(clinfer_backends PRIVATE CL_TARGET_OPENCL_VERSION=120)

if(CLBlast_FOUND)
  target_sources(clinfer_backends PRIVATE opencl/clblast.cpp)
  target_link_libraries(clinfer_backends PRIVATE clblast)
else()
  target_sources(clinfer_backends PRIVATE opencl/no_clblast.cpp)
endif()
