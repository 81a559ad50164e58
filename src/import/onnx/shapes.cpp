// Operators that make tensors, tell shapes or rearrange elements.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "import/compositions.hpp"
#include "import/onnx/node_context.hpp"
#include "import/onnx/operators.hpp"

namespace clinfer::onnx {
namespace {

std::optional<host_tensor> listed_values(node_context& node) {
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
  if (const auto stored = node.values("value")) {
    node.output(*stored);
  } else if (const auto listed = listed_values(node)) {
    node.output(node.constant(*listed));
  }
}

void constant_of_shape(node_context& node) {
  const std::optional<value> given = node.values("value");
  const host_tensor filling = given ? node.known(*given).value() : host_tensor::scalar(data_types::f32, 0);
  require(filling.count() == 1, "the attribute value is {}; expected one element", filling.shape());
  node.output(broadcast{},
              {node.constant(filling.with_shape({}), given ? given->narrow : nullptr), node.input(0)});
}

void sequence(node_context& node) {
  node.ignore({"stash_type"});  // Each element is computed on its own, in double precision.
  node.output(range{}, {node.input(0), node.input(1), node.input(2)});
}

void identity_like(node_context& node) {
  const value data = node.input(0);
  const value rows = unsqueezed(node, positions(node, size_along(node, data, 0)), {1});
  const value columns = positions(node, dimensions_of(node, data, 1));
  const value diagonals = node.apply(eltwise_mode::sub, columns, rows);
  const value is_one = node.apply(eltwise_mode::equal, diagonals, joined(node, {node.integer("k", 0)}));
  node.output(node.convert(is_one, node.type("dtype", data.type)));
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
  std::vector<value> inputs = node.inputs_with_gaps(3, 5);
  if (const auto steps = node.optional_input(4))
    inputs[1] = starts_within_axes(node, inputs[0], inputs[1], node.optional_input(3), *steps);
  node.output(crop{}, inputs);
}

void expand(node_context& node) {
  node.output(broadcast{}, {node.input(0), node.input(1)});
}

void repeat(node_context& node) {
  node.output(tile{}, {node.input(0), node.input(1)});
}

void cut(node_context& node) {
  split operation{.axis = node.integer("axis", 0), .parts = static_cast<std::int64_t>(node.output_count())};
  require(node.integer("num_outputs", operation.parts) == operation.parts,
          "num_outputs differs from its {} outputs", operation.parts);
  std::vector<value> inputs = node.inputs_with_optional(1);
  const integers sizes = node.list("split");
  require(sizes.empty() || sizes.size() == node.output_count(), "it has {} sizes for {} outputs",
          sizes.size(), operation.parts);
  // As an attribute, the list would be copied for every part.
  if (!sizes.empty() && inputs.size() == 1) inputs.push_back(node.constant(sizes));
  for (; operation.part < operation.parts; ++operation.part) {
    node.output(node.add(operation, inputs), static_cast<std::size_t>(operation.part));
  }
}

value padded(node_context& node, border_mode mode, std::vector<value> inputs) {
  const value pads = inputs[1];
  const auto known = node.known_list(pads);
  const auto is_negative = [](std::int64_t count) { return count < 0; };
  if (mode == border_mode::constant && (!known || std::ranges::any_of(*known, is_negative))) {
    // A negative pad may also remove what is added at the other end.
    inputs[1] = node.apply(eltwise_mode::max, pads, 0);
    inputs[0] = node.add(border{}, inputs);
    inputs[1] = node.apply(eltwise_mode::min, pads, 0);
  }
  return node.add(border{mode}, inputs);
}

// `border` keeps its value as a double, and needs a plan for each.
bool suits_border(node_context& node, value filling) {
  const std::optional<host_tensor> values = node.known(filling);
  return values && (values->count() != 1 || is_real(filling) || std::abs(values->real(0)) < 0x1p53);
}

void pad(node_context& node) {
  using enum border_mode;
  const auto mode = node.choice<border_mode>(
      "mode", {{"constant", constant}, {"edge", edge}, {"reflect", mirror_101}, {"wrap", wrap}});
  std::vector<value> inputs = node.opset() >= 11
                                  ? node.inputs_with_gaps(2, 4)
                                  : std::vector{node.input(0), node.constant(node.required<integers>("pads")),
                                                node.scalar(data_types::f32, node.real("value", 0))};
  if (inputs.size() < 3 || suits_border(node, inputs[2])) {
    node.output(padded(node, mode, inputs));
    return;
  }
  const value filling = std::exchange(inputs[2], node.constant(integers{}));
  const value result = padded(node, mode, inputs);
  inputs[0] = filled(node, data_types::boolean, 1, dimensions_of(node, inputs[0]));
  node.output(mode == constant
                  ? node.where(padded(node, mode, inputs), result, node.add(reshape{}, {filling}))
                  : result);
}

void crop_or_pad_centred(node_context& node) {
  using enum eltwise_mode;
  const value data = node.input(0);
  const integers listed = node.list("axes");
  const value axes = listed.empty() ? positions(node, rank_of(node, data)) : node.constant(listed);
  const value sizes = node.add(gather{}, {dimensions_of(node, data), axes});
  const value growth = node.apply(sub, node.convert(node.input(1), data_types::i64), sizes);
  const value before = node.apply(div, growth, 2);
  node.output(border{}, {data, joined(node, {before, node.apply(sub, growth, before)}),
                         node.scalar(data.type, 0), axes});
}

template <class Primitive>
void move_blocks(node_context& node) {
  const auto order = node.choice<block_order>(
      "mode", {{"DCR", block_order::blocks_first}, {"CRD", block_order::features_first}});
  node.output(Primitive{node.required<std::int64_t>("blocksize"), order}, {node.input(0)});
}

void keep_triangle(node_context& node) {
  node.output(triangle{node.flag("upper", true)}, node.inputs_with_optional(1));
}

constexpr auto shape_rows = std::to_array<operator_row>({
    {"CenterCropPad", crop_or_pad_centred, 18},
    {"Concat", concatenate, 4},
    {"Constant", constant, 1, "Not sparse."},
    {"ConstantOfShape", constant_of_shape, 9},
    {"DepthToSpace", move_blocks<depth_to_space>},
    {"Expand", expand, 8},
    {"EyeLike", identity_like, 9},
    {"Flatten", flatten},
    {"Pad", pad, 2},
    {"Range", sequence, 11},
    {"Reshape", change_shape, 5},
    {"Shape", shape},
    {"Size", size},
    {"Slice", slice},
    {"SpaceToDepth", move_blocks<space_to_depth>},
    {"Split", cut, 2},
    {"Squeeze", remove_axes},
    {"Tile", repeat, 6},
    {"Transpose", transpose},
    {"Trilu", keep_triangle, 14},
    {"Unsqueeze", insert_axes},
});

}  // namespace

std::span<const operator_row> shape_operators() {
  return shape_rows;
}

}  // namespace clinfer::onnx
