#include "ops/functions.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include "core/errors.hpp"

namespace clinfer::ops {
namespace {

using integer = std::int64_t;

// Signed overflow is undefined, so integers wrap through their unsigned twins.
constexpr std::uint64_t bits(integer x) {
  return static_cast<std::uint64_t>(x);
}
constexpr integer add(integer x, integer y) {
  return static_cast<integer>(bits(x) + bits(y));
}
constexpr integer subtract(integer x, integer y) {
  return static_cast<integer>(bits(x) - bits(y));
}
constexpr integer multiply(integer x, integer y) {
  return static_cast<integer>(bits(x) * bits(y));
}

constexpr integer divide(integer x, integer y) {
  if (y == 0) return 0;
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

constexpr double truth(bool condition) {
  return condition ? 1 : 0;
}
// Unlike std::clamp, it allows low > high; std::min and std::max keep a NaN that comes first.
constexpr double clamped(double x, double low, double high) {
  return std::min(std::max(x, low), high);
}
// A factor of 0 wins over an infinite x.
constexpr double gated(double x, double factor) {
  return factor == 0 ? 0 : x * factor;
}
double logistic(double x) {
  return 1 / (1 + std::exp(-x));
}
double softplus(double x) {
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

template <class Key>
struct entry {
  Key key;
  function_row row;
};

// clang-format off
constexpr auto activations = std::to_array<entry<activation_func>>({
    {activation_func::identity, {"identity",
        [](double x, double, double) { return x; },
        "return x;",
        [](integer x, integer) { return x; },
        "return x;",
        false, boolean_operands::accepted}},
    {activation_func::linear, {"linear",
        [](double x, double alpha, double beta) { return alpha * x + beta; },
        "return alpha * x + beta;"}},
    {activation_func::relu, {"relu",
        [](double x, double, double) { return std::max(x, 0.0); },
        "return x < 0.0f ? (real)0.0f : x;",
        [](integer x, integer) { return std::max<integer>(x, 0); },
        "return x < 0L ? (integer)0L : x;"}},
    {activation_func::relu6, {"relu6",
        [](double x, double, double) { return clamped(x, 0, 6); },
        "return x < 0.0f ? (real)0.0f : x > 6.0f ? (real)6.0f : x;"}},
    {activation_func::relu_negative_slope, {"relu_negative_slope",
        [](double x, double alpha, double) { return x < 0 ? gated(x, alpha) : x; },
        "const real below = alpha == 0.0f ? (real)0.0f : alpha * x; "
        "return x < 0.0f ? below : x;"}},
    {activation_func::clamp, {"clamp",
        clamped,
        "const real raised = x < alpha ? (real)alpha : x; "
        "return raised > beta ? (real)beta : raised;"}},
    {activation_func::logistic, {"logistic",
        [](double x, double, double) { return logistic(x); },
        "return 1.0f / (1.0f + exp(-x));"}},
    {activation_func::tanh, {"tanh",
        [](double x, double, double) { return std::tanh(x); },
        "return tanh(x);"}},
    {activation_func::swish, {"swish",
        [](double x, double, double) { return gated(x, logistic(x)); },
        "return x < -100.0f ? (real)0.0f : x / (1.0f + exp(-x));"}},
    // tanh(softplus(x)) is n / (n + 2) with n = e^x (e^x + 2). From 20 on, that is 1 in f32.
    {activation_func::mish, {"mish",
        [](double x, double, double) { return gated(x, std::tanh(softplus(x))); },
        "const real e = exp(x); "
        "const real n = e * (e + 2.0f); "
        "return x > 20.0f ? x : x < -100.0f ? (real)0.0f : x * n / (n + 2.0f);"}},
    {activation_func::hard_sigmoid, {"hard_sigmoid",
        [](double x, double alpha, double beta) { return clamped(alpha * x + beta, 0, 1); },
        "const real line = alpha * x + beta; "
        "return line < 0.0f ? (real)0.0f : line > 1.0f ? (real)1.0f : line;"}},
    {activation_func::hard_swish, {"hard_swish",
        [](double x, double, double) { return gated(x, clamped(x + 3, 0, 6) / 6); },
        "return x <= -3.0f ? (real)0.0f : x >= 3.0f ? x : x * (x + 3.0f) * (1.0f / 6.0f);"}},
    {activation_func::softplus, {"softplus",
        [](double x, double, double) { return softplus(x); },
        "return (x < 0.0f ? (real)0.0f : x) + log1p(exp(-fabs(x)));"}},
    {activation_func::abs, {"abs",
        [](double x, double, double) { return std::abs(x); },
        "return fabs(x);",
        [](integer x, integer) { return x < 0 ? subtract(0, x) : x; },
        "return x < 0L ? -x : x;"}},
    {activation_func::negative, {"negative",
        [](double x, double, double) { return -x; },
        "return -x;",
        [](integer x, integer) { return subtract(0, x); },
        "return -x;"}},
    {activation_func::square, {"square",
        [](double x, double, double) { return x * x; },
        "return x * x;",
        [](integer x, integer) { return multiply(x, x); },
        "return x * x;"}},
    {activation_func::sqrt, {"sqrt",
        [](double x, double, double) { return std::sqrt(x); },
        "return sqrt(x);"}},
    {activation_func::reciprocal, {"reciprocal",
        [](double x, double, double) { return 1 / x; },
        "return 1.0f / x;"}},
    {activation_func::exp, {"exp",
        [](double x, double, double) { return std::exp(x); },
        "return exp(x);"}},
    {activation_func::log, {"log",
        [](double x, double, double) { return std::log(x); },
        "return log(x);"}},
    {activation_func::erf, {"erf",
        [](double x, double, double) { return std::erf(x); },
        "return erf(x);"}},
    {activation_func::floor, {"floor",
        [](double x, double, double) { return std::floor(x); },
        "return floor(x);"}},
    {activation_func::ceil, {"ceil",
        [](double x, double, double) { return std::ceil(x); },
        "return ceil(x);"}},
    {activation_func::is_nan, {"is_nan",
        [](double x, double, double) { return truth(std::isnan(x)); },
        "return x != x ? (real)1.0f : (real)0.0f;",
        nullptr, {}, true}},
    {activation_func::logical_not, {"logical_not",
        [](double x, double, double) { return truth(x == 0); },
        "return 1.0f - x;",
        nullptr, {}, true, boolean_operands::required}},
});

constexpr auto eltwise_modes = std::to_array<entry<eltwise_mode>>({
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
        "return y == 0L ? (integer)0L : y == -1L ? -x : x / divisor;"}},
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
        "return y >= 0L ? power : x == 1L ? power : x == -1L ? power : (integer)0L;"}},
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
});
// clang-format on

template <class Key, std::size_t Size>
const function_row& find_row(const std::array<entry<Key>, Size>& table, Key key, std::string_view what) {
  for (const entry<Key>& candidate : table) {
    if (candidate.key == key) return candidate.row;
  }
  fail("there is no {} with the number {}", what, static_cast<int>(key));
}

template <class Key, std::size_t Size>
std::vector<Key> keys_of(const std::array<entry<Key>, Size>& table) {
  std::vector<Key> keys(Size);
  std::ranges::transform(table, keys.begin(), &entry<Key>::key);
  return keys;
}

}  // namespace

bool function_row::accepts(data_types type) const {
  if (type == data_types::boolean) return booleans != boolean_operands::refused;
  if (booleans == boolean_operands::required) return false;
  return computes_as_real(type) ? on_reals != nullptr : on_integers != nullptr;
}

const function_row& row_of(activation_func function) {
  return find_row(activations, function, "activation function");
}

const function_row& row_of(eltwise_mode mode) {
  return find_row(eltwise_modes, mode, "eltwise mode");
}

std::vector<activation_func> all_activation_funcs() {
  return keys_of(activations);
}

std::vector<eltwise_mode> all_eltwise_modes() {
  return keys_of(eltwise_modes);
}

}  // namespace clinfer::ops
