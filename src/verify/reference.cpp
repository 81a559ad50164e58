#include "verify/reference.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"

namespace clinfer::verifying {

host_tensor widened(const host_tensor& values) {
  return values.type() == data_types::f16 ? values.converted(data_types::f32) : values;
}

reference::reference(graph network, std::span<const host_tensor> inputs)
    : network_(std::move(network)), values_(network_.size()), uses_left_(network_.size()) {
  for (node_id id = 0; id < network_.size(); ++id) {
    if (const auto* input = std::get_if<input_node>(&network_[id].kind)) supply(id, inputs[input->index]);
    for (const node_id read : network_[id].inputs) ++uses_left_[read];
  }
}

// With a stack of its own, since a model can be deeper than a thread's.
host_tensor reference::take(node_id id) {
  for (std::vector<node_id> pending{id}; !pending.empty();) {
    const node_id next = pending.back();
    if (values_[next]) {
      pending.pop_back();
      continue;
    }
    const std::vector<node_id> needs = needs_of(network_[next]);
    const auto missing = std::ranges::find_if(needs, [&](node_id input) { return !values_[input]; });
    if (missing != needs.end()) {
      pending.push_back(*missing);
      continue;
    }
    values_[next] = widened(compute(network_[next], needs));
    for (const node_id input : network_[next].inputs) release(input);
  }
  host_tensor values = *values_[id];
  release(id);
  return values;
}

// A branch needs its condition, and then only the side that it takes.
std::vector<node_id> reference::needs_of(const node& current) const {
  if (current.as<branch>() == nullptr) return current.inputs;
  std::vector<host_tensor> condition;
  for (const node_id input : std::span(current.inputs).subspan(2)) {
    if (!values_[input]) return {input};
    condition.push_back(*values_[input]);
  }
  return {current.inputs[std::get<branch>(ops::bind(*current.operation(), condition)).condition ? 0 : 1]};
}

host_tensor reference::compute(const node& current, std::span<const node_id> inputs) const try {
  if (const host_tensor* values = current.constant()) return *values;
  if (current.as<branch>() != nullptr) return *values_[inputs.front()];
  const primitive& operation = *current.operation();
  require<unsupported>(ops::has_reference(operation), "the host cannot compute it, and the plan does not");
  std::vector<host_tensor> values;
  for (const node_id input : inputs) values.push_back(*values_[input]);
  const std::size_t operands = std::min(values.size(), ops::operand_limit(operation));
  return ops::evaluate(ops::bind(operation, std::span(values).subspan(operands)),
                       std::span(values).first(operands));
} catch (const error&) {
  rethrow_in(current.description());
}

void reference::release(node_id id) {
  if (--uses_left_[id] == 0) values_[id].reset();
}

}  // namespace clinfer::verifying
