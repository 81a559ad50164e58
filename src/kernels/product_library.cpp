// A product by the back end's library, followed by its epilogue as an element-wise kernel.
#include <algorithm>

#include "kernels/indexing.hpp"
#include "kernels/lower.hpp"

namespace clinfer::kernels {
namespace {

constexpr std::int64_t float_bytes = 4;

// The one plain axis that `axes` come to, if they do.
std::optional<view_axis> as_one_axis(std::span<const view_axis> axes) {
  const std::vector<joint_axis> joined = join_axes(axes);
  if (joined.empty()) return view_axis{};
  if (joined.size() > 1 || joined[0][0].block != 0 || joined[0][0].stride < 0) return std::nullopt;
  return joined[0][0];
}

std::optional<library_product::matrix> as_matrix(const operand& tensor, std::span<const view_axis> batch_axes,
                                                 std::span<const view_axis> row_axes,
                                                 std::span<const view_axis> column_axes) {
  const auto batches = as_one_axis(batch_axes);
  const auto rows = as_one_axis(row_axes);
  const auto columns = as_one_axis(column_axes);
  if (tensor.type != data_types::f32 || !batches || !rows || !columns) return std::nullopt;
  for (const bool transposed : {false, true}) {
    const view_axis& outer = transposed ? *columns : *rows;
    const view_axis& inner = transposed ? *rows : *columns;
    const std::int64_t pitch = outer.size == 1 ? inner.size : outer.stride;
    if ((inner.size == 1 || inner.stride == 1) && pitch >= inner.size) {
      return library_product::matrix{
          {tensor.slot, tensor.elements.offset * float_bytes}, transposed, pitch, batches->stride};
    }
  }
  return std::nullopt;
}

// The result goes to the workspace, row by row.
std::optional<library_product> as_library_product(const product_problem& problem) {
  if (!problem.is_dense() || (problem.is_convolution() && problem.batches > 1)) return std::nullopt;
  const std::span<const view_axis> all_rows = problem.left_rows;
  const std::size_t batch_rank = problem.right_batches.size();
  const auto left = as_matrix(problem.left, all_rows.first(batch_rank), all_rows.subspan(batch_rank),
                              std::span(&problem.left_features, 1));
  const auto right = as_matrix(problem.right, problem.right_batches, problem.right_depth,
                               std::span(&problem.right_columns, 1));
  if (!left || !right) return std::nullopt;
  const library_product::matrix result{
      {workspace_slot, 0}, false, problem.columns, problem.rows * problem.columns};
  return library_product{problem.batches, problem.rows, problem.columns, problem.depth(),
                         *left,           *right,       result};
}

}  // namespace

std::optional<std::string> why_not_library(const product_problem& problem, const device_caps& device) {
  if (!device.has_matrix_library) return "the back end has no matrix library";
  if (!as_library_product(problem)) return "the operands are no plain f32 matrices";
  return std::nullopt;
}

lowered_step lower_library_product(const step& work, const product_problem& problem,
                                   const device_caps& device) {
  arrangement order = row_major(work.space.rank());
  std::erase(order.order, problem.column_axis);
  order.order.push_back(problem.column_axis);

  step epilogue = work;
  epilogue.head.reset();
  epilogue.head_inputs.clear();
  epilogue.operands.push_back({workspace_slot, data_types::f32, dense_view(work.space, order)});
  for (term& each : epilogue.terms) {
    if (std::holds_alternative<term::head_result>(each.kind)) each.kind = term::read{work.operands.size()};
  }
  lowered_step result = lower_map(epilogue, device);
  result.launches.insert(result.launches.begin(), {"clblast", *as_library_product(problem)});
  result.workspace_bytes = work.space.count() * float_bytes;
  return result;
}

}  // namespace clinfer::kernels
