#include "graph/walker.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"

namespace clinfer {
namespace {

run_value integer_value(data_types type, std::int64_t number) {
  return {on_host(host_tensor::from_integers(type, {}, std::span(&number, 1)))};
}

std::vector<std::size_t> count_uses(const graph& network) {
  std::vector<std::size_t> uses(network.size());
  for (const node& each : network.nodes) {
    for (const node_id input : each.inputs) ++uses[input];
  }
  return uses;
}

// An axis that has changed once is likely to change again.
run_value carried_on(const run_value& before, run_value next) {
  const auto* old = std::get_if<shared_tensor>(&before.held);
  auto* now = std::get_if<shared_tensor>(&next.held);
  if (old == nullptr || now == nullptr || (*old)->shape.rank() != (*now)->shape.rank()) return next;
  run_tensor widened = **now;
  widened.varying_axes |= (*old)->varying_axes;
  widened.varying_elements = all_places;
  for (std::size_t axis = 0; axis < widened.shape.rank(); ++axis) {
    if (widened.shape[axis] != (*old)->shape[axis]) widened.varying_axes |= 1U << axis;
  }
  return {std::make_shared<run_tensor>(std::move(widened))};
}

}  // namespace

value_type joined_type(const sequence_join& how, std::span<const shared_tensor> parts) {
  std::vector<value_type> types;
  types.reserve(parts.size());
  for (const shared_tensor& each : parts) {
    const value_type part{each->type, each->shape};
    types.push_back(how.stacks ? ops::infer(unsqueeze{{how.axis}}, std::span(&part, 1)) : part);
  }
  return ops::infer(concatenation{how.axis}, types);
}

walker::walker(const graph& network, const loop_nest& loops, machine& worker)
    : network_(network),
      loops_(loops),
      worker_(worker),
      values_(network.size()),
      uses_(count_uses(network)),
      uses_left_(uses_) {}

// With a stack of its own, since a model can be deeper than a thread's.
run_value walker::take(node_id id) {
  for (std::vector<visit> pending{{id}}; !values_[id];) {
    if (const std::optional<node_id> awaited = advance(pending.back())) {
      pending.push_back({*awaited});
    } else {
      pending.pop_back();
    }
  }
  run_value value = *values_[id];
  release(id);
  return value;
}

std::optional<node_id> walker::advance(visit& current) {
  const node& next = network_[current.id];
  if (next.is<branch>()) return advance_branch(current.id);
  if (next.is<loop>()) return advance_loop(current);
  for (; current.ready_inputs < next.inputs.size(); ++current.ready_inputs) {
    if (!values_[next.inputs[current.ready_inputs]]) return next.inputs[current.ready_inputs];
  }
  if (const auto* result = next.as<nth_result>()) {
    finish(current.id, std::get<std::vector<run_value>>(values_[next.inputs[0]]->held)
                           .at(static_cast<std::size_t>(result->index)));
    return std::nullopt;
  }
  std::vector<run_value> inputs;
  inputs.reserve(next.inputs.size());
  for (const node_id input : next.inputs) inputs.push_back(*values_[input]);
  const bool steers = next.operation() != nullptr && ops::steers(*next.operation());
  finish(current.id, steers ? steer(next, inputs) : worker_.compute(next, inputs));
  return std::nullopt;
}

// A branch needs its condition, and then only the side that it takes.
std::optional<node_id> walker::advance_branch(node_id id) {
  const node& current = network_[id];
  std::vector<host_tensor> condition;
  for (const node_id input : std::span(current.inputs).subspan(2)) {
    if (!values_[input]) return input;
    condition.push_back(worker_.read(*values_[input]->as_tensor()));
  }
  try {
    const node_id taken =
        current.inputs[std::get<branch>(ops::bind(*current.operation(), condition)).condition ? 0 : 1];
    if (!values_[taken]) return taken;
    finish(id, *values_[taken]);
    return std::nullopt;
  } catch (const error&) {
    rethrow_in(current.description());
  }
}

std::optional<node_id> walker::advance_loop(visit& current) {
  const node& repeater = network_[current.id];
  const loop_parts parts(repeater);
  if (!values_[parts.most_iterations]) return parts.most_iterations;
  for (;; ++current.iterations) {
    const bool is_first = current.iterations == 0;
    const auto source_of = [&](const loop_parts::variable& each) {
      return is_first ? network_[each.current].inputs[0] : each.next;
    };
    for (const loop_parts::variable& each : parts.variables) {
      if (!values_[source_of(each)]) return source_of(each);
    }
    std::vector<run_value> variables;
    for (const loop_parts::variable& each : parts.variables) {
      const run_value& value = *values_[source_of(each)];
      variables.push_back(is_first ? value : carried_on(*values_[each.current], value));
    }
    for (const node_id member : loops_.members_of(current.id)) {
      values_[member].reset();
      uses_left_[member] = uses_[member];
    }
    if (!goes_on(repeater, current.iterations, variables)) {
      values_[current.id] = {std::move(variables)};
      return std::nullopt;
    }
    worker_.before_iteration();
    values_[parts.index] = integer_value(data_types::i64, current.iterations);
    for (std::size_t place = 0; place < variables.size(); ++place)
      values_[parts.variables[place].current] = std::move(variables[place]);
  }
}

bool walker::goes_on(const node& repeater, std::int64_t iterations, std::span<const run_value> variables) {
  const run_value& most = *values_[repeater.inputs[0]];
  if (most.as_tensor()->shape.count() != 0 &&
      iterations >= integer_in(most, repeater.description() + ": the most iterations"))
    return false;
  return !repeater.as<loop>()->has_condition ||
         integer_in(variables.front(), repeater.description() + ": the condition") != 0;
}

run_value walker::steer(const node& current, std::span<const run_value> inputs) try {
  const auto position = [&](std::size_t input, std::int64_t otherwise) {
    return input < inputs.size() ? integer_in(inputs[input], "the position") : otherwise;
  };
  if (current.is<absent>()) return {};
  if (current.is<is_present>()) return integer_value(data_types::boolean, inputs[0].is_absent() ? 0 : 1);
  if (current.is<sequence_of>()) {
    std::vector<shared_tensor> tensors(inputs.size());
    std::ranges::transform(inputs, tensors.begin(), &run_value::as_tensor);
    return {run_sequence(tensors)};
  }
  require(!current.is<loop_index, loop_variable>(), "it has a value only inside its loop");
  const run_sequence& sequence = inputs[0].as_sequence();
  const std::int64_t length = std::ssize(sequence.tensors());
  if (current.is<sequence_length>()) return integer_value(data_types::i64, length);
  if (current.is<sequence_at>()) return {sequence.at(position(1, 0))};
  if (current.is<sequence_erase>()) return {sequence.erased(position(1, -1))};
  if (current.is<sequence_insert>()) return {sequence.inserted(position(2, length), inputs[1].as_tensor())};
  if (length != 0) return {worker_.join(*current.as<sequence_join>(), sequence.tensors())};
  require(inputs.size() > 1, "the sequence is empty");
  return {inputs[1].as_tensor()};
} catch (const error&) {
  rethrow_in(current.description());
}

std::int64_t walker::integer_in(const run_value& value, std::string_view meaning) {
  run_tensor& given = *value.as_tensor();
  require(given.shape.count() == 1 && !data_type_traits::is_floating_point(given.type),
          "{} must be one integer or boolean, but is {} {}", meaning, given.type, given.shape);
  return worker_.read(given).integer(0);
}

void walker::finish(node_id id, run_value value) {
  values_[id] = std::move(value);
  // The next iteration reads again what comes from outside its loop.
  for (const node_id input : network_[id].inputs) {
    if (loops_.around(input) == loops_.around(id)) release(input);
  }
}

// What has been forgotten too soon is computed again, which an input cannot be.
void walker::release(node_id id) {
  if (uses_left_[id] == 0 || std::holds_alternative<input_node>(network_[id].kind)) return;
  if (--uses_left_[id] == 0) values_[id].reset();
}

}  // namespace clinfer
