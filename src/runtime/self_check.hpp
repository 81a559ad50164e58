// What vendors do not promise is used only once it has come out right on this device and driver.
#pragma once

#include <span>
#include <string>

#include "kernels/matrix_cores.hpp"
#include "runtime/examination.hpp"

namespace clinfer {

// Of a core's matrix instructions.
verdict self_check(const engine& device, const device_caps& caps, kernels::matrix_core core,
                   data_types product_type, std::span<const std::string> known_good);

// Of launches that start while the one before them runs.
verdict early_launch_self_check(const engine& device, const device_caps& caps,
                                std::span<const std::string> known_good);

}  // namespace clinfer
