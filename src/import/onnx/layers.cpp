// Operators that combine many elements: products, windows, normalisations and reductions.
#include <algorithm>
#include <array>

#include "import/onnx/operators.hpp"

namespace clinfer::onnx {
namespace {

// Reads the attributes that convolution and pooling share.
template <class Windowed>
Windowed with_window(node_context& node, Windowed operation) {
  operation.stride = node.list("strides");
  operation.dilation = node.list("dilations");

  const integers pads = node.list("pads");
  const auto mode = node.attribute<std::string_view>("auto_pad").value_or("");
  if (mode.empty() || mode == "NOTSET") {
    require(pads.size() % 2 == 0, "pads has {} entries; expected two an axis", pads.size());
    const auto middle = pads.begin() + std::ssize(pads) / 2;
    operation.pad.assign(pads.begin(), middle);
    operation.pad_end.assign(middle, pads.end());
    return operation;
  }

  require(std::ranges::count(pads, 0) == std::ssize(pads), "it has both pads and auto_pad = {}", mode);
  if (mode == "SAME_UPPER") {
    operation.auto_pad = auto_pad_mode::same_upper;
  } else if (mode == "SAME_LOWER") {
    operation.auto_pad = auto_pad_mode::same_lower;
  } else {
    require(mode == "VALID", "auto_pad is \"{}\"; expected NOTSET, SAME_UPPER, SAME_LOWER or VALID", mode);
  }
  return operation;
}

void convolve(node_context& node) {
  // The weights' shape decides; kernel_shape only repeats it.
  const integers window = node.list("kernel_shape");
  if (const auto weights = node.known(node.input(1)); weights && !window.empty()) {
    const tensor& shape = weights->shape();
    require(shape.rank() == window.size() + 2 && std::equal(window.begin(), window.end(), shape.begin() + 2),
            "kernel_shape does not match the weights, which are {}", shape);
  }
  node.output(with_window(node, convolution{.groups = node.integer("group", 1)}),
              node.inputs_with_optional(2));
}

void general_product(node_context& node) {
  if (node.opset() < 7) node.ignore({"broadcast"});  // It only permits what later opsets always do.
  node.output(gemm{node.flag("transA"), node.flag("transB"), node.real("alpha", 1), node.real("beta", 1)},
              node.inputs_with_optional(2));
}

void matrix_product(node_context& node) {
  node.output(gemm{}, {node.input(0), node.input(1)});
}

void pool(node_context& node, pooling_mode mode) {
  const pooling operation{
      .mode = mode, .size = node.list("kernel_shape"), .ceil_mode = node.flag("ceil_mode")};
  require(!operation.size.empty(), "the attribute kernel_shape is missing");
  node.output(with_window(node, operation), {node.input(0)});
}

void max_pool(node_context& node) {
  node.ignore({"storage_order"});  // It concerns the indices, which are refused.
  pool(node, pooling_mode::max);
}

void average_pool(node_context& node) {
  pool(node, node.flag("count_include_pad") ? pooling_mode::average : pooling_mode::average_no_padding);
}

template <pooling_mode Mode>
void global_pool(node_context& node) {
  node.output(pooling{.mode = Mode}, {node.input(0)});
}

void global_norm_pool(node_context& node) {
  constexpr data_types wide = data_types::f32;
  const value data = node.input(0);
  const auto order = static_cast<double>(node.integer("p", 2));
  const value magnitudes = node.add(activation{activation_func::abs}, {node.convert(data, wide)});
  const value powers = node.add(eltwise{eltwise_mode::pow}, {magnitudes, node.scalar(wide, order)});
  const value average = node.add(pooling{.mode = pooling_mode::average}, {powers});
  const value area = node.convert(product_of(node, dimensions_of(node, data, 2)), wide);
  const value sum = node.add(eltwise{eltwise_mode::prod}, {average, area});
  const value norm = node.add(eltwise{eltwise_mode::pow}, {sum, node.scalar(wide, 1 / order)});
  node.output(node.convert(norm, data.type));
}

void batch_normalization(node_context& node) {
  // Before opset 14 it is the outputs that ask for the batch's own statistics, whatever is_test says.
  node.ignore({"momentum", "is_test"});
  const bool gives_statistics =
      node.has_output(1) || node.has_output(2) || node.has_output(3) || node.has_output(4);
  if (node.flag("training_mode") || gives_statistics) node.refuse("training_mode");
  if (!node.flag("spatial", true)) node.refuse("spatial = 0");

  const value scale = node.input(1);
  const value shift = node.input(2);
  const value mean = node.input(3);
  const value variance = node.input(4);
  node.output(batch_norm{node.real("epsilon", 1e-5F)}, {node.input(0), mean, variance, scale, shift});
}

void layer_normalization(node_context& node) {
  node.ignore({"stash_type"});  // The statistics are always f32.
  const std::int64_t first_axis = node.integer("axis", -1);
  if (first_axis != -1) node.refuse("an axis other than -1");
  const reduce mean{reduce_mode::mean, {-1}};
  const value data = node.convert(node.input(0), data_types::f32);
  const value centred = node.add(eltwise{eltwise_mode::sub}, {data, node.add(mean, {data})});
  const value variance = node.add(mean, {node.add(activation{activation_func::square}, {centred})});
  const value epsilon = node.scalar(data_types::f32, node.real("epsilon", 1e-5F));
  const value padded = node.add(eltwise{eltwise_mode::sum}, {variance, epsilon});
  const value deviation = node.add(activation{activation_func::sqrt}, {padded});
  value result = node.add(eltwise{eltwise_mode::div}, {centred, deviation});
  result = node.add(eltwise{eltwise_mode::prod}, {result, node.input(1)});
  if (const auto shift = node.optional_input(2))
    result = node.add(eltwise{eltwise_mode::sum}, {result, *shift});
  node.output(node.convert(result, node.input(0).type));
}

template <bool Logarithm>
void normalized_exponential(node_context& node) {
  const value data = node.input(0);
  const std::int64_t axis = node.integer("axis", node.opset() < 13 ? 1 : -1);
  if (node.opset() >= 13 || axis == -1) {
    node.output(softmax{axis, Logarithm}, {data});
    return;
  }
  // Before opset 13 it runs over the axis and all later ones together.
  const value rows = node.add(softmax{-1, Logarithm}, {flattened_at(node, data, axis)});
  node.output(reshape{.zero_copies = false}, {rows, node.add(shape_of{}, {data})});
}

// Reduces over a list that may turn out empty, which `reduce` would take for all axes.
// So the data gets a new first axis, which is always reduced.
value reduced_over_any(node_context& node, const reduce& operation, value data, value axes) {
  const value from_the_end = node.add(eltwise{eltwise_mode::less}, {axes, node.scalar(axes.type, 0)});
  const value next = node.add(eltwise{eltwise_mode::sum}, {axes, node.scalar(axes.type, 1)});
  const value moved = node.add(select{}, {from_the_end, axes, next});
  const value with_first = node.add(concatenation{0}, {node.constant(integers{0}), moved});
  const value result = node.add(operation, {node.add(unsqueeze{{0}}, {data}), with_first});
  return operation.keep_dimensions ? node.add(squeeze{{0}}, {result}) : result;
}

void reduce_by(node_context& node, reduce_mode mode) {
  const value data = node.input(0);
  reduce operation{mode, node.list("axes"), node.flag("keepdims", true)};
  const bool empty_means_none = node.flag("noop_with_empty_axes");
  if (const auto axes = operation.axes.empty() ? node.optional_input(1) : std::nullopt) {
    const auto known_axes = node.known(*axes);
    if (!known_axes) {
      node.output(empty_means_none ? reduced_over_any(node, operation, data, *axes)
                                   : node.add(operation, {data, *axes}));
      return;
    }
    require(known_axes->type() == data_types::i64, "the axes are {}; expected i64", known_axes->type());
    operation.axes = known_axes->integers();
  }
  node.output(operation.axes.empty() && empty_means_none ? data : node.add(operation, {data}));
}

template <reduce_mode Mode>
void reduction(node_context& node) {
  reduce_by(node, Mode);
}

constexpr auto operators = std::to_array<operator_row>({
    {"AveragePool", average_pool},
    {"BatchNormalization", batch_normalization},
    {"Conv", convolve},
    {"Gemm", general_product},
    {"GlobalAveragePool", global_pool<pooling_mode::average>},
    {"GlobalLpPool", global_norm_pool, 2},
    {"GlobalMaxPool", global_pool<pooling_mode::max>},
    {"LayerNormalization", layer_normalization},
    {"LogSoftmax", normalized_exponential<true>},
    {"MatMul", matrix_product},
    {"MaxPool", max_pool},
    {"ReduceMax", reduction<reduce_mode::max>},
    {"ReduceMean", reduction<reduce_mode::mean>},
    {"ReduceMin", reduction<reduce_mode::min>},
    {"ReduceProd", reduction<reduce_mode::product>},
    {"ReduceSum", reduction<reduce_mode::sum>},
    {"Softmax", normalized_exponential<false>},
});

}  // namespace

std::span<const operator_row> layer_operators() {
  return operators;
}

}  // namespace clinfer::onnx
