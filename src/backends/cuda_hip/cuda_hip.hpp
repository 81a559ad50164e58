// The CUDA and HIP back ends, as the rest of the library sees them. Their libraries are loaded on first use.
#pragma once

#include <memory>

#include "backends/device.hpp"

namespace clinfer::backend::cuda_hip {

// Devices are "cuda:N" and "hip:N", numbered as the driver numbers them.
discovery discover_cuda();
discovery discover_hip();
std::shared_ptr<device> open_cuda(const device_caps& described);
std::shared_ptr<device> open_hip(const device_caps& described);

}  // namespace clinfer::backend::cuda_hip
