#include <algorithm>
#include <utility>

#include "kernels/families/families.hpp"
#include "kernels/families/product_problem.hpp"
#include "kernels/families/sliding_window.hpp"
#include "kernels/selector.hpp"

namespace clinfer::kernels {
namespace {

// How often each slot is read or written.
std::vector<int> count_uses(const schedule& work) {
  std::vector<int> uses(work.storages.size());
  for (const step& each : work.steps) {
    for (const operand* tensor : each.tensors()) ++uses[tensor->slot];
  }
  return uses;
}

bool is_same_tensor(const operand& left, const operand& right) {
  return left.slot == right.slot && left.type == right.type &&
         left.elements.shape() == right.elements.shape() && same_elements(left.elements, right.elements);
}

// Whether they are a plain convolution of floats, and a window over the image that it gives.
bool can_chain(const step& first, const step& second) {
  const auto* operation = first.anchor ? std::get_if<convolution>(&*first.anchor) : nullptr;
  if (operation == nullptr || operation->groups != 1 || !is_product(first) ||
      first.product_type == data_types::i8 || !data_type_traits::is_floating_point(first.result.type))
    return false;
  return is_sliding_window(second) && is_same_tensor(second.anchor_inputs.front(), first.result) &&
         second.space.rank() == 4 &&
         std::ranges::all_of(window_of(second), [](const ops::window_axis& axis) { return axis.pad >= 0; });
}

// Whether they are products without windows or batches, and the second sums over the first one's columns.
bool can_pair(const step& first, const step& second) {
  if (!is_product(first) || !is_product(second) || is_gemm(first) != is_gemm(second)) return false;
  const operand& input = second.anchor_inputs.front();
  const extents shape = input.elements.shape();
  if (input.slot != first.result.slot || input.type != first.result.type ||
      shape.count() != first.space.count())
    return false;
  const std::optional<view> hidden = reshaped(first.result.elements, shape);
  const product_problem before = problem_of(first);
  const product_problem after = problem_of(second);
  return hidden && same_elements(*hidden, input.elements) && (is_gemm(first) || shape == first.space) &&
         before.is_dense() && after.is_dense() && before.batches == 1 && after.batches == 1 &&
         before.rows == after.rows && before.columns == after.features;
}

step with_labels_of(const step& first, step second) {
  std::erase_if(second.labels,
                [&](const std::string& label) { return std::ranges::count(first.labels, label) != 0; });
  second.labels.insert(second.labels.begin(), first.labels.begin(), first.labels.end());
  return second;
}

step chained(const step& first, step second) {
  second.producer = std::make_shared<const step>(first);
  second.anchor_inputs.front().writers.clear();
  // All kernels of a window sum alike, so only the producer's order is left to keep. Not so for a pair.
  second.sum_order = first.sum_order;
  return with_labels_of(first, std::move(second));
}

step paired(const step& first, const step& second) {
  step both = chained(first, second);
  if (first.sum_order) both.sum_order = sum_orders_in_turn(*first.sum_order, second.sum_order.value());
  return both;
}

// Whatever axes of size 1 they have.
bool is_same_row(const operand& left, const operand& right) {
  if (left.slot != right.slot || varies(left.elements) || varies(right.elements)) return false;
  const extent length = left.elements.shape().count();
  if (right.elements.shape().count() != length) return false;
  const std::optional<view> first = reshaped(left.elements, {length});
  const std::optional<view> second = reshaped(right.elements, {length});
  return first && second && same_elements(*first, *second);
}

bool are_twins(const step& first, const step& second) {
  const auto is_plain = [](const step& each) { return is_gemm(each) && is_product(each); };
  if (!is_plain(first) || !is_plain(second) || first.product_type != second.product_type) return false;
  const operand& own = first.anchor_inputs[1];
  const operand& other = second.anchor_inputs[1];
  // Only the sizes of weights are sure not to leave guards.
  return own.is_constant && other.is_constant && !varies(own.elements) && !varies(other.elements) &&
         own.type == other.type && own.encoding == other.encoding &&
         own.has_zero_tail == other.has_zero_tail && own.elements.axes == other.elements.axes &&
         is_same_tensor(first.anchor_inputs[0], second.anchor_inputs[0]);
}

// One step for two products of one input, if the second's epilogue reads the first's result at its own point.
std::optional<step> twinned(const step& first, const step& second) {
  constexpr std::size_t most_operands = 8;
  if (!are_twins(first, second) || first.operands.size() + second.operands.size() > most_operands)
    return std::nullopt;
  const auto reads_first = [&](const term& each) {
    const auto* read = std::get_if<term::read>(&each.kind);
    return read != nullptr && is_same_tensor(second.operands[read->operand], first.result);
  };
  if (std::ranges::none_of(second.terms, reads_first) ||
      !data_type_traits::is_floating_point(first.result.type))
    return std::nullopt;

  step both = second;
  both.twin_weights = first.anchor_inputs[1];
  both.operands = first.operands;
  both.terms = first.terms;
  for (term& each : both.terms) {
    if (auto* product = std::get_if<term::anchor_result>(&each.kind)) product->is_twin = true;
  }
  const auto take_operand = [&](std::size_t& index) {
    both.operands.push_back(second.operands[std::exchange(index, both.operands.size())]);
  };
  std::vector<std::size_t> new_places;
  for (term each : second.terms) {
    if (reads_first(each)) {
      new_places.push_back(first.terms.size() - 1);
      continue;
    }
    for (std::size_t& input : each.inputs) input = new_places[input];
    if (auto* read = std::get_if<term::read>(&each.kind)) take_operand(read->operand);
    if (auto* lookup = std::get_if<term::lookup>(&each.kind)) take_operand(lookup->operand);
    new_places.push_back(both.terms.size());
    both.terms.push_back(std::move(each));
  }
  return with_labels_of(first, std::move(both));
}

// The kernels for few rows make no estimate, and always gain.
bool is_worth_twinning(const step& first, const step& second, const step& both, const selector& choices) {
  const std::vector<candidate> joint = ranked_offers(both, choices);
  if (joint.empty() || joint.front().cycles == 0) return !joint.empty();
  if (choices.preferred && joint.front().core() != choices.preferred) return false;
  return joint.front().cycles <=
         candidates_for(first, choices).front().cycles + candidates_for(second, choices).front().cycles;
}

// Asks `join` for one step in place of each two neighbours, if only the second reads the first's result.
template <class Join>
schedule join_neighbours(schedule work, Join join) {
  const std::vector<int> uses = count_uses(work);
  const auto can_vanish = [&](const step& first) {
    return !first.producer && work.storages[first.result.slot].kind == storage::owner::arena &&
           uses[first.result.slot] == 2;
  };
  std::vector<step> steps;
  std::vector<std::size_t> new_places;
  for (step& each : work.steps) {
    renumber_writers(each, new_places);
    if (!steps.empty() && !each.producer && can_vanish(steps.back())) {
      if (std::optional<step> both = join(steps.back(), each)) {
        steps.pop_back();
        each = std::move(*both);
      }
    }
    each.result.writers = {steps.size()};
    new_places.push_back(steps.size());
    steps.push_back(std::move(each));
  }
  work.steps = std::move(steps);
  return work;
}

}  // namespace

schedule chain_steps(schedule work, const selector& choices) {
  const bool is_for_cpu = choices.first_core() == matrix_core::cpu;
  const auto is_worth_chaining = is_for_cpu ? is_worth_chaining_on_cpu : is_worth_chaining_on_gpu;
  const std::size_t count = work.steps.size();
  work = join_neighbours(std::move(work), [&](const step& first, const step& second) -> std::optional<step> {
    if (!can_chain(first, second)) return std::nullopt;
    const step both = chained(first, second);
    return is_worth_chaining(both, choices) ? std::optional(both) : std::nullopt;
  });
  if (is_for_cpu) return work;
  work = join_neighbours(std::move(work), [&](const step& first, const step& second) -> std::optional<step> {
    if (!can_pair(first, second)) return std::nullopt;
    const step both = paired(first, second);
    return is_worth_pairing(second, both, choices) ? std::optional(both) : std::nullopt;
  });
  if (work.steps.size() != count) alternate_directions(work);
  return work;
}

schedule join_products(schedule work, const selector& choices) {
  work = join_neighbours(std::move(work), [&](const step& first, const step& second) {
    const std::optional<step> both = twinned(first, second);
    return both && is_worth_twinning(first, second, *both, choices) ? both : std::nullopt;
  });
  return join_neighbours(std::move(work), [&](const step& first, const step& second) -> std::optional<step> {
    if (first.reduced_axes.empty() || !is_gemm(second) || !is_same_row(first.result, second.anchor_inputs[0]))
      return std::nullopt;
    const step both = chained(first, second);
    return ranked_offers(both, choices).empty() ? std::nullopt : std::optional(both);
  });
}

}  // namespace clinfer::kernels
