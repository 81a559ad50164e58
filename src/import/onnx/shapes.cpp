// Operators that make constants, tell shapes or rearrange elements.
#include <array>

#include "import/onnx/operators.hpp"

namespace clinfer::onnx {

value dimensions_of(node_context& node, value data, std::int64_t start, std::int64_t end) {
  const value all = node.add(shape_of{}, {data});
  return start == 0 && end == to_the_end ? all : node.add(crop{{start}, {end}}, {all});
}

value product_of(node_context& node, value list) {
  return node.add(reduce{reduce_mode::product}, {list});
}

value aligned_at(node_context& node, value operand, value data, std::int64_t axis) {
  const value own = node.add(shape_of{}, {operand});
  const value rank = node.add(shape_of{}, {own});
  const value uncovered =
      node.add(crop{}, {dimensions_of(node, data, axis), rank, node.constant(integers{to_the_end})});
  const value ones = node.add(broadcast{}, {node.constant(integers{1}), node.add(shape_of{}, {uncovered})});
  return node.add(reshape{.zero_copies = false}, {operand, node.add(concatenation{0}, {own, ones})});
}

value flattened_at(node_context& node, value data, std::int64_t axis) {
  constexpr auto max_rank = static_cast<std::int64_t>(tensor::max_rank);
  require(axis >= -max_rank && axis <= max_rank, "axis {} is out of range", axis);
  // Cropping a shape would clamp an axis that the data lacks. Inserting a 1 at the cut refuses it instead.
  const value checked = node.add(unsqueeze{{axis < 0 ? axis - 1 : axis}}, {data});
  const value rows = product_of(node, dimensions_of(node, checked, 0, axis));
  const value columns = product_of(node, dimensions_of(node, checked, axis));
  return node.add(reshape{.zero_copies = false}, {data, node.add(concatenation{0}, {rows, columns})});
}

namespace {

std::optional<host_tensor> constant_values(node_context& node) {
  if (auto values = node.values("value")) return values;
  if (const auto number = node.attribute<float>("value_float")) {
    return host_tensor::scalar(data_types::f32, *number);
  }
  if (const auto number = node.attribute<std::int64_t>("value_int")) {
    return host_tensor::from_integers(data_types::i64, {}, {&*number, 1});
  }
  if (const auto list = node.attribute<std::vector<float>>("value_floats")) {
    return host_tensor::from_reals(data_types::f32, {std::ssize(*list)},
                                   std::vector<double>(list->begin(), list->end()));
  }
  if (const auto list = node.attribute<integers>("value_ints")) {
    return host_tensor::from_integers(data_types::i64, {std::ssize(*list)}, *list);
  }
  return std::nullopt;
}

void constant(node_context& node) {
  require(node.has_attributes(), "the attribute value is missing");
  if (const auto values = constant_values(node)) node.output(node.constant(*values));
}

void constant_of_shape(node_context& node) {
  const host_tensor filling = node.values("value").value_or(host_tensor::scalar(data_types::f32, 0));
  require(filling.count() == 1, "the attribute value is {}; expected one element", filling.shape());
  node.output(broadcast{}, {node.constant(filling.with_shape({})), node.input(0)});
}

void shape(node_context& node) {
  node.output(dimensions_of(node, node.input(0), node.integer("start", 0), node.integer("end", to_the_end)));
}

void size(node_context& node) {
  node.output(reduce{.mode = reduce_mode::product, .keep_dimensions = false},
              {node.add(shape_of{}, {node.input(0)})});
}

void concatenate(node_context& node) {
  node.output(concatenation{node.required<std::int64_t>("axis")}, node.inputs());
}

void change_shape(node_context& node) {
  node.output(reshape{.zero_copies = !node.flag("allowzero")}, {node.input(0), node.input(1)});
}

void flatten(node_context& node) {
  node.output(flattened_at(node, node.input(0), node.integer("axis", 1)));
}

void remove_axes(node_context& node) {
  if (node.opset() < 13) {
    node.output(squeeze{node.list("axes")}, {node.input(0)});
  } else {
    node.output(squeeze{}, node.inputs_with_optional(1));
  }
}

void insert_axes(node_context& node) {
  if (node.opset() < 13) {
    node.output(unsqueeze{node.required<integers>("axes")}, {node.input(0)});
  } else {
    node.output(unsqueeze{}, {node.input(0), node.input(1)});
  }
}

void transpose(node_context& node) {
  node.output(permute{node.list("perm")}, {node.input(0)});
}

void slice(node_context& node) {
  if (node.opset() < 10) {
    node.output(crop{node.required<integers>("starts"), node.required<integers>("ends"), node.list("axes")},
                {node.input(0)});
    return;
  }
  std::vector<value> inputs = node.inputs_with_optional(3);
  if (const auto steps = node.optional_input(4)) {
    if (!node.optional_input(3)) inputs.push_back(node.constant(integers{}));
    inputs.push_back(*steps);
  }
  node.output(crop{}, inputs);
}

void expand(node_context& node) {
  node.output(broadcast{}, {node.input(0), node.input(1)});
}

void take(node_context& node) {
  node.output(gather{node.integer("axis", 0)}, {node.input(0), node.input(1)});
}

// As BERT looks up its default token types.
void take_elements(node_context& node) {
  node.ignore({"axis"});
  const value dimensions = node.add(shape_of{}, {node.input(1)});
  if (const auto filling = node.filling(node.input(0))) {
    node.output(broadcast{}, {node.constant(*filling), dimensions});
  } else {
    node.refuse("data that is not one constant integer throughout");
  }
}

constexpr auto operators = std::to_array<operator_row>({
    {"Concat", concatenate, 4},
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape},
    {"Expand", expand},
    {"Flatten", flatten},
    {"Gather", take},
    {"GatherElements", take_elements},
    {"Reshape", change_shape, 5},
    {"Shape", shape},
    {"Size", size},
    {"Slice", slice},
    {"Squeeze", remove_axes},
    {"Transpose", transpose},
    {"Unsqueeze", insert_axes},
});

}  // namespace

std::span<const operator_row> shape_operators() {
  return operators;
}

}  // namespace clinfer::onnx
