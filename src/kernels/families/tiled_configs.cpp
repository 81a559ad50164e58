#include "kernels/families/tiled_configs.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

#include "core/errors.hpp"
#include "kernels/families/persistent_configs.hpp"

namespace clinfer::kernels {
namespace {

using enum matrix_core;

// Of a product whose sizes vary.
constexpr std::int64_t most_unsplit_iterations = 4;

// The depths are those of floats. The dot cores have the portable one's tiles.
// clang-format off
constexpr std::array gpu_tiles = std::to_array<gpu_tile>({
    {wgmma, 64, 32, 64, 64, 32},    {wgmma, 64, 64, 64, 64, 64},     {wgmma, 64, 96, 64, 64, 96},
    {wgmma, 64, 128, 64, 64, 128},  {wgmma, 128, 32, 64, 64, 32},    {wgmma, 128, 64, 64, 64, 64},
    {wgmma, 128, 96, 64, 64, 96},   {wgmma, 128, 128, 64, 64, 128},  {wgmma, 128, 192, 64, 64, 192},
    {wgmma, 128, 256, 64, 64, 256}, {wgmma, 256, 64, 64, 128, 64},   {wgmma, 256, 128, 64, 128, 128},
    {wgmma, 64, 32, 32, 64, 32},    {wgmma, 64, 64, 32, 64, 64},     {wgmma, 64, 96, 32, 64, 96},
    {wgmma, 64, 128, 32, 64, 128},  {wgmma, 128, 64, 32, 64, 64},    {wgmma, 128, 128, 32, 64, 128},
    {wgmma, 256, 64, 32, 128, 64},

    {mma, 32, 32, 64, 16, 32},      {mma, 64, 32, 32, 16, 32},       {mma, 64, 64, 32, 32, 32},
    {mma, 64, 64, 64, 32, 32},      {mma, 128, 64, 32, 32, 64},      {mma, 128, 128, 32, 64, 64},

    {bf16x6, 64, 32, 32, 64, 32},   {bf16x6, 64, 64, 32, 64, 64},    {bf16x6, 64, 96, 32, 64, 96},
    {bf16x6, 64, 128, 32, 64, 128}, {bf16x6, 128, 32, 32, 64, 32},   {bf16x6, 128, 64, 32, 64, 64},
    {bf16x6, 128, 96, 32, 64, 96},  {bf16x6, 128, 128, 32, 64, 128},

    {mfma, 32, 32, 32, 16, 32},     {mfma, 64, 32, 32, 32, 32},      {mfma, 64, 64, 32, 32, 32},
    {mfma, 64, 64, 64, 32, 32},     {mfma, 128, 64, 32, 64, 32},     {mfma, 128, 128, 32, 64, 64},

    {wmma, 32, 32, 32, 16, 32},     {wmma, 64, 32, 32, 16, 32},      {wmma, 64, 64, 32, 32, 32},
    {wmma, 64, 64, 64, 32, 32},     {wmma, 128, 64, 32, 32, 32},     {wmma, 128, 128, 32, 64, 32},

    {xmx, 32, 32, 32, 16, 8},       {xmx, 64, 32, 32, 16, 16},       {xmx, 64, 64, 32, 16, 16},
    {xmx, 128, 64, 32, 32, 16},     {xmx, 128, 128, 32, 32, 16},

    {sub_group, 16, 16, 16, 4, 16}, {sub_group, 32, 16, 16, 8, 16},  {sub_group, 32, 32, 16, 8, 32},
    {sub_group, 16, 64, 16, 8, 32}, {sub_group, 64, 64, 16, 8, 32},

    {portable, 16, 16, 16, 4, 4},   {portable, 32, 32, 32, 4, 4},    {portable, 64, 32, 16, 4, 4},
    {portable, 64, 64, 16, 4, 4},   {portable, 64, 64, 16, 8, 4},    {portable, 128, 32, 16, 8, 4},
    {portable, 128, 64, 16, 8, 8},  {portable, 128, 128, 8, 8, 8},   {portable, 128, 128, 16, 8, 8},
    {portable, 64, 64, 16, 8, 8},   {portable, 64, 128, 16, 8, 8}, {portable, 64, 64, 32, 8, 8},
});
// clang-format on

// Without a matrix unit a tile takes long, so it pays to fill the last wave of them more exactly.
std::span<const int> splits_of(const gpu_tile& tile) {
  static constexpr std::array fine{1, 2, 3, 4, 5, 6, 7, 8, 12, 16};
  return tile.staging() == staging::words ? std::span<const int>(fine) : coarse_splits;
}

int team_of(matrix_core core, const device_caps& device) {
  if (core == wgmma || core == bf16x6) return 128;
  if (core == mfma) return 64;
  if (core == mma || core == wmma) return 32;
  if (core == xmx) return device.xmx_width;
  return core == sub_group ? 16 : 1;
}

// It may repeat one.
std::array<int, 4> stages_of(const product_sizes& problem, const tiled_config& config,
                             const device_caps& device) {
  if (config.tile.staging() == staging::none) return {1, 1, 1, 1};
  std::array stages{2, 2, 2, 2};
  if (config.tile.staging() != staging::ring) return stages;
  // Turing's copies are not asynchronous, and gain nothing from running further ahead.
  if (device.ptx_architecture >= 80) stages = {2, 3, 4, 6};
  // A ring never needs more stages than there are iterations.
  for (int& count : stages)
    count = static_cast<int>(std::min<std::int64_t>(count, config.iterations(problem)));
  return stages;
}

staging_rates rates_for(const gpu_tile& tile, const device_caps& device) {
  return tile.staging() == staging::ring ? ring_rates(device) : register_rates(device);
}

// The operands are twice as large as halves and pass through registers, so their loads often set the pace.
tiled_launch sliced_launch(const product_sizes& problem, const tiled_config& config,
                           const device_caps& device) {
  constexpr double products_of_slices = 6;
  constexpr double cache_share = 0.35;
  constexpr double scalar_load_cost = 2.5;
  constexpr double cutting_latency = 600;
  const staging_rates rates = register_rates(device);
  const gpu_tile& tile = config.tile;
  const double multiply =
      products_of_slices * tile.rows * tile.columns * tile.depth / (2 * rates.peak.matrix_products);
  const double lines = tile.rows * (problem.left_run >= 4 ? 1 : scalar_load_cost) + tile.columns;
  const double work = std::max(multiply, lines * tile.depth * 4 / (cache_share * rates.peak.cache_bytes));
  return {tile.count_in(problem),
          config.split,
          config.iterations(problem),
          tile.local_bytes(problem.product_type),
          work,
          multiply + cutting_latency};
}

// While all processors ask, the cache gives each less than it gives one alone. Few weights are asked for by
// many at once, and hardly count.
double crowded_cycles(const product_sizes& problem, const tiled_config& config, double line_bytes,
                      const staging_rates& rates, const device_caps& device) {
  constexpr double left_share = 43.0 / 64;
  constexpr double right_share = 53.0 / 64;
  const gpu_tile& tile = config.tile;
  const double crowding = crowding_by(tile.count_in(problem) * config.split, device);
  const double right = problem.columns * problem.depth < many_weights / 4 ? 0 : tile.columns / right_share;
  return crowding * line_bytes * (tile.rows / left_share + right) / rates.peak.cache_bytes;
}

// So that few sizes need ranking.
std::int64_t rounded_size(std::int64_t size) {
  return round_to_leading_bits(size, 4);
}

// Remembers its answers, as a ranking takes longer than all else that a new shape needs. Any thread may use
// it.
class split_chooser {
 public:
  split_chooser(const product_sizes& fixed, const gpu_tile& tile, bool suits_boxes, device_caps device)
      : fixed_(fixed),
        core_(tile.core),
        tile_depth_(tile.depth),
        suits_boxes_(suits_boxes),
        device_(std::move(device)) {}

  // The sizes are the batches, the rows, the columns and the depth.
  int choose(std::span<const std::int64_t> sizes) {
    constexpr std::size_t most_answers = 1024;
    if (sizes[3] <= most_unsplit_iterations * tile_depth_) return 1;
    // Rounding up could tip the tiles into one more wave, which takes long on the slower cores.
    const int row_bits = traits_of(core_).staging == staging::words || core_ == bf16x6 ? 6 : 4;
    const std::array key{
        rounded_size(sizes[0]), sizes[1] <= 32 ? 32 : round_to_leading_bits(round_up(sizes[1], 64), row_bits),
        rounded_size(round_up(sizes[2], 32)), rounded_size(divide_up(sizes[3], tile_depth_))};
    if (key[0] * divide_up(key[1], 128) * divide_up(key[2], 128) >= 2 * device_.processors()) return 1;
    const std::scoped_lock lock(mutex_);
    if (answers_.size() == most_answers) answers_.clear();
    const auto [entry, is_new] = answers_.try_emplace(key);
    if (is_new) entry->second = rank(key);
    return entry->second;
  }

 private:
  using size_key = std::array<std::int64_t, 4>;

  int rank(const size_key& key) const {
    product_sizes problem = fixed_;
    problem.batches = key[0];
    problem.rows = key[1];
    problem.columns = key[2];
    problem.depth = key[3] * tile_depth_;
    std::map<int, double> tiled_cycles;  // By the split.
    for (const tiled_config& config : tiled_configs(problem, core_, device_)) {
      const gpu_tile& tile = config.tile;
      const bool cuts_alike = config.split == 1 || config.iterations(problem) * tile.depth ==
                                                       divide_up(key[3], config.split) * tile_depth_;
      if (cuts_alike && config.why_not_split(problem, device_) == nullptr &&
          tile.local_bytes(problem.product_type) < device_.kernel_local_bytes) {
        double& least = tiled_cycles.try_emplace(config.split, HUGE_VAL).first->second;
        least = std::min(least, config.cycles(problem, device_));
      }
    }
    // Shapes that come again get a kernel of their own, and count for more.
    constexpr double weight_of_new_shapes = 0.2;
    std::pair best{HUGE_VAL, 1};
    for (const auto& [split, cycles] : tiled_cycles) {
      const double specialised =
          suits_boxes_ ? std::min(cycles, likely_persistent_cycles(problem, split, device_)) : cycles;
      best = std::min(best, {specialised + weight_of_new_shapes * cycles, split});
    }
    return best.second;
  }

  product_sizes fixed_;
  matrix_core core_;
  int tile_depth_;
  bool suits_boxes_;
  device_caps device_;
  std::mutex mutex_;
  std::map<size_key, int> answers_;
};

}  // namespace

// A short loop over a small tile waits for its own index arithmetic, unless that is folded.
bool tiled_config::is_unrolled(std::int64_t depth) const {
  return tile.iterations<std::int64_t>(depth, split) <= 12 &&
         tile.part_rows * tile.part_columns / tile.team <= 48;
}

const char* tiled_config::why_not_split(const product_sizes& problem, const device_caps& device) const {
  if (split == 1) return nullptr;
  if ((split - 1) * iterations(problem) * tile.depth >= problem.depth)
    return "the depth is too short to split so often";
  return tile.count_in(problem) > 4 * device.processors() ? "the tiles fill the device without a split"
                                                          : nullptr;
}

tiled_launch tiled_config::launch(const product_sizes& problem, const device_caps& device) const {
  constexpr double scalar_load_cost = 5.9;  // Beside the same bytes in vectors.
  constexpr double unrolled_barrier_share = 0.8;
  if (tile.staging() == staging::slices) return sliced_launch(problem, *this, device);
  const matrix_core core = tile.core;
  const bool has_ring = tile.staging() == staging::ring;
  const bool has_words = tile.staging() == staging::words;
  const staging_rates rates = rates_for(tile, device);
  const int density = density_of(core, problem.product_type);
  const double rows = tile.rows;
  const double columns = tile.columns;
  const double items = tile.summing_items();
  const double multiply = multiply_cycles(tile, density, rates);

  const double scalar_cost =
      problem.left_run >= std::int64_t{has_words ? 4 : 8} * density ? 1 : scalar_load_cost;
  const auto depth = static_cast<double>(std::min<std::int64_t>(tile.depth, problem.depth)) / density;
  // Weights in blocks are for block reads; any other core fetches them one by one.
  const double columns_cost = problem.right_has_blocks && core != sub_group ? scalar_load_cost : 1;
  const double loads =
      (rows * scalar_cost + columns * columns_cost) * depth * (has_words ? 4 : 2) / rates.cache_bytes;
  const double work =
      std::max({multiply, loads, has_ring ? crowded_cycles(problem, *this, 2 * depth, rates, device) : 0});

  const std::int64_t count = iterations(problem);
  const int spare = core == wgmma && tile.stages >= 4 ? 2 : 1;
  const auto ahead = static_cast<double>(count <= tile.stages ? count : tile.stages - spare);
  const double wait = rates.load_latency / std::max(ahead, 1.0);
  const double vectors = (rows + columns) * tile.depth / density / items / 8;
  const double latency =
      std::max(wait, multiply * std::max(1.0, rates.peak.busy_items / items)) +
      rates.barrier_latency * (has_ring && is_unrolled(problem.depth) ? unrolled_barrier_share : 1) +
      rates.vector_issue * vectors * scalar_cost * scalar_cost;

  return {tile.count_in(problem), split, count, tile.local_bytes(problem.product_type), work, latency};
}

double tiled_config::cycles(const product_sizes& problem, const device_caps& device) const {
  // A CPU device emulates local memory and barriers with loops.
  return launch_cycles(problem, tile, launch(problem, device), rates_for(tile, device), device) *
         (device.is_cpu() ? 1e4 : 1);
}

std::vector<tiled_config> tiled_configs(const product_sizes& problem, matrix_core core,
                                        const device_caps& device) {
  std::vector<tiled_config> configs;
  for (gpu_tile tile : gpu_tiles) {
    if (tile.core != (core == dot || core == dot2 ? portable : core)) continue;
    tile.core = core;
    tile.depth *= density_of(core, problem.product_type);
    tile.team = team_of(core, device);
    for (const int split : splits_of(tile)) {
      tile.stages = 0;
      for (const int stages : stages_of(problem, {tile, split}, device)) {
        if (std::exchange(tile.stages, stages) != stages) configs.push_back({tile, split});
      }
    }
  }
  return configs;
}

extent varying_split(const product_problem& problem, const gpu_tile& tile, const device_caps& device) {
  if (is_surely_at_most(problem.depth(), most_unsplit_iterations * tile.depth)) return 1;
  const product_sizes fixed = problem.sizes_apart();
  const bool suits_boxes =
      tile.core == wgmma && device.has_tensor_maps && may_expect_boxes(problem, tile.depth);
  const std::string name = fmt::format(
      "split_{}_{}_{}_{}_{}_{}_{}_{}_{}", name_of(tile.core), tile.depth, fixed.product_type, fixed.left_run,
      fixed.right_has_blocks, fixed.epilogue_bytes, fixed.epilogue_curves, fixed.has_window, suits_boxes);
  return derived(name, {problem.batches, problem.rows, problem.columns, problem.depth()},
                 [chooser = std::make_shared<split_chooser>(fixed, tile, suits_boxes, device)](auto sizes) {
                   return chooser->choose(sizes);
                 });
}

double varying_cycles(const product_sizes& problem, const gpu_tile& tile, const device_caps& device) {
  double product = 1;
  for (const std::int64_t rows : {divide_up(problem.rows, 8), problem.rows, 8 * problem.rows}) {
    product_sizes scaled = problem;
    scaled.rows = rows;
    double least = HUGE_VAL;
    for (const int split : splits_of(tile)) {
      if (const tiled_config config{tile, split}; config.why_not_split(scaled, device) == nullptr)
        least = std::min(least, config.cycles(scaled, device));
    }
    product *= least;
  }
  return std::cbrt(product);
}

}  // namespace clinfer::kernels
