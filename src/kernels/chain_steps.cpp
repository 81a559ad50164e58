#include <algorithm>
#include <utility>

#include "kernels/families/families.hpp"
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

bool feeds_anchor(const step& first, const step& second) {
  if (second.anchor_inputs.empty()) return false;
  const operand& input = second.anchor_inputs.front();
  return input.slot == first.result.slot && input.elements.shape() == first.result.elements.shape() &&
         same_elements(input.elements, first.result.elements);
}

step chained(const step& first, step second) {
  second.producer = std::make_shared<const step>(first);
  std::erase_if(second.labels,
                [&](const std::string& label) { return std::ranges::count(first.labels, label) != 0; });
  second.labels.insert(second.labels.begin(), first.labels.begin(), first.labels.end());
  return second;
}

void renumber_writers(step& work, std::span<const std::size_t> new_places) {
  const auto renumber = [&](operand& tensor) {
    for (std::size_t& writer : tensor.writers) writer = new_places[writer];
  };
  std::ranges::for_each(work.anchor_inputs, renumber);
  std::ranges::for_each(work.operands, renumber);
}

}  // namespace

schedule chain_steps(schedule work, const selector& choices) {
  if (choices.first_core() != matrix_core::cpu) return work;
  const std::vector<int> uses = count_uses(work);
  const auto can_vanish = [&](const step& first) {
    // The chained kernel sums plainly, and does not round what it hands on.
    if (first.sum_order && (!first.sum_order->empty() || first.result.type != data_types::f32)) return false;
    return !first.producer && work.storages[first.result.slot].kind == storage::owner::arena &&
           uses[first.result.slot] == 2;
  };
  std::vector<step> steps;
  std::vector<std::size_t> new_places;
  for (step& each : work.steps) {
    renumber_writers(each, new_places);
    if (!steps.empty() && can_vanish(steps.back()) && feeds_anchor(steps.back(), each)) {
      if (step both = chained(steps.back(), each); is_worth_chaining(both, choices)) {
        steps.pop_back();
        each = std::move(both);
      }
    }
    each.result.writers = {steps.size()};
    new_places.push_back(steps.size());
    steps.push_back(std::move(each));
  }
  work.steps = std::move(steps);
  return work;
}

}  // namespace clinfer::kernels
