// The launches of a convolution or a matrix product, by each kind of config.
#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/indexing.hpp"
#include "kernels/lower.hpp"
#include "kernels/product_boxes.hpp"
#include "kernels/product_source.hpp"
#include "kernels/product_winograd.hpp"

namespace clinfer::kernels {
namespace {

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

lowered_step lower_tiled(const step& work, const product_problem& problem, const product_config& config,
                         const device_caps& device) {
  const bool joins_in_launch = device.ptx_architecture != 0;
  const std::int64_t tiles = tiles_of(problem, config);
  const int group_size = group_size_of(config);
  const auto write = [&](bool only_joins) {
    source_builder source = start_product_source(work, problem, config, device);
    const std::int64_t groups = only_joins ? tiles : tiles * config.split;
    define_order(source, work, groups);
    if (traits_of(config.core).staging == staging::ring) {
      source.define("HAS_RING", true);
      send_weights_ahead(source, work, groups, device);
    }
    source.define("SPLIT", config.split);
    source.define("ONLY_JOINS", only_joins);
    // OpenCL has no empty arrays.
    source.large_local_storage(std::max<std::int64_t>(local_bytes_of(problem, config), 16));
    add_expression(source, work, problem, config);
    add_loader(source, problem);
    add_gpu_core(source, problem, config, device);
    source.include("matmul/epilogue.cl");
    if (config.split > 1) {
      const int sums = config.tile_rows * config.tile_columns / group_size;
      source.define("JOINS_IN_LAUNCH", joins_in_launch);
      source.define("UNROLL_PARTS", sums * config.split <= 256 ? "UNROLL" : "NO_UNROLL");
      source.shared_buffer("workspace", workspace_slot);
      source.shared_buffer("zeros", zeros_slot);
      source.include("matmul/split_depth.cl");
    }
    source.include("matmul/matmul.cl");
    return source.finish("matmul", groups, group_size);
  };

  lowered_step result{.launches = {{to_string(config), write(false)}}};
  if (config.split > 1) {
    if (!joins_in_launch) result.launches.push_back({fmt::format("join {}", config.split), write(true)});
    result.workspace_bytes = tiles * config.split * config.tile_rows * config.tile_columns * 4;
    result.zeros_bytes = tiles * 4;
  }
  return result;
}

lowered_step lower_persistent(const step& work, const product_problem& problem, const product_config& config,
                              const device_caps& device) {
  const std::int64_t tiles = tiles_of(problem, config);
  const std::int64_t groups = std::min(tiles, device.processors());
  const std::int64_t element_bytes = problem.is_integer() ? 1 : 2;
  source_builder source = start_product_source(work, problem, config, device);
  source.define("SPLIT", 1);
  source.define("RIGHT_PITCH", problem.right_columns.stride * element_bytes);
  source.argument("tiles", tiles);
  define_order(source, work, tiles);
  source.argument("groups", groups);
  source.shared_buffer("workspace", workspace_slot);
  source.large_local_storage(local_bytes_of(problem, config));
  add_expression(source, work, problem, config);
  add_gpu_core(source, problem, config, device);
  if (problem.left_matrix) {
    source.define("LEFT_PITCH", problem.left_matrix->pitch * element_bytes);
    source.include("matmul/boxes_dense.cl");
  } else {
    const image_box box = image_box_of(problem, config.tile_rows);
    define_window(source, problem.window, problem.left.elements);
    source.define("BOX_X", box.width);
    source.define("BOX_Y", box.height);
    source.include("matmul/boxes_images.cl");
  }
  source.include("matmul/tensor_maps.cl");
  source.include("matmul/epilogue.cl");
  source.include("matmul/matmul_persistent.cl");
  kernel_launch launch = source.finish("matmul_persistent", groups, group_size_of(config));
  launch.is_persistent = true;
  constexpr std::int64_t map_bytes = 128;
  return {.launches = {{to_string(config), std::move(launch)}}, .workspace_bytes = groups * 2 * map_bytes};
}

lowered_step lower_first_layer(const step& work, const product_problem& problem, const product_config& config,
                               const device_caps& device) {
  const std::int64_t column_tiles = divide_up(problem.columns, config.tile_columns);
  const std::int64_t patches = tiles_of(problem, config) / column_tiles;
  // Staging the weights costs about as much as a patch, but a few waves of work-groups balance the load.
  const std::int64_t per_group =
      std::clamp<std::int64_t>(patches * column_tiles / (8 * device.processors()), 1, 8);
  source_builder source = start_product_source(work, problem, config, device);
  source.define("ROWS_PER_WARP", config.part_rows / 16);
  source.large_local_storage(round_up(local_bytes_of(problem, config), 16));
  source.argument("tiles", patches);
  source.argument("tiles_per_group", per_group);
  define_window(source, problem.window, problem.left.elements);
  add_expression(source, work, problem, config);
  include_mma(source);
  source.include("matmul/first_layer.cl");
  const std::int64_t groups = divide_up(patches, per_group) * column_tiles;
  define_order(source, work, groups);
  return {.launches = {{to_string(config), source.finish("first_layer", groups, group_size_of(config))}}};
}

lowered_step lower_cpu(const step& work, const product_problem& problem, const product_config& config,
                       const device_caps& device) {
  // What a core's second-level cache can keep of the inputs, beside the weights that stream through it.
  constexpr std::int64_t band_bytes = std::int64_t{192} << 10;
  const std::int64_t row_bytes = problem.features * (problem.is_integer() ? 1 : 4);
  source_builder source = start_product_source(work, problem, config, device);
  source.define("BAND_TILES", std::max<std::int64_t>(band_bytes / (row_bytes * config.tile_rows), 16));
  add_expression(source, work, problem, config);
  add_loader(source, problem);
  const std::int64_t zeros_bytes = add_cpu_core(source, problem, config, device);
  source.include("matmul/matmul_cpu.cl");
  return {.launches = {{to_string(config), source.finish("matmul_cpu", tiles_of(problem, config), 1)}},
          .zeros_bytes = zeros_bytes};
}

}  // namespace

lowered_step lower_product(const step& work, const product_problem& problem, const product_config& config,
                           const device_caps& device) {
  const auto lower = config.is_winograd()              ? lower_winograd
                     : config.core == matrix_core::cpu ? lower_cpu
                     : config.is_first_layer()         ? lower_first_layer
                     : config.is_persistent()          ? lower_persistent
                                                       : lower_tiled;
  lowered_step result = traits_of(config.core).is_library
                            ? lower_library_product(work, problem, config.core, device)
                            : lower(work, problem, config, device);
  result.operations = problem.operations();
  return result;
}

}  // namespace clinfer::kernels
