#include "kernels/product_configs.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <set>
#include <utility>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/indexing.hpp"
#include "kernels/product_boxes.hpp"
#include "kernels/product_winograd.hpp"

namespace clinfer::kernels {
namespace {

using enum matrix_core;

// The depths are those of floats. The dot core has the portable one's tiles.
// clang-format off
constexpr std::array gpu_tiles = std::to_array<product_config>({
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

// Two warpgroups take turns if a part is the whole tile.
constexpr std::array persistent_tiles = std::to_array<product_config>({
    {wgmma, 64, 64, 64, 64, 64},    {wgmma, 64, 128, 64, 64, 128},   {wgmma, 128, 64, 64, 128, 64},
    {wgmma, 128, 96, 64, 128, 96},  {wgmma, 128, 128, 64, 128, 128}, {wgmma, 128, 192, 64, 128, 192},
    {wgmma, 128, 64, 64, 64, 64},   {wgmma, 128, 128, 64, 64, 128},  {wgmma, 128, 192, 64, 64, 192},
    {wgmma, 128, 256, 64, 64, 256}, {wgmma, 256, 64, 64, 128, 64},   {wgmma, 256, 128, 64, 128, 128},
});
// clang-format on

constexpr int most_persistent_stages = 12;
// Drivers take a little local memory for themselves.
constexpr std::int64_t local_headroom = 256;

int team_of(matrix_core core, const device_caps& device) {
  if (core == wgmma) return 128;
  if (core == mfma) return 64;
  if (core == mma || core == wmma) return 32;
  if (core == xmx) return device.xmx_width;
  return core == sub_group ? 16 : 1;
}

std::set<int> stages_of(const product_problem& problem, const product_config& config,
                        const device_caps& device) {
  const staging kind = traits_of(config.core).staging;
  if (kind != staging::ring) return {kind == staging::none ? 1 : 2};
  std::set<int> found;
  for (const std::int64_t stages : {2, 3, 4, 6}) {
    // A ring never needs more stages than there are iterations.
    found.insert(static_cast<int>(std::min(stages, iterations_of(problem, config))));
    // Turing's copies are not asynchronous, and gain nothing from running further ahead.
    if (device.ptx_architecture < 80) break;
  }
  return found;
}

void add_gpu_configs(const product_problem& problem, matrix_core core, const device_caps& device,
                     std::vector<product_config>& configs) {
  const int team = team_of(core, device);
  for (product_config config : gpu_tiles) {
    if (config.core != (core == dot ? portable : core)) continue;
    config.core = core;
    config.tile_depth *= density_of(problem, core);
    config.team = team;
    for (const int split : {1, 2, 3, 4, 6, 8, 12, 16}) {
      config.split = split;
      for (const int stages : stages_of(problem, config, device)) {
        config.stages = stages;
        configs.push_back(config);
      }
    }
  }
}

void add_first_layer_configs(std::vector<product_config>& configs) {
  for (const int columns : {32, 64}) {
    for (const int rows : {16, 32})
      configs.push_back({mma, 4 * rows, columns, 16, rows, columns, 1, 1, feeding::patch, 32});
  }
}

// Such a work-group has its processor to itself, so its ring takes the local memory that there is.
void add_persistent_configs(const product_problem& problem, const device_caps& device,
                            std::vector<product_config>& configs) {
  for (product_config config : persistent_tiles) {
    config.tile_depth *= density_of(problem, wgmma);
    config.feed = feeding::tma;
    config.team = team_of(wgmma, device);
    config.stages = most_persistent_stages;
    while (config.stages > 3 && local_bytes_of(problem, config) + local_headroom > device.kernel_local_bytes)
      --config.stages;
    configs.push_back(config);
  }
}

void add_cpu_configs(const product_problem& problem, const device_caps& device,
                     std::vector<product_config>& configs) {
  const bool suits_winograd = !why_not_winograd(problem);
  for (const product_config& tile : cpu_tiles(problem.rows, device)) {
    configs.push_back(tile);
    if (suits_winograd) std::ranges::copy(winograd_configs(tile), std::back_inserter(configs));
  }
}

// A gemm's rows follow the sequence length and are only an argument of its kernel. Ranking for a rounded
// number of them keeps the choice, and so the kernel, the same from one length to the next.
std::int64_t nominal_rows(const product_problem& problem, const device_caps& device) {
  if (problem.is_convolution() || problem.rows == 1) return problem.rows;
  // Every height of a CPU tile but seven divides the larger figure.
  if (device.is_cpu()) return problem.rows <= 4 ? 4 : round_up(problem.rows, 120);
  return round_up(problem.rows, problem.rows <= 64 ? 64 : 128);
}

std::optional<std::string> why_not_first_layer(const product_problem& problem) {
  if (problem.window.size() != 2 || problem.batches != 1) return "it is no plain two-dimensional convolution";
  if (problem.features > 4) return "the input has more than four features";
  if (problem.taps > 128) return "the window has more than 128 taps";
  return std::nullopt;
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

// Of a config that is not fed by plain tiles.
std::string_view loader_of(const product_config& config) {
  if (config.is_first_layer()) return "patch";
  return config.is_persistent() ? "tma" : "winograd";
}

// Whether its depth and its parts are choices, beside the tile.
bool has_parts(const product_config& config) {
  return config.core == cpu ? config.is_winograd() : !config.is_first_layer();
}

}  // namespace

std::string to_string(const product_config& config) {
  std::string text(name_of(config.core));
  if (traits_of(config.core).is_library) return text;
  if (config.feed != feeding::tiles)
    text += fmt::format(" {}", config.is_first_layer() ? "first layer" : loader_of(config));
  text += fmt::format(" {}x{}", config.tile_rows, config.tile_columns);
  if (!has_parts(config)) return text;
  text += fmt::format("x{} part {}x{}", config.tile_depth, config.part_rows, config.part_columns);
  if (config.core != cpu) text += fmt::format(" stages {}", config.stages);
  return config.split > 1 ? fmt::format("{} split {}", text, config.split) : text;
}

kernel_options options_of(const product_config& config) {
  kernel_options options{{"core", std::string(name_of(config.core))}};
  if (traits_of(config.core).is_library) return options;
  options["tile"] = fmt::format("{}x{}", config.tile_rows, config.tile_columns);
  if (config.feed != feeding::tiles) options["loader"] = loader_of(config);
  if (!has_parts(config)) return options;
  options["depth"] = std::to_string(config.tile_depth);
  options["part"] = fmt::format("{}x{}", config.part_rows, config.part_columns);
  if (config.core == cpu) return options;
  options["stages"] = std::to_string(config.stages);
  options["split"] = std::to_string(config.split);
  return options;
}

int group_size_of(const product_config& config) {
  if (config.core == cpu) return 1;
  if (config.is_persistent()) return 3 * config.team;
  return config.tile_rows / config.part_rows * (config.tile_columns / config.part_columns) * config.team;
}

int density_of(const product_problem& problem, matrix_core core) {
  if (!problem.is_integer()) return 1;
  return traits_of(core).staging == staging::ring ? 2 : 4;
}

std::int64_t local_bytes_of(const product_problem& problem, const product_config& config) {
  if (config.is_winograd()) return winograd_local_bytes(config);
  const int density = density_of(problem, config.core);
  if (config.is_first_layer()) {
    const auto reach = [](const ops::window_axis& axis, std::int64_t outputs) {
      return (outputs - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1;
    };
    const std::int64_t pixels =
        reach(problem.window[0], config.tile_rows / 16) * reach(problem.window[1], 16);
    return (pixels + 1) * 8 / density + iterations_of(problem, config) * config.tile_columns * 32;
  }
  const std::int64_t lines = config.tile_rows + config.tile_columns;
  // What is more than the tiles spreads them over the banks; see the cores.
  const staging kind = traits_of(config.core).staging;
  const int depth = config.tile_depth / density;
  if (kind == staging::words) return (lines + 8) * depth * 4 * config.stages;
  if (kind == staging::halves) return lines * (depth + 8) * 2 * config.stages;
  constexpr std::int64_t alignment = 1024;
  const std::int64_t maps_and_barriers = config.is_persistent() ? 512 : 0;
  return kind == staging::ring ? lines * depth * 2 * config.stages + alignment + maps_and_barriers : 0;
}

std::int64_t tiles_of(const product_problem& problem, const product_config& config) {
  const std::int64_t column_tiles = divide_up(problem.columns, config.tile_columns);
  if (config.is_persistent() && !problem.left_matrix)
    return image_box_of(problem, config.tile_rows).count * column_tiles;
  if (!config.is_first_layer())
    return problem.batches * divide_up(problem.rows, config.tile_rows) * column_tiles;
  const std::int64_t height = problem.window[0].output;
  const std::int64_t width = problem.window[1].output;
  return problem.rows / (height * width) * divide_up(height, config.tile_rows / 16) * divide_up(width, 16) *
         column_tiles;
}

std::int64_t iterations_of(const product_problem& problem, const product_config& config) {
  if (config.is_first_layer()) return divide_up(problem.taps, problem.is_integer() ? 8 : 4);
  return divide_up(divide_up(problem.depth(), config.tile_depth), config.split);
}

bool is_unrolled(const product_problem& problem, const product_config& config) {
  return iterations_of(problem, config) <= 12 && config.part_rows * config.part_columns / config.team <= 48;
}

std::optional<std::string> why_unsupported(const product_problem& problem, const product_config& config,
                                           const device_caps& device) {
  const core_traits& core = traits_of(config.core);
  if (std::ranges::count(device.info.matrix_cores, core.name) == 0) return "the device lacks this core";
  if (!core.serves(problem.product_type))
    return fmt::format("it does not multiply in {}", problem.product_type);
  if (core.is_library) return why_not_library(problem, config.core);
  if (config.is_winograd()) {
    if (auto reason = why_not_winograd(problem)) return reason;
  }
  if (config.core == sub_group) {
    if (auto reason = why_not_block_reads(problem)) return reason;
  }
  if (config.is_first_layer()) {
    if (auto reason = why_not_first_layer(problem)) return reason;
  }
  if (config.is_persistent()) {
    if (!device.has_tensor_maps) return "the driver is too old for tensor maps";
    if (auto reason = why_not_boxes(problem)) return reason;
  }
  if (group_size_of(config) > device.info.max_work_group_size) return "its work-group is too large";
  const std::int64_t local_bytes = local_bytes_of(problem, config);
  if (local_bytes != 0 && local_bytes + local_headroom > device.kernel_local_bytes)
    return "its tiles do not fit in local memory";
  if (config.split == 1) return std::nullopt;
  if ((config.split - 1) * iterations_of(problem, config) * config.tile_depth >= problem.depth()) {
    return "the depth is too short to split so often";
  }
  if (tiles_of(problem, config) > 4 * device.processors()) {
    return "the tiles fill the device without a split";
  }
  return std::nullopt;
}

// As many rows of sums as the registers hold beside one row of weights and a broadcast input.
std::vector<product_config> cpu_tiles(std::int64_t rows, const device_caps& device) {
  const int lanes = cpu_lanes(device);
  const int registers = lanes == 16 ? 32 : 16;
  constexpr int most_rows = 8;  // Each takes a register for its address.
  std::vector<product_config> tiles;
  for (int packs = 1; packs <= registers / 8; ++packs) {
    const int most = std::min((registers - packs - 1) / packs, most_rows);
    for (int height = most; height > 0; --height) {
      if (height >= most - 2 || height == rows)
        tiles.push_back({cpu, height, packs * lanes, 1, height, packs * lanes});
    }
  }
  return tiles;
}

std::vector<product_config> ranked_configs(product_problem problem, const device_caps& device,
                                           std::span<const matrix_core> cores) {
  problem.rows = nominal_rows(problem, device);
  std::vector<product_config> configs;
  for (const matrix_core core : cores) {
    if (traits_of(core).is_library) configs.push_back({core});
    if (core == cpu) add_cpu_configs(problem, device, configs);
    if (core == mma) add_first_layer_configs(configs);
    if (core == wgmma) add_persistent_configs(problem, device, configs);
    add_gpu_configs(problem, core, device, configs);
  }
  std::vector<std::pair<double, product_config>> costs;
  for (const product_config& config : configs) {
    if (!why_unsupported(problem, config, device))
      costs.emplace_back(estimate_cycles(problem, config, device), config);
  }
  std::ranges::stable_sort(costs, {}, [](const auto& entry) { return entry.first; });
  configs.clear();
  for (const auto& entry : costs) configs.push_back(entry.second);
  return configs;
}

}  // namespace clinfer::kernels
