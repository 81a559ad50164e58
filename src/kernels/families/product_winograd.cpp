// A CPU's 3x3 convolutions by Winograd's method; see matmul/winograd.cl.
#include <algorithm>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/families/cpu_tile.hpp"
#include "kernels/families/families.hpp"
#include "kernels/indexing.hpp"

namespace clinfer::kernels {
namespace {

// How the squares are dealt out, as evenly as the tile and the processors allow.
struct square_shares {
  extent all;
  extent each;
  extent items;
};

struct winograd_config {
  static constexpr matrix_core core = matrix_core::cpu;
  static constexpr int points = 16;
  static constexpr int columns = 64;  // Wider tiles are no faster.
  // To transform one pack, as measured on PoCL.
  static constexpr double transform_cycles = 48;

  int squares;  // Of four outputs, which one work-item takes.
  int depth;    // The features that it transforms at a time.
  cpu_tile part;

  kernel_options options() const {
    return {{"core", "cpu"},
            {"loader", "winograd"},
            {"tile", fmt::format("{}x{}", squares, columns)},
            {"depth", std::to_string(depth)},
            {"part", fmt::format("{}x{}", part.rows, part.columns)}};
  }

  std::optional<std::string> why_not(const product_problem& /*problem*/, const device_caps& device) const {
    // The kernel's `matrices`, for each point.
    constexpr std::int64_t gap = 16;
    const std::int64_t floats = (squares + part.columns) * depth + squares * columns + gap;
    return why_too_large(1, points * floats * 4, device);
  }

  // The parts decide which squares are summed again plainly, and the depth how their bounds add up.
  std::string sum_order(const product_problem& /*problem*/) const {
    return fmt::format("winograd {}x{}", depth, part.columns);
  }

  square_shares shares_of(const product_problem& problem, const device_caps& device) const {
    const extent height = problem.window[0].output;
    const extent width = problem.window[1].output;
    const extent all = problem.rows / (height * width) * divide_up(height, 2) * divide_up(width, 2);
    const extent column_tiles = divide_up(problem.columns, columns);
    const extent slots = round_up(divide_up(all, squares) * column_tiles, device.processors());
    const extent each = round_up(divide_up(all, slots / column_tiles), part.rows);
    return {all, each, divide_up(all, each) * column_tiles};
  }

  // It leaves out the bounds on the error. With them it would rank the plain kernel first for small images
  // with many features, where that takes twice as long.
  double cycles(const product_problem& problem, const device_caps& device) const {
    const square_shares shares = shares_of(problem, device);
    const std::int64_t used = std::min<std::int64_t>(columns, round_up(problem.columns, part.columns));
    const std::int64_t chunks = divide_up(problem.features, depth);
    const std::int64_t parts = points * chunks * (shares.each / part.rows) * (used / part.columns);
    const std::int64_t transformed = (shares.each + used) * problem.features + shares.each * used;
    const double item =
        static_cast<double>(parts) *
            part.cycles_over(static_cast<double>(problem.features) / static_cast<double>(chunks), device) +
        static_cast<double>(transformed) / cpu_lanes(device) * transform_cycles;
    return item * static_cast<double>(divide_up(shares.items, device.processors()));
  }

  lowered_step lower(const step& work, const product_problem& problem, const device_caps& device) const {
    const square_shares shares = shares_of(problem, device);
    source_builder source =
        start_product_source(work, problem, {core, squares, columns, streaming_lanes(device, work)}, device);
    source.define("TILE_DEPTH", depth);
    source.define("PART_ROWS", part.rows);
    source.define("PART_COLUMNS", part.columns);
    source.define("RIGHT_HAS_TAIL", problem.right.has_zero_tail);
    const std::int64_t run = problem.left_lies_in_vectors(4) ? 4 : 1;
    source.define("RUN", run);
    source.shared_buffer("zeros", {zeros_slot});
    source.argument("squares", shares.all);
    source.argument("share", shares.each);
    define_strip(source, "left", problem.left, problem.left_features, {}, source.lanes());
    define_strip(source, "right", problem.right, problem.right_columns, {}, source.lanes());
    add_expression(source, work, problem);
    add_window_loader(source, problem);
    source.define("READS_AHEAD", problem.right.is_constant && problem.right_columns.block != 0);
    source.include("matmul/cpu_later.cl");
    source.include("matmul/winograd.cl");
    const std::string name =
        fmt::format("cpu winograd {}x{}x{} part {}x{}", squares, columns, depth, part.rows, part.columns);
    return {.launches = {source.finish(name, "winograd", shares.items, 1)},
            .zeros_bytes = run * std::int64_t{sizeof(float)}};
  }
};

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

offer offer_winograd(const step& work, const selector& choices) {
  offer result;
  if (!result.admits(choices, winograd_config::core, work.product_type)) return result;
  const product_problem problem = nominal_problem_of(work, choices.device);
  if (std::optional<std::string> reason = why_not_winograd(problem))
    return {.refusals = {{winograd_config::core, *reason}}};
  if (problem_of(work).features.varies()) return {.refusals = {{winograd_config::core, "its features vary"}}};
  std::vector<winograd_config> configs;
  for (const cpu_tile& part : cpu_tiles(problem.rows, choices.device)) {
    if (winograd_config::columns % part.columns != 0) continue;
    for (const int squares : {50, 24}) {
      for (const int depth : {64, 32})
        configs.push_back({static_cast<int>(round_up(squares, part.rows)), depth, part});
    }
  }
  offer_configs(result, configs, problem, choices.device);
  return result;
}

}  // namespace

constexpr family winograd_family{"Winograd", is_product, offer_winograd};

}  // namespace clinfer::kernels
