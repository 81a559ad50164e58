// A product with one row reads each weight once, so on a GPU it is a sum of products over the depth, and no
// more.
#include <algorithm>
#include <utility>

#include "kernels/families/families.hpp"
#include "kernels/families/product_problem.hpp"

namespace clinfer::kernels {
namespace {

// The space (..., 1, columns) gains the depth as a last axis: left becomes (..., 1, 1, depth), and right
// (..., 1, columns, depth).
step as_reduction(const step& work) {
  const std::size_t depth_axis = work.space.rank();
  step sum = work;
  sum.anchor.reset();
  sum.anchor_inputs.clear();
  sum.reduced_axes = {depth_axis};

  operand left = work.anchor_inputs[0];
  operand right = work.anchor_inputs[1];
  std::vector<extent> sizes = work.space.list();
  sizes.push_back(left.elements.axes.back().size);
  sum.space = extents(sizes);
  left.elements.axes.insert(left.elements.axes.end() - 1, view_axis{});
  right.elements.axes.insert(right.elements.axes.end() - 2, view_axis{});
  std::iter_swap(right.elements.axes.end() - 2, right.elements.axes.end() - 1);
  sum.result.elements.axes.emplace_back();
  for (operand& each : sum.operands) each.elements.axes.emplace_back();
  sum.operands.push_back(std::move(left));
  sum.operands.push_back(std::move(right));
  for (operand& each : sum.operands) each.elements = broadcast_to(each.elements, sum.space);

  // Weights in bytes are held as reals too.
  sum.terms = {{term::read{work.operands.size()}},
               {term::read{work.operands.size() + 1}},
               {eltwise{eltwise_mode::prod}, {0, 1}}};
  const std::size_t added = sum.terms.size();
  for (term each : work.terms) {
    for (std::size_t& input : each.inputs) input += added;
    if (std::holds_alternative<term::anchor_result>(each.kind))
      each = {reduce{reduce_mode::sum}, {added - 1}};
    sum.terms.push_back(std::move(each));
  }
  return sum;
}

std::optional<std::string> why_not_reduction(const step& work, const device_caps& device) {
  if (device.is_cpu()) return "it is for GPUs";
  const product_problem problem = problem_of(work);
  if (problem.is_convolution() || problem.rows != 1) return "it is no product with one row";
  if (problem.is_integer()) return "it multiplies integers";
  if (work.space.rank() == tensor::max_rank) return "it has no axis to spare for the depth";
  if (problem.right_columns.block != 0) return "the weights lie in blocks";
  return std::nullopt;
}

offer offer_matrix_vector(const step& work, const selector& choices) {
  if (std::optional<std::string> reason = why_not_reduction(work, choices.device))
    return {.refusals = {{std::nullopt, std::move(*reason)}}};
  offer result = reduce_family.offer_for(as_reduction(work), choices);
  for (candidate& each : result.candidates) {
    each.lower = [lower_sum = std::move(each.lower)](const step& product, const device_caps& caps) {
      return lower_sum(as_reduction(product), caps);
    };
  }
  return result;
}

}  // namespace

constexpr family matrix_vector_family{"matrix-vector", is_product, offer_matrix_vector, nullptr, true};

}  // namespace clinfer::kernels
