// Quantised operators, with those of ONNX Runtime's own domain that its quantiser writes. Each becomes its
// float twin between `dequantize` and `quantize`, which the compiler turns back into integers.
#include <algorithm>
#include <array>

#include "core/checked.hpp"
#include "import/compositions.hpp"
#include "import/onnx/blocks.hpp"
#include "import/onnx/layers.hpp"
#include "import/onnx/operators.hpp"
#include "import/onnx/packed.hpp"

namespace clinfer::onnx {
namespace {

data_types checked_levels(data_types type) {
  require<unsupported>(!data_type_traits::is_floating_point(type) && data_type_traits::size_of(type) <= 2,
                       "levels of the type {}", type);
  return type;
}

// The input at `index`, or a zero of this type.
value zero_point_at(node_context& node, std::size_t index, data_types type) {
  const std::optional<value> given = node.optional_input(index);
  return given ? *given : node.scalar(type, 0);
}

// The input at `index`, whose scale and zero point follow it.
value dequantised_input(node_context& node, std::size_t index, const dequantize& operation = {}) {
  const value levels = node.input(index);
  return node.add(operation, {levels, node.input(index + 1), zero_point_at(node, index + 2, levels.type)});
}

// By the scale at `index` and the zero point after it. Without that one, the levels have the type `usual`.
void output_quantised(node_context& node, value result, std::size_t index, data_types usual) {
  const value zero_point = zero_point_at(node, index + 1, usual);
  node.output(quantize{checked_levels(zero_point.type)}, {result, node.input(index), zero_point});
}

// The scale for each element of the data, where the levels are floats. Those have no use for a zero point.
value scale_of_floats(node_context& node, const dequantize& layout) {
  if (const auto zero_point = node.optional_input(2)) {
    const std::optional<host_tensor> known = node.known(*zero_point);
    if (!known || std::ranges::count(known->reals(), 0.0) != known->count())
      node.refuse("floating-point levels and a zero point that is not constant and 0");
  }
  const value scale = node.widen(node.input(1));
  if (node.known_scalar(node.input(1))) return node.add(reshape{}, {scale});
  return node.add(layout, {filled(node, data_types::i8, 1, dimensions_of(node, node.input(0))), scale});
}

model_type type_of_levels(node_context& node) {
  const std::int64_t code = node.integer("output_dtype", 0);
  if (const auto zero_point = node.optional_input(2)) return model_type_of(*zero_point);
  return code != 0 ? type_numbered(code) : data_types::u8;
}

void quantise(node_context& node) {
  if (node.type("precision", data_types::f32) != data_types::f32) node.refuse("a precision other than f32");
  const bool saturates = node.flag("saturate", true);
  const dequantize layout{node.integer("axis", 1), node.integer("block_size", 0)};
  const model_type type = type_of_levels(node);
  if (type.narrow != nullptr && data_type_traits::is_floating_point(type.held_as)) {
    const value scale = scale_of_floats(node, layout);
    node.output(node.cast(node.apply(eltwise_mode::div, node.widen(node.input(0)), scale), type, saturates));
    return;
  }
  value levels = node.add(quantize{checked_levels(type.held_as), layout.axis, layout.block_size},
                          {node.input(0), node.input(1), zero_point_at(node, 2, type.held_as)});
  if (type.narrow != nullptr) {
    levels = node.apply(eltwise_mode::max, levels, type.narrow->lowest);
    levels = node.apply(eltwise_mode::min, levels, type.narrow->highest);
    levels.narrow = type.narrow;
  }
  node.output(levels);
}

void dequantise(node_context& node) {
  const dequantize operation{node.integer("axis", 1), node.integer("block_size", 0)};
  const value levels = node.input(0);
  const value scale = node.input(1);
  const data_types type = node.type("output_dtype", scale.type);
  if (type == scale.type) {
    if (const auto blocks = dequantised_blocks(node, operation, levels, scale, node.optional_input(2)))
      return node.output(*blocks);
  }
  const value result =
      is_real(levels) ? node.apply(eltwise_mode::prod, scale_of_floats(node, operation), node.widen(levels))
                      : node.add(operation, {levels, type == scale.type ? scale : node.widen(scale),
                                             zero_point_at(node, 2, levels.type)});
  node.output(node.convert(result, type));
}

void quantise_dynamically(node_context& node) {
  using enum quantization_result;
  for (std::size_t index = 0; const quantization_result result : {levels, scale, zero_point}) {
    if (node.has_output(index)) node.output(node.add(dynamic_quantize{result}, {node.input(0)}), index);
    ++index;
  }
}

std::vector<value> integer_operands(node_context& node) {
  const value left = node.input(0);
  const value right = node.input(1);
  return {left, right, zero_point_at(node, 2, left.type), zero_point_at(node, 3, right.type)};
}

void convolve_integers(node_context& node) {
  node.output(integer_convolution{convolution_of(node, node.input(1))}, integer_operands(node));
}

void multiply_integers(node_context& node) {
  node.output(integer_gemm{}, integer_operands(node));
}

// It counts in steps of both operands' scales.
value dequantised_bias(node_context& node, value bias) {
  return node.add(dequantize{-1}, {bias, node.apply(eltwise_mode::prod, node.input(1), node.input(4))});
}

void convolve_levels(node_context& node) {
  std::vector operands{dequantised_input(node, 0), dequantised_input(node, 3, {0})};
  if (const auto bias = node.optional_input(8)) operands.push_back(dequantised_bias(node, *bias));
  output_quantised(node, node.add(convolution_of(node, node.input(3)), operands), 6, node.input(0).type);
}

void multiply_levels(node_context& node) {
  const value product =
      node.add(gemm{}, {dequantised_input(node, 0, {-2}), dequantised_input(node, 3, {-1})});
  const value zero_point = node.input(7);
  node.output(quantize{checked_levels(zero_point.type), -2}, {product, node.input(6), zero_point});
}

void general_product_of_levels(node_context& node) {
  const float alpha = node.real("alpha", 1);
  const gemm operation{node.flag("transA"), node.flag("transB"), alpha, alpha};
  std::vector operands{dequantised_input(node, 0),
                       dequantised_input(node, 3, {operation.transpose_b ? 0 : 1})};
  if (const auto bias = node.optional_input(6)) operands.push_back(dequantised_bias(node, *bias));
  const value product = node.add(operation, operands);
  if (node.optional_input(7)) {
    output_quantised(node, product, 7, node.input(0).type);
  } else {
    node.output(product);
  }
}

template <eltwise_mode Mode>
void combine_levels(node_context& node) {
  output_quantised(node, node.apply(Mode, dequantised_input(node, 0), dequantised_input(node, 3)), 6,
                   node.input(0).type);
}

void apply_to_levels(node_context& node, const primitive& operation) {
  output_quantised(node, node.add(operation, {dequantised_input(node, 0)}), 3, node.input(0).type);
}

value channels_first_input(node_context& node) {
  if (node.flag("channels_last")) node.refuse("channels_last");
  return dequantised_input(node, 0);
}

// Unlike AveragePool, it counts as padding what ceil_mode lets a window overhang.
value average_with_overhang(node_context& node, pooling operation, value data) {
  const value shape = dimensions_of(node, node.add(operation, {data}));
  operation.ceil_mode = false;
  operation.pad_end.resize(std::max(operation.pad_end.size(), operation.stride.size()));
  for (std::size_t axis = 0; axis < operation.stride.size(); ++axis)
    operation.pad_end[axis] =
        checked_sum(operation.pad_end[axis], checked_difference(operation.stride[axis], 1));
  return node.add(crop{}, {node.add(operation, {data}), node.apply(eltwise_mode::prod, shape, 0), shape});
}

void average_levels(node_context& node) {
  const pooling operation = average_pooling_of(node);
  const value data = channels_first_input(node);
  const bool overhangs = operation.ceil_mode && operation.mode == pooling_mode::average &&
                         operation.auto_pad == auto_pad_mode::none;
  output_quantised(node,
                   overhangs ? average_with_overhang(node, operation, data) : node.add(operation, {data}), 3,
                   node.input(0).type);
}

void average_all_levels(node_context& node) {
  output_quantised(node, node.add(pooling{pooling_mode::average}, {channels_first_input(node)}), 3,
                   node.input(0).type);
}

void logistic_of_levels(node_context& node) {
  apply_to_levels(node, activation{activation_func::logistic});
}

void leaky_relu_of_levels(node_context& node) {
  apply_to_levels(node, activation{activation_func::relu_negative_slope, node.real("alpha", 0.01F)});
}

void softmax_of_levels(node_context& node) {
  const std::int64_t axis = node.integer("axis", -1);
  if (node.required<std::int64_t>("opset") >= 13) {
    apply_to_levels(node, softmax{axis});
    return;
  }
  const value data = dequantised_input(node, 0);
  const value rows = node.add(softmax{-1}, {flattened_at(node, data, axis)});
  output_quantised(node, reshaped(node, rows, {dimensions_of(node, data)}), 3, node.input(0).type);
}

void concatenate_levels(node_context& node) {
  std::vector parts{dequantised_input(node, 2)};
  for (std::size_t index = 5; index < node.input_count(); index += 3)
    parts.push_back(dequantised_input(node, index));
  output_quantised(node, node.add(concatenation{node.required<std::int64_t>("axis")}, parts), 0,
                   node.input(2).type);
}

void choose_levels(node_context& node) {
  const value chosen =
      node.add(select{}, {node.input(0), dequantised_input(node, 1), dequantised_input(node, 4)});
  output_quantised(node, chosen, 7, node.input(1).type);
}

// Its two matrices are transposed, and have a scale for each direction or for each of its outputs.
void lstm_of_levels(node_context& node) {
  std::vector<value> inputs = node.inputs_with_gaps(3, 8);
  for (const std::size_t matrix : {1U, 2U}) {
    const auto spread = [&](std::size_t index) { return node.add(reshape{{0, 1, -1}}, {node.input(index)}); };
    const value weights =
        node.add(dequantize{}, {inputs[matrix], spread(6 + 2 * matrix), spread(7 + 2 * matrix)});
    inputs[matrix] = node.add(permute{{0, 2, 1}}, {weights});
  }
  output_recurrent(node, recurrent_cell::lstm, inputs);
}

constexpr auto quantized_rows = std::to_array<operator_row>({
    {"ConvInteger", convolve_integers, 10},
    {"DequantizeLinear", dequantise, 10},
    {"DequantizePacked", dequantise_packed, 29,
     "No `nvfp4`, no `tq1_0`, and no `iq` format of less than 4 bits."},
    {"DynamicQuantizeLinear", quantise_dynamically, 11},
    {"MatMulInteger", multiply_integers, 10},
    {"QLinearConv", convolve_levels, 10},
    {"QLinearMatMul", multiply_levels, 10, "Integer levels."},
    {"QuantizeLinear", quantise, 10},
    {"com.microsoft.DequantizeLinear", dequantise},
    {"com.microsoft.DynamicQuantizeLSTM", lstm_of_levels, 1,
     "Runs in floats; its specification prescribes no rounding of the activations."},
    {"com.microsoft.GatherBlockQuantized", gather_blocks, 1,
     "Data in uint8 is constant, with its blocks along the last axis."},
    {"com.microsoft.MatMulNBits", multiply_by_blocks, 1, "No `g_idx` and no `weight_prepacked`."},
    {"com.microsoft.QGemm", general_product_of_levels},
    {"com.microsoft.QLinearAdd", combine_levels<eltwise_mode::sum>},
    {"com.microsoft.QLinearAveragePool", average_levels, 1, "Channels first."},
    {"com.microsoft.QLinearConcat", concatenate_levels},
    {"com.microsoft.QLinearGlobalAveragePool", average_all_levels, 1, "Channels first."},
    {"com.microsoft.QLinearLeakyRelu", leaky_relu_of_levels},
    {"com.microsoft.QLinearMul", combine_levels<eltwise_mode::prod>},
    {"com.microsoft.QLinearSigmoid", logistic_of_levels},
    {"com.microsoft.QLinearSoftmax", softmax_of_levels},
    {"com.microsoft.QLinearWhere", choose_levels},
    {"com.microsoft.QuantizeLinear", quantise},
});

}  // namespace

std::span<const operator_row> quantized_operators() {
  return quantized_rows;
}

}  // namespace clinfer::onnx
