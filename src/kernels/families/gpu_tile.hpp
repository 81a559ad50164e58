// What one work-group of a GPU computes, and the core that sums it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/utility.hpp"
#include "kernels/families/product_source.hpp"

namespace clinfer::kernels {

// The local memory that a kernel may have to skip before its first stage.
inline constexpr std::int64_t ring_alignment = 1024;

struct gpu_tile {
  matrix_core core;
  int rows;
  int columns;
  int depth;  // That it takes at a time.
  // The share of the tile that one team sums.
  int part_rows;
  int part_columns;
  int stages = 1;
  int team = 1;  // The work-items that the core's instruction spans: a warp, a wave or a sub-group.

  kernels::staging staging() const { return traits_of(core).staging; }
  int summing_items() const { return rows / part_rows * (columns / part_columns) * team; }
  // As in "128x128x64 part 64x128 stages 4".
  std::string sizes() const;
  kernel_options options() const;
  // Of its stages.
  std::int64_t local_bytes(data_types product_type) const;
  // That cover all batches.
  template <class Problem>
  auto count_in(const Problem& problem) const {
    return problem.batches * divide_up(problem.rows, rows) * divide_up(problem.columns, columns);
  }
  // The tiles of depth that each of `split` work-groups takes.
  template <class Number>
  Number iterations(Number whole_depth, Number split) const {
    return divide_up(divide_up(whole_depth, depth), split);
  }
  // Cores that stage their operands alike also sum alike, so beyond that only the cuts in the depth matter.
  std::string sum_order(std::int64_t whole_depth, std::int64_t split) const;
};

// The parts into which cores with matrix units may cut the depth.
inline constexpr std::array coarse_splits{1, 2, 3, 4, 6, 8, 12, 16};

std::optional<std::string> why_too_shallow(matrix_core core, const step& work, std::int64_t depth);
// A work-item stores packs of 16 bytes only where the columns are whole multiples of `column_multiple`.
int lanes_of(const step& work, const product_problem& problem, const gpu_tile& tile,
             std::int64_t column_multiple);
source_builder start_gpu_source(const step& work, const product_problem& problem, const gpu_tile& tile,
                                int lanes, const device_caps& device, numbers policy = numbers::constants);
// Whether the sums of a core with a ring should start from the bias and the residual.
bool starts_from_addends(const step& work, const product_problem& problem, const gpu_tile& tile);
// Only NVIDIA's kernels have a fence with which one launch can also add up the parts of a split.
bool joins_in_launch(const device_caps& device);
// The functions that store and add those parts.
void add_parts(source_builder& source, bool unrolls_parts, const device_caps& device);
void define_tile(source_builder& source, const gpu_tile& tile, const device_caps& device);
// Spells out wgmma for so many columns, with both operands in local memory, as `name`_FORM and `name`_SUMS.
void define_ring_wgmma(source_builder& source, std::string_view name, const product_problem& problem,
                       int columns);
// The ring of stages, and NVIDIA's instructions that read it.
void add_ring(source_builder& source, const product_problem& problem, const gpu_tile& tile,
              const device_caps& device);

struct sums_form {
  std::string_view rows_file;  // It says which of the product's rows a tile has.
  bool is_interim = false;
  bool is_unrolled = false;  // The loop over a ring's iterations.
};
// Defines `sum_tile` and the epilogue on the tile's core. The expression and the loader must come before.
void add_tile_sums(source_builder& source, const product_problem& problem, const gpu_tile& tile,
                   const sums_form& form, const device_caps& device);

}  // namespace clinfer::kernels
