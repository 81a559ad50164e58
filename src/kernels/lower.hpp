// From a step to the launches that compute it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/launch.hpp"
#include "graph/schedule.hpp"
#include "kernels/product_configs.hpp"

namespace clinfer::kernels {

struct selector {
  device_caps device;
  // The cores that may be used; the portable one always may.
  std::vector<matrix_core> cores;
  // Used wherever it applies, whatever it costs.
  std::optional<matrix_core> preferred{};
  // If set, it picks among the configs that apply, which come cheapest first.
  std::function<std::size_t(const product_problem&, std::span<const product_config>)> choose{};
};

struct named_launch {
  std::string name;
  launch work;
};

struct lowered_step {
  std::vector<named_launch> launches;
  std::int64_t workspace_bytes = 0;
  std::int64_t zeros_bytes = 0;
  double operations = 0;
};

lowered_step lower(const step& work, const selector& choices);

// The families of kernels, between which `lower` decides.
lowered_step lower_map(const step& work, const device_caps& device);
lowered_step lower_reduce(const step& work, const device_caps& device);
lowered_step lower_sliding_window(const step& work, const device_caps& device);
lowered_step lower_standalone(const step& work, const device_caps& device);
lowered_step lower_attention(const step& work, const selector& choices);
lowered_step lower_product(const step& work, const product_problem& problem, const product_config& config,
                           const device_caps& device);
lowered_step lower_library_product(const step& work, const product_problem& problem,
                                   const device_caps& device);

}  // namespace clinfer::kernels
