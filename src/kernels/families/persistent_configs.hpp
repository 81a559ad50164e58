// The ways to cut a product for the kernel that Hopper's copy engine feeds, and what each costs. The costs
// are in cycles, and are fitted to the layers of the benchmark suite's fitted models on an H200.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/families/gpu_tile.hpp"
#include "kernels/families/product_boxes.hpp"

namespace clinfer::kernels {

// matmul/matmul_persistent.cl explains the words.
struct persistent_config {
  static constexpr matrix_core core = matrix_core::wgmma;
  static constexpr int warpgroup = 128;
  static constexpr int group_size = 3 * warpgroup;

  gpu_tile tile;   // Its columns include the twin's.
  int line_bytes;  // Of its depth.
  bool has_twin = false;
  std::int64_t taps = 1;
  std::int64_t panels = 1;         // Of each tap.
  std::optional<image_box> box{};  // Unless the left operand is a matrix.
  int split = 1;
  int patches = 0;
  bool keeps_weights = false;

  std::int64_t iterations() const { return divide_up(taps * panels, split); }
  gpu_tile result_tile() const;
  template <class Problem>
  auto tiles(const Problem& problem) const {
    const auto across = divide_up(problem.columns, result_tile().columns);
    return box ? across * box->count : across * divide_up(problem.rows, tile.rows);
  }
  std::int64_t local_bytes() const;
  std::string sum_order(std::int64_t depth) const { return tile.sum_order(depth, split); }
  kernel_options options() const;
  std::string name() const;
  std::optional<std::string> why_not(const device_caps& device) const;
  double cycles(const product_sizes& problem, const device_caps& device) const;
};

// For a problem that `why_not_boxes` lets pass.
std::vector<persistent_config> persistent_configs(const step& work, const product_problem& problem,
                                                  const device_caps& device);
// What the best of them is likely to cost with this split, if only the sizes are known.
double likely_persistent_cycles(const product_sizes& problem, int split, const device_caps& device);

}  // namespace clinfer::kernels
