// The element-wise functions: one table row each, with the host's and the kernels' formula side by side.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "clinfer/primitives.hpp"

namespace clinfer::ops {

enum class boolean_operands : std::uint8_t { refused, accepted, required };

// Floats and booleans (as 0 and 1) compute as reals; the other types as 64-bit integers, which then wrap to
// their own type.
//
// A formula is the body of a kernel function of `x` (and `y`), and for an activation of the floats `alpha`
// and `beta`. Operands and result have the type `real`, or all have the type `integer`; a boolean result is
// 0 or 1 of that type. On CPU devices these types are OpenCL vectors, elsewhere scalars that CUDA must accept
// too. So a formula has no `if` and no cast but `(real)` and `(integer)` on a scalar, uses a comparison only
// as the condition of `?:`, and writes constants as `0.5f` or `1L`. It may declare locals, and loop a fixed
// number of times.
struct function_row {
  std::string_view name;
  // Activations get (x, alpha, beta); eltwise modes (x, y, 0). Null where the kind of type is not accepted.
  double (*on_reals)(double, double, double);
  std::string_view real_formula;
  std::int64_t (*on_integers)(std::int64_t, std::int64_t) = nullptr;
  std::string_view integer_formula{};
  bool gives_boolean = false;
  boolean_operands booleans = boolean_operands::refused;
  // The integers for which it has no value, if there are any. Its formula must still not trap on them.
  bool (*divides_by_zero)(std::int64_t, std::int64_t) = nullptr;
  std::string_view divides_by_zero_formula{};

  bool accepts(data_types type) const;
};

constexpr bool computes_as_real(data_types type) {
  return data_type_traits::is_floating_point(type) || type == data_types::boolean;
}

// The three activations that have a definition instead of a row.
constexpr bool works_across_channels(activation_func function) {
  return function == activation_func::normalize_channels ||
         function == activation_func::normalize_channels_softmax ||
         function == activation_func::normalize_channels_softmax_maxval;
}

// The derivative as a function of its own, with a number beyond the public ones and a row like any other.
// Empty if the function does not map floats to floats.
std::optional<activation_func> derivative_of(activation_func function);

const function_row& row_of(activation_func function);
const function_row& row_of(eltwise_mode mode);

// The public ones that have rows, in the order of their enumerations.
std::vector<activation_func> all_activation_funcs();
std::vector<eltwise_mode> all_eltwise_modes();

}  // namespace clinfer::ops
