#include "backends/cuda_hip/cuda_hip.hpp"
#include "core/errors.hpp"

namespace clinfer::backend::cuda_hip {

discovery discover_cuda() {
  return {.devices = {}, .unavailable = {"CUDA: this build leaves it out"}};
}

std::shared_ptr<device> open_cuda(std::string_view id) {
  fail<device_error>("there is no device \"{}\"", id);
}

}  // namespace clinfer::backend::cuda_hip
