// A CPU's 3x3 convolutions by Winograd's method; see matmul/winograd.cl. A config's rows are squares of four
// outputs, and its part is the tile that the registers hold.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/lower.hpp"

namespace clinfer::kernels {

// Those around this config of the plain kernel.
std::vector<product_config> winograd_configs(const product_config& part);
std::optional<std::string> why_not_winograd(const product_problem& problem);
std::int64_t winograd_local_bytes(const product_config& config);
double winograd_cycles(const product_problem& problem, const product_config& config,
                       const device_caps& device);
lowered_step lower_winograd(const step& work, const product_problem& problem, const product_config& config,
                            const device_caps& device);

}  // namespace clinfer::kernels
