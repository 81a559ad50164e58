// libamdhip64 and hipRTC, against their own headers. The devices are of RDNA 3, CDNA 2 and RDNA 4.
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <algorithm>
#include <array>

#include "simulator/machine.hpp"

using namespace simulator;

const int simulator::device_at_start = 0;

namespace {

constexpr std::array<std::string_view, 3> architectures{"gfx1100", "gfx90a:sramecc+:xnack-", "gfx1201"};

program& program_of(hiprtcProgram unit) {
  return *reinterpret_cast<program*>(unit);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the vendor's names are abbreviations.
extern "C" {

const char* hipGetErrorName(hipError_t result) {
  return result == hipErrorOutOfMemory ? "hipErrorOutOfMemory" : "hipErrorOther";
}
hipError_t hipRuntimeGetVersion(int* version) {
  *version = simulates("HIP 5") ? 50221153 : 60241133;
  return hipSuccess;
}
hipError_t hipGetDeviceCount(int* count) {
  *count = architectures.size();
  if (simulates("old driver")) return hipErrorInsufficientDriver;
  return simulates("no device") ? hipErrorNoDevice : hipSuccess;
}
hipError_t hipGetDeviceProperties(hipDeviceProp_t* all, int device) {
  *all = {};
  std::ranges::copy("Simulated " + std::string(architectures.at(device)), all->name);
  std::ranges::copy(architectures.at(device), all->gcnArchName);
  all->totalGlobalMem = global_bytes;
  all->sharedMemPerBlock = 64 << 10;
  all->maxThreadsPerBlock = 1024;
  all->clockRate = 1'500'000;
  all->multiProcessorCount = 8;
  return hipSuccess;
}
hipError_t hipGetDevice(int* device) {
  *device = current_device();
  return hipSuccess;
}
hipError_t hipSetDevice(int device) {
  current_device() = device;
  return hipSuccess;
}
hipError_t hipMalloc(void** memory, size_t bytes) {
  *memory = allocate(bytes);
  return *memory != nullptr ? hipSuccess : hipErrorOutOfMemory;
}
hipError_t hipFree(void* memory) {
  release(memory);
  return hipSuccess;
}
hipError_t hipPointerGetAttribute(void* value, hipPointer_attribute name, hipDeviceptr_t address) {
  insist(name == HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL, "an attribute is not simulated");
  *static_cast<int*>(value) = device_of(address);
  return *static_cast<int*>(value) >= 0 ? hipSuccess : hipErrorInvalidValue;
}
hipError_t hipHostMalloc(void** memory, size_t bytes, unsigned /*flags*/) {
  return hipMalloc(memory, bytes);
}
hipError_t hipHostFree(void* memory) {
  return hipFree(memory);
}
hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, void* from, size_t bytes, hipStream_t stream) {
  copy(stream, to, from, bytes);
  return hipSuccess;
}
hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) {
  copy(stream, to, from, bytes);
  return hipSuccess;
}
hipError_t hipMemcpy2DAsync(void* to, size_t pitch, const void* from, size_t source_pitch, size_t bytes,
                            size_t rows, hipMemcpyKind kind, hipStream_t stream) {
  insist(kind == hipMemcpyDeviceToDevice, "a copy leaves the device");
  for (size_t row = 0; row < rows; ++row)
    copy(stream, static_cast<std::byte*>(to) + row * pitch,
         static_cast<const std::byte*>(from) + row * source_pitch, bytes);
  return hipSuccess;
}
hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t bytes, hipStream_t stream) {
  fill(stream, to, value, bytes);
  return hipSuccess;
}
hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  insist(flags == hipStreamNonBlocking, "a stream would wait for the application's");
  *stream = static_cast<hipStream_t>(make_stream());
  return hipSuccess;
}
int hipGetStreamDeviceId(hipStream_t stream) {
  return device_of_stream(stream);
}
hipError_t hipStreamDestroy(hipStream_t stream) {
  destroy_stream(stream);
  return hipSuccess;
}
hipError_t hipStreamSynchronize(hipStream_t stream) {
  wait_for_stream(stream);
  return hipSuccess;
}
hipError_t hipStreamQuery(hipStream_t stream) {
  return is_idle(stream) ? hipSuccess : hipErrorNotReady;
}
hipError_t hipDeviceSynchronize() {
  wait_for_device();
  return hipSuccess;
}
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned /*flags*/) {
  hold_stream(stream, event);
  return hipSuccess;
}
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  *event = static_cast<hipEvent_t>(make_event(flags != hipEventDisableTiming));
  return hipSuccess;
}
hipError_t hipEventDestroy(hipEvent_t event) {
  destroy_event(event);
  return hipSuccess;
}
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  record_event(event, stream);
  return hipSuccess;
}
hipError_t hipEventQuery(hipEvent_t event) {
  return query_event(event) ? hipSuccess : hipErrorNotReady;
}
hipError_t hipEventSynchronize(hipEvent_t event) {
  wait_for_event(event);
  return hipSuccess;
}
hipError_t hipEventElapsedTime(float* time, hipEvent_t start, hipEvent_t end) {
  *time = milliseconds_between(start, end);
  return hipSuccess;
}
hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  *module = static_cast<hipModule_t>(load_module(image));
  return hipSuccess;
}
hipError_t hipModuleUnload(hipModule_t module) {
  unload_module(module);
  return hipSuccess;
}
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  *function = reinterpret_cast<hipFunction_t>(module);
  return module_of(module).select(name) ? hipSuccess : hipErrorNotFound;
}
hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute name, hipFunction_t /*function*/) {
  *value = 1024;
  return name == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? hipSuccess : hipErrorInvalidValue;
}
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z, unsigned size_x,
                                 unsigned size_y, unsigned size_z, unsigned local_bytes, hipStream_t stream,
                                 void** parameters, void** /*extra*/) {
  launch(function, {x, y, z}, {size_x, size_y, size_z}, local_bytes, stream, parameters);
  return hipSuccess;
}
hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  insist(mode == hipStreamCaptureModeRelaxed, "a capture would make the application's calls fail");
  begin_capture(stream);
  return hipSuccess;
}
hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus* state,
                                      unsigned long long* /*id*/, hipGraph_t* /*graph*/,
                                      const hipGraphNode_t** last, size_t* count) {
  *state = hipStreamCaptureStatusActive;
  *last = reinterpret_cast<const hipGraphNode_t*>(last_node(stream));
  *count = 1;
  return hipSuccess;
}
hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t graph, hipGraphNode_t node,
                                           const hipKernelNodeParams* all) {
  insist(!is_running(graph), "a graph is updated while it runs");
  insist(all->extra == nullptr, "a node has stray parameters");
  const bool is_done = update_node(graph, node, all->func, {all->gridDim.x, all->gridDim.y, all->gridDim.z},
                                   {all->blockDim.x, all->blockDim.y, all->blockDim.z}, all->sharedMemBytes,
                                   all->kernelParams);
  return is_done ? hipSuccess : hipErrorInvalidValue;
}
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  *graph = static_cast<hipGraph_t>(end_capture(stream));
  return *graph != nullptr ? hipSuccess : hipErrorStreamCaptureInvalidated;
}
hipError_t hipGraphDestroy(hipGraph_t graph) {
  destroy_graph(graph);
  return hipSuccess;
}
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* made, hipGraph_t graph,
                                        unsigned long long /*flags*/) {
  *made = static_cast<hipGraphExec_t>(copy_graph(graph));
  return hipSuccess;
}
hipError_t hipGraphExecDestroy(hipGraphExec_t graph) {
  destroy_graph(graph);
  return hipSuccess;
}
hipError_t hipGraphLaunch(hipGraphExec_t graph, hipStream_t stream) {
  launch_graph(graph, stream);
  return hipSuccess;
}

hiprtcResult hiprtcVersion(int* major, int* minor) {
  *major = 1;
  *minor = 0;
  return HIPRTC_SUCCESS;
}
const char* hiprtcGetErrorString(hiprtcResult /*result*/) {
  return "HIPRTC_ERROR_COMPILATION";
}
hiprtcResult hiprtcCreateProgram(hiprtcProgram* made, const char* text, const char* /*name*/, int /*count*/,
                                 const char** /*headers*/, const char** /*names*/) {
  *made = reinterpret_cast<hiprtcProgram>(new program{text});
  return HIPRTC_SUCCESS;
}
hiprtcResult hiprtcDestroyProgram(hiprtcProgram* unit) {
  delete &program_of(*unit);
  return HIPRTC_SUCCESS;
}
hiprtcResult hiprtcCompileProgram(hiprtcProgram unit, int /*count*/, const char** /*options*/) {
  return program_of(unit).build() ? HIPRTC_SUCCESS : HIPRTC_ERROR_COMPILATION;
}
hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram unit, size_t* size) {
  *size = program_of(unit).log.size();
  return HIPRTC_SUCCESS;
}
hiprtcResult hiprtcGetProgramLog(hiprtcProgram unit, char* log) {
  std::ranges::copy(program_of(unit).log, log);
  return HIPRTC_SUCCESS;
}
hiprtcResult hiprtcGetCodeSize(hiprtcProgram unit, size_t* size) {
  *size = program_of(unit).image.size();
  return HIPRTC_SUCCESS;
}
hiprtcResult hiprtcGetCode(hiprtcProgram unit, char* image) {
  std::ranges::copy(program_of(unit).image, image);
  return HIPRTC_SUCCESS;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
