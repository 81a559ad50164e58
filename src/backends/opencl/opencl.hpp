// The OpenCL 1.2 back end, as the rest of the library sees it.
#pragma once

#include <memory>
#include <string_view>

#include "backends/device.hpp"

namespace clinfer::backend::opencl {

// Devices are "opencl:N", numbered across all platforms.
discovery discover();
std::shared_ptr<device> open(std::string_view id);

}  // namespace clinfer::backend::opencl
