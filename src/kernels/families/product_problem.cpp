#include "kernels/families/product_problem.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/families/sliding_window.hpp"
#include "kernels/indexing.hpp"
#include "ops/ops.hpp"

namespace clinfer::kernels {
namespace {

void state_convolution(product_problem& problem, const convolution& operation, const extents& result) {
  const std::vector<view_axis>& input = problem.left.elements.axes;
  const std::vector<view_axis>& weights = problem.right.elements.axes;
  problem.window = ops::window_of(operation, problem.left.elements.shape(), problem.right.elements.shape());
  problem.pad_value = static_cast<std::int64_t>(operation.pad_value);
  problem.batches = operation.groups;
  problem.rows = result.count() / result.feature();
  problem.columns = result.feature() / operation.groups;
  problem.features = weights[1].size;
  problem.column_axis = 1;

  problem.left_rows = {input[0]};
  problem.left_features = input[1];
  for (std::size_t axis = 0; axis < problem.window.size(); ++axis) {
    const ops::window_axis& along = problem.window[axis];
    problem.taps *= along.size;
    problem.left_rows.push_back({.size = along.output, .stride = input[2 + axis].stride * along.stride});
  }
  problem.right_depth.assign(weights.begin() + 2, weights.end());
  problem.right_depth.push_back(weights[1]);
  problem.right_columns = weights[0];
}

std::vector<view_axis> broadcast_batches(const view& matrices, const extents& result) {
  extents shape = result;
  shape[shape.rank() - 2] = matrices.axes[matrices.axes.size() - 2].size;
  shape[shape.rank() - 1] = matrices.axes.back().size;
  return broadcast_to(matrices, shape).axes;
}

void state_gemm(product_problem& problem, const extents& result) {
  std::vector<view_axis> left = broadcast_batches(problem.left.elements, result);
  std::vector<view_axis> right = broadcast_batches(problem.right.elements, result);
  problem.column_axis = result.rank() - 1;
  problem.left_features = left.back();
  problem.left_rows.assign(left.begin(), left.end() - 1);
  problem.right_columns = right.back();
  problem.right_depth = {right[right.size() - 2]};
  // A guard holds the two depths equal, and kernels for constant weights need a number.
  if (const extent depth = problem.right_depth[0].size; !depth.varies()) problem.left_features.size = depth;
  problem.features = problem.left_features.size;
  problem.columns = problem.right_columns.size;

  // Batches that share one right matrix are just more rows.
  right.resize(right.size() - 2);
  while (!right.empty() && (right.back().size == 1 || right.back().stride == 0)) right.pop_back();
  problem.right_batches = right;
  for (const view_axis& axis : right) problem.batches *= axis.size;
  problem.rows = result.count() / problem.columns / problem.batches;
}

bool lies_in_vectors(const product_problem& problem, std::int64_t width) {
  std::vector<view_axis> others = problem.left.elements.axes;
  others.erase(problem.is_convolution() ? others.begin() + 1 : others.end() - 1);
  return is_surely_multiple(problem.features, width) && lies_in_runs(problem.left_features, width, width) &&
         is_surely_multiple(problem.left_features.block_stride, width) &&
         keeps_alignment(problem.left.elements.offset, others, width);
}

bool is_curve(const term& which) {
  using enum activation_func;
  constexpr std::array curves{logistic, tanh, swish, mish, gelu, gelu_tanh, elu, softplus, exp};
  const auto* function = std::get_if<activation>(&which.kind);
  return function != nullptr && std::ranges::count(curves, function->function) != 0;
}

// A gemm's rows follow the sequence length and are only an argument of its kernel. Ranking for a rounded
// number of them keeps the choice, and so the kernel, the same from one length to the next.
std::int64_t nominal_rows(const product_problem& problem, const device_caps& device) {
  if (problem.is_convolution() || problem.rows == 1) return problem.rows;
  // Every height of a CPU tile but seven divides the larger figure.
  if (device.is_cpu()) return problem.rows <= 4 ? extent(4) : round_up(problem.rows, 120);
  return round_up(problem.rows, problem.rows <= 64 ? 64 : 128);
}

}  // namespace

int density_of(matrix_core core, data_types product_type) {
  if (product_type != data_types::i8) return core == matrix_core::dot2 ? 2 : 1;
  const staging kind = traits_of(core).staging;
  return kind == staging::ring || kind == staging::halves ? 2 : 4;
}

product_sizes product_problem::sizes_apart() const {
  return {1,       1, 1, 1, product_type, left_run, right_columns.block != 0, epilogue_bytes, epilogue_curves,
          taps > 1};
}

product_sizes product_problem::sizes() const {
  product_sizes all = sizes_apart();
  all.batches = batches;
  all.rows = rows;
  all.columns = columns;
  all.depth = depth();
  return all;
}

bool product_problem::is_dense() const {
  return std::ranges::all_of(window, [](const ops::window_axis& axis) {
    return axis.size == 1 && axis.pad == 0 && axis.pad_end == 0;
  });
}

std::optional<even_rows> product_problem::left_matrix() const {
  if (!is_dense()) return std::nullopt;
  std::vector<std::size_t> order(left_rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t axis) { return left_rows[axis].stride; });
  const std::vector<joint_axis> joined = join_axes(std::array{view{0, left_rows}}, order);
  if (joined.size() != 1 || joined[0][0].block != 0 || joined[0][0].stride < features) return std::nullopt;
  for (std::size_t& axis : order) axis += axis >= column_axis ? 1 : 0;
  return even_rows{joined[0][0].stride, order};
}

bool product_problem::right_lies_in_vectors(std::int64_t width) const {
  const std::vector<joint_axis> joined = join_axes(right_depth);
  if (joined.empty() || joined.back()[0].stride != 1 || joined.back()[0].block != 0) return false;
  const bool ends_in_zeros = right.has_zero_tail && joined.size() == 1;
  if (!is_surely_multiple(joined.back()[0].size, width) && !ends_in_zeros) return false;
  std::vector<view_axis> others = right_batches;
  others.push_back(right_columns);
  for (std::size_t axis = 0; axis + 1 < joined.size(); ++axis) others.push_back(joined[axis][0]);
  return keeps_alignment(right.elements.offset, others, width);
}

bool is_product(const step& work) {
  return work.anchor && ops::role_of(*work.anchor) == ops::role::product && !work.attention &&
         !is_sliding_window(work) && !work.producer && !work.twin_weights && work.siblings.empty();
}

bool is_gemm(const step& work) {
  return work.anchor && std::holds_alternative<gemm>(*work.anchor) && !work.attention;
}

bool has_bands_of_rows(const step& work, const device_caps& device) {
  const view& weights = work.anchor_inputs[1].elements;
  return !device.is_cpu() && is_gemm(work) && work.space.varies() && weights.axes.size() == 2 &&
         !varies(weights) && weights.shape().count() >= many_weights;
}

product_problem nominal_problem_of(const step& work, const device_caps& device) {
  product_problem problem = problem_of(work);
  const auto replace = [](extent& size, std::int64_t typical) {
    size = size.varies() ? extent(typical) : size;
  };
  replace(problem.batches, 16);
  replace(problem.columns, 256);
  replace(problem.features, 256);
  extent positions = 1;
  for (ops::window_axis& axis : problem.window) {
    replace(axis.output, problem.window.size() == 1 ? 1024 : 32);
    positions *= axis.output;
  }
  if (has_bands_of_rows(work, device)) {
    problem.rows = problem.rows < 256 ? 128 : problem.rows < 1024 ? 512 : 2048;
  } else {
    replace(problem.rows, round_up(problem.batches == 1 ? 4096 : 256, positions));
  }
  problem.rows = nominal_rows(problem, device);
  return problem;
}

product_problem problem_of(const step& work) {
  product_problem problem;
  problem.left = work.anchor_inputs[0];
  problem.right = work.anchor_inputs[1];
  problem.product_type = work.product_type;
  if (const auto* operation = std::get_if<convolution>(&*work.anchor)) {
    state_convolution(problem, *operation, work.space);
  } else {
    state_gemm(problem, work.space);
  }
  for (std::int64_t width = 1; width <= 16 && lies_in_vectors(problem, width); width *= 2)
    problem.left_run = width;
  problem.varies = extents{problem.batches, problem.rows, problem.columns, problem.features}.varies();

  std::size_t bytes = data_type_traits::size_of(work.result.type);
  for (const operand& each : work.operands) {
    const auto varies = [](const view_axis& axis) { return axis.size == 1 || axis.stride != 0; };
    if (std::ranges::all_of(each.elements.axes, varies)) bytes += data_type_traits::size_of(each.type);
  }
  problem.epilogue_bytes = static_cast<std::int64_t>(bytes);
  problem.epilogue_curves = std::ranges::count_if(work.terms, is_curve);
  return problem;
}

}  // namespace clinfer::kernels
