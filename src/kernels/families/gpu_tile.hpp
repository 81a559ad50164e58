// What one work-group of a GPU computes, and the core that sums it.
#pragma once

#include <cstdint>
#include <string>

#include "kernels/families/product_source.hpp"

namespace clinfer::kernels {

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
  std::int64_t local_bytes(const product_problem& problem) const;
  // That cover all batches.
  std::int64_t count_in(const product_problem& problem) const;
};

// A work-item stores packs of 16 bytes only where the columns are whole multiples of `column_multiple`.
source_builder start_gpu_source(const step& work, const product_problem& problem, const gpu_tile& tile,
                                std::int64_t column_multiple, const device_caps& device);
// Whether the sums of a core with a ring should start from the bias and the residual.
bool starts_from_addends(const step& work, const product_problem& problem, const gpu_tile& tile);
void define_tile(source_builder& source, const gpu_tile& tile, const device_caps& device);
// The ring of stages, and NVIDIA's instructions that read it.
void add_ring(source_builder& source, const product_problem& problem, const gpu_tile& tile,
              const device_caps& device);

}  // namespace clinfer::kernels
