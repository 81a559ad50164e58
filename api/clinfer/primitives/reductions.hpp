/// @file
/// Primitives that combine or order the elements along axes. Floats are summed in f32.
#pragma once

#include <cstdint>
#include <vector>

namespace clinfer {

enum class reduce_mode : std::uint8_t {
  sum,      ///< 0 over no elements.
  product,  ///< 1 over no elements.
  max,      ///< Takes booleans too. Over no elements, the type's lowest value; for floats, -infinity.
  min,      ///< Likewise, with the highest.
  mean,     ///< For integers it truncates. Over no elements it is NaN, or 0 for integers.
  l1,       ///< The sum of magnitudes.
  l2,       ///< The root of `sum_square`. This and the logarithms compute integers as f32, and truncate.
  sum_square,
  log_sum,
  log_sum_exp,  ///< It does not overflow, and is -infinity if all elements are.
  any,          ///< Whether an element is not 0, as a boolean.
  all,          ///< Whether no element is 0, as a boolean.
};

enum class nan_mode : std::uint8_t {
  propagate,  ///< A NaN among the elements makes the result NaN.
  skip,       ///< NaNs count as if they were not there.
};

/// Inputs: data, [axes (bound)].
struct reduce {
  reduce_mode mode = reduce_mode::sum;
  std::vector<std::int64_t> axes{};  ///< If empty, all.
  bool keep_dimensions = true;       ///< Whether the reduced axes stay, with size 1.
  nan_mode nans = nan_mode::propagate;
  bool operator==(const reduce&) const = default;
};

/// Where the largest or smallest element lies, as i64; over several axes, its row-major place among them.
/// A NaN wins unless it is skipped; if all are skipped, the result is -1. Inputs: data.
struct arg_reduce {
  reduce_mode mode = reduce_mode::max;  ///< `max` or `min`.
  std::vector<std::int64_t> axes{};     ///< If empty, all.
  bool keep_dimensions = true;
  nan_mode nans = nan_mode::propagate;
  bool last = false;  ///< Whether the last of equal elements wins, rather than the first.
  bool operator==(const arg_reduce&) const = default;
};

/// The i64 indices of the k largest or smallest numbers along an axis, best first; `gather_elements` gives
/// their values. Of equal elements the first comes first, and NaN is the largest. Inputs: data, [k (bound)].
struct top_k {
  std::int64_t axis = -1;
  std::int64_t k = 1;
  bool largest = true;
  bool operator==(const top_k&) const = default;
};

enum class cumulative_mode : std::uint8_t {
  sum,
  product,
  log_sum_exp,  ///< Of floats. It does not overflow.
};

/// Running sums, or their like. Inputs: data, [axis (bound)].
struct cumulative_sum {
  std::int64_t axis = -1;
  bool exclusive = false;  ///< Whether each sum leaves out its own element.
  bool reverse = false;    ///< Whether the sums start at the end.
  cumulative_mode mode = cumulative_mode::sum;
  bool operator==(const cumulative_sum&) const = default;
};

}  // namespace clinfer
