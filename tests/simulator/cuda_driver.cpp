// libcuda and libnvrtc, against their own headers. The devices are an Ampere and a Turing GPU.
#include <cuda.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>

#include "simulator/machine.hpp"

// The drivers for CUDA 12 have only the function of this name, and later ones keep it.
#undef cuEventElapsedTime

using namespace simulator;

const int simulator::device_at_start = -1;

namespace {

std::array<char, 2> contexts;

int attribute_of(CUdevice device, CUdevice_attribute name) {
  const std::map<CUdevice_attribute, int> known{
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'500'000},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 8},
      {CU_DEVICE_ATTRIBUTE_INTEGRATED, 0},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device == 0 ? 8 : 7},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device == 0 ? 6 : 5},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, (device == 0 ? 99 : 64) << 10}};
  return known.at(name);
}

void* pointer_to(CUdeviceptr address) {
  return std::bit_cast<void*>(address);
}
program& program_of(nvrtcProgram unit) {
  return *reinterpret_cast<program*>(unit);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the vendor's names are abbreviations.
extern "C" {

CUresult cuInit(unsigned /*flags*/) {
  return simulates("no device") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}
CUresult cuDriverGetVersion(int* version) {
  *version = simulates("old driver") ? 11040 : 13000;
  return CUDA_SUCCESS;
}
CUresult cuGetErrorName(CUresult result, const char** name) {
  *name = result == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_OTHER";
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetCount(int* count) {
  *count = contexts.size();
  return CUDA_SUCCESS;
}
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  std::strncpy(name, device == 0 ? "Simulated sm_86" : "Simulated sm_75", size);
  return CUDA_SUCCESS;
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  *bytes = global_bytes;
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute name, CUdevice device) {
  *value = attribute_of(device, name);
  return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = reinterpret_cast<CUcontext>(&contexts.at(device));
  return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) {
  return CUDA_SUCCESS;
}
CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current_device() < 0 ? nullptr : reinterpret_cast<CUcontext>(&contexts.at(current_device()));
  return CUDA_SUCCESS;
}
CUresult cuCtxSetCurrent(CUcontext context) {
  current_device() =
      context == nullptr ? -1 : static_cast<int>(reinterpret_cast<char*>(context) - contexts.data());
  return CUDA_SUCCESS;
}
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  *address = reinterpret_cast<CUdeviceptr>(allocate(bytes));
  return *address != 0 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}
CUresult cuMemFree(CUdeviceptr address) {
  release(pointer_to(address));
  return CUDA_SUCCESS;
}
CUresult cuPointerGetAttribute(void* value, CUpointer_attribute name, CUdeviceptr address) {
  insist(name == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, "an attribute is not simulated");
  *static_cast<int*>(value) = device_of(pointer_to(address));
  return *static_cast<int*>(value) >= 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  *memory = allocate(bytes);
  return CUDA_SUCCESS;
}
CUresult cuMemFreeHost(void* memory) {
  release(memory);
  return CUDA_SUCCESS;
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  copy(stream, pointer_to(to), from, bytes);
  return CUDA_SUCCESS;
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  copy(stream, to, pointer_to(from), bytes);
  return CUDA_SUCCESS;
}
CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* rows, CUstream stream) {
  insist(rows->srcMemoryType == CU_MEMORYTYPE_DEVICE && rows->dstMemoryType == CU_MEMORYTYPE_DEVICE,
         "a copy leaves the device");
  for (size_t row = 0; row < rows->Height; ++row)
    copy(stream, pointer_to(rows->dstDevice + row * rows->dstPitch),
         pointer_to(rows->srcDevice + row * rows->srcPitch), rows->WidthInBytes);
  return CUDA_SUCCESS;
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  fill(stream, pointer_to(to), value, bytes);
  return CUDA_SUCCESS;
}
CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  insist(flags == CU_STREAM_NON_BLOCKING, "a stream would wait for the application's");
  *stream = static_cast<CUstream>(make_stream());
  return CUDA_SUCCESS;
}
CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  *context = reinterpret_cast<CUcontext>(&contexts.at(device_of_stream(stream)));
  return CUDA_SUCCESS;
}
CUresult cuStreamDestroy(CUstream stream) {
  destroy_stream(stream);
  return CUDA_SUCCESS;
}
CUresult cuStreamSynchronize(CUstream stream) {
  wait_for_stream(stream);
  return CUDA_SUCCESS;
}
CUresult cuCtxSynchronize() {
  wait_for_device();
  return CUDA_SUCCESS;
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  hold_stream(stream, event);
  return CUDA_SUCCESS;
}
CUresult cuEventCreate(CUevent* event, unsigned flags) {
  *event = static_cast<CUevent>(make_event(flags != CU_EVENT_DISABLE_TIMING));
  return CUDA_SUCCESS;
}
CUresult cuEventDestroy(CUevent event) {
  destroy_event(event);
  return CUDA_SUCCESS;
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
  record_event(event, stream);
  return CUDA_SUCCESS;
}
CUresult cuEventQuery(CUevent event) {
  return query_event(event) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}
CUresult cuEventSynchronize(CUevent event) {
  wait_for_event(event);
  return CUDA_SUCCESS;
}
// NOLINTNEXTLINE(readability-identifier-naming)
CUresult cuEventElapsedTime(float* time, CUevent start, CUevent end) {
  *time = milliseconds_between(start, end);
  return CUDA_SUCCESS;
}
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  *module = static_cast<CUmodule>(load_module(image));
  return CUDA_SUCCESS;
}
CUresult cuModuleUnload(CUmodule module) {
  unload_module(module);
  return CUDA_SUCCESS;
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = reinterpret_cast<CUfunction>(module);
  return module_of(module).select(name) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute name, CUfunction /*function*/) {
  *value = 1024;
  return name == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute name, int value) {
  const int most = attribute_of(current_device(), CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  if (name != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value > most)
    return CUDA_ERROR_INVALID_VALUE;
  module_of(function).allowed_local_bytes = value;
  return CUDA_SUCCESS;
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters,
                          void** /*extra*/) {
  insist(config->numAttrs == 0, "only Hopper starts a launch early");
  launch(function, {config->gridDimX, config->gridDimY, config->gridDimZ},
         {config->blockDimX, config->blockDimY, config->blockDimZ}, config->sharedMemBytes, config->hStream,
         parameters);
  return CUDA_SUCCESS;
}
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  insist(mode == CU_STREAM_CAPTURE_MODE_RELAXED, "a capture would make the application's calls fail");
  begin_capture(stream);
  return CUDA_SUCCESS;
}
CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* state, cuuint64_t* /*id*/,
                                CUgraph* /*graph*/, const CUgraphNode** last,
                                const CUgraphEdgeData** /*edges*/, size_t* count) {
  *state = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  *last = reinterpret_cast<const CUgraphNode*>(last_node(stream));
  *count = 1;
  return CUDA_SUCCESS;
}
// NOLINTNEXTLINE(readability-identifier-naming)
CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* state, cuuint64_t* id,
                                   CUgraph* graph, const CUgraphNode** last, size_t* count) {
  return cuStreamGetCaptureInfo(stream, state, id, graph, last, nullptr, count);
}
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec graph, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* all) {
  insist(all->extra == nullptr && all->kern == nullptr && all->ctx == nullptr, "a node has stray parameters");
  const bool is_done =
      update_node(graph, node, all->func, {all->gridDimX, all->gridDimY, all->gridDimZ},
                  {all->blockDimX, all->blockDimY, all->blockDimZ}, all->sharedMemBytes, all->kernelParams);
  return is_done ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = static_cast<CUgraph>(end_capture(stream));
  return *graph != nullptr ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}
CUresult cuGraphDestroy(CUgraph graph) {
  destroy_graph(graph);
  return CUDA_SUCCESS;
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec* made, CUgraph graph, unsigned long long /*flags*/) {
  *made = static_cast<CUgraphExec>(copy_graph(graph));
  return CUDA_SUCCESS;
}
CUresult cuGraphExecDestroy(CUgraphExec graph) {
  destroy_graph(graph);
  return CUDA_SUCCESS;
}
CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  launch_graph(graph, stream);
  return CUDA_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = 2;
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetSupportedArchs(int* all) {
  std::ranges::copy(std::array{75, 86}, all);
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return NVRTC_SUCCESS;
}
const char* nvrtcGetErrorString(nvrtcResult /*result*/) {
  return "NVRTC_ERROR_COMPILATION";
}
nvrtcResult nvrtcCreateProgram(nvrtcProgram* made, const char* text, const char* /*name*/, int /*count*/,
                               const char* const* /*headers*/, const char* const* /*names*/) {
  *made = reinterpret_cast<nvrtcProgram>(new program{text});
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* unit) {
  delete &program_of(*unit);
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcCompileProgram(nvrtcProgram unit, int /*count*/, const char* const* /*options*/) {
  return program_of(unit).build() ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram unit, size_t* size) {
  *size = program_of(unit).log.size();
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram unit, char* log) {
  std::ranges::copy(program_of(unit).log, log);
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram unit, size_t* size) {
  *size = program_of(unit).image.size();
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram unit, char* image) {
  std::ranges::copy(program_of(unit).image, image);
  return NVRTC_SUCCESS;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
