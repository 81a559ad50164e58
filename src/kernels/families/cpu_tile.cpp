#include "kernels/families/cpu_tile.hpp"

#include <algorithm>
#include <optional>

#include "core/errors.hpp"
#include "kernels/indexing.hpp"

namespace clinfer::kernels {
namespace {

// The most features, up to a vector, that always lie together.
std::int64_t feature_run(const product_problem& problem, int lanes) {
  std::int64_t run = lanes;
  while (run > 1 &&
         !(is_surely_multiple(problem.features, run) && lies_in_runs(problem.left_features, run, run)))
    run /= 2;
  return run;
}

// As of a first layer.
bool has_small_window(const product_problem& problem) {
  return !problem.is_dense() && problem.features > 0 && problem.window.back().size <= 8 &&
         problem.taps <= 8 * problem.window.back().size;
}

// From one feature's weights to the next one's, if they are packed. Few values occur, so layers share
// kernels.
std::optional<std::int64_t> packed_feature_pitch(const product_problem& problem) {
  constexpr std::int64_t widest_block = 64;
  const view_axis& features = problem.right_depth.back();
  // Integers are stepped through by whole words.
  const std::int64_t step = problem.is_integer() ? 4 : 1;
  const extent pitch = features.block == 0 ? features.stride : features.block_stride;
  if (!problem.right.is_constant || features.block != (step == 1 ? 0 : step) || pitch.varies() ||
      pitch > widest_block * step)
    return std::nullopt;
  return pitch / step;
}

// The weights of an integer product, whose columns are words.
operand right_words(const product_problem& problem) {
  view_axis columns = problem.right_columns;
  columns.stride = 1;
  columns.block_stride /= 4;
  return {problem.right.slot, data_types::i32, {0, {columns}}};
}

}  // namespace

std::string cpu_tile::name() const {
  return fmt::format("cpu {}x{}", rows, columns);
}

kernel_options cpu_tile::options() const {
  return {{"core", "cpu"}, {"tile", fmt::format("{}x{}", rows, columns)}};
}

double cpu_tile::cycles_over(double depth, const device_caps& device) const {
  const double packs = static_cast<double>(columns) / cpu_lanes(device);
  // Two multiply-adds and two loads start in a cycle, and a sum is ready again after four.
  const double step = std::max({rows * packs / 2, (rows + packs) / 2, 4.0}) + 0.25 * (rows + packs);
  return step * depth + 100 + 4 * rows * packs;
}

// As many rows of sums as the registers hold beside one row of weights and a broadcast input.
std::vector<cpu_tile> cpu_tiles(std::int64_t rows, const device_caps& device) {
  const int lanes = cpu_lanes(device);
  const int registers = lanes == 16 ? 32 : 16;
  constexpr int most_rows = 8;  // Each takes a register for its address.
  std::vector<cpu_tile> tiles;
  for (int packs = 1; packs <= registers / 8; ++packs) {
    const int most = std::min((registers - packs - 1) / packs, most_rows);
    for (int height = most; height > 0; --height) {
      if (height >= most - 2 || height == rows) tiles.push_back({height, packs * lanes});
    }
  }
  return tiles;
}

std::int64_t add_cpu_core(source_builder& source, const product_problem& problem, const cpu_tile& tile,
                          const device_caps& device) {
  std::int64_t run = feature_run(problem, problem.is_integer() ? 16 : source.lanes());
  source.define("OWN_PACKS", tile.columns / source.lanes());
  const bool has_few_features = !problem.features.varies() && problem.features <= 4;
  source.define("HAS_FEW_FEATURES", has_few_features);
  source.define("UNROLL_FEATURES", has_few_features ? "UNROLL" : "NO_UNROLL");
  source.define("RIGHT_HAS_TAIL", problem.right.has_zero_tail);
  source.shared_buffer("zeros", {zeros_slot});

  const std::int64_t step =
      problem.is_grouped() ? static_cast<std::int64_t>(problem.columns) : source.lanes();
  if (problem.is_integer()) {
    const bool is_in_words = problem.left_lies_in_vectors(4);
    if (!is_in_words) run = 4;
    source.define("LEFT_IN_WORDS", is_in_words);
    source.define("GATHERS_WINDOWS", has_few_features && !is_in_words && has_small_window(problem));
    source.define("HAS_VNNI", device.has_vnni);
  }
  const operand right = problem.is_integer() ? right_words(problem) : problem.right;
  const view_axis& columns = problem.is_integer() ? right.elements.axes.front() : problem.right_columns;
  define_strip(source, "right", right, columns, {}, step);
  source.define("PACKS_TOGETHER", problem.right.is_constant &&
                                      is_surely_multiple(problem.columns, tile.columns) &&
                                      lies_in_runs(columns, tile.columns, tile.columns));
  if (const std::optional<std::int64_t> pitch = packed_feature_pitch(problem))
    source.define("FEATURE_PITCH", *pitch);
  source.define("RUN", run);
  source.include("matmul/cpu_later.cl");
  source.include("matmul/cpu_tile.cl");
  source.include(problem.is_integer() ? "matmul/cpu_bytes.cl" : "matmul/cpu_reals.cl");
  source.include("matmul/cpu_apart.cl");
  return run * 4;
}

}  // namespace clinfer::kernels
