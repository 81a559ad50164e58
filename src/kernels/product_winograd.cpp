#include "kernels/product_winograd.hpp"

#include <algorithm>

#include "core/utility.hpp"
#include "kernels/indexing.hpp"
#include "kernels/product_source.hpp"

namespace clinfer::kernels {
namespace {

constexpr int points = 16;
constexpr int winograd_columns = 64;
// To transform one pack, as measured on PoCL.
constexpr double transform_cycles = 48;

// How the squares are dealt out, as evenly as the tile and the processors allow.
struct square_shares {
  std::int64_t all;
  std::int64_t each;
  std::int64_t items;
};

square_shares shares_of(const product_problem& problem, const product_config& config,
                        const device_caps& device) {
  const std::int64_t height = problem.window[0].output;
  const std::int64_t width = problem.window[1].output;
  const std::int64_t squares = problem.rows / (height * width) * divide_up(height, 2) * divide_up(width, 2);
  const std::int64_t column_tiles = divide_up(problem.columns, config.tile_columns);
  const std::int64_t slots =
      round_up(divide_up(squares, config.tile_rows) * column_tiles, device.processors());
  const std::int64_t each = round_up(divide_up(squares, slots / column_tiles), config.part_rows);
  return {squares, each, divide_up(squares, each) * column_tiles};
}

}  // namespace

std::vector<product_config> winograd_configs(const product_config& part) {
  std::vector<product_config> configs;
  if (winograd_columns % part.part_columns != 0) return configs;
  for (const int squares : {50, 24}) {
    for (const int depth : {64, 32}) {
      product_config& config = configs.emplace_back(part);
      config.feed = feeding::winograd;
      config.tile_rows = static_cast<int>(round_up(squares, part.part_rows));
      config.tile_columns = winograd_columns;
      config.tile_depth = depth;
    }
  }
  return configs;
}

std::optional<std::string> why_not_winograd(const product_problem& problem) {
  const auto is_three = [](const ops::window_axis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (problem.window.size() != 2 || !std::ranges::all_of(problem.window, is_three) || problem.batches != 1)
    return "it is no plain 3x3 convolution";
  if (problem.is_integer()) return "it multiplies integers";
  if (problem.features < 16) return "it has too few features to pay for the transforms";
  return std::nullopt;
}

// The kernel's `matrices`, for each point.
std::int64_t winograd_local_bytes(const product_config& config) {
  constexpr std::int64_t gap = 16;
  const std::int64_t floats = (config.tile_rows + config.part_columns) * config.tile_depth +
                              config.tile_rows * config.tile_columns + gap;
  return points * floats * 4;
}

// It leaves out the bounds on the error. With them it would rank the plain kernel first for small images with
// many features, where that takes twice as long.
double winograd_cycles(const product_problem& problem, const product_config& config,
                       const device_caps& device) {
  const square_shares shares = shares_of(problem, config, device);
  const std::int64_t columns =
      std::min<std::int64_t>(config.tile_columns, round_up(problem.columns, config.part_columns));
  const std::int64_t chunks = divide_up(problem.features, config.tile_depth);
  const std::int64_t parts =
      points * chunks * (shares.each / config.part_rows) * (columns / config.part_columns);
  const std::int64_t transformed = (shares.each + columns) * problem.features + shares.each * columns;
  const double item =
      static_cast<double>(parts) *
          cpu_part_cycles(config, static_cast<double>(problem.features) / static_cast<double>(chunks),
                          device) +
      static_cast<double>(transformed) / cpu_lanes(device) * transform_cycles;
  return item * static_cast<double>(divide_up(shares.items, device.processors()));
}

lowered_step lower_winograd(const step& work, const product_problem& problem, const product_config& config,
                            const device_caps& device) {
  const square_shares shares = shares_of(problem, config, device);
  source_builder source = start_product_source(work, problem, config, device);
  source.define("TILE_DEPTH", config.tile_depth);
  source.define("PART_ROWS", config.part_rows);
  source.define("PART_COLUMNS", config.part_columns);
  source.define("RIGHT_HAS_TAIL", problem.right.has_zero_tail);
  const std::int64_t run = problem.left_lies_in_vectors(4) ? 4 : 1;
  source.define("RUN", run);
  source.shared_buffer("zeros", zeros_slot);
  source.argument("squares", shares.all);
  source.argument("share", shares.each);
  define_strip(source, "left", problem.left, problem.left_features, {}, source.lanes());
  define_strip(source, "right", problem.right, problem.right_columns, {}, source.lanes());
  add_expression(source, work, problem, config);
  add_window_loader(source, problem);
  source.include("matmul/winograd.cl");
  return {.launches = {{to_string(config), source.finish("winograd", shares.items, 1)}},
          .zeros_bytes = run * std::int64_t{sizeof(float)}};
}

}  // namespace clinfer::kernels
