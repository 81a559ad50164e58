#include "kernels/families/persistent_configs.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <span>

#include "core/errors.hpp"
#include "kernels/families/gpu_cost.hpp"

namespace clinfer::kernels {
namespace {

constexpr int band_columns = 32;

// The rows, the columns and the rows of a part. Two warpgroups take turns if a part is the whole tile.
// clang-format off
constexpr std::array persistent_tiles = std::to_array<std::array<int, 3>>({
    {64, 64, 64},   {64, 128, 64},  {64, 192, 64},
    {128, 64, 128}, {128, 96, 128}, {128, 128, 128}, {128, 192, 128}, {256, 64, 256},
    {128, 64, 64},  {128, 128, 64}, {128, 192, 64},  {128, 256, 64},  {256, 64, 128}, {256, 128, 128},
});
// clang-format on

// Each tile comes also in the narrowest form that covers the columns as often.
std::vector<persistent_config> plain_configs(const product_sizes& problem, bool has_twin, int line_bytes) {
  const int sides = has_twin ? 2 : 1;
  const int multiple = problem.columns % band_columns == 0 ? band_columns : 8;
  const int depth = line_bytes / 2 * density_of(persistent_config::core, problem.product_type);
  const int most_stages = 12 * 128 / line_bytes;
  std::vector<persistent_config> configs;
  for (const auto& [rows, widest, part_rows] : persistent_tiles) {
    const int given = widest / sides / multiple * multiple;
    const auto fitted =
        static_cast<int>(round_up(divide_up(problem.columns, divide_up(problem.columns, given)), multiple));
    for (const int columns : {fitted * sides, given * sides}) {
      // So many rows pay only where they share scales, or where the products are very short.
      if (part_rows > 128 && columns > band_columns && !problem.is_integer()) break;
      const gpu_tile tile{persistent_config::core,     rows, columns, depth, part_rows, columns, most_stages,
                          persistent_config::warpgroup};
      configs.push_back({tile, line_bytes, has_twin});
      if (fitted == given) break;
    }
  }
  return configs;
}

std::int64_t patch_bytes(const persistent_config& config) {
  return config.patches == 0 ? 0
                             : config.panels * round_up(config.box->copied_lines() * config.line_bytes, 1024);
}

// Such a work-group has its processor to itself, so it takes the local memory that there is.
persistent_config with_most_stages(persistent_config config, const device_caps& device) {
  while (config.tile.stages > 3 && why_too_large(1, config.local_bytes(), device)) --config.tile.stages;
  return config;
}

void add_patched(std::vector<persistent_config>& configs, persistent_config config,
                 const product_problem& problem, const device_caps& device) {
  config.box = patch_box_of(problem, config.tile.rows);
  if (!config.box) return;
  config.patches = 2;
  configs.push_back(with_most_stages(config, device));
  if (problem.columns > config.tile.columns ||
      config.iterations() * config.tile.columns * config.line_bytes > device.kernel_local_bytes)
    return;
  config.keeps_weights = true;
  config.tile.stages = static_cast<int>(config.iterations());
  config.patches = 4;
  while (config.patches > 2 && why_too_large(1, config.local_bytes(), device)) --config.patches;
  configs.push_back(config);
}

// Only a long depth repays the trip that its parts make through memory.
bool repays_split(const persistent_config& config, const product_sizes& problem, const device_caps& device) {
  constexpr std::int64_t least_iterations = 4;
  return config.iterations() >= least_iterations &&
         (config.split - 1) * config.iterations() < config.taps * config.panels &&
         config.tiles(problem) * config.split <= 2 * device.processors();
}

// The matrix units, the cache and the copy engine each set a pace, and hold each other up where those are
// near.
double iteration_cycles(const persistent_config& config, const product_sizes& problem,
                        const device_caps& device) {
  constexpr double products = 2200;
  constexpr double local_bytes = 129;
  // From the cache, while all processors ask. Few weights are asked for by many at once.
  constexpr double matrix_bytes = 76;
  constexpr double image_bytes = 65;
  constexpr double few_weights_bytes = 102;
  constexpr double many_weights_bytes = 55;
  // The engine is slow to write the zeros that stand for what lies outside a tensor.
  constexpr double engine_bytes = 288;
  constexpr double hollow_column_bytes = 28;
  constexpr double short_line_bytes = 21.5;
  constexpr double padding_bytes = 16;
  constexpr double barrier_latency = 156;

  const gpu_tile& tile = config.tile;
  const double filled =
      static_cast<double>(problem.depth) / static_cast<double>(config.taps * config.panels * tile.depth);
  const double line = config.line_bytes * filled;
  const double multiply =
      line * tile.rows * std::max(tile.columns / 2.0 / products, (1 + tile.columns / 64.0) / local_bytes);

  const double left = static_cast<double>(config.box ? config.box->copied_lines() : tile.rows) /
                      static_cast<double>(config.patches != 0 ? config.taps : 1);
  const double right = config.keeps_weights ? 0 : tile.columns;
  const double crowding = crowding_by(config.tiles(problem) * config.split, device);
  const double right_bytes =
      problem.columns * problem.depth < many_weights / 4 ? few_weights_bytes : many_weights_bytes;
  const double cache =
      line * crowding * (left / (config.box ? image_bytes : matrix_bytes) + right / right_bytes);

  const std::int64_t width = config.result_tile().columns;
  const auto hollow = static_cast<double>(
      problem.columns % band_columns == 0 ? round_up(problem.columns, width) - problem.columns : 0);
  const double engine =
      (left + right) * (line / engine_bytes + (config.line_bytes - line) / short_line_bytes) +
      right * hollow / static_cast<double>(width) * config.line_bytes / hollow_column_bytes +
      (config.box ? left * config.box->padding_share * config.line_bytes / padding_bytes : 0);
  double sum = 0;
  for (const double pace : {multiply, cache, engine, config.keeps_weights ? 0 : barrier_latency})
    sum += pace * pace * pace * pace;
  return std::sqrt(std::sqrt(sum));
}

}  // namespace

gpu_tile persistent_config::result_tile() const {
  gpu_tile own = tile;
  if (has_twin) own.columns = own.part_columns = tile.columns / 2;
  return own;
}

std::int64_t persistent_config::local_bytes() const {
  constexpr std::int64_t alignment_maps_and_barriers = 2048;
  const int staged_lines = (patches == 0 ? tile.rows : 0) + tile.columns;
  return std::int64_t{staged_lines} * line_bytes * tile.stages + patches * patch_bytes(*this) +
         alignment_maps_and_barriers;
}

kernel_options persistent_config::options() const {
  kernel_options all = tile.options();
  all["loader"] = patches != 0 ? "patch" : "tma";
  all["split"] = std::to_string(split);
  if (keeps_weights) all["stages"] = "all";
  return all;
}

std::string persistent_config::name() const {
  return fmt::format("wgmma {} {}{}{}{}", patches != 0 ? "patch" : "tma", tile.sizes(),
                     keeps_weights ? " kept" : "", split > 1 ? fmt::format(" split {}", split) : "",
                     has_twin ? " twice" : "");
}

std::optional<std::string> persistent_config::why_not(const device_caps& device) const {
  // The driver's linker, which assembles all but NVRTC's kernels, lets no warps trade registers.
  constexpr int most_sums_without_trade = 128;
  if (device.language != dialect::cuda &&
      tile.part_rows * tile.part_columns / tile.team > most_sums_without_trade)
    return "only NVRTC can keep so many sums in registers";
  return why_too_large(group_size, local_bytes(), device);
}

// Where the warpgroups take turns, one's epilogue partly hides behind the other's products.
double persistent_config::cycles(const product_sizes& problem, const device_caps& device) const {
  constexpr double start_latency = 5620;
  constexpr double tile_start = 380;
  // In each cycle, for one warpgroup and for both.
  constexpr double lone_epilogue_bytes = 15.7;
  constexpr double shared_epilogue_speedup = 1.34;
  constexpr double last_epilogue_byte_latency = 6;
  // What a result costs beside its bytes, in bytes.
  constexpr double curve_bytes = 2.5;
  constexpr double rescaling_bytes = 0.4;
  constexpr double scales_bytes = 68;  // For each column of a part, whose rows share them.
  constexpr double short_pack_cost = 4.1;
  constexpr double join_latency = 3610;
  constexpr double partial_sum_bytes = 73;

  const double result_bytes = static_cast<double>(problem.epilogue_bytes) *
                                  (problem.columns % band_columns == 0 ? 1 : short_pack_cost) +
                              static_cast<double>(problem.epilogue_curves) * curve_bytes +
                              (problem.is_integer() ? rescaling_bytes + scales_bytes / tile.part_rows : 0);
  const double results = tile.rows * result_tile().columns;
  const double products = static_cast<double>(iterations()) * iteration_cycles(*this, problem, device);
  const double join = split == 1 ? 0 : join_latency + results * 4 * (split + 1) / partial_sum_bytes;
  const double epilogue = tile_start + join + results * result_bytes / lone_epilogue_bytes;
  const double round = tile.part_rows == tile.rows ? std::hypot(products, epilogue)
                                                   : products + epilogue / shared_epilogue_speedup;
  const auto rounds = static_cast<double>(divide_up(tiles(problem) * split, device.processors()));
  return start_latency + (rounds - 1) * round + products + join +
         last_epilogue_byte_latency * results / tile.summing_items() * result_bytes;
}

std::vector<persistent_config> persistent_configs(const step& work, const product_problem& problem,
                                                  const device_caps& device) {
  const product_sizes sizes = problem.sizes();
  const bool has_twin = work.twin_weights.has_value();
  const bool is_matrix = problem.left_matrix().has_value();
  std::vector<persistent_config> plain = plain_configs(sizes, has_twin, 128);
  // Features that end in the first half of a line fill short ones better.
  const std::int64_t long_depth = plain.front().tile.depth;
  if ((problem.features - 1) % long_depth < long_depth / 2)
    std::ranges::copy(plain_configs(sizes, has_twin, 64), std::back_inserter(plain));
  std::vector<persistent_config> configs;
  for (persistent_config config : plain) {
    const gpu_tile tile = config.tile;
    config.taps = problem.taps;
    config.panels = divide_up(problem.features, tile.depth);
    if (!is_matrix) {
      add_patched(configs, config, problem, device);
      config.box = image_box_of(problem, tile.rows);
    }
    configs.push_back(config = with_most_stages(config, device));
    // Other kernels cut the depth without regard to the taps.
    if (has_twin || (problem.taps > 1 && problem.features % tile.depth != 0)) continue;
    for (const int split : std::span(coarse_splits).subspan(1)) {
      config.split = split;
      if (repays_split(config, sizes, device) ||
          (work.sum_order == config.sum_order(sizes.depth) &&
           config.iterations() * (split - 1) < problem.taps * config.panels))
        configs.push_back(config);
    }
  }
  return configs;
}

double likely_persistent_cycles(const product_sizes& problem, int split, const device_caps& device) {
  double least = HUGE_VAL;
  for (persistent_config config : plain_configs(problem, false, 128)) {
    const gpu_tile tile = config.tile;
    config.panels = divide_up(problem.depth, tile.depth);
    config.split = split;
    if (problem.has_window)
      config.box = {tile.rows, {1, 1, 1}, {1, 1, 1}, divide_up(problem.rows, tile.rows)};
    config = with_most_stages(config, device);
    if (!config.why_not(device) && (split == 1 || repays_split(config, problem, device)))
      least = std::min(least, config.cycles(problem, device));
  }
  return least;
}

}  // namespace clinfer::kernels
