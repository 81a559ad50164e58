// Convolution and matrix product on any GPU, with a work-group for each tile; see matmul/matmul.cl.
#include <algorithm>
#include <array>
#include <set>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/families/families.hpp"
#include "kernels/families/gpu_cost.hpp"
#include "kernels/indexing.hpp"

namespace clinfer::kernels {
namespace {

using enum matrix_core;

// The depths are those of floats. The dot core has the portable one's tiles.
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
});
// clang-format on

int team_of(matrix_core core, const device_caps& device) {
  if (core == wgmma) return 128;
  if (core == mfma) return 64;
  if (core == mma || core == wmma) return 32;
  if (core == xmx) return device.xmx_width;
  return core == sub_group ? 16 : 1;
}

std::optional<std::string> why_not_block_reads(const product_problem& problem) {
  constexpr std::int64_t block = 16;
  if (data_type_traits::is_quantized(problem.right.type)) return "the weights are bytes";
  if (!problem.left_lies_in_vectors(block)) return "the input's features are not in blocks of 16";
  const view_axis& columns = problem.right_columns;
  const bool is_blocked = problem.right.has_zero_tail && columns.block == block && columns.stride == 1 &&
                          problem.right_depth.back().stride == block &&
                          problem.right.elements.offset % block == 0;
  return is_blocked ? std::nullopt : std::optional("the weights are not packed in blocks of 16");
}

// It would cost an OpenCL launch more than it saves, for the one more buffer among its arguments.
void send_weights_ahead(source_builder& source, const step& work, std::int64_t groups,
                        const device_caps& device) {
  if (!work.next_weights || !device.overlaps_launches) return;
  const std::int64_t bytes = work.next_weights->elements.axes.front().size / 16 * 16;
  source.define("SENDS_WEIGHTS_AHEAD", true);
  source.input("next_weights", *work.next_weights);
  source.argument("next_bytes", bytes);
  source.argument("next_share", round_up(divide_up(bytes, groups), 16));
}

void add_operand_readers(source_builder& source, const product_problem& problem) {
  source.include("matmul/tile_places.cl");
  const std::vector<int> runs = problem.is_integer() ? std::vector{16, 4} : std::vector{source.lanes()};
  const auto longest = [&](bool (product_problem::*lies_in_vectors)(std::int64_t) const) {
    const auto found = std::ranges::find_if(runs, [&](int run) { return (problem.*lies_in_vectors)(run); });
    return found == runs.end() ? 1 : *found;
  };
  source.define("LEFT_RUN", longest(&product_problem::left_lies_in_vectors));
  source.define("RIGHT_RUN", longest(&product_problem::right_lies_in_vectors));
  source.include(problem.is_integer() ? "matmul/operands_bytes.cl" : "matmul/operands_reals.cl");
}

struct tiled_config {
  matrix_core core;
  gpu_tile tile;
  int split = 1;  // Work-groups that share one tile's depth.

  kernel_options options() const {
    kernel_options all = tile.options();
    all["split"] = std::to_string(split);
    return all;
  }

  // The tiles of depth that each work-group takes.
  std::int64_t iterations(const product_problem& problem) const {
    return divide_up(divide_up(problem.depth(), tile.depth), split);
  }

  // A short loop over a small tile waits for its own index arithmetic, unless that is folded.
  bool is_unrolled(const product_problem& problem) const {
    return iterations(problem) <= 12 && tile.part_rows * tile.part_columns / tile.team <= 48;
  }

  std::optional<std::string> why_not(const product_problem& problem, const device_caps& device) const {
    if (auto reason = core == sub_group ? why_not_block_reads(problem) : std::nullopt) return reason;
    if (auto reason = why_too_large(tile.summing_items(), tile.local_bytes(problem), device)) return reason;
    if (split == 1) return std::nullopt;
    if ((split - 1) * iterations(problem) * tile.depth >= problem.depth())
      return "the depth is too short to split so often";
    if (tile.count_in(problem) > 4 * device.processors()) return "the tiles fill the device without a split";
    return std::nullopt;
  }

  double cycles(const product_problem& problem, const device_caps& device) const {
    constexpr double scalar_load_cost = 5.9;  // Beside the same bytes in vectors.
    constexpr double unrolled_barrier_share = 0.8;
    const bool has_ring = tile.staging() == staging::ring;
    const bool has_words = tile.staging() == staging::words;
    const staging_rates& rates = has_ring ? ring_rates : register_rates;
    const int density = problem.density_on(core);
    const double rows = tile.rows;
    const double columns = tile.columns;
    const double items = tile.summing_items();
    const double multiply = multiply_cycles(tile, density, rates);

    const double scalar_cost =
        problem.left_lies_in_vectors(std::int64_t{has_words ? 4 : 8} * density) ? 1 : scalar_load_cost;
    const auto depth = static_cast<double>(std::min<std::int64_t>(tile.depth, problem.depth())) / density;
    // Weights in blocks are for block reads; any other core fetches them one by one.
    const double columns_cost = problem.right_columns.block != 0 && core != sub_group ? scalar_load_cost : 1;
    const double work = std::max(multiply, (rows * scalar_cost + columns * columns_cost) * depth *
                                               (has_words ? 4 : 2) / rates.cache_bytes);

    const std::int64_t count = iterations(problem);
    const int spare = core == wgmma && tile.stages >= 4 ? 2 : 1;
    const auto ahead = static_cast<double>(count <= tile.stages ? count : tile.stages - spare);
    const double wait = rates.load_latency / std::max(ahead, 1.0);
    const double vectors = (rows + columns) * tile.depth / density / items / 8;
    const double latency =
        std::max(wait, multiply * std::max(1.0, 128 / items)) +
        rates.barrier_latency * (has_ring && is_unrolled(problem) ? unrolled_barrier_share : 1) +
        rates.vector_issue * vectors * scalar_cost * scalar_cost;

    const tiled_launch launch{tile.count_in(problem), split, count, tile.local_bytes(problem), work, latency};
    // A CPU device emulates local memory and barriers with loops.
    return launch_cycles(problem, tile, launch, rates, device) * (device.is_cpu() ? 1e4 : 1);
  }

  void add_core(source_builder& source, const product_problem& problem, const device_caps& device) const {
    define_tile(source, tile, device);
    add_operand_readers(source, problem);
    switch (tile.staging()) {
      case staging::none: source.include("matmul/core_sub_group.cl"); break;
      case staging::words:
        source.define("HAS_DOT", core == dot);
        if (problem.is_integer()) source.include("units/dot.cl");
        source.include("matmul/core_portable.cl");
        break;
      case staging::halves:
        source.include(fmt::format("units/{}.cl", name_of(core)));
        source.include("matmul/core_fragments.cl");
        break;
      case staging::ring:
        add_ring(source, problem, tile, device);
        source.define("UNROLL_ITERATIONS", is_unrolled(problem) ? "UNROLL" : "NO_UNROLL");
        source.include("matmul/async_tiles.cl");
        source.include(fmt::format("matmul/core_{}.cl", name_of(core)));
        break;
    }
    source.define("IS_PERSISTENT", false);
  }

  // Only NVIDIA's kernels have a fence with which one launch can also add up the parts.
  static bool joins_in_launch(const device_caps& device) { return device.ptx_architecture != 0; }

  kernel_launch write_kernel(const step& work, const product_problem& problem, bool only_joins,
                             const device_caps& device) const {
    source_builder source = start_gpu_source(work, problem, tile, 16, device);
    const std::int64_t groups = tile.count_in(problem) * (only_joins ? 1 : split);
    define_order(source, work, groups);
    if (tile.staging() == staging::ring) {
      source.define("HAS_RING", true);
      send_weights_ahead(source, work, groups, device);
    }
    source.define("SPLIT", split);
    source.define("ONLY_JOINS", only_joins);
    // OpenCL has no empty arrays.
    source.large_local_storage(std::max<std::int64_t>(tile.local_bytes(problem), 16));
    add_expression(source, work, problem, {starts_from_addends(work, problem, tile)});
    add_loader(source, problem);
    add_core(source, problem, device);
    source.include("matmul/epilogue.cl");
    if (split > 1) {
      const int sums = tile.rows * tile.columns / tile.summing_items();
      source.define("JOINS_IN_LAUNCH", joins_in_launch(device));
      source.define("UNROLL_PARTS", sums * split <= 256 ? "UNROLL" : "NO_UNROLL");
      source.shared_buffer("workspace", workspace_slot);
      source.shared_buffer("zeros", zeros_slot);
      source.include("matmul/split_depth.cl");
    }
    source.include("matmul/matmul.cl");
    return source.finish("matmul", groups, tile.summing_items());
  }

  lowered_step lower(const step& work, const product_problem& problem, const device_caps& device) const {
    const std::string name =
        fmt::format("{} {}{}", name_of(core), tile.sizes(), split > 1 ? fmt::format(" split {}", split) : "");
    lowered_step result{.launches = {{name, write_kernel(work, problem, false, device)}}};
    if (split == 1) return result;
    if (!joins_in_launch(device))
      result.launches.push_back({fmt::format("join {}", split), write_kernel(work, problem, true, device)});
    result.workspace_bytes = tile.count_in(problem) * split * tile.rows * tile.columns * 4;
    result.zeros_bytes = tile.count_in(problem) * 4;
    return result;
  }
};

std::set<int> stages_of(const product_problem& problem, const tiled_config& config,
                        const device_caps& device) {
  if (config.tile.staging() != staging::ring) return {config.tile.staging() == staging::none ? 1 : 2};
  std::set<int> found;
  for (const std::int64_t stages : {2, 3, 4, 6}) {
    // A ring never needs more stages than there are iterations.
    found.insert(static_cast<int>(std::min(stages, config.iterations(problem))));
    // Turing's copies are not asynchronous, and gain nothing from running further ahead.
    if (device.ptx_architecture < 80) break;
  }
  return found;
}

std::vector<tiled_config> tiled_configs(const product_problem& problem, matrix_core core,
                                        const device_caps& device) {
  std::vector<tiled_config> configs;
  for (gpu_tile tile : gpu_tiles) {
    if (tile.core != (core == dot ? portable : core)) continue;
    tile.core = core;
    tile.depth *= problem.density_on(core);
    tile.team = team_of(core, device);
    for (const int split : {1, 2, 3, 4, 6, 8, 12, 16}) {
      for (const int stages : stages_of(problem, {core, tile, split}, device)) {
        tile.stages = stages;
        configs.push_back({core, tile, split});
      }
    }
  }
  return configs;
}

offer offer_tiled_products(const step& work, const selector& choices) {
  const product_problem problem = nominal_problem_of(work, choices.device);
  offer result;
  for (const matrix_core core : {wgmma, mma, mfma, wmma, xmx, sub_group, dot, portable}) {
    if (result.admits(choices, core, work.product_type))
      offer_configs(result, tiled_configs(problem, core, choices.device), problem, choices.device);
  }
  return result;
}

// It has ragged tiles and padding, more iterations than stages, and is split along its depth.
std::optional<probe> probe_tiles(matrix_core core, const device_caps& /*device*/) {
  return probe{48, 72, {{"tile", "64x64"}, {"split", "2"}, {"stages", core == sub_group ? "1" : "2"}}};
}

}  // namespace

constexpr family tiled_family{"tiles", is_product, offer_tiled_products, probe_tiles};

}  // namespace clinfer::kernels
