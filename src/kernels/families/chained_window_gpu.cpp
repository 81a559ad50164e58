// A sliding window whose kernel also computes the convolution before it, on a GPU; see
// window/chained_window_gpu.cl.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/families/chain_cost.hpp"
#include "kernels/families/families.hpp"
#include "kernels/families/gpu_cost.hpp"
#include "kernels/families/sliding_window.hpp"
#include "kernels/families/tiled_configs.hpp"
#include "kernels/indexing.hpp"
#include "kernels/short_launches.hpp"
#include "kernels/weights_ahead.hpp"

namespace clinfer::kernels {
namespace {

using enum matrix_core;

// Tall and narrow, as the pixels that neighbouring patches share are computed twice.
// clang-format off
constexpr std::array patch_tiles = std::to_array<gpu_tile>({
    {mma, 256, 32, 32, 64, 32, 2, 32},     {mma, 128, 32, 32, 32, 32, 2, 32},     {mma, 128, 32, 64, 16, 32, 2, 32},
    {bf16x6, 128, 32, 32, 64, 32, 2, 128}, {bf16x6, 256, 64, 32, 64, 64, 2, 128},
    {portable, 256, 32, 16, 8, 8, 2},      {portable, 128, 32, 16, 8, 4, 2},
});
// clang-format on

// The outputs that one work-group takes along one axis of the window.
struct block_side {
  std::int64_t outputs;
  std::int64_t pixels;  // That their windows cover.
  std::int64_t blocks;
};

block_side side_of(const ops::window_axis& axis, std::int64_t outputs) {
  return {outputs, (outputs - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1,
          divide_up(axis.output, outputs)};
}

struct patch_config {
  gpu_tile tile;
  std::int64_t pixels;  // Of one work-item.
  block_side y;
  block_side x;

  int lanes() const { return tile.staging() == staging::ring ? 8 : 4; }
  std::int64_t packs() const { return tile.columns / lanes(); }
  std::int64_t blocks(const step& work) const { return work.space.batch() * y.blocks * x.blocks; }
  std::int64_t groups(const step& work) const {
    return blocks(work) * divide_up(work.space.feature(), tile.columns);
  }

  // In chunks. Eight of them span the banks, so where a pixel has four, the next line of outputs should
  // begin at the other four.
  std::int64_t pitch(const step& work) const {
    const std::int64_t stride = window_of(work).front().stride;
    const std::int64_t least = x.pixels * packs();
    for (std::int64_t padded = least; packs() == 4 && padded < least + 8; ++padded) {
      if (padded * stride % 8 == 4) return padded;
    }
    return least;
  }

  std::int64_t local_bytes(const step& work) const {
    return std::max(tile.local_bytes(work.producer->product_type), y.pixels * pitch(work) * 16);
  }
};

// Fitted to the times of MobileNetV2's and EfficientNet-B0's layers on an H100.
namespace fitted {
// In instructions for each value.
constexpr double read_cost = 1.2;
constexpr double patch_cost = 8;
constexpr double output_cost = 6;
// The cycles of one instruction: of a lane's time, and where nothing else hides its latency.
constexpr double issue_cycles = 1.9;
constexpr double lone_cycles = 2.7;
constexpr double slices_cost = 1.45;  // Their registers leave room for few work-groups.
constexpr double doubt = 0.93;        // A smaller gain lies within the estimates' error.
}  // namespace fitted

// Of one work-item that takes `pixels` outputs, for each of its features.
double window_instructions(const step& work, std::int64_t pixels) {
  const std::vector<ops::window_axis> window = window_of(work);
  const std::int64_t taps = window[0].size * window[1].size;
  const std::int64_t reads = window[0].size * ((pixels - 1) * window[1].stride + window[1].size) + taps;
  return fitted::read_cost * static_cast<double>(reads) +
         static_cast<double>(pixels) * (static_cast<double>(taps) + fitted::output_cost);
}

// The kernel is bound by its instructions. A launch's own time is hidden as far as there is other work.
double patch_cycles(const step& work, product_sizes problem, const patch_config& config,
                    const device_caps& device) {
  const gpu_tile& tile = config.tile;
  const device_rates peak = rates_of(device);
  problem.rows = config.blocks(work) * tile.rows;
  const tiled_launch product = tiled_config{tile}.launch(problem, device);
  const auto iterations = static_cast<double>(product.iterations);
  const double items = tile.summing_items();
  const auto rounds = static_cast<double>(
      divide_up(config.packs() * config.y.outputs * config.x.outputs / config.pixels, tile.summing_items()));
  const double of_item = fitted::patch_cost * tile.rows * tile.columns / items +
                         rounds * config.lanes() * window_instructions(work, config.pixels);
  const double of_group =
      (iterations * product.iteration_work + fitted::issue_cycles * of_item * items / peak.lanes) *
      (tile.staging() == staging::slices ? fitted::slices_cost : 1);
  const double busy = static_cast<double>(divide_up(product.tiles, device.processors())) * of_group;
  return std::hypot(
      std::max(busy, memory_cycles(work, device)),
      peak.launch_cycles + iterations * product.iteration_latency + fitted::lone_cycles * of_item);
}

double cycles_apart(const step& work, const selector& choices) {
  const device_caps& device = choices.device;
  const device_rates peak = rates_of(device);
  const step window = work.without_producer();
  const std::int64_t pixels = pixel_counts(window, device).front();
  const double sliding = fitted::issue_cycles * window_instructions(window, pixels) *
                         static_cast<double>(window.space.count()) /
                         (peak.lanes * static_cast<double>(pixels * device.processors()));
  return product_cycles(*work.producer, choices) + step_cycles(window, sliding, device);
}

// Of the blocks whose patch fits the tile, the one of which the image needs the fewest.
std::optional<patch_config> best_block(const step& work, const gpu_tile& tile, std::int64_t pixels) {
  const std::vector<ops::window_axis> window = window_of(work);
  const std::int64_t height = window[0].output;
  std::optional<patch_config> best;
  const auto rank = [](const patch_config& config) {
    return std::pair(config.y.blocks * config.x.blocks, config.y.outputs * config.x.outputs);
  };
  for (std::int64_t width = pixels; width < window[1].output + pixels; width += pixels) {
    const block_side x = side_of(window[1], width);
    const std::int64_t spare_lines = tile.rows / x.pixels - side_of(window[0], 1).pixels;
    if (spare_lines < 0) break;
    const std::int64_t blocks = divide_up(height, spare_lines / window[0].stride + 1);
    const patch_config config{tile, pixels, side_of(window[0], divide_up(height, blocks)), x};
    if (!best || rank(config) < rank(*best)) best = config;
  }
  return best;
}

void define_patch(source_builder& source, const step& work, const patch_config& config) {
  const std::vector<ops::window_axis> window = window_of(work);
  const auto define_side = [&](char letter, const ops::window_axis& axis, const block_side& side) {
    source.define(fmt::format("IMAGE_{}", letter), axis.input);
    source.define(fmt::format("PATCH_{}", letter), side.pixels);
    source.define(fmt::format("BLOCK_{}", letter), side.outputs);
    source.define(fmt::format("BLOCKS_{}", letter), side.blocks);
    source.define(fmt::format("BLOCK_STRIDE_{}", letter), axis.stride);
    source.define(fmt::format("BLOCK_PAD_{}", letter), axis.pad);
  };
  define_side('Y', window[0], config.y);
  define_side('X', window[1], config.x);
  source.define("PATCH_PITCH", config.pitch(work));
  define_produced(source, work);
}

lowered_step lower_patches(const step& work, const patch_config& config, const device_caps& device) {
  const step& producer = *work.producer;
  const gpu_tile& tile = config.tile;
  const product_problem problem = problem_of(producer);
  // Every line of every tile has a pixel, so none may seem to lie past the last row.
  product_problem padded = problem;
  padded.rows = max_of(problem.rows, config.blocks(work) * tile.rows);

  source_builder source = start_gpu_source(producer, padded, tile, config.lanes(), device);
  const std::int64_t groups = config.groups(work);
  define_order(source, work, groups);
  define_weights_ahead(source, work.next_weights ? work : producer, groups, tile.core == portable ? 0 : 1,
                       device);
  source.define("SPLIT", 1);
  source.define("ITERATIONS", tile.iterations<extent>(problem.depth(), 1));
  source.define("DEPTH_VARIES", false);
  source.large_local_storage(config.local_bytes(work));
  define_patch(source, work, config);
  add_expression(source, producer, problem,
                 {.stores = false, .has_addends = starts_from_addends(producer, problem, tile)});
  add_loader(source, problem);
  add_tile_sums(source, problem, tile,
                {.rows_file = "window/patch_rows.cl",
                 .is_interim = work.is_interim,
                 .is_unrolled = tiled_config{tile}.is_unrolled(problem.depth())},
                device);
  source.include("window/patch.cl");

  source.start_second_part();
  add_slide(source, work, config.pixels, "window/reader_patch.cl");
  source.include("window/chained_window_gpu.cl");
  const std::string name =
      fmt::format("{} {}x{}x{} + {} of {}x{}", name_of(tile.core), tile.rows, tile.columns, tile.depth,
                  window_name(work, config.pixels), config.y.outputs, config.x.outputs);
  const extent products = groups * tile.rows * tile.columns * problem.depth();
  return {.launches = finish_in_launches(source, name, "chained_window",
                                         {groups, tile.summing_items(), products, tile.core}, device),
          .operations = problem.operations() + window_operations(work)};
}

std::optional<std::string> why_not(const step& work, const patch_config& config, const device_caps& device) {
  if (config.lanes() == 8 && !is_half(work.producer->result.type))
    return "its patch holds halves, and the convolution's result is wider";
  if (config.blocks(work) * config.tile.rows > std::numeric_limits<std::int32_t>::max())
    return "its patches have too many pixels";
  return why_too_large(config.tile.summing_items(), config.local_bytes(work), device);
}

offer offer_patches(const step& work, const selector& choices) {
  const device_caps& device = choices.device;
  offer result;
  // Intel's compiler would spill these tiles, and the taps of a wider window are read in runs that reach
  // past the patch.
  if (device.is_cpu() || device.has_block_reads || window_of(work).back().size > 7) return result;
  const product_sizes problem = problem_of(*work.producer).sizes();
  for (gpu_tile tile : patch_tiles) {
    if (!result.admits(choices, tile.core, problem.product_type)) continue;
    if (std::optional<std::string> reason = why_too_shallow(tile.core, work, problem.depth)) {
      result.refuse(tile.core, std::move(*reason));
      continue;
    }
    if (tile.staging() == staging::ring && problem.depth <= tile.depth) tile.stages = 1;
    for (const std::int64_t pixels : pixel_counts(work, device)) {
      const std::optional<patch_config> config = best_block(work, tile, pixels);
      if (!config) continue;
      if (std::optional<std::string> reason = why_not(work, *config, device)) {
        result.refuse(tile.core, std::move(*reason));
        continue;
      }
      kernel_options options = tile.options();
      options["pixels"] = std::to_string(pixels);
      result.candidates.push_back({std::move(options),
                                   [config](const step& chain, const device_caps& caps) {
                                     return lower_patches(chain, *config, caps);
                                   },
                                   patch_cycles(work, problem, *config, device),
                                   tile.sum_order(problem.depth, 1), pixels * tile.part_rows});
    }
  }
  return result;
}

}  // namespace

bool is_worth_chaining_on_gpu(const step& work, const selector& choices) {
  const std::optional<double> joint = cycles_of_chain(work, choices);
  return joint && *joint < fitted::doubt * cycles_apart(work, choices);
}

constexpr family gpu_chained_window_family{"chained window", is_chained_window, offer_patches};

}  // namespace clinfer::kernels
