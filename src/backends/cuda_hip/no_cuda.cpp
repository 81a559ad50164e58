#include "backends/cuda_hip/cuda_hip.hpp"
#include "core/errors.hpp"

namespace clinfer::backend::cuda_hip {

discovery discover_cuda() {
  return {.devices = {}, .unavailable = {"CUDA: this build leaves it out"}};
}

std::shared_ptr<device> open_cuda(const device_caps& described) {
  fail<device_error>("there is no device \"{}\"", described.info.id);
}

source_compiler open_nvrtc(std::span<const std::string> /*arguments*/) {
  fail<device_error>("this build leaves CUDA out");
}

assembler open_assembler(int /*architecture*/, int /*pci_bus*/) {
  fail<device_error>("this build leaves CUDA out");
}

}  // namespace clinfer::backend::cuda_hip
