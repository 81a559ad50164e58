#include "graph/evaluator.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clinfer {

namespace {

// It needs the very bits of an f16 or a bf16.
bool casts_two_bytes(const node& current) {
  const auto* cast = current.as<bit_cast>();
  return cast != nullptr && data_type_traits::size_of(cast->data_type) == 2;
}

}  // namespace

host_tensor without_f16(const host_tensor& values) {
  return values.type() == data_types::f16 || values.type() == data_types::bf16
             ? values.converted(data_types::f32)
             : values;
}

evaluator::evaluator(graph network, host_floats floats)
    : network_(std::move(network)),
      loops_(network_),
      floats_(std::ranges::any_of(network_.nodes, casts_two_bytes) ? host_floats::as_declared : floats),
      walker_(network_, loops_, *this) {}

void evaluator::supply(node_id id, const host_value& value) {
  const auto as_sequence = [&](const std::vector<host_tensor>& tensors) {
    std::vector<shared_tensor> all(tensors.size());
    std::ranges::transform(tensors, all.begin(), [&](const host_tensor& each) { return kept(each); });
    return run_value{run_sequence(all)};
  };
  walker_.supply(id, std::visit(overloaded{[](std::monostate) { return run_value{}; },
                                           [&](const host_tensor& values) { return run_value{kept(values)}; },
                                           as_sequence},
                                value));
}

host_value evaluator::take_value(node_id id) {
  const run_value value = walker_.take(id);
  if (value.is_absent()) return {};
  if (std::holds_alternative<shared_tensor>(value.held)) return *value.as_tensor()->elements;
  std::vector<host_tensor> tensors;
  for (const shared_tensor& each : value.as_sequence().tensors()) tensors.push_back(*each->elements);
  return tensors;
}

run_value evaluator::compute(const node& current, std::span<const run_value> inputs) try {
  if (const host_tensor* values = current.constant()) return {kept(*values)};
  require(current.operation() != nullptr, "it has no data");
  require<unsupported>(ops::has_reference(*current.operation()), "the host cannot compute it");
  std::vector<host_tensor> values;
  for (const run_value& input : inputs) values.push_back(*input.as_tensor()->elements);
  return {kept(ops::bind_and_evaluate(*current.operation(), values))};
} catch (const error&) {
  rethrow_in(current.description());
}

shared_tensor evaluator::join(const sequence_join& how, std::span<const shared_tensor> parts) {
  std::vector<host_tensor> values;
  for (const shared_tensor& each : parts)
    values.push_back(how.stacks ? ops::evaluate(unsqueeze{{how.axis}}, std::span(&*each->elements, 1))
                                : *each->elements);
  return kept(ops::evaluate(concatenation{how.axis}, values));
}

shared_tensor evaluator::kept(const host_tensor& values) const {
  return on_host(floats_ == host_floats::f32 ? without_f16(values) : values);
}

std::vector<host_value> evaluate_values(const topology& description,
                                        const std::map<primitive_id, host_value>& known,
                                        std::span<const primitive_id> wanted) {
  std::map<primitive_id, host_value> given = known;
  for (const topology::node& each : description.get_nodes()) {
    const auto* input = std::get_if<input_layout>(&each.definition);
    if (input != nullptr && input->is_optional) given.try_emplace(each.id);
  }
  // As outputs, the known nodes get their numbers too.
  std::vector<primitive_id> named(wanted.begin(), wanted.end());
  for (const auto& [id, value] : given) named.push_back(id);
  evaluator host(from_topology(description, named), host_floats::as_declared);
  const std::vector<node_id>& numbers = host.network().outputs;
  for (const node_id id : numbers) host.reserve(id);
  // Those that are known come last, as they may name an optional input by an alias.
  for (const bool is_absent : {true, false}) {
    for (std::size_t index = wanted.size(); index < named.size(); ++index) {
      if (known.contains(named[index]) != is_absent) host.supply(numbers[index], given.at(named[index]));
    }
  }

  std::vector<host_value> values;
  values.reserve(wanted.size());
  for (const node_id id : std::span(numbers).first(wanted.size())) values.push_back(host.take_value(id));
  return values;
}

std::vector<host_tensor> evaluate(const topology& description,
                                  const std::map<primitive_id, host_tensor>& known,
                                  std::span<const primitive_id> wanted) {
  std::vector<host_tensor> tensors;
  for (const host_value& value : evaluate_values(description, {known.begin(), known.end()}, wanted)) {
    require(std::holds_alternative<host_tensor>(value), "\"{}\" is no tensor", wanted[tensors.size()]);
    tensors.push_back(std::get<host_tensor>(value));
  }
  return tensors;
}

}  // namespace clinfer
