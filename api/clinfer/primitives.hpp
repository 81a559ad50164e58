/// @file
/// The operations that a topology is made of. Each is a plain struct of attributes; its comment lists its
/// inputs, optional ones in brackets.
///
/// Lists that have one entry an axis run outermost first, as tensors do: y before x. A negative axis counts
/// from the end. Shapes broadcast as in NumPy.
///
/// f16 and f32 inputs may be mixed. The result then has the first input's type in `convolution`,
/// `fully_connected`, `gemm` and `batch_norm`, and is f32 elsewhere. Other types must match.
///
/// An input marked *bound* is an integer tensor that replaces the attribute of the same name. Its values are
/// read when a plan is made, so they may come from constants, from shapes and from the network's inputs.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "clinfer/data_types.hpp"
#include "clinfer/format.hpp"
#include "clinfer/layout.hpp"

namespace clinfer {

/// `same_upper` and `same_lower` pad so that the output has ceil(input / stride) positions, and put an odd
/// cell at the end or at the beginning.
enum class auto_pad_mode : std::uint8_t { none, same_upper, same_lower };

/// Cross-correlation over one to three spatial axes.
/// Inputs: data (b, f, space...), weights (outputs, f / groups, window...), [bias (outputs)].
struct convolution {
  std::vector<std::int64_t> stride{};    ///< If empty, ones.
  std::vector<std::int64_t> pad{};       ///< Zeros before each axis. If empty, none.
  std::vector<std::int64_t> pad_end{};   ///< Zeros after each axis. If empty, as `pad`.
  std::vector<std::int64_t> dilation{};  ///< If empty, ones.
  std::int64_t groups = 1;
  auto_pad_mode auto_pad = auto_pad_mode::none;
  bool operator==(const convolution&) const = default;
};

/// Multiplies each batch item, flattened, by the rows of the weights. The result is (b, outputs).
/// Inputs: data (b, ...), weights (outputs, ...), [bias (outputs)].
struct fully_connected {
  bool operator==(const fully_connected&) const = default;
};

/// alpha * A * B + beta * C, where the product is NumPy's `matmul`: leading axes broadcast, and a vector
/// stands for a row (A) or a column (B). Transposing swaps an operand's last two axes, and leaves a vector as
/// it is. Inputs: A, B, [C], which broadcasts to the product's shape and is not read if beta is 0.
struct gemm {
  bool transpose_a = false;
  bool transpose_b = false;
  float alpha = 1;
  float beta = 1;
  bool operator==(const gemm&) const = default;
};

enum class pooling_mode : std::uint8_t {
  max,                 ///< A NaN in the window gives NaN; a window of nothing but padding, -infinity.
  average,             ///< Padding counts as zeros; what `ceil_mode` adds beyond it does not count.
  average_no_padding,  ///< Padding does not count; a window of nothing else gives NaN.
};

/// Inputs: data (b, f, space...), with one to three spatial axes.
struct pooling {
  pooling_mode mode = pooling_mode::max;
  std::vector<std::int64_t> size{};      ///< The window. If empty, all of space, without padding.
  std::vector<std::int64_t> stride{};    ///< If empty, ones.
  std::vector<std::int64_t> pad{};       ///< If empty, none.
  std::vector<std::int64_t> pad_end{};   ///< If empty, as `pad`.
  std::vector<std::int64_t> dilation{};  ///< If empty, ones.
  auto_pad_mode auto_pad = auto_pad_mode::none;
  /// Keeps a last window that reaches past the padding, provided that it starts before the end of the data.
  bool ceil_mode = false;
  bool operator==(const pooling&) const = default;
};

enum class activation_func : std::uint8_t {
  identity,
  linear,  ///< alpha * x + beta
  relu,
  relu6,
  relu_negative_slope,  ///< x if x > 0, else alpha * x
  clamp,                ///< Between alpha and beta.
  logistic,
  tanh,
  swish,
  mish,
  hard_sigmoid,  ///< alpha * x + beta, clamped between 0 and 1
  hard_swish,
  softplus,
  abs,
  negative,
  square,
  sqrt,
  reciprocal,
  exp,
  log,
  erf,
  floor,
  ceil,
  is_nan,
  logical_not,
};

/// A function of one element. `identity` takes any type; `relu`, `abs`, `negative` and `square` take floats
/// and integers; `logical_not` takes booleans; the others take floats. Inputs: data.
struct activation {
  activation_func function = activation_func::identity;
  float alpha = 0;
  float beta = 0;
  bool operator==(const activation&) const = default;
};

/// Comparisons give booleans. Integer division truncates, and gives 0 for a divisor of 0.
/// `max` and `min` give NaN if either operand is NaN. The logical modes take booleans, which otherwise only
/// `equal` accepts. `pow` has its base's type and an exponent of any numeric type; where the two differ and
/// one is a float, it computes in f32.
enum class eltwise_mode : std::uint8_t {
  sum,
  sub,
  prod,
  div,
  max,
  min,
  pow,
  equal,
  less,
  less_equal,
  greater,
  greater_equal,
  logical_and,
  logical_or,
  logical_xor,
};

/// A function of two elements. Inputs: two or more tensors, combined from the left;
/// exactly two for `pow` and the comparisons.
struct eltwise {
  eltwise_mode mode = eltwise_mode::sum;
  bool operator==(const eltwise&) const = default;
};

/// Inputs: a boolean condition, the values where it holds, the values elsewhere.
struct select {
  bool operator==(const select&) const = default;
};

/// (x - mean) / sqrt(variance + epsilon) * scale + shift, feature by feature.
/// Inputs: data (b, f, ...), mean (f), variance (f), [scale (f), [shift (f)]].
struct batch_norm {
  float epsilon = 1e-5F;
  bool operator==(const batch_norm&) const = default;
};

/// Inputs: data.
struct softmax {
  std::int64_t axis = -1;
  bool logarithm = false;
  bool operator==(const softmax&) const = default;
};

/// Over no elements these give 0, 1, the type's lowest and highest values (infinities for floats), and NaN (0
/// for integers). `max` and `min` propagate NaN, and take booleans too. The mean of integers truncates.
enum class reduce_mode : std::uint8_t { sum, product, max, min, mean };

/// Inputs: data, [axes (bound)].
struct reduce {
  reduce_mode mode = reduce_mode::sum;
  std::vector<std::int64_t> axes{};  ///< If empty, all.
  bool keep_dimensions = true;       ///< Whether the reduced axes stay, with size 1.
  bool operator==(const reduce&) const = default;
};

/// Converts the element type and, as an output of the network, sets the format and padding of the result.
/// Inside a network the compiler chooses formats. Floats become integers by truncation, saturating, with
/// NaN as 0; integers wrap. Inputs: data.
struct reorder {
  std::optional<data_types> data_type{};  ///< If empty, the input's.
  clinfer::format format{};
  padding output_padding{};
  bool operator==(const reorder& other) const = default;
};

/// Inputs: one or more tensors that differ only along `axis`.
struct concatenation {
  std::int64_t axis = 1;
  bool operator==(const concatenation&) const = default;
};

/// The same elements, in row-major order, with another shape. Inputs: data, [dimensions (bound)].
struct reshape {
  std::vector<std::int64_t> dimensions{};  ///< One may be -1, for what is left.
  bool zero_copies = true;                 ///< Whether 0 stands for the input's dimension at that place.
  bool operator==(const reshape&) const = default;
};

/// Removes axes of size 1. Inputs: data, [axes (bound)].
struct squeeze {
  std::vector<std::int64_t> axes{};  ///< If empty, all of size 1.
  bool operator==(const squeeze&) const = default;
};

/// Inserts axes of size 1. Inputs: data, [axes (bound)].
struct unsqueeze {
  std::vector<std::int64_t> axes{};  ///< Their places in the result.
  bool operator==(const unsqueeze&) const = default;
};

/// Inputs: data.
struct permute {
  std::vector<std::int64_t> order{};  ///< For each axis of the result, the input's. If empty, reversed.
  bool operator==(const permute&) const = default;
};

/// Python's slicing: negative bounds count from the end, and bounds are clamped to the axis.
/// Inputs: data, [starts (bound), ends (bound), [axes (bound), [steps (bound)]]].
struct crop {
  std::vector<std::int64_t> starts{};
  std::vector<std::int64_t> ends{};
  std::vector<std::int64_t> axes{};   ///< If empty, the leading ones.
  std::vector<std::int64_t> steps{};  ///< If empty, ones.
  bool operator==(const crop&) const = default;
};

/// Broadcasts the input against a shape. Inputs: data, [dimensions (bound)].
struct broadcast {
  std::vector<std::int64_t> dimensions{};
  bool operator==(const broadcast&) const = default;
};

/// The input's dimensions, as i64. It costs nothing at run time. Inputs: data.
struct shape_of {
  bool operator==(const shape_of&) const = default;
};

/// Takes whole slices along an axis, as `numpy.take` does; negative indices count from the end.
/// An index outside the axis is an error where a plan can see it, and otherwise gives NaN (0 for integers).
/// Inputs: data, indices (i32 or i64).
struct gather {
  std::int64_t axis = 0;
  bool operator==(const gather&) const = default;
};

using primitive = std::variant<convolution, fully_connected, gemm, pooling, activation, eltwise, select,
                               batch_norm, softmax, reduce, reorder, concatenation, reshape, squeeze,
                               unsqueeze, permute, crop, broadcast, shape_of, gather>;

}  // namespace clinfer
