// A convolution of an image or a video with few features, on a GPU; see first_layer/first_layer.cl.
#include <algorithm>
#include <array>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/families/families.hpp"
#include "kernels/families/gpu_cost.hpp"
#include "kernels/indexing.hpp"

namespace clinfer::kernels {
namespace {

struct first_layer_config {
  static constexpr int patch_width = 16;  // In outputs.

  gpu_tile tile;
  matrix_core core = tile.core;

  bool has_mma() const { return core == matrix_core::mma; }
  int patch_height() const { return tile.rows / patch_width; }

  kernel_options options() const {
    return {{"core", std::string(name_of(core))},
            {"loader", "patch"},
            {"tile", fmt::format("{}x{}", tile.rows, tile.columns)}};
  }

  std::string sum_order(const product_problem& /*problem*/) const {
    return fmt::format("first layer on {}", name_of(core));
  }

  static const ops::window_axis& down(const product_problem& problem) { return problem.window.end()[-2]; }

  extent patches(const product_problem& problem) const {
    const extent height = down(problem).output;
    const extent width = problem.window.back().output;
    return problem.rows / (height * width) * divide_up(height, patch_height()) *
           divide_up(width, patch_width);
  }

  // Of `mma`, or else over one feature under one line of taps.
  std::int64_t iterations(const product_problem& problem) const {
    if (has_mma()) return divide_up(problem.taps, problem.is_integer() ? 8 : 4);
    return problem.depth() / problem.window.back().size;
  }

  std::int64_t pixels(const product_problem& problem) const {
    const auto reach = [](const ops::window_axis& axis, std::int64_t outputs) {
      return (outputs - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1;
    };
    const extent slices = problem.window.size() == 3 ? problem.window.front().size : extent(1);
    return slices * reach(down(problem), patch_height()) * reach(problem.window.back(), patch_width);
  }

  // Of one work-item, for its sums and its share of the next patch.
  std::int64_t held_values(const product_problem& problem) const {
    return (std::int64_t{tile.rows} * tile.columns + pixels(problem) * problem.features) /
           tile.summing_items();
  }

  std::int64_t local_bytes(const product_problem& problem) const {
    if (!has_mma()) return (pixels(problem) + problem.taps * (tile.columns + 4)) * problem.features * 4;
    return pixels(problem) * 8 / problem.density_on(core) + iterations(problem) * (tile.columns + 1) * 32;
  }

  std::optional<std::string> why_not(const product_problem& problem, const device_caps& device) const {
    if (problem.window.size() < 2 || problem.batches != 1) return "it is no plain convolution of images";
    if (problem.features > 4) return "the input has more than four features";
    if (problem.taps > 160) return "the window has more than 160 taps";
    if (!has_mma() && problem.is_integer()) return "it multiplies integers";
    if (device.has_block_reads) return "Intel's compiler would spill its registers";
    if (!has_mma() && held_values(problem) > 128) return "its patch does not fit in registers";
    return why_too_large(tile.summing_items(), local_bytes(problem), device);
  }

  double cycles(const product_problem& problem, const device_caps& device) const {
    const staging_rates rates = register_rates(device);
    gpu_tile iteration = tile;
    if (!has_mma()) iteration.depth = static_cast<int>(problem.window.back().size);
    const double multiply = multiply_cycles(iteration, 1, rates);
    const tiled_launch launch{patches(problem) * divide_up(problem.columns, tile.columns),
                              1,
                              iterations(problem),
                              local_bytes(problem),
                              multiply,
                              multiply};
    return launch_cycles(problem.sizes(), tile, launch, rates, device);
  }

  lowered_step lower(const step& work, const product_problem& problem, const device_caps& device) const {
    const extent column_tiles = divide_up(problem.columns, tile.columns);
    // Staging the weights costs about as much as a patch. So many work-groups are whole waves on most
    // processors.
    const std::int64_t resident =
        std::clamp<std::int64_t>(device.kernel_local_bytes / local_bytes(problem), 1, has_mma() ? 6 : 4);
    const extent per_group =
        max_of(divide_up(patches(problem) * column_tiles, resident * device.processors()), 1);
    source_builder source = start_gpu_source(work, problem, tile, lanes_of(work, problem, tile, 16), device);
    source.define("PART_ROWS", tile.part_rows);
    source.define("PART_COLUMNS", tile.part_columns);
    source.large_local_storage(round_up(local_bytes(problem), 16));
    source.argument("tiles", patches(problem));
    source.argument("tiles_per_group", per_group);
    define_window(source, problem.window, problem.left.elements);
    add_expression(source, work, problem);
    if (has_mma()) include_mma(source, problem.product_type);
    source.include("first_layer/patch.cl");
    source.include(fmt::format("first_layer/core_{}.cl", name_of(core)));
    source.include("first_layer/first_layer.cl");
    const extent groups = divide_up(patches(problem), per_group) * column_tiles;
    define_order(source, work, groups);
    const std::string name = fmt::format("{} first layer {}x{}", name_of(core), tile.rows, tile.columns);
    return {.launches = {source.finish(name, "first_layer", groups, tile.summing_items())}};
  }
};

// clang-format off
constexpr std::array first_layer_tiles = std::to_array<gpu_tile>({
    {matrix_core::mma, 64, 32, 16, 16, 32, 1, 32}, {matrix_core::mma, 128, 32, 16, 32, 32, 1, 32},
    {matrix_core::mma, 64, 64, 16, 16, 64, 1, 32}, {matrix_core::mma, 128, 64, 16, 32, 64, 1, 32},
    {matrix_core::portable, 64, 32, 4, 4, 4},      {matrix_core::portable, 128, 32, 4, 8, 4},
    {matrix_core::portable, 128, 64, 4, 8, 8},
});
// clang-format on

offer offer_first_layers(const step& work, const selector& choices) {
  offer result;
  if (choices.device.is_cpu()) return result;
  const product_problem problem = nominal_problem_of(work, choices.device);
  for (const gpu_tile& tile : first_layer_tiles) {
    if (result.admits(choices, tile.core, work.product_type))
      offer_configs<first_layer_config>(result, {{tile}}, problem, choices.device);
  }
  return result;
}

}  // namespace

constexpr family first_layer_family{"first layer", is_product, offer_first_layers};

}  // namespace clinfer::kernels
