// What the importers' translators share: mostly shape arithmetic, which costs nothing when a network runs.
// A size is a vector of one i64.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <variant>
#include <vector>

#include "import/layer_draft.hpp"

namespace clinfer {

inline constexpr std::int64_t to_the_end = std::numeric_limits<std::int64_t>::max();
inline constexpr double infinity = std::numeric_limits<double>::infinity();

inline bool is_real(draft::value operand) {
  return data_type_traits::is_floating_point(operand.type);
}

// `first` and the numbers after it, up to but without `end`.
std::vector<std::int64_t> axes_between(std::int64_t first, std::int64_t end);

// A number, or a vector of i64.
using list_part = std::variant<std::int64_t, draft::value>;
draft::value joined(layer_draft& node, std::initializer_list<list_part> parts);

// `data.shape[start:end]`, as in Python.
draft::value dimensions_of(layer_draft& node, draft::value data, std::int64_t start = 0,
                           std::int64_t end = to_the_end);
draft::value size_along(layer_draft& node, draft::value data, std::int64_t axis);
draft::value rank_of(layer_draft& node, draft::value data);
// An integer scalar, or a vector of one, as a size.
draft::value as_size(layer_draft& node, draft::value number);
// The product of a vector's elements, as a size.
draft::value product_of(layer_draft& node, draft::value list);
// 0, 1, and so on up to but without `count`.
draft::value positions(layer_draft& node, draft::value count);

// `if_so` if `data` has this rank. The shapes that the other one needs do not have to fit.
draft::value if_rank(layer_draft& node, draft::value data, std::int64_t rank, draft::value if_so,
                     draft::value otherwise);
draft::value if_equal(layer_draft& node, draft::value size, draft::value wanted, draft::value if_so,
                      draft::value otherwise);

// A dimension of 0 is a size like any other.
draft::value reshaped(layer_draft& node, draft::value data, std::initializer_list<list_part> dimensions);
draft::value unsqueezed(layer_draft& node, draft::value data, const std::vector<std::int64_t>& axes);
// `data[start:end]` along one axis.
draft::value sliced(layer_draft& node, draft::value data, std::int64_t axis, list_part start, list_part end);
draft::value filled(layer_draft& node, data_types type, double number, draft::value dimensions);
draft::value ones_like(layer_draft& node, draft::value list);
// `operand` with trailing axes of size 1, so that its first axis broadcasts against that axis of `data`.
draft::value aligned_at(layer_draft& node, draft::value operand, draft::value data, std::int64_t axis);
// `data` as a matrix whose columns run over `axis` and all later axes.
draft::value flattened_at(layer_draft& node, draft::value data, std::int64_t axis);
// Reduces over a list that may turn out empty, which `reduce` would take for all axes.
draft::value reduced_over_any(layer_draft& node, const reduce& operation, draft::value data,
                              draft::value axes);

// The starts for a `crop`. Going backwards from before an axis it gives nothing, as in Python, whereas both
// ONNX and OpenVINO begin at the first element.
draft::value starts_within_axes(layer_draft& node, draft::value data, draft::value starts,
                                std::optional<draft::value> axes, draft::value steps);

// The numbers as i64. One that is negative or too large is an error, as an index outside its axis is.
draft::value checked_below(layer_draft& node, draft::value numbers, draft::value end);
draft::value checked_up_to(layer_draft& node, draft::value numbers, draft::value most);
// For pooling over regions. Its primitives take -1 for no region, but a model may not.
draft::value checked_batch_items(layer_draft& node, draft::value items, draft::value data);

// log(1 + x), without rounding a small x away. It is for magnitudes below 1.
draft::value log_near_one(layer_draft& node, draft::value x);

}  // namespace clinfer
