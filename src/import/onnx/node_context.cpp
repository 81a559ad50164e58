#include "import/onnx/node_context.hpp"

#include <algorithm>

namespace clinfer::onnx {

std::string_view label_of(const node_proto& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name;
}

node_context::node_context(const node_proto& node, std::vector<std::optional<value>> inputs,
                           surroundings outside)
    : layer_draft(*outside.graph, outside.label),
      node_(node),
      inputs_(std::move(inputs)),
      outside_(std::move(outside)),
      read_inputs_(inputs_.size()),
      read_attributes_(node.attributes.size()) {
  outcome_.outputs.resize(node.outputs.size());
}

value node_context::input(std::size_t index) {
  const std::optional<value> found = optional_input(index);
  if (!found) fail("input {} is missing", index + 1);
  return *found;
}

std::optional<value> node_context::optional_input(std::size_t index) {
  if (index >= inputs_.size()) return std::nullopt;
  read_inputs_[index] = true;
  return inputs_[index];
}

std::vector<value> node_context::inputs() {
  std::vector<value> all{input(0)};
  while (all.size() < inputs_.size()) all.push_back(input(all.size()));
  return all;
}

std::vector<value> node_context::inputs_with_optional(std::size_t required) {
  std::vector<value> all;
  while (all.size() < required) all.push_back(input(all.size()));
  if (const auto last = optional_input(required)) all.push_back(*last);
  return all;
}

std::vector<value> node_context::inputs_with_gaps(std::size_t required, std::size_t count) {
  std::vector<value> all;
  while (all.size() < required) all.push_back(input(all.size()));
  for (std::size_t index = required; index < count; ++index) {
    if (const auto given = optional_input(index)) {
      while (all.size() < index) all.push_back(constant(integers{}));
      all.push_back(*given);
    }
  }
  return all;
}

std::int64_t node_context::integer(std::string_view name, std::int64_t fallback) {
  return attribute<std::int64_t>(name).value_or(fallback);
}

float node_context::real(std::string_view name, float fallback) {
  return attribute<float>(name).value_or(fallback);
}

bool node_context::flag(std::string_view name, bool fallback) {
  return integer(name, fallback ? 1 : 0) != 0;
}

integers node_context::list(std::string_view name) {
  return attribute<integers>(name).value_or(integers{});
}

std::optional<host_tensor> node_context::values(std::string_view name) {
  const auto message = attribute<tensor_attribute>(name);
  if (!message) return std::nullopt;
  return outside_.tensors->read_constant(**message);
}

data_types node_context::type(std::string_view name, data_types fallback) {
  const auto code = attribute<std::int64_t>(name);
  return code ? element_type(*code) : fallback;
}

std::vector<value> node_context::subgraph(std::string_view name) {
  return outside_.translate_subgraph(*required<graph_attribute>(name));
}

void node_context::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) find_attribute(name);
}

bool node_context::has_output(std::size_t index) const {
  return index < node_.outputs.size() && !node_.outputs[index].empty();
}

void node_context::output(value result, std::size_t index) {
  require(index < outcome_.outputs.size(), "output {} is missing", index + 1);
  outcome_.outputs[index] = result;
}

void node_context::refuse(std::string_view what) {
  outcome_.refusals.push_back(fmt::format("{} with {}", node_.operation, what));
}

node_context::outcome node_context::finish() && {
  for (std::size_t index = 0; index < read_attributes_.size(); ++index) {
    if (!read_attributes_[index]) refuse(fmt::format("the attribute {}", node_.attributes[index].name));
  }
  for (std::size_t index = 0; index < inputs_.size() && outcome_.refusals.empty(); ++index) {
    require(read_inputs_[index] || !inputs_[index], "it has {} inputs, but takes no input {} at opset {}",
            inputs_.size(), index + 1, opset());
  }
  return std::move(outcome_);
}

const attribute_proto* node_context::find_attribute(std::string_view name) {
  const auto found = std::ranges::find(node_.attributes, name, &attribute_proto::name);
  if (found == node_.attributes.end()) return nullptr;
  read_attributes_[static_cast<std::size_t>(found - node_.attributes.begin())] = true;
  return &*found;
}

}  // namespace clinfer::onnx
