// Operators that hold graphs, and those of optional values.
#include <algorithm>
#include <array>

#include "import/compositions.hpp"
#include "import/loop_draft.hpp"
#include "import/onnx/node_context.hpp"
#include "import/onnx/operators.hpp"
#include "import/selections.hpp"

namespace clinfer::onnx {
namespace {

void output_all(node_context& node, const std::vector<value>& results) {
  require(node.output_count() <= results.size(), "it has {} outputs, but its graph gives {}",
          node.output_count(), results.size());
  for (std::size_t index = 0; index < node.output_count(); ++index) node.output(results[index], index);
}

// With a constant condition the other branch is not read, and may hold anything.
void conditional(node_context& node) {
  const value condition = node.input(0);
  require(condition.type == data_types::boolean, "the condition is {}; expected boolean", condition.type);
  const std::optional<double> holds = node.known_scalar(condition);
  node.ignore({"then_branch", "else_branch"});
  std::vector<value> results = node.subgraph(holds == 0.0 ? "else_branch" : "then_branch");
  const std::vector<value> others = holds ? results : node.subgraph("else_branch");
  require(results.size() == node.output_count() && others.size() == results.size(),
          "it has {} outputs, but its branches have {} and {}", node.output_count(), results.size(),
          others.size());
  for (std::size_t index = 0; index < results.size() && !holds; ++index)
    results[index] = chosen(node, condition, results[index], others[index]);
  output_all(node, results);
}

// With no iteration, only the body's declaration tells the other axes. Those that it leaves open get size 0.
value stacked(node_context& node, value list, const value_proto& declaration, std::int64_t axis) {
  integers sizes;
  for (const dimension_proto& each : declaration.shape.value_or(std::vector<dimension_proto>{}))
    sizes.push_back(std::max<std::int64_t>(each.size, 0));
  const std::int64_t place = axis < 0 ? axis + std::ssize(sizes) + 1 : axis;
  sizes.insert(sizes.begin() + std::clamp<std::int64_t>(place, 0, std::ssize(sizes)), 0);
  return node.add(sequence_join{axis, true}, {list, filled(node, list.type, 0, node.constant(sizes))});
}

// Older exporters declare the index and the condition as vectors.
value as_declared(node_context& node, value scalar, const value_proto& declaration) {
  if (!declaration.shape || declaration.shape->size() != 1) return scalar;
  const std::optional<host_tensor> values = node.known(scalar);
  return values ? node.constant(values->with_shape({1})) : unsqueezed(node, scalar, {0});
}

void repeat_body(node_context& node) {
  const graph_proto& body = *node.required<graph_attribute>("body");
  const std::optional<value> count = node.optional_input(0);
  const std::optional<value> condition = node.optional_input(1);
  const std::size_t first_scanned = std::max<std::size_t>(node.input_count(), 2) - 1;
  require(body.inputs.size() > first_scanned && body.outputs.size() >= first_scanned,
          "its graph has {} inputs and {} outputs; expected {} and at least {}", body.inputs.size(),
          body.outputs.size(), first_scanned + 1, first_scanned);

  loop_draft iterations(node);
  const value yes = node.scalar(data_types::boolean, 1);
  std::vector inputs{as_declared(node, iterations.index(), body.inputs[0]),
                     as_declared(node, yes, body.inputs[1])};
  while (inputs.size() < node.input_count()) inputs.push_back(iterations.variable(node.input(inputs.size())));
  const std::vector<value> outputs = node.subgraph("body", inputs);

  std::vector<value> results(inputs.begin() + 2, inputs.end());
  for (std::size_t index = 1; index < outputs.size(); ++index) {
    if (index < first_scanned) {
      iterations.hand_on(results[index - 1], outputs[index]);
    } else {
      results.push_back(iterations.collect(outputs[index]));
    }
  }
  // A counted loop ignores the body's condition. With neither input nothing else could end it.
  if (condition || !count) iterations.repeat_while(condition.value_or(yes), outputs[0]);
  iterations.close(count);
  for (std::size_t index = 1; index < outputs.size(); ++index) {
    value& result = results[index - 1];
    result = iterations.result(result);
    if (index >= first_scanned) result = stacked(node, result, body.outputs[index], 0);
  }
  output_all(node, results);
}

// One entry for each of `count` things, which is 0 if the attribute is missing.
integers list_or_zeros(node_context& node, std::string_view name, std::size_t count) {
  const integers given = node.list(name);
  require(given.empty() || given.size() == count, "{} has {} entries; expected {}", name, given.size(),
          count);
  return given.empty() ? integers(count) : given;
}

value common_length(node_context& node, const std::vector<value>& lengths) {
  value length = lengths.front();
  for (std::size_t index = 1; index < lengths.size(); ++index) {
    length = provided_that(node, length, node.apply(eltwise_mode::equal, length, lengths[index]),
                           "its inputs must be equally long");
  }
  return length;
}

struct scan_order {
  integers axes;
  integers are_reversed;
};

// The inputs are the states and then what is scanned, and so are the results.
std::vector<value> scanned(node_context& node, std::vector<value> inputs, const scan_order& reading,
                           const scan_order& writing) {
  using enum eltwise_mode;
  const std::size_t states = inputs.size() - reading.axes.size();
  std::vector<value> lengths;
  for (std::size_t index = states; index < inputs.size(); ++index)
    lengths.push_back(size_along(node, inputs[index], reading.axes[index - states]));
  const value length = common_length(node, lengths);

  loop_draft steps(node);
  const value from_the_end = node.apply(sub, node.scalar(data_types::i64, -1), steps.index());
  for (std::size_t index = 0; index < states; ++index) inputs[index] = steps.variable(inputs[index]);
  for (std::size_t index = 0; index < reading.axes.size(); ++index) {
    const value place = reading.are_reversed[index] != 0 ? from_the_end : steps.index();
    inputs[states + index] = node.add(gather{reading.axes[index]}, {inputs[states + index], place});
  }
  std::vector<value> results = node.subgraph("body", inputs);
  for (std::size_t index = 0; index < states; ++index) {
    steps.hand_on(inputs[index], results[index]);
    results[index] = inputs[index];
  }
  for (std::size_t index = states; index < results.size(); ++index)
    results[index] = steps.collect(results[index], writing.are_reversed[index - states] != 0);
  steps.close(length);

  const graph_proto& body = *node.required<graph_attribute>("body");
  for (value& result : results) result = steps.result(result);
  for (std::size_t index = states; index < results.size(); ++index)
    results[index] = stacked(node, results[index], body.outputs[index], writing.axes[index - states]);
  return results;
}

// At opset 8 everything has a batch axis, and each item may have a length of its own.
std::vector<value> scanned_in_batches(node_context& node, std::vector<value> inputs,
                                      const scan_order& reading, const scan_order& writing) {
  const std::size_t states = inputs.size() - reading.axes.size();
  std::vector<value> batches;
  batches.reserve(inputs.size());
  for (const value input : inputs) batches.push_back(size_along(node, input, 0));
  const value batch = common_length(node, batches);
  const value room = size_along(node, inputs.back(), 1);

  loop_draft items(node);
  value length = room;
  if (const auto lengths = node.optional_input(0))
    length = reshaped(node, node.add(gather{}, {checked_up_to(node, *lengths, room), items.index()}), {1});
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    inputs[index] = node.add(gather{}, {inputs[index], items.index()});
    if (index >= states && node.optional_input(0)) inputs[index] = sliced(node, inputs[index], 0, 0, length);
  }
  std::vector<value> results = scanned(node, inputs, reading, writing);
  const value pads = joined(node, {0, node.apply(eltwise_mode::sub, room, length)});
  for (std::size_t index = 0; index < results.size(); ++index) {
    const value item = results[index];
    results[index] = items.collect(index < states ? item : node.add(border{.axes = {0}}, {item, pads}));
  }
  items.close(batch);
  for (value& result : results) result = node.add(sequence_join{0, true}, {items.result(result)});
  return results;
}

void scan(node_context& node) {
  const bool has_batches = node.opset() < 9;
  std::vector<value> inputs;
  for (std::size_t index = has_batches ? 1 : 0; index < node.input_count(); ++index)
    inputs.push_back(node.input(index));
  const auto count = node.required<std::int64_t>("num_scan_inputs");
  require(count >= 1 && count <= std::ssize(inputs), "num_scan_inputs is {}; expected 1 to {}", count,
          inputs.size());
  const auto read = static_cast<std::size_t>(count);
  const std::size_t states = inputs.size() - read;
  const std::size_t outputs = node.required<graph_attribute>("body")->outputs.size();
  require(outputs >= states, "its graph has {} outputs for {} states", outputs, states);
  const std::size_t written = outputs - states;
  if (has_batches) {
    output_all(node,
               scanned_in_batches(node, inputs, {integers(read), list_or_zeros(node, "directions", read)},
                                  {integers(written), integers(written)}));
    return;
  }
  output_all(node, scanned(node, inputs,
                           {list_or_zeros(node, "scan_input_axes", read),
                            list_or_zeros(node, "scan_input_directions", read)},
                           {list_or_zeros(node, "scan_output_axes", written),
                            list_or_zeros(node, "scan_output_directions", written)}));
}

void map_sequences(node_context& node) {
  std::vector<value> inputs = node.inputs();
  require(inputs.front().is_sequence, "input 1 is a tensor; expected a sequence");
  std::vector<value> lengths;
  loop_draft items(node);
  for (value& input : inputs) {
    if (!input.is_sequence) continue;
    lengths.push_back(unsqueezed(node, node.add(sequence_length{}, {input}), {0}));
    input = node.add(sequence_at{}, {input, items.index()});
  }
  std::vector<value> results = node.subgraph("body", inputs);
  for (value& result : results) result = items.collect(result);
  items.close(common_length(node, lengths));
  for (value& result : results) result = items.result(result);
  output_all(node, results);
}

void make_optional(node_context& node) {
  const auto declaration = node.attribute<type_attribute>("type");
  std::optional<value> content = node.optional_input(0);
  if (!content) {
    require(declaration.has_value(), "it has neither an input nor the attribute type");
    content = node.add(absent{}, {});
    content->type = declared_type(**declaration);
    content->is_sequence = (*declaration)->is_sequence;
  }
  content->is_optional = true;
  node.output(*content);
}

void has_element(node_context& node) {
  const std::optional<value> given = node.optional_input(0);
  node.output(given ? node.add(is_present{}, {*given}) : node.scalar(data_types::boolean, 0));
}

// What reads it fails if it is absent.
void get_element(node_context& node) {
  value content = node.input(0);
  content.is_optional = false;
  node.output(content);
}

constexpr auto control_rows = std::to_array<operator_row>({
    {"If", conditional, 1, "Unless the condition is a constant, both branches must be supported."},
    {"Loop", repeat_body, 1, "With neither a count nor a condition, the body's condition ends it."},
    {"Optional", make_optional, 15},
    {"OptionalGetElement", get_element, 15},
    {"OptionalHasElement", has_element, 15},
    {"Scan", scan, 8},
    {"SequenceMap", map_sequences, 17},
});

}  // namespace

std::span<const operator_row> control_operators() {
  return control_rows;
}

}  // namespace clinfer::onnx
