// The OpenCL 1.2 back end, as the rest of the library sees it.
#pragma once

#include <memory>

#include "backends/device.hpp"
#include "clinfer/opencl.hpp"

namespace clinfer::backend::opencl {

// Devices are "opencl:N", numbered across all platforms.
discovery discover();
std::shared_ptr<device> open(const device_caps& described);
std::shared_ptr<device> adopt(const opencl_context& given);
// Throws `invalid_input` for a device of another back end.
opencl_context context_of(const device& any);

std::string build_options(bool divides_exactly);
source_compiler open_pocl_compiler(std::span<const std::string> arguments);

}  // namespace clinfer::backend::opencl
