#include "graph/evaluator.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"

namespace clinfer {

host_tensor without_f16(const host_tensor& values) {
  return values.type() == data_types::f16 || values.type() == data_types::bf16
             ? values.converted(data_types::f32)
             : values;
}

evaluator::evaluator(graph network, host_floats floats)
    : network_(std::move(network)), floats_(floats), values_(network_.size()), uses_left_(network_.size()) {
  for (const node& each : network_.nodes) {
    for (const node_id read : each.inputs) ++uses_left_[read];
  }
}

void evaluator::supply(node_id id, const host_tensor& values) {
  values_[id] = floats_ == host_floats::f32 ? without_f16(values) : values;
}

// With a stack of its own, since a model can be deeper than a thread's.
host_tensor evaluator::take(node_id id) {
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
    supply(next, compute(network_[next], needs));
    for (const node_id input : network_[next].inputs) release(input);
  }
  host_tensor values = *values_[id];
  release(id);
  return values;
}

// A branch needs its condition, and then only the side that it takes.
std::vector<node_id> evaluator::needs_of(const node& current) const {
  if (current.as<branch>() == nullptr) return current.inputs;
  std::vector<host_tensor> condition;
  for (const node_id input : std::span(current.inputs).subspan(2)) {
    if (!values_[input]) return {input};
    condition.push_back(*values_[input]);
  }
  return {current.inputs[std::get<branch>(ops::bind(*current.operation(), condition)).condition ? 0 : 1]};
}

host_tensor evaluator::compute(const node& current, std::span<const node_id> inputs) const try {
  if (const host_tensor* values = current.constant()) return *values;
  if (current.as<branch>() != nullptr) return *values_[inputs.front()];
  require(current.operation() != nullptr, "it has no data");
  require<unsupported>(ops::has_reference(*current.operation()), "the host cannot compute it");
  std::vector<host_tensor> values;
  for (const node_id input : inputs) values.push_back(*values_[input]);
  return ops::bind_and_evaluate(*current.operation(), values);
} catch (const error&) {
  rethrow_in(current.description());
}

void evaluator::release(node_id id) {
  if (--uses_left_[id] == 0) values_[id].reset();
}

std::vector<host_tensor> evaluate(const topology& description,
                                  const std::map<primitive_id, host_tensor>& known,
                                  std::span<const primitive_id> wanted) {
  // As outputs, the known nodes get their numbers too.
  std::vector<primitive_id> named(wanted.begin(), wanted.end());
  for (const auto& [id, values] : known) named.push_back(id);
  evaluator host(from_topology(description, named), host_floats::as_declared);
  const std::vector<node_id>& numbers = host.network().outputs;
  for (const node_id id : numbers) host.reserve(id);
  for (std::size_t index = wanted.size(); index < named.size(); ++index)
    host.supply(numbers[index], known.at(named[index]));

  std::vector<host_tensor> values;
  values.reserve(wanted.size());
  for (const node_id id : std::span(numbers).first(wanted.size())) values.push_back(host.take(id));
  return values;
}

}  // namespace clinfer
