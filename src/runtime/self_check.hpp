#pragma once

#include <optional>
#include <string>

#include "clinfer/engine.hpp"
#include "kernels/product_configs.hpp"

namespace clinfer {

// Vendors do not promise their matrix instructions to OpenCL kernels, so a core is used only once a small
// convolution has come out right on this device and driver. Gives what went wrong, if anything did.
// A pass is remembered with the engine's kernels.
std::optional<std::string> self_check(const engine& device, const device_caps& caps,
                                      kernels::matrix_core core, data_types product_type);

}  // namespace clinfer
