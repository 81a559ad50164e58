// The selector's cost model.
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/utility.hpp"
#include "kernels/product_configs.hpp"

namespace clinfer::kernels {
namespace {

double cpu_cycles(const product_problem& problem, const product_config& config, const device_caps& device) {
  const double packs = static_cast<double>(config.tile_columns) / std::clamp(device.vector_width, 4, 16);
  const double rows = config.tile_rows;
  // Two multiply-adds and two loads start in a cycle, and a sum is ready again after four.
  const double step = std::max({rows * packs / 2, (rows + packs) / 2, 4.0}) + 0.25 * (rows + packs);
  const double tile = step * static_cast<double>(problem.depth()) + 100 + 4 * rows * packs;
  return tile * static_cast<double>(divide_up(tiles_of(problem, config), device.info.compute_units));
}

double gpu_cycles(const product_problem& problem, const product_config& config, const device_caps& device) {
  const bool is_portable = config.core == matrix_core::portable;
  const double area = static_cast<double>(config.tile_rows) * config.tile_columns;
  const double lines = config.tile_rows + config.tile_columns;
  const double threads = group_size_of(config);
  const auto iterations = static_cast<double>(iterations_of(problem, config));
  const double groups =
      std::ceil(static_cast<double>(tiles_of(problem, config) * config.split) / device.info.compute_units);
  const double resident = std::max(
      1.0, std::floor(std::min({228.0 * 1024 / static_cast<double>(local_bytes_of(problem, config) + 1024),
                                65536 / (area + 48 * threads), 2048 / threads})));
  const double rate = is_portable                       ? (config.part_rows * config.part_columns >= 64 ? 100
                                                           : config.part_rows == 8                      ? 80
                                                                                                        : 60)
                      : config.core == matrix_core::mma ? 1800
                                                        : 3500;
  double load = lines * config.tile_depth * (is_portable ? 4 : 2) / 40;
  if (!problem.left_lies_in_vectors(is_portable ? 4 : 8)) load *= config.is_first_layer ? 0.3 : 4;
  const double step = std::max(area * config.tile_depth / rate, load);
  const double epilogue = area * static_cast<double>(problem.epilogue_bytes) / 16;
  const double join = config.split > 1 ? 2500 + area * 4 * config.split / 40 : 0;
  const double latency =
      2000 + iterations * (config.is_first_layer ? 30 : 800.0 / std::max(1, config.stages - 1));
  return groups * (iterations * step + epilogue) + std::ceil(groups / resident) * latency * 0.6 + join;
}

}  // namespace

double estimate_cycles(const product_problem& problem, const product_config& config,
                       const device_caps& device) {
  // The library's first call builds for seconds, so it is taken only when asked for.
  if (config.core == matrix_core::clblast) return std::numeric_limits<double>::infinity();
  if (config.core == matrix_core::cpu) return cpu_cycles(problem, config, device);
  // A CPU device emulates local memory and barriers with loops.
  return gpu_cycles(problem, config, device) * (device.is_cpu() ? 1e4 : 1);
}

}  // namespace clinfer::kernels
