// A convolution of an image or a video with few features, on NVIDIA's mma; see matmul/first_layer.cl.
#include <algorithm>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/families/families.hpp"
#include "kernels/families/gpu_cost.hpp"
#include "kernels/indexing.hpp"

namespace clinfer::kernels {
namespace {

struct first_layer_config {
  static constexpr matrix_core core = matrix_core::mma;
  static constexpr int patch_width = 16;  // In outputs.

  int rows_per_warp;
  int columns;

  gpu_tile tile() const {
    constexpr int warps = 4;
    return {core, warps * rows_per_warp * patch_width, columns, 16, rows_per_warp * patch_width, columns, 1,
            32};
  }
  int patch_height() const { return tile().rows / patch_width; }

  kernel_options options() const {
    return {{"core", "mma"}, {"loader", "patch"}, {"tile", fmt::format("{}x{}", tile().rows, columns)}};
  }

  static std::string sum_order(const product_problem& /*problem*/) { return "first layer"; }

  static const ops::window_axis& down(const product_problem& problem) { return problem.window.end()[-2]; }

  extent patches(const product_problem& problem) const {
    const extent height = down(problem).output;
    const extent width = problem.window.back().output;
    return problem.rows / (height * width) * divide_up(height, patch_height()) *
           divide_up(width, patch_width);
  }

  static std::int64_t iterations(const product_problem& problem) {
    return divide_up(problem.taps, problem.is_integer() ? 8 : 4);
  }

  std::int64_t pixels(const product_problem& problem) const {
    const auto reach = [](const ops::window_axis& axis, std::int64_t outputs) {
      return (outputs - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1;
    };
    const extent slices = problem.window.size() == 3 ? problem.window.front().size : extent(1);
    return slices * reach(down(problem), patch_height()) * reach(problem.window.back(), patch_width);
  }

  std::int64_t local_bytes(const product_problem& problem) const {
    return pixels(problem) * 8 / problem.density_on(core) + iterations(problem) * (columns + 1) * 32;
  }

  std::optional<std::string> why_not(const product_problem& problem, const device_caps& device) const {
    if (problem.window.size() < 2 || problem.batches != 1) return "it is no plain convolution of images";
    if (problem.features > 4) return "the input has more than four features";
    if (problem.taps > 160) return "the window has more than 160 taps";
    return why_too_large(tile().summing_items(), local_bytes(problem), device);
  }

  double cycles(const product_problem& problem, const device_caps& device) const {
    const staging_rates rates = register_rates(device);
    const double multiply = multiply_cycles(tile(), 1, rates);
    const tiled_launch launch{patches(problem) * divide_up(problem.columns, columns),
                              1,
                              iterations(problem),
                              local_bytes(problem),
                              multiply,
                              multiply};
    return launch_cycles(problem.sizes(), tile(), launch, rates, device);
  }

  lowered_step lower(const step& work, const product_problem& problem, const device_caps& device) const {
    const extent column_tiles = divide_up(problem.columns, columns);
    // Staging the weights costs about as much as a patch. Up to six work-groups are whole waves on most
    // processors.
    const std::int64_t resident =
        std::clamp<std::int64_t>(device.kernel_local_bytes / local_bytes(problem), 1, 6);
    const extent per_group =
        max_of(divide_up(patches(problem) * column_tiles, resident * device.processors()), 1);
    source_builder source =
        start_gpu_source(work, problem, tile(), lanes_of(work, problem, tile(), 16), device);
    source.define("ROWS_PER_WARP", rows_per_warp);
    source.large_local_storage(round_up(local_bytes(problem), 16));
    source.argument("tiles", patches(problem));
    source.argument("tiles_per_group", per_group);
    define_window(source, problem.window, problem.left.elements);
    add_expression(source, work, problem);
    include_mma(source, problem.product_type);
    source.include("matmul/first_layer.cl");
    const extent groups = divide_up(patches(problem), per_group) * column_tiles;
    define_order(source, work, groups);
    return {.launches = {source.finish(fmt::format("mma first layer {}x{}", tile().rows, columns),
                                       "first_layer", groups, tile().summing_items())}};
  }
};

offer offer_first_layers(const step& work, const selector& choices) {
  offer result;
  if (result.admits(choices, first_layer_config::core, work.product_type)) {
    offer_configs<first_layer_config>(result, {{1, 32}, {2, 32}, {1, 64}, {2, 64}},
                                      nominal_problem_of(work, choices.device), choices.device);
  }
  return result;
}

}  // namespace

constexpr family first_layer_family{"first layer", is_product, offer_first_layers};

}  // namespace clinfer::kernels
