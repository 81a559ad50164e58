// The selector's cost model.
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/utility.hpp"
#include "kernels/indexing.hpp"
#include "kernels/product_configs.hpp"
#include "kernels/product_winograd.hpp"

namespace clinfer::kernels {
namespace {

// A compute unit of a GPU, in cycles and in amounts for each cycle. The rates and latencies are fitted to
// tools/bench/sweep.cpp's times for ResNet-50, MobileNetV2, BERT and ViT on an H100. Other vendors' matrix
// units borrow the rate of mma, as they stand in a like ratio to their plain arithmetic.
namespace unit {
constexpr double registers = 65536;
constexpr double work_items = 2048;
constexpr double work_groups = 32;
constexpr double registers_beside_sums = 50;
// Rescaling to levels keeps more values alive, and takes as long as storing this many more bytes.
constexpr double registers_beside_integer_sums = 90;
constexpr double rescaling_bytes = 4;

constexpr double wgmma_products = 2100;
constexpr double mma_products = 1100;
constexpr double portable_products = 119;
constexpr double local_floats = 142;      // Read by the portable core, much of it broadcast.
constexpr double scalar_load_cost = 5.9;  // Beside the same bytes in vectors.
constexpr double hollow_tile_cost = 1.5;  // Where most of a tile's columns lie beyond the result.

constexpr double unrolled_barrier_share = 0.8;

// Of the persistent kernel.
constexpr double maps_latency = 4330;
constexpr double box_bytes = 81;
constexpr double least_iteration = 270;
constexpr double tile_start = 430;
constexpr double lone_epilogue_bytes = 12.5;
constexpr double last_epilogue_byte_latency = 4.7;
}  // namespace unit

// What depends on the way that a kernel stages its operands.
struct staging_rates {
  double local_bytes;  // Read by the matrix cores.
  double cache_bytes;  // From the second-level cache.
  double epilogue_bytes;
  double partial_sum_bytes;
  double group_start;
  double first_tile_latency;
  double load_latency;
  double barrier_latency;
  double vector_issue;
  double epilogue_byte_latency;
  double join_latency;
};

staging_rates rates_of(const product_config& config) {
  if (traits_of(config.core).staging == staging::ring && !config.is_first_layer()) {
    return {.local_bytes = 88,
            .cache_bytes = 75,
            .epilogue_bytes = 65,
            .partial_sum_bytes = 25,
            .group_start = 1040,
            .first_tile_latency = 650,
            .load_latency = 670,
            .barrier_latency = 93,
            .vector_issue = 8.7,
            .epilogue_byte_latency = 14,
            .join_latency = 3930};
  }
  return {.local_bytes = 164,
          .cache_bytes = 54,
          .epilogue_bytes = 40,
          .partial_sum_bytes = 35,
          .group_start = 430,
          .first_tile_latency = 1750,
          .load_latency = 490,
          .barrier_latency = 130,
          .vector_issue = 10,
          .epilogue_byte_latency = 11,
          .join_latency = 3670};
}

double resident_groups(const product_problem& problem, const product_config& config,
                       const device_caps& device) {
  const double items = group_size_of(config);
  const double beside_sums =
      problem.is_integer() ? unit::registers_beside_integer_sums : unit::registers_beside_sums;
  const double registers = std::ceil((config.tile_rows * config.tile_columns / items + beside_sums) / 8) * 8;
  // A unit has a little more local memory than one work-group may take, and reserves some for each.
  const auto local = static_cast<double>(std::max<std::int64_t>(device.kernel_local_bytes + 3072, 65536));
  return std::max(1.0,
                  std::floor(std::min({local / static_cast<double>(local_bytes_of(problem, config) + 1024),
                                       unit::registers / (registers * items), unit::work_items / items,
                                       unit::work_groups})));
}

double multiply_cycles(const product_problem& problem, const product_config& config) {
  const double products = static_cast<double>(config.tile_rows) * config.tile_columns * config.tile_depth /
                          (config.is_first_layer() ? 1 : density_of(problem, config.core));
  // wgmma reads the right operand again for every 64 rows.
  const double reads =
      1.0 / (config.core == matrix_core::wgmma ? 64 : config.part_rows) + 1.0 / config.part_columns;
  if (config.core == matrix_core::sub_group) return products / unit::portable_products;
  if (traits_of(config.core).staging == staging::words) {
    const double instructions = config.core == matrix_core::portable ? density_of(problem, config.core) : 1;
    return products * (instructions / unit::portable_products + reads / unit::local_floats);
  }
  const double rate = config.core == matrix_core::wgmma ? unit::wgmma_products : unit::mma_products;
  return products * std::max(1 / rate, 2 * reads / rates_of(config).local_bytes);
}

// A unit needs the time for all the work of its groups, and for each wave of them the time that one takes
// alone.
double gpu_cycles(const product_problem& problem, const product_config& config, const device_caps& device) {
  const staging_rates rates = rates_of(config);
  const bool has_words = traits_of(config.core).staging == staging::words;
  const int density = density_of(problem, config.core);
  const bool has_ring = traits_of(config.core).staging == staging::ring;
  const double rows = config.tile_rows;
  const double columns = config.tile_columns;
  const double items = group_size_of(config);
  const auto iterations = static_cast<double>(iterations_of(problem, config));
  const auto result_bytes = static_cast<double>(problem.epilogue_bytes);
  const double multiply = multiply_cycles(problem, config);

  double step_work = multiply;
  double step_latency = multiply;
  if (!config.is_first_layer()) {
    const double scalar_cost =
        problem.left_lies_in_vectors(std::int64_t{has_words ? 4 : 8} * density) ? 1 : unit::scalar_load_cost;
    const auto depth =
        static_cast<double>(std::min<std::int64_t>(config.tile_depth, problem.depth())) / density;
    // Weights in blocks are for block reads; any other core fetches them one by one.
    const bool gathers_weights = problem.right_columns.block != 0 && config.core != matrix_core::sub_group;
    const double columns_cost = gathers_weights ? unit::scalar_load_cost : 1;
    step_work = std::max(multiply, (rows * scalar_cost + columns * columns_cost) * depth *
                                       (has_words ? 4 : 2) / rates.cache_bytes);

    const int spare = config.core == matrix_core::wgmma && config.stages >= 4 ? 2 : 1;
    const double ahead = iterations <= config.stages ? iterations : config.stages - spare;
    const double wait = rates.load_latency / std::max(ahead, 1.0);
    const double vectors = (rows + columns) * config.tile_depth / density / items / 8;
    step_latency = std::max(wait, multiply * std::max(1.0, 128 / items)) +
                   rates.barrier_latency *
                       (has_ring && is_unrolled(problem, config) ? unit::unrolled_barrier_share : 1) +
                   rates.vector_issue * vectors * scalar_cost * scalar_cost;
  }

  const double stored =
      rows * std::min(columns, static_cast<double>(problem.columns)) * result_bytes / config.split;
  const double work = rates.group_start + iterations * step_work + stored / rates.epilogue_bytes;
  const double epilogue_cost = result_bytes + (problem.is_integer() ? unit::rescaling_bytes : 0);
  double latency = rates.first_tile_latency + iterations * step_latency +
                   rates.epilogue_byte_latency * rows * columns / items * epilogue_cost;
  if (config.split > 1)
    latency += rates.join_latency + rows * columns * 4 * config.split / rates.partial_sum_bytes;

  const auto groups =
      static_cast<double>(divide_up(tiles_of(problem, config) * config.split, device.processors()));
  const double waves = std::ceil(groups / resident_groups(problem, config, device));
  const bool is_hollow = config.tile_columns > 32 && 2 * problem.columns < config.tile_columns;
  return std::hypot(groups * work, waves * latency) * (is_hollow ? unit::hollow_tile_cost : 1);
}

// Where the warpgroups take turns, one's epilogue partly hides behind the other's products.
double persistent_cycles(const product_problem& problem, const product_config& config,
                         const device_caps& device) {
  constexpr double line_bytes = 128;
  const auto result_bytes = static_cast<double>(problem.epilogue_bytes);
  const double iteration = std::max({multiply_cycles(problem, config),
                                     (config.tile_rows + config.tile_columns) * line_bytes / unit::box_bytes,
                                     unit::least_iteration});
  const double products = static_cast<double>(iterations_of(problem, config)) * iteration;
  const double epilogue =
      unit::tile_start + config.tile_rows * config.tile_columns * result_bytes / unit::lone_epilogue_bytes;
  const double round =
      config.part_rows == config.tile_rows ? std::hypot(products, epilogue) : products + epilogue;
  const auto rounds = static_cast<double>(divide_up(tiles_of(problem, config), device.processors()));
  return unit::maps_latency + (rounds - 1) * round + products +
         unit::last_epilogue_byte_latency * config.part_rows * config.part_columns / config.team *
             result_bytes;
}

}  // namespace

double cpu_part_cycles(const product_config& config, double depth, const device_caps& device) {
  const double packs = static_cast<double>(config.part_columns) / cpu_lanes(device);
  const double rows = config.part_rows;
  // Two multiply-adds and two loads start in a cycle, and a sum is ready again after four.
  const double step = std::max({rows * packs / 2, (rows + packs) / 2, 4.0}) + 0.25 * (rows + packs);
  return step * depth + 100 + 4 * rows * packs;
}

double estimate_cycles(const product_problem& problem, const product_config& config,
                       const device_caps& device) {
  // A library can take seconds to start, so it is used only when asked for.
  if (traits_of(config.core).is_library) return std::numeric_limits<double>::infinity();
  if (config.is_winograd()) return winograd_cycles(problem, config, device);
  if (config.core == matrix_core::cpu) {
    const double depth = static_cast<double>(problem.depth()) / density_of(problem, config.core);
    return cpu_part_cycles(config, depth, device) *
           static_cast<double>(divide_up(tiles_of(problem, config), device.processors()));
  }
  if (config.is_persistent()) return persistent_cycles(problem, config, device);
  // A CPU device emulates local memory and barriers with loops.
  return gpu_cycles(problem, config, device) * (device.is_cpu() ? 1e4 : 1);
}

}  // namespace clinfer::kernels
