#include "ops/functions.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/errors.hpp"
#include "ops/arithmetic.hpp"

namespace clinfer::ops {
namespace {

using namespace arithmetic;

constexpr integer divide(integer x, integer y) {
  return y == -1 ? subtract(0, x) : x / y;
}

// A negative exponent divides, and so truncates as `divide` does.
constexpr integer power(integer x, integer y) {
  if (y < 0 && x != 1 && x != -1) return 0;
  integer result = 1;
  for (std::uint64_t rest = bits(y); rest != 0; rest /= 2) {
    if (rest % 2 == 1) result = multiply(result, x);
    x = multiply(x, x);
  }
  return result;
}

// -1, which can trap, leaves no remainder.
constexpr integer truncated_remainder(integer x, integer y) {
  return y == -1 ? 0 : x % y;
}
constexpr integer floored_remainder(integer x, integer y) {
  const integer rest = truncated_remainder(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}
double floored_remainder(double x, double y, double /*unused*/) {
  const double rest = std::fmod(x, y);
  if (rest == 0) return std::copysign(0.0, y);
  return (rest < 0) != (y < 0) ? rest + y : rest;
}

constexpr bool has_zero_divisor(integer /*x*/, integer y) {
  return y == 0;
}
constexpr std::string_view zero_divisor_formula = "return y == 0L ? (integer)1L : (integer)0L;";

struct entry {
  eltwise_mode key;
  function_row row;
};

// clang-format off
constexpr auto eltwise_modes = std::to_array<entry>({
    {eltwise_mode::sum, {"sum",
        [](double x, double y, double) { return x + y; },
        "return x + y;",
        add,
        "return x + y;"}},
    {eltwise_mode::sub, {"sub",
        [](double x, double y, double) { return x - y; },
        "return x - y;",
        subtract,
        "return x - y;"}},
    {eltwise_mode::prod, {"prod",
        [](double x, double y, double) { return x * y; },
        "return x * y;",
        multiply,
        "return x * y;"}},
    // Vectors compute both arms of ?:, so the divisors that can trap never reach the division.
    {eltwise_mode::div, {"div",
        [](double x, double y, double) { return x / y; },
        "return x / y;",
        divide,
        "const integer divisor = y == 0L ? (integer)1L : y == -1L ? (integer)1L : y; "
        "return y == -1L ? -x : x / divisor;",
        false, boolean_operands::refused, has_zero_divisor, zero_divisor_formula}},
    {eltwise_mode::max, {"max",
        [](double x, double y, double) { return std::isnan(y) ? y : std::max(x, y); },
        "return x < y ? y : y != y ? y : x;",
        [](integer x, integer y) { return std::max(x, y); },
        "return x < y ? y : x;"}},
    {eltwise_mode::min, {"min",
        [](double x, double y, double) { return std::isnan(y) ? y : std::min(x, y); },
        "return y < x ? y : y != y ? y : x;",
        [](integer x, integer y) { return std::min(x, y); },
        "return y < x ? y : x;"}},
    {eltwise_mode::pow, {"pow",
        [](double x, double y, double) { return std::pow(x, y); },
        "return pow(x, y);",
        power,
        "integer power = (integer)1L; "
        "for (int bit = 62; bit >= 0; --bit) power *= ((y >> bit) & 1L) != 0L ? power * x : power; "
        "return y >= 0L ? power : x == 1L ? power : x == -1L ? power : (integer)0L;",
        false, boolean_operands::refused,
        [](integer x, integer y) { return x == 0 && y < 0; },
        "return x == 0L && y < 0L ? (integer)1L : (integer)0L;"}},
    {eltwise_mode::equal, {"equal",
        [](double x, double y, double) { return truth(x == y); },
        "return x == y ? (real)1.0f : (real)0.0f;",
        [](integer x, integer y) { return static_cast<integer>(x == y); },
        "return x == y ? (integer)1L : (integer)0L;",
        true, boolean_operands::accepted}},
    {eltwise_mode::less, {"less",
        [](double x, double y, double) { return truth(x < y); },
        "return x < y ? (real)1.0f : (real)0.0f;",
        [](integer x, integer y) { return static_cast<integer>(x < y); },
        "return x < y ? (integer)1L : (integer)0L;",
        true}},
    {eltwise_mode::less_equal, {"less_equal",
        [](double x, double y, double) { return truth(x <= y); },
        "return x <= y ? (real)1.0f : (real)0.0f;",
        [](integer x, integer y) { return static_cast<integer>(x <= y); },
        "return x <= y ? (integer)1L : (integer)0L;",
        true}},
    {eltwise_mode::greater, {"greater",
        [](double x, double y, double) { return truth(x > y); },
        "return x > y ? (real)1.0f : (real)0.0f;",
        [](integer x, integer y) { return static_cast<integer>(x > y); },
        "return x > y ? (integer)1L : (integer)0L;",
        true}},
    {eltwise_mode::greater_equal, {"greater_equal",
        [](double x, double y, double) { return truth(x >= y); },
        "return x >= y ? (real)1.0f : (real)0.0f;",
        [](integer x, integer y) { return static_cast<integer>(x >= y); },
        "return x >= y ? (integer)1L : (integer)0L;",
        true}},
    {eltwise_mode::logical_and, {"logical_and",
        [](double x, double y, double) { return truth(x != 0 && y != 0); },
        "return x != 0.0f ? y : x;",
        nullptr, {}, true, boolean_operands::required}},
    {eltwise_mode::logical_or, {"logical_or",
        [](double x, double y, double) { return truth(x != 0 || y != 0); },
        "return x != 0.0f ? x : y;",
        nullptr, {}, true, boolean_operands::required}},
    {eltwise_mode::logical_xor, {"logical_xor",
        [](double x, double y, double) { return truth(x != y); },
        "return x != y ? (real)1.0f : (real)0.0f;",
        nullptr, {}, true, boolean_operands::required}},
    {eltwise_mode::not_equal, {"not_equal",
        [](double x, double y, double) { return truth(x != y); },
        "return x != y ? (real)1.0f : (real)0.0f;",
        [](integer x, integer y) { return static_cast<integer>(x != y); },
        "return x != y ? (integer)1L : (integer)0L;",
        true, boolean_operands::accepted}},
    {eltwise_mode::mod, {"mod",
        floored_remainder,
        "const real rest = fmod(x, y); "
        "return rest == 0.0f ? copysign(rest, y) : copysign(y, rest) != y ? rest + y : rest;",
        floored_remainder,
        "const integer rest = x % (y == 0L ? (integer)1L : y == -1L ? (integer)1L : y); "
        "return rest == 0L ? rest : (rest ^ y) < 0L ? rest + y : rest;",
        false, boolean_operands::refused, has_zero_divisor, zero_divisor_formula}},
    {eltwise_mode::fmod, {"fmod",
        [](double x, double y, double) { return std::fmod(x, y); },
        "return fmod(x, y);",
        truncated_remainder,
        "return x % (y == 0L ? (integer)1L : y == -1L ? (integer)1L : y);",
        false, boolean_operands::refused, has_zero_divisor, zero_divisor_formula}},
    {eltwise_mode::bit_and, {"bit_and", nullptr, {},
        [](integer x, integer y) { return x & y; },
        "return x & y;"}},
    {eltwise_mode::bit_or, {"bit_or", nullptr, {},
        [](integer x, integer y) { return x | y; },
        "return x | y;"}},
    {eltwise_mode::bit_xor, {"bit_xor", nullptr, {},
        [](integer x, integer y) { return x ^ y; },
        "return x ^ y;"}},
    {eltwise_mode::shift_left, {"shift_left", nullptr, {},
        [](integer x, integer y) { return bits(y) > 63 ? 0 : static_cast<integer>(bits(x) << y); },
        "return (y & ~63L) != 0L ? (integer)0L : x << (y & 63L);"}},
    {eltwise_mode::shift_right, {"shift_right", nullptr, {},
        [](integer x, integer y) { return x >> (bits(y) > 63 ? 63 : y); },
        "return x >> ((y & ~63L) != 0L ? (integer)63L : y);"}},
    {eltwise_mode::prelu, {"prelu",
        [](double x, double y, double) { return x < 0 ? gated(x, y) : x; },
        "const real below = y == 0.0f ? (real)0.0f : x * y; "
        "return x < 0.0f ? below : x;",
        [](integer x, integer y) { return x < 0 ? multiply(x, y) : x; },
        "return x < 0L ? x * y : x;"}},
    {eltwise_mode::right, {"right",
        [](double, double y, double) { return y; },
        "return y;",
        [](integer, integer y) { return y; },
        "return y;",
        false, boolean_operands::accepted}},
});
// clang-format on

}  // namespace

bool function_row::accepts(data_types type) const {
  if (type == data_types::boolean) return booleans != boolean_operands::refused;
  if (booleans == boolean_operands::required) return false;
  return computes_as_real(type) ? on_reals != nullptr : on_integers != nullptr;
}

const function_row& row_of(eltwise_mode mode) {
  const auto* found = std::ranges::find(eltwise_modes, mode, &entry::key);
  require(found != eltwise_modes.end(), "there is no eltwise mode with the number {}",
          static_cast<int>(mode));
  return found->row;
}

std::vector<eltwise_mode> all_eltwise_modes() {
  std::vector<eltwise_mode> keys(eltwise_modes.size());
  std::ranges::transform(eltwise_modes, keys.begin(), &entry::key);
  return keys;
}

}  // namespace clinfer::ops
