// What the families of translators share: mostly shape arithmetic, which costs nothing when a network runs.
// A size is a vector of one i64.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <variant>

#include "import/onnx/node_context.hpp"

namespace clinfer::onnx {

inline constexpr std::int64_t to_the_end = std::numeric_limits<std::int64_t>::max();
inline constexpr double infinity = std::numeric_limits<double>::infinity();

inline bool is_real(value operand) {
  return data_type_traits::is_floating_point(operand.type);
}

// A number, or a vector of i64.
using list_part = std::variant<std::int64_t, value>;
value joined(node_context& node, std::initializer_list<list_part> parts);

// `data.shape[start:end]`, as in Python.
value dimensions_of(node_context& node, value data, std::int64_t start = 0, std::int64_t end = to_the_end);
value size_along(node_context& node, value data, std::int64_t axis);
value rank_of(node_context& node, value data);
// The product of a vector's elements, as a size.
value product_of(node_context& node, value list);
// 0, 1, and so on up to but without `count`.
value positions(node_context& node, value count);

// A dimension of 0 is a size like any other.
value reshaped(node_context& node, value data, std::initializer_list<list_part> dimensions);
value unsqueezed(node_context& node, value data, const integers& axes);
// `data[start:end]` along one axis.
value sliced(node_context& node, value data, std::int64_t axis, list_part start, list_part end);
value filled(node_context& node, data_types type, double number, value dimensions);
// `operand` with trailing axes of size 1, so that its first axis broadcasts against that axis of `data`.
value aligned_at(node_context& node, value operand, value data, std::int64_t axis);
// `data` as a matrix whose columns run over `axis` and all later axes.
value flattened_at(node_context& node, value data, std::int64_t axis);

// log(1 + x), without rounding a small x away. It is for magnitudes below 1.
value log_near_one(node_context& node, value x);

}  // namespace clinfer::onnx
