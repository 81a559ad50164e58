// The operators that ONNX Runtime's optimisers make of several of ONNX's. Each is taken apart again, and the
// compiler fuses what suits the device.
#include "import/onnx/fused_layers.hpp"

#include <array>

#include "import/compositions.hpp"
#include "import/onnx/layers.hpp"
#include "import/onnx/operators.hpp"

namespace clinfer::onnx {
namespace {

value plus(node_context& node, value data, std::optional<value> term) {
  return term ? node.apply(eltwise_mode::sum, data, *term) : data;
}

// Activations

void plain_gelu(node_context& node) {
  node.output(node.apply(activation_func::gelu, node.input(0)));
}

template <activation_func Function>
void biased_activation(node_context& node) {
  node.output(node.apply(Function, plus(node, node.input(0), node.optional_input(1))));
}

void quick_gelu(node_context& node) {
  using enum eltwise_mode;
  const value data = node.input(0);
  const float alpha = node.real("alpha", 1.702F);
  node.output(alpha == 1 ? node.apply(activation_func::swish, data)
                         : node.apply(prod, data,
                                      node.apply(activation_func::logistic, node.apply(prod, data, alpha))));
}

void biased_gated_gelu(node_context& node) {
  const value both = plus(node, node.input(0), node.input(1));
  const value gate = node.apply(activation_func::gelu, node.add(split{-1, 1}, {both}));
  node.output(node.apply(eltwise_mode::prod, node.add(split{-1, 0}, {both}), gate));
}

void biased_sum(node_context& node) {
  node.output(eltwise{eltwise_mode::sum}, {node.input(0), node.input(1), node.input(2)});
}

// Each row of the bias serves a run of the data's rows, or the rows of the bias take turns.
void biased_softmax(node_context& node) {
  const value data = node.input(0);
  const value width = size_along(node, flattened_at(node, data, node.integer("axis", 1)), 1);
  const bool serves_runs = node.required<std::int64_t>("is_inner_broadcast") != 0;
  const value bias = reshaped(node, node.input(1), {-1, width});
  const value count = size_along(node, bias, 0);
  const value rows =
      reshaped(node, data, {serves_runs ? joined(node, {count, -1}) : joined(node, {-1, count}), width});
  const value scores = plus(node, rows, unsqueezed(node, bias, {serves_runs ? 1 : 0}));
  node.output(reshaped(node, node.add(softmax{}, {scores}), {dimensions_of(node, data)}));
}

// Products and convolutions

value activated(node_context& node, value data, activation_parameters& alphas, activation_parameters& betas) {
  const auto name = node.attribute<std::string_view>("activation");
  return name ? node.add(named_activation(*name, alphas, betas), {data}) : data;
}

void fused_general_product(node_context& node) {
  const auto parameters = [&](std::initializer_list<std::string_view> spellings) {
    activation_parameters found;
    for (const std::string_view name : spellings) {
      if (const auto given = node.attribute<float>(name)) found.numbers.push_back(*given);
    }
    return found;
  };
  activation_parameters alphas = parameters({"activation_alpha"});
  activation_parameters betas = parameters({"activation_beta", "activation_gamma"});
  node.output(activated(node, node.add(gemm_of(node), node.inputs_with_optional(2)), alphas, betas));
}

void fused_matrix_product(node_context& node) {
  const auto operand = [&](std::size_t index, std::string_view rows_come_first) {
    const value given = node.input(index);
    return node.flag(rows_come_first) ? node.add(einsum{"i...j->...ij"}, {given}) : given;
  };
  node.output(gemm{node.flag("transA"), node.flag("transB"), node.real("alpha", 1)},
              {operand(0, "transBatchA"), operand(1, "transBatchB")});
}

void product_with_gelu(node_context& node) {
  node.output(node.apply(activation_func::gelu_tanh, node.add(gemm{}, node.inputs_with_optional(2))));
}

void fused_convolution(node_context& node) {
  const value sums = node.add(convolution_of(node, node.input(1)), node.inputs_with_optional(2));
  activation_parameters both{
      node.attribute<std::vector<float>>("activation_params").value_or(std::vector<float>{})};
  node.output(activated(node, plus(node, sums, node.optional_input(3)), both, both));
}

value channels_first(node_context& node, value image) {
  return node.add(permute{{0, 3, 1, 2}}, {image});
}

value channels_last(node_context& node, value image) {
  return node.add(permute{{0, 2, 3, 1}}, {image});
}

// The weights have their channels last too.
void channels_last_convolution(node_context& node) {
  std::vector<value> operands = node.inputs_with_optional(2);
  operands[0] = channels_first(node, operands[0]);
  operands[1] = channels_first(node, operands[1]);
  node.output(channels_last(node, node.add(convolution_of(node, operands[1]), operands)));
}

void product_of_levels(node_context& node) {
  node.output(quantized_product(node, {node.input(0), node.input(2), node.optional_input(4)},
                                {node.input(1), node.input(3), node.optional_input(5)},
                                node.optional_input(6)));
}

void dynamically_quantised_product(node_context& node) {
  using enum quantization_result;
  const auto part = [&](quantization_result which) {
    return node.add(dynamic_quantize{which}, {node.input(0)});
  };
  node.output(quantized_product(node, {part(levels), part(scale), part(zero_point)},
                                {node.input(1), node.input(2), node.optional_input(3)},
                                node.optional_input(4)));
}

// Normalisations

constexpr float usual_epsilon = 1e-12F;

// The bias comes first, because it belongs to the product that made the data.
value output_skip_sum(node_context& node, std::size_t bias_index) {
  const value total = plus(node, plus(node, node.input(0), node.optional_input(bias_index)), node.input(1));
  if (node.has_output(3)) node.output(total, 3);
  return total;
}

void skip_layer_normalization(node_context& node) {
  std::vector operands{output_skip_sum(node, 4), node.input(2)};
  if (const auto shift = node.optional_input(3)) operands.push_back(*shift);
  node.output(layer_norm{-1, node.real("epsilon", usual_epsilon)}, operands);
}

void skip_rms_normalization(node_context& node) {
  node.output(rms_norm{-1, node.real("epsilon", usual_epsilon)}, {output_skip_sum(node, 3), node.input(2)});
}

void output_group_normalization(node_context& node, value data, bool is_channels_last) {
  const group_norm operation{node.required<std::int64_t>("groups"), node.real("epsilon", 1e-5F)};
  require(operation.groups > 0, "groups is {}; expected a positive number", operation.groups);
  const auto function = node.required<std::int64_t>("activation");
  require(function == 0 || function == 1, "activation is {}; expected 0 or 1", function);
  value result = node.add(
      operation, {is_channels_last ? channels_first(node, data) : data, node.input(1), node.input(2)});
  if (function == 1) result = node.apply(activation_func::swish, result);
  node.output(is_channels_last ? channels_last(node, result) : result);
}

void fused_group_normalization(node_context& node) {
  output_group_normalization(node, node.input(0), node.flag("channels_last", true));
}

void skip_group_normalization(node_context& node) {
  if (!node.flag("channels_last", true)) node.refuse("channels_last = 0");
  const value skip = node.input(3);
  const value spread = if_rank(node, skip, 2, unsqueezed(node, skip, {1, 2}), skip);
  const value total = plus(node, plus(node, node.input(0), node.optional_input(4)), spread);
  output_group_normalization(node, total, true);
  if (node.has_output(1)) node.output(total, 1);
}

// The inputs from the third on are three tables, a scale and a shift. `read` makes floats of what is taken
// from the one with that index.
template <class Read>
value output_embedding(node_context& node, value places, Read read) {
  const auto rows = [&](std::size_t index, value ids) {
    const value table = node.input(index);
    return read(index, node.add(gather{}, {table, checked_below(node, ids, size_along(node, table, 0))}));
  };
  const value words = node.input(0);
  value total = plus(node, rows(2, words), rows(3, places));
  if (const auto segments = node.optional_input(1)) total = plus(node, total, rows(4, *segments));
  node.output(layer_norm{-1, node.real("epsilon", usual_epsilon)},
              {total, read(5, node.input(5)), read(6, node.input(6))});

  const auto mask = node.optional_input(7);
  if (!node.has_output(1)) return total;
  const value counted = mask ? node.convert(node.apply(eltwise_mode::equal, *mask, 1), data_types::i32)
                             : filled(node, data_types::i32, 0, dimensions_of(node, words));
  node.output(node.add(reduce{reduce_mode::sum, {1}, false}, {counted}), 1);
  return total;
}

value token_positions(node_context& node) {
  return positions(node, size_along(node, node.input(0), 1));
}

void embed(node_context& node) {
  node.ignore({"mask_index_type"});  // It only says whether there is a second output.
  const auto places = node.optional_input(8);
  const value total = output_embedding(node, places ? *places : token_positions(node),
                                       [](std::size_t /*index*/, value taken) { return taken; });
  if (node.has_output(2)) node.output(total, 2);
}

// Five scales follow the mask, and then five zero points.
void embed_levels(node_context& node) {
  output_embedding(node, token_positions(node), [&](std::size_t index, value taken) {
    return node.add(dequantize{}, {taken, node.input(index + 6), node.input(index + 11)});
  });
}

constexpr std::string_view no_statistics = "It gives no mean and no deviation.";

constexpr auto fused_layer_rows = std::to_array<operator_row>({
    {"com.microsoft.BiasAdd", biased_sum},
    {"com.microsoft.BiasGelu", biased_activation<activation_func::gelu>},
    {"com.microsoft.BiasSoftmax", biased_softmax},
    {"com.microsoft.BiasSplitGelu", biased_gated_gelu},
    {"com.microsoft.DynamicQuantizeMatMul", dynamically_quantised_product},
    {"com.microsoft.EmbedLayerNormalization", embed},
    {"com.microsoft.FastGelu", biased_activation<activation_func::gelu_tanh>},
    {"com.microsoft.FusedConv", fused_convolution, 1, "One to three spatial axes."},
    {"com.microsoft.FusedGemm", fused_general_product, 1, "No `ScaledTanh`, and no `ParametricSoftplus`."},
    {"com.microsoft.FusedMatMul", fused_matrix_product},
    {"com.microsoft.Gelu", plain_gelu},
    {"com.microsoft.GemmFastGelu", product_with_gelu},
    {"com.microsoft.GroupNorm", fused_group_normalization},
    {"com.microsoft.MatMulIntegerToFloat", product_of_levels},
    {"com.microsoft.NhwcConv", channels_last_convolution, 1, "Two spatial axes."},
    {"com.microsoft.QEmbedLayerNormalization", embed_levels},
    {"com.microsoft.QuickGelu", quick_gelu},
    {"com.microsoft.SkipGroupNorm", skip_group_normalization, 1, "Channels last."},
    {"com.microsoft.SkipLayerNormalization", skip_layer_normalization, 1, no_statistics},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_normalization, 1, no_statistics},
    {"com.microsoft.TransposeMatMul", fused_matrix_product},
});

}  // namespace

value quantized_product(node_context& node, const quantized_operand& data, const quantized_operand& weights,
                        std::optional<value> bias) {
  using enum eltwise_mode;
  const auto zero_point = [&](const quantized_operand& operand) {
    return operand.zero_point ? *operand.zero_point : node.scalar(operand.levels.type, 0);
  };
  const value sums =
      node.add(integer_gemm{}, {data.levels, weights.levels, zero_point(data), zero_point(weights)});
  const value step = node.apply(prod, node.widen(data.scale), node.widen(weights.scale));
  return node.convert(plus(node, node.apply(prod, node.convert(sums, step.type), step), bias),
                      weights.scale.type);
}

std::span<const operator_row> fused_layer_operators() {
  return fused_layer_rows;
}

}  // namespace clinfer::onnx
