#include "kernels/families/gpu_cost.hpp"

#include <algorithm>
#include <cmath>

#include "core/utility.hpp"

namespace clinfer::kernels {
namespace {

namespace unit {
constexpr double registers = 65536;
constexpr double work_items = 2048;
constexpr double work_groups = 32;
constexpr double registers_beside_sums = 50;
// Rescaling to levels keeps more values alive, and takes as long as storing this many more bytes.
constexpr double registers_beside_integer_sums = 90;
constexpr double rescaling_bytes = 4;

// Other vendors' matrix units borrow the rate of mma, as they stand in a like ratio to their plain
// arithmetic.
constexpr double wgmma_products = 2100;
constexpr double mma_products = 1100;
constexpr double portable_products = 119;
constexpr double local_floats = 142;      // Read by the portable core, much of it broadcast.
constexpr double hollow_tile_cost = 1.5;  // Where most of a tile's columns lie beyond the result.
}  // namespace unit

double resident_groups(const product_sizes& problem, const gpu_tile& tile, std::int64_t local_bytes,
                       const device_caps& device) {
  const double items = tile.summing_items();
  const double beside_sums =
      problem.is_integer() ? unit::registers_beside_integer_sums : unit::registers_beside_sums;
  const double registers = std::ceil((tile.rows * tile.columns / items + beside_sums) / 8) * 8;
  // A unit has a little more local memory than one work-group may take, and reserves some for each.
  const auto local = static_cast<double>(std::max<std::int64_t>(device.kernel_local_bytes + 3072, 65536));
  return std::max(1.0, std::floor(std::min({local / static_cast<double>(local_bytes + 1024),
                                            unit::registers / (registers * items), unit::work_items / items,
                                            unit::work_groups})));
}

}  // namespace

double multiply_cycles(const gpu_tile& tile, int density, const staging_rates& rates) {
  const double products = static_cast<double>(tile.rows) * tile.columns * tile.depth / density;
  // wgmma reads the right operand again for every 64 rows.
  const double reads =
      1.0 / (tile.core == matrix_core::wgmma ? 64 : tile.part_rows) + 1.0 / tile.part_columns;
  if (tile.core == matrix_core::sub_group) return products / unit::portable_products;
  if (tile.staging() == staging::words) {
    const double instructions = tile.core == matrix_core::portable ? density : 1;
    return products * (instructions / unit::portable_products + reads / unit::local_floats);
  }
  const double rate = tile.core == matrix_core::wgmma ? unit::wgmma_products : unit::mma_products;
  return products * std::max(1 / rate, 2 * reads / rates.local_bytes);
}

// A unit needs the time for all the work of its groups, and for each wave of them the time that one takes
// alone.
double launch_cycles(const product_sizes& problem, const gpu_tile& tile, const tiled_launch& launch,
                     const staging_rates& rates, const device_caps& device) {
  const double rows = tile.rows;
  const double columns = tile.columns;
  const double items = tile.summing_items();
  const auto iterations = static_cast<double>(launch.iterations);
  const auto result_bytes = static_cast<double>(problem.epilogue_bytes);
  const double stored =
      rows * std::min(columns, static_cast<double>(problem.columns)) * result_bytes / launch.split;
  const double work = rates.group_start + iterations * launch.iteration_work + stored / rates.epilogue_bytes;
  const double epilogue_cost = result_bytes + (problem.is_integer() ? unit::rescaling_bytes : 0);
  double latency = rates.first_tile_latency + iterations * launch.iteration_latency +
                   rates.epilogue_byte_latency * rows * columns / items * epilogue_cost;
  if (launch.split > 1)
    latency += rates.join_latency + rows * columns * 4 * launch.split / rates.partial_sum_bytes;

  const auto groups = static_cast<double>(divide_up(launch.tiles * launch.split, device.processors()));
  const double waves = std::ceil(groups / resident_groups(problem, tile, launch.local_bytes, device));
  const bool is_hollow = tile.columns > 32 && 2 * problem.columns < tile.columns;
  return std::hypot(groups * work, waves * latency) * (is_hollow ? unit::hollow_tile_cost : 1);
}

}  // namespace clinfer::kernels
