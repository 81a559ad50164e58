#include "kernels/lower.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "ops/ops.hpp"

namespace clinfer::kernels {
namespace {

bool is_depthwise(const step& work) {
  const auto* operation = std::get_if<convolution>(&*work.head);
  return operation != nullptr && operation->groups > 1 && work.space.feature() == operation->groups &&
         work.head_inputs[0].elements.axes[1].size == operation->groups;
}

// A product with one row reads each weight once, so it is a sum of products over the depth, and no more.
// The space (..., 1, columns) gains the depth as a last axis: left becomes (..., 1, 1, depth), and right
// (..., 1, columns, depth).
step as_reduction(const step& work) {
  const std::size_t depth_axis = work.space.rank();
  step sum = work;
  sum.head.reset();
  sum.head_inputs.clear();
  sum.reduced_axes = {depth_axis};

  operand left = work.head_inputs[0];
  operand right = work.head_inputs[1];
  std::vector<std::int64_t> sizes = work.space.sizes();
  sizes.push_back(left.elements.axes.back().size);
  sum.space = tensor(sizes);
  left.elements.axes.insert(left.elements.axes.end() - 1, view_axis{});
  right.elements.axes.insert(right.elements.axes.end() - 2, view_axis{});
  std::iter_swap(right.elements.axes.end() - 2, right.elements.axes.end() - 1);
  sum.result.elements.axes.emplace_back();
  for (operand& each : sum.operands) each.elements.axes.emplace_back();
  sum.operands.push_back(std::move(left));
  sum.operands.push_back(std::move(right));
  for (operand& each : sum.operands) each.elements = broadcast_to(each.elements, sum.space);

  sum.terms = {{term::read{work.operands.size()}},
               {term::read{work.operands.size() + 1}},
               {eltwise{eltwise_mode::prod}, {0, 1}}};
  const std::size_t added = sum.terms.size();
  for (term each : work.terms) {
    for (std::size_t& input : each.inputs) input += added;
    if (std::holds_alternative<term::head_result>(each.kind)) each = {reduce{reduce_mode::sum}, {added - 1}};
    sum.terms.push_back(std::move(each));
  }
  return sum;
}

lowered_step select_product(const step& work, const selector& choices) {
  const product_problem problem = problem_of(work);
  std::vector<product_config> configs;
  if (choices.preferred) configs = ranked_configs(problem, choices.device, std::span(&*choices.preferred, 1));
  if (configs.empty()) {
    const bool is_matrix_vector =
        problem.window.empty() && problem.rows == 1 && work.space.rank() < tensor::max_rank;
    if (is_matrix_vector && !choices.device.is_cpu()) return lower_reduce(as_reduction(work), choices.device);
    configs = ranked_configs(problem, choices.device, choices.cores);
  }
  require<unsupported>(!configs.empty(), "no kernel fits this device");
  return lower_product(work, problem, configs.at(choices.choose ? choices.choose(problem, configs) : 0),
                       choices.device);
}

}  // namespace

lowered_step lower(const step& work, const selector& choices) {
  if (!work.reduced_axes.empty()) return lower_reduce(work, choices.device);
  if (work.attention) return lower_attention(work, choices);
  if (!work.head) return lower_map(work, choices.device);
  if (ops::role_of(*work.head) == ops::role::standalone) return lower_standalone(work, choices.device);
  if (std::holds_alternative<pooling>(*work.head) || is_depthwise(work)) {
    return lower_sliding_window(work, choices.device);
  }
  return select_product(work, choices);
}

}  // namespace clinfer::kernels
