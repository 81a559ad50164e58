// The ways to cut a product into tiles and parts of its depth on a GPU, and what each costs.
#pragma once

#include <vector>

#include "kernels/families/gpu_cost.hpp"

namespace clinfer::kernels {

struct tiled_config {
  gpu_tile tile;
  int split = 1;  // Work-groups that share one tile's depth.

  std::int64_t iterations(const product_sizes& problem) const {
    return tile.iterations<std::int64_t>(problem.depth, split);
  }
  bool is_unrolled(std::int64_t depth) const;
  // Null unless its split would be idle.
  const char* why_not_split(const product_sizes& problem, const device_caps& device) const;
  tiled_launch launch(const product_sizes& problem, const device_caps& device) const;
  double cycles(const product_sizes& problem, const device_caps& device) const;
};

std::vector<tiled_config> tiled_configs(const product_sizes& problem, matrix_core core,
                                        const device_caps& device);

// For sizes that vary, one kernel serves all and takes its split as an argument. It follows from the sizes
// alone, and suits the best kernel for just those sizes, which can then give the same bits.
extent varying_split(const product_problem& problem, const gpu_tile& tile, const device_caps& device);
// What such a kernel costs, over rows from an eighth to eight times those given.
double varying_cycles(const product_sizes& problem, const gpu_tile& tile, const device_caps& device);

}  // namespace clinfer::kernels
