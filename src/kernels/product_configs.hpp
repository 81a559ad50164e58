// The ways to compute a product, why one may not apply, and which is likely to be fastest.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clinfer/tuning.hpp"
#include "core/launch.hpp"
#include "kernels/matrix_cores.hpp"
#include "kernels/product_problem.hpp"

namespace clinfer::kernels {

// How the operands reach local memory, where a core uses it.
enum class feeding : std::uint8_t {
  tiles,     // All work-items copy tiles of a matrix, or of a convolution's im2col matrix.
  patch,     // They copy a patch of an image with few features. For the mma core.
  tma,       // Hopper's copy engine streams tiles to work-groups that stay for many tiles. For wgmma.
  winograd,  // A CPU's work-item transforms them, to save products.
};

// It alone, with the problem, decides a kernel's source.
struct product_config {
  matrix_core core = matrix_core::portable;
  // What one work-group computes, and the depth that it takes at a time.
  int tile_rows = 0;
  int tile_columns = 0;
  int tile_depth = 0;
  // The share of the tile that one team sums.
  int part_rows = 0;
  int part_columns = 0;
  int stages = 1;
  int split = 1;  // Work-groups that share one tile's depth.
  feeding feed = feeding::tiles;
  int team = 1;  // The work-items that a core's instruction spans: a warp, a wave or a sub-group.

  bool is_first_layer() const { return feed == feeding::patch; }
  bool is_persistent() const { return feed == feeding::tma; }
  bool is_winograd() const { return feed == feeding::winograd; }
  bool operator==(const product_config&) const = default;
};

// As in "wgmma 128x128x64 part 64x128 stages 4 split 2".
std::string to_string(const product_config& config);
kernel_options options_of(const product_config& config);

int group_size_of(const product_config& config);
// The elements of the depth that a core takes in the place of one float.
int density_of(const product_problem& problem, matrix_core core);
std::int64_t local_bytes_of(const product_problem& problem, const product_config& config);
// The output tiles of all batches, and the tiles of depth that each work-group takes.
std::int64_t tiles_of(const product_problem& problem, const product_config& config);
std::int64_t iterations_of(const product_problem& problem, const product_config& config);
// A short loop over a small tile waits for its own index arithmetic, unless that is folded.
bool is_unrolled(const product_problem& problem, const product_config& config);

std::optional<std::string> why_unsupported(const product_problem& problem, const product_config& config,
                                           const device_caps& device);
// The same for a library, which takes only plain tensors.
std::optional<std::string> why_not_library(const product_problem& problem, matrix_core library);

// A model of the time in device cycles, good for comparing configs and no more.
double estimate_cycles(const product_problem& problem, const product_config& config,
                       const device_caps& device);
// Of the sums that a CPU holds in its registers, over this depth.
double cpu_part_cycles(const product_config& config, double depth, const device_caps& device);

// The tiles that a CPU's registers hold, for a product of so many rows.
std::vector<product_config> cpu_tiles(std::int64_t rows, const device_caps& device);
// The configs of these cores that apply, cheapest first.
std::vector<product_config> ranked_configs(product_problem problem, const device_caps& device,
                                           std::span<const matrix_core> cores);

}  // namespace clinfer::kernels
