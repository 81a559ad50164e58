// A layer between OpenCL's loader and its drivers, through which the injector works.
#include <CL/cl_layer.h>

#include <algorithm>
#include <cstring>
#include <tuple>

#include "faults/injector.hpp"
#include "faults/modest_device.hpp"

namespace clinfer::faults {
namespace {

cl_icd_dispatch driver;
cl_icd_dispatch wrapped;

template <auto Entry>
struct wrapper;

template <class Result, class... Parameters, Result (*cl_icd_dispatch::*Entry)(Parameters...)>
struct wrapper<Entry> {
  static inline std::string_view name;

  static Result call(Parameters... arguments) {
    const auto last = std::get<sizeof...(Parameters) - 1>(std::tuple(arguments...));
    const bool releases = name.starts_with("clRelease");
    const bool fails = !releases && must_fail(name);
    if constexpr (std::is_pointer_v<Result>) {
      if (fails && last != nullptr) *last = CL_OUT_OF_RESOURCES;
      const Result made = fails ? nullptr : (driver.*Entry)(arguments...);
      count_objects(made != nullptr ? 1 : 0);
      return made;
    } else {
      // Work does not go on after a wait for it has failed.
      const bool waits = name == "clFinish" || name == "clWaitForEvents";
      const cl_int status = !fails || waits ? (driver.*Entry)(arguments...) : CL_SUCCESS;
      if (fails) return CL_OUT_OF_RESOURCES;
      if (status != CL_SUCCESS) return status;
      if (releases || name.starts_with("clRetain")) count_objects(releases ? -1 : 1);
      if constexpr (std::is_same_v<decltype(last), cl_event* const>) count_objects(last != nullptr ? 1 : 0);
      return status;
    }
  }
};

// Those without a buffer or an event only bring in more of PoCL's threads. They come from any thread.
cl_int enqueue_native(cl_command_queue queue, void (*function)(void*), void* arguments, std::size_t bytes,
                      cl_uint buffers, const cl_mem* handles, const void** places, cl_uint waits,
                      const cl_event* awaited, cl_event* done) {
  const auto call = buffers == 0 && done == nullptr ? driver.clEnqueueNativeKernel
                                                    : wrapper<&cl_icd_dispatch::clEnqueueNativeKernel>::call;
  return call(queue, function, arguments, bytes, buffers, handles, places, waits, awaited, done);
}

void wrap_all() {
#define WRAP(entry)                                \
  wrapper<&cl_icd_dispatch::entry>::name = #entry; \
  wrapped.entry = wrapper<&cl_icd_dispatch::entry>::call
  WRAP(clBuildProgram);
  WRAP(clCreateBuffer);
  WRAP(clCreateCommandQueue);
  WRAP(clCreateContext);
  WRAP(clCreateKernel);
  WRAP(clCreateProgramWithBinary);
  WRAP(clCreateProgramWithSource);
  WRAP(clCreateSubBuffer);
  WRAP(clEnqueueBarrierWithWaitList);
  WRAP(clEnqueueFillBuffer);
  WRAP(clEnqueueMarkerWithWaitList);
  WRAP(clEnqueueNativeKernel);
  WRAP(clEnqueueNDRangeKernel);
  WRAP(clEnqueueReadBuffer);
  WRAP(clEnqueueWriteBuffer);
  WRAP(clFinish);
  WRAP(clFlush);
  WRAP(clGetCommandQueueInfo);
  WRAP(clGetDeviceIDs);
  WRAP(clGetDeviceInfo);
  WRAP(clGetEventInfo);
  WRAP(clGetEventProfilingInfo);
  WRAP(clGetKernelInfo);
  WRAP(clGetKernelWorkGroupInfo);
  WRAP(clGetMemObjectInfo);
  WRAP(clGetPlatformInfo);
  WRAP(clGetProgramBuildInfo);
  WRAP(clGetProgramInfo);
  WRAP(clReleaseCommandQueue);
  WRAP(clReleaseContext);
  WRAP(clReleaseEvent);
  WRAP(clReleaseKernel);
  WRAP(clReleaseMemObject);
  WRAP(clReleaseProgram);
  WRAP(clRetainCommandQueue);
  WRAP(clRetainContext);
  WRAP(clRetainEvent);
  WRAP(clRetainMemObject);
  WRAP(clSetKernelArg);
  WRAP(clWaitForEvents);
#undef WRAP
  wrapped.clEnqueueNativeKernel = enqueue_native;
}

}  // namespace
}  // namespace clinfer::faults

// NOLINTBEGIN(readability-*): the names are OpenCL's.
cl_int clGetLayerInfo(cl_layer_info name, std::size_t /*room*/, void* value, std::size_t* size) {
  if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (value != nullptr) *static_cast<cl_layer_api_version*>(value) = CL_LAYER_API_VERSION_100;
  if (size != nullptr) *size = sizeof(cl_layer_api_version);
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* target, cl_uint* own_entries,
                   const cl_icd_dispatch** own) {
  using namespace clinfer::faults;
  *own_entries = std::min<cl_uint>(entries, sizeof driver / sizeof(void*));
  std::memcpy(&driver, target, *own_entries * sizeof(void*));
  impose_limits(driver);
  wrapped = driver;
  wrap_all();
  *own = &wrapped;
  return CL_SUCCESS;
}
// NOLINTEND(readability-*)
