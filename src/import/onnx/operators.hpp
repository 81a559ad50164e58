// The table of operators, a part from each family's file. To add an operator, write its translator beside its
// kin and give it a row.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace clinfer::onnx {

class node_context;

// A later opset may give an operator another meaning, so it is refused until the translators are checked.
inline constexpr std::int64_t newest_opset = 29;

struct operator_row {
  std::string_view name;  // After its domain and a dot, unless that is ONNX's own.
  void (*translate)(node_context&);
  std::int64_t oldest_opset = 1;
  std::string_view limits{};  // For docs/operators.md.
};

std::span<const operator_row> control_operators();
std::span<const operator_row> elementwise_operators();
std::span<const operator_row> fused_attention_operators();
std::span<const operator_row> fused_layer_operators();
std::span<const operator_row> grouped_attention_operators();
std::span<const operator_row> indexing_operators();
std::span<const operator_row> layer_operators();
std::span<const operator_row> packing_operators();
std::span<const operator_row> quantized_operators();
std::span<const operator_row> random_operators();
std::span<const operator_row> sampling_operators();
std::span<const operator_row> sequence_operators();
std::span<const operator_row> shape_operators();
std::span<const operator_row> signal_operators();
std::span<const operator_row> statistics_operators();
std::span<const operator_row> transformer_operators();

// Sorted by name.
const std::vector<operator_row>& all_operators();
const operator_row* find_operator(std::string_view name);

}  // namespace clinfer::onnx
