#include "backends/cuda_hip/cuda_hip.hpp"
#include "core/errors.hpp"

namespace clinfer::backend::cuda_hip {

discovery discover_hip() {
  return {.devices = {}, .unavailable = {"HIP: this build leaves it out"}};
}

std::shared_ptr<device> open_hip(const device_caps& described) {
  fail<device_error>("there is no device \"{}\"", described.info.id);
}

}  // namespace clinfer::backend::cuda_hip
