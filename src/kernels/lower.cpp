#include "kernels/lower.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/errors.hpp"
#include "kernels/sliding_window.hpp"
#include "ops/ops.hpp"

namespace clinfer::kernels {
namespace {

std::vector<candidate> distinct(std::vector<candidate> all) {
  std::set<kernel_options> seen;
  std::erase_if(all, [&](const candidate& each) { return !seen.insert(each.options).second; });
  return all;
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

  // Weights in bytes are held as reals too.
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

std::vector<candidate> matrix_vector_candidates(const step& work, const device_caps& device) {
  std::vector<candidate> found = distinct(reduce_candidates(as_reduction(work), device));
  for (candidate& each : found) {
    each.lower = [lower_sum = std::move(each.lower)](const step& product, const device_caps& caps) {
      return lower_sum(as_reduction(product), caps);
    };
  }
  return found;
}

std::vector<candidate> product_candidates(const step& work, const selector& choices) {
  const product_problem problem = problem_of(work);
  std::vector<candidate> found;
  std::vector<product_config> configs;
  const std::vector<matrix_core>& cores = problem.is_integer() ? choices.integer_cores : choices.cores;
  if (const auto preferred = std::ranges::find(cores, choices.preferred); preferred != cores.end())
    configs = ranked_configs(problem, choices.device, std::span(&*preferred, 1));
  if (configs.empty()) {
    const bool is_matrix_vector = !problem.is_integer() && problem.window.empty() && problem.rows == 1 &&
                                  work.space.rank() < tensor::max_rank && problem.right_columns.block == 0;
    if (is_matrix_vector && !choices.device.is_cpu()) found = matrix_vector_candidates(work, choices.device);
    configs = ranked_configs(problem, choices.device, cores);
  }
  for (const product_config& config : configs) {
    found.push_back({options_of(config), [config](const step& product, const device_caps& device) {
                       return lower_product(product, problem_of(product), config, device);
                     }});
  }
  require<unsupported>(!found.empty(), "no kernel fits this device");
  return found;
}

}  // namespace

std::vector<matrix_core> cores_for(const device_caps& device, data_types product_type,
                                   std::optional<matrix_core> preferred,
                                   const std::function<bool(matrix_core)>& is_sound) {
  std::vector<matrix_core> cores;
  for (const std::string& name : device.info.matrix_cores) {
    const matrix_core core = core_named(name).value();
    if (!traits_of(core).serves(product_type)) continue;
    // That core serves every product, so asking for it keeps clear of a vendor's that misbehaves.
    if (traits_of(core).is_vendors && preferred == matrix_core::portable) continue;
    // It needs formats of its own, and a better core would not leave it those.
    if (core == matrix_core::sub_group && !cores.empty() && preferred != core) continue;
    if (!traits_of(core).is_vendors || is_sound(core)) cores.push_back(core);
  }
  return cores;
}

matrix_core selector::first_core() const {
  return std::ranges::count(cores, preferred) != 0 ? *preferred : cores.front();
}

std::vector<candidate> candidates_for(const step& work, const selector& choices) {
  if (!work.reduced_axes.empty()) return distinct(reduce_candidates(work, choices.device));
  if (work.attention) return distinct(attention_candidates(work, choices));
  if (!work.head) return distinct(map_candidates(choices.device));
  if (ops::role_of(*work.head) == ops::role::standalone) return {{{}, lower_standalone}};
  if (work.producer) return distinct(chained_window_candidates(work, choices.device));
  if (is_sliding_window(work)) return distinct(sliding_window_candidates(work, choices.device));
  return product_candidates(work, choices);
}

std::vector<kernel_options> options_of(std::span<const candidate> candidates) {
  std::vector<kernel_options> all(candidates.size());
  std::ranges::transform(candidates, all.begin(), &candidate::options);
  return all;
}

lowered_step lower(const step& work, const selector& choices) {
  const std::vector<candidate> all = candidates_for(work, choices);
  return all.at(choices.choose ? choices.choose(work, all) : 0).lower(work, choices.device);
}

chooser preferring(kernel_options wanted) {
  return [wanted = std::move(wanted)](const step&, std::span<const candidate> all) {
    const auto found = std::ranges::find_if(
        all, [&](const candidate& each) { return std::ranges::includes(each.options, wanted); });
    return found == all.end() ? 0 : static_cast<std::size_t>(found - all.begin());
  };
}

}  // namespace clinfer::kernels
