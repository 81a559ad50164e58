// The table of operators, a part from each family's file, and the compositions that families share.
// To add an operator, write its translator beside its kin and give it a row.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

#include "import/onnx/node_context.hpp"

namespace clinfer::onnx {

// A later opset may give an operator another meaning, so it is refused until the translators are checked.
inline constexpr std::int64_t newest_opset = 29;

struct operator_row {
  std::string_view name;
  void (*translate)(node_context&);
  std::int64_t oldest_opset = 1;
};

std::span<const operator_row> elementwise_operators();
std::span<const operator_row> layer_operators();
std::span<const operator_row> shape_operators();

inline constexpr std::int64_t to_the_end = std::numeric_limits<std::int64_t>::max();

// Shape arithmetic, which costs nothing when a network runs.

// `data.shape[start:end]`, as in Python.
value dimensions_of(node_context& node, value data, std::int64_t start, std::int64_t end = to_the_end);
// The product of a vector's elements, as a vector of one.
value product_of(node_context& node, value list);
// `operand` with trailing axes of size 1, so that its first axis broadcasts against that axis of `data`.
value aligned_at(node_context& node, value operand, value data, std::int64_t axis);
// `data` as a matrix whose columns run over `axis` and all later axes.
value flattened_at(node_context& node, value data, std::int64_t axis);

}  // namespace clinfer::onnx
