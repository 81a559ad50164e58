#include "import/onnx/node_context.hpp"

namespace clinfer::onnx {

std::string_view label_of(const node_proto& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name;
}

data_types declared_type(const value_proto& declaration) {
  require<unsupported>(declaration.other_kind.empty(), "a value of the kind {}", declaration.other_kind);
  return element_type(declaration.type);
}

node_context::node_context(const node_proto& node, std::vector<std::optional<value>> inputs,
                           surroundings outside)
    : translator_context(
          *outside.graph, outside.label,
          {node.operation, outside.opset, std::move(inputs), names_of(node.attributes), node.outputs.size()}),
      node_(node),
      outside_(std::move(outside)) {}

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

std::optional<value> node_context::values(std::string_view name) {
  const auto message = attribute<tensor_attribute>(name);
  if (!message) return std::nullopt;
  return constant(outside_.tensors->read_constant(**message), type_numbered((*message)->type).narrow);
}

data_types node_context::type(std::string_view name, data_types fallback) {
  const auto code = attribute<std::int64_t>(name);
  return code ? element_type(*code) : fallback;
}

std::vector<value> node_context::subgraph(std::string_view name, const std::vector<value>& inputs) {
  return outside_.translate_subgraph(*required<graph_attribute>(name), inputs);
}

bool node_context::has_output(std::size_t index) const {
  return index < node_.outputs.size() && !node_.outputs[index].empty();
}

node_context::outcome node_context::finish() && {
  refuse_unread_attributes();
  if (const auto index = unread_input()) {
    fail("it has {} inputs, but takes no input {} at opset {}", input_count(), *index + 1, opset());
  }
  return take_outcome();
}

}  // namespace clinfer::onnx
