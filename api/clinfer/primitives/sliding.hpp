/// @file
/// Primitives that slide a window over space, and their transposes.
#pragma once

#include <cstdint>
#include <vector>

namespace clinfer {

/// `same_upper` and `same_lower` pad so that the output has ceil(input / stride) positions, and put an odd
/// cell at the end or at the beginning.
enum class auto_pad_mode : std::uint8_t { none, same_upper, same_lower };

/// Cross-correlation over one to three spatial axes.
/// Inputs: data (b, f, space...), weights (outputs, f / groups, window...), [bias (outputs)].
/// Data and weights in i8 or u8 give sums in i32, and take no bias.
struct convolution {
  std::vector<std::int64_t> stride{};    ///< If empty, ones.
  std::vector<std::int64_t> pad{};       ///< Positions before each axis. If empty, none.
  std::vector<std::int64_t> pad_end{};   ///< Positions after each axis. If empty, as `pad`.
  std::vector<std::int64_t> dilation{};  ///< If empty, ones.
  std::int64_t groups = 1;
  auto_pad_mode auto_pad = auto_pad_mode::none;
  float pad_value = 0;  ///< What the padding holds; a value of the data's type.
  bool operator==(const convolution&) const = default;
};

/// The transpose of `convolution`. An axis of n positions becomes one of
/// (n - 1) * stride + (window - 1) * dilation + 1 + output_padding - pad - pad_end.
/// Inputs: data (b, f, space...), weights (f, outputs / groups, window...), [bias (outputs)].
struct deconvolution {
  std::vector<std::int64_t> stride{};    ///< If empty, ones.
  std::vector<std::int64_t> pad{};       ///< Positions cut from the start of each axis. If empty, none.
  std::vector<std::int64_t> pad_end{};   ///< Positions cut from the end. If empty, as `pad`.
  std::vector<std::int64_t> dilation{};  ///< If empty, ones.
  std::int64_t groups = 1;
  auto_pad_mode auto_pad = auto_pad_mode::none;  ///< Cuts so that n * stride positions remain.
  std::vector<std::int64_t> output_padding{};    ///< If empty, none.
  /// The result's spatial sizes. If given, they decide the cuts in place of `pad` and `pad_end`: an odd cell
  /// goes from the end for `same_upper` and otherwise from the start, and missing cells are added at the end.
  std::vector<std::int64_t> output_size{};
  bool operator==(const deconvolution&) const = default;
};

enum class pooling_mode : std::uint8_t {
  max,                 ///< A NaN in the window gives NaN; a window of nothing but padding, -infinity.
  average,             ///< Padding counts as zeros; what `ceil_mode` adds beyond it does not count.
  average_no_padding,  ///< Padding does not count; a window of nothing else gives NaN.
  lp,                  ///< The p-norm of the window.
};

/// Inputs: data (b, f, space...), with one to three spatial axes. All but `lp` take i8 and u8 too, whose
/// averages are f32.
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
  float p = 2;  ///< For `lp`.
  bool operator==(const pooling&) const = default;
};

/// Where each maximum of a pooling lies, as an i64 place among all the input's elements. The first of equal
/// maxima wins, and a window of nothing but padding gives -1. Inputs: data.
struct pooling_indices {
  pooling window{};           ///< Its mode must be `max`.
  bool column_major = false;  ///< Whether space counts with its outermost axis fastest.
  bool operator==(const pooling_indices&) const = default;
};

/// Puts values back where `pooling_indices` found them, among zeros. A value whose index is -1 goes nowhere.
/// Inputs: data (b, f, space...), indices of the same shape, [dimensions (bound)].
struct max_unpooling {
  std::vector<std::int64_t> size{};     ///< The pooling's window.
  std::vector<std::int64_t> stride{};   ///< If empty, ones.
  std::vector<std::int64_t> pad{};      ///< If empty, none.
  std::vector<std::int64_t> pad_end{};  ///< If empty, as `pad`.
  /// The result's shape, within which the indices count. If empty, the smallest that pools to the input's.
  std::vector<std::int64_t> dimensions{};
  bool operator==(const max_unpooling&) const = default;
};

/// Spreads each value evenly over its window, and adds where windows overlap: the transpose of `average`
/// pooling. Inputs: data (b, f, space...).
struct average_unpooling {
  std::vector<std::int64_t> size{};            ///< The pooling's window.
  std::vector<std::int64_t> stride{};          ///< If empty, ones.
  std::vector<std::int64_t> pad{};             ///< If empty, none.
  std::vector<std::int64_t> pad_end{};         ///< If empty, as `pad`.
  std::vector<std::int64_t> output_padding{};  ///< Positions added to the end of each axis. If empty, none.
  bool operator==(const average_unpooling&) const = default;
};

}  // namespace clinfer
