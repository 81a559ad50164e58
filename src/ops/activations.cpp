// The table of activation functions. Each entry holds a function and then its derivative.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <string>

#include "core/errors.hpp"
#include "ops/arithmetic.hpp"
#include "ops/functions.hpp"

namespace clinfer::ops {
namespace {

using namespace arithmetic;

constexpr double selu_alpha = 1.6732632423543772;
constexpr double selu_scale = 1.0507009873554805;
constexpr double gelu_linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double gelu_cubed = 0.044715 * gelu_linear;

// Unlike std::clamp, it allows low > high; std::min and std::max keep a NaN that comes first.
constexpr double clamped(double x, double low, double high) {
  return std::min(std::max(x, low), high);
}
double logistic(double x) {
  return 1 / (1 + std::exp(-x));
}
double softplus(double x) {
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}
double sign(double x) {
  return x > 0 ? 1 : x < 0 ? -1 : x;
}
double logistic_slope(double x) {
  return logistic(x) * logistic(-x);
}
double mish_slope(double x) {
  const double gate = std::tanh(softplus(x));
  return gate + gated(x, (1 - gate * gate) * logistic(x));
}
double normal_share(double x) {
  return std::erfc(-x / std::numbers::sqrt2) / 2;
}
double normal_density(double x) {
  return std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}
double gelu_cubic(double x) {
  return x * (gelu_linear + gelu_cubed * x * x);
}
double gelu_tanh_slope(double x) {
  return logistic(gelu_cubic(x)) +
         gated(x * (gelu_linear + 3 * gelu_cubed * x * x), logistic_slope(gelu_cubic(x)));
}
bool is_on_riser(double x) {
  return std::abs(std::fmod(std::floor(x), 2)) == 1;
}

struct slope {
  double (*on_reals)(double, double, double) = nullptr;
  std::string_view real_formula{};
};

struct activation_entry {
  activation_func key;
  function_row row;
  slope derivative{};
};

constexpr slope level{[](double, double, double) { return 0.0; }, "return (real)0.0f;"};

// clang-format off
constexpr auto activations = std::to_array<activation_entry>({
    {activation_func::identity, {"identity",
        [](double x, double, double) { return x; },
        "return x;",
        [](integer x, integer) { return x; },
        "return x;",
        false, boolean_operands::accepted},
        {[](double, double, double) { return 1.0; }, "return (real)1.0f;"}},
    {activation_func::linear, {"linear",
        [](double x, double alpha, double beta) { return alpha * x + beta; },
        "return alpha * x + beta;"},
        {[](double, double alpha, double) { return alpha; }, "return (real)alpha;"}},
    {activation_func::relu, {"relu",
        [](double x, double, double) { return std::max(x, 0.0); },
        "return at_least(x, 0.0f);",
        [](integer x, integer) { return std::max<integer>(x, 0); },
        "return x < 0L ? (integer)0L : x;"},
        {[](double x, double, double) { return truth(x > 0); },
        "return x > 0.0f ? (real)1.0f : (real)0.0f;"}},
    {activation_func::relu6, {"relu6",
        [](double x, double, double) { return clamped(x, 0, 6); },
        "return x < 0.0f ? (real)0.0f : x > 6.0f ? (real)6.0f : x;"},
        {[](double x, double, double) { return x <= 0 || x >= 6 ? 0.0 : 1.0; },
        "return x <= 0.0f ? (real)0.0f : x >= 6.0f ? (real)0.0f : (real)1.0f;"}},
    {activation_func::relu_negative_slope, {"relu_negative_slope",
        [](double x, double alpha, double) { return x < 0 ? gated(x, alpha) : x; },
        "const real below = alpha == 0.0f ? (real)0.0f : alpha * x; "
        "return x < 0.0f ? below : x;"},
        {[](double x, double alpha, double) { return x > 0 ? 1 : alpha; },
        "return x > 0.0f ? (real)1.0f : (real)alpha;"}},
    {activation_func::clamp, {"clamp",
        clamped,
        "const real raised = at_least(x, alpha); "
        "return raised > beta ? (real)beta : raised;"},
        {[](double x, double alpha, double beta) { return x <= alpha || x >= beta ? 0.0 : 1.0; },
        "return x <= alpha ? (real)0.0f : x >= beta ? (real)0.0f : (real)1.0f;"}},
    {activation_func::logistic, {"logistic",
        [](double x, double, double) { return logistic(x); },
        "return quick_divide(1.0f, 1.0f + exp(-x));"},
        {[](double x, double, double) { return logistic_slope(x); },
        "const real e = exp(-fabs(x)); "
        "return e / ((1.0f + e) * (1.0f + e));"}},
    {activation_func::tanh, {"tanh",
        [](double x, double, double) { return std::tanh(x); },
        "return tanh(x);"},
        {[](double x, double, double) { return 4 * logistic_slope(2 * x); },
        "const real e = exp(-2.0f * fabs(x)); "
        "return 4.0f * e / ((1.0f + e) * (1.0f + e));"}},
    {activation_func::swish, {"swish",
        [](double x, double, double) { return gated(x, logistic(x)); },
        "return x < -100.0f ? (real)0.0f : quick_divide(x, 1.0f + exp(-x));"},
        {[](double x, double, double) { return logistic(x) + gated(x, logistic_slope(x)); },
        "const real c = x < -100.0f ? (real)-100.0f : x > 100.0f ? (real)100.0f : x; "
        "const real e = exp(-fabs(c)); "
        "return 1.0f / (1.0f + exp(-c)) + c * e / ((1.0f + e) * (1.0f + e));"}},
    // tanh(softplus(x)) is n / (n + 2) with n = e^x (e^x + 2). From 20 on, that is 1 in f32.
    {activation_func::mish, {"mish",
        [](double x, double, double) { return gated(x, std::tanh(softplus(x))); },
        "const real e = exp(x); "
        "const real n = e * (e + 2.0f); "
        "return x > 20.0f ? x : x < -100.0f ? (real)0.0f : quick_divide(x * n, n + 2.0f);"},
        {[](double x, double, double) { return mish_slope(x); },
        "const real c = x < -100.0f ? (real)-100.0f : x > 20.0f ? (real)20.0f : x; "
        "const real e = exp(c); "
        "const real n = e * (e + 2.0f); "
        "return (n + 4.0f * c * e * (e + 1.0f) / (n + 2.0f)) / (n + 2.0f);"}},
    {activation_func::hard_sigmoid, {"hard_sigmoid",
        [](double x, double alpha, double beta) { return clamped(alpha * x + beta, 0, 1); },
        "const real line = alpha * x + beta; "
        "return line < 0.0f ? (real)0.0f : line > 1.0f ? (real)1.0f : line;"},
        {[](double x, double alpha, double beta) { return std::abs(alpha * x + beta - 0.5) < 0.5 ? alpha : 0; },
        "return fabs(alpha * x + beta - 0.5f) < 0.5f ? (real)alpha : (real)0.0f;"}},
    {activation_func::hard_swish, {"hard_swish",
        [](double x, double, double) { return gated(x, clamped(x + 3, 0, 6) / 6); },
        "return x <= -3.0f ? (real)0.0f : x >= 3.0f ? x : x * (x + 3.0f) * (1.0f / 6.0f);"},
        {[](double x, double, double) { return x <= -3 ? 0 : x >= 3 ? 1 : x / 3 + 0.5; },
        "return x <= -3.0f ? (real)0.0f : x >= 3.0f ? (real)1.0f : x * (1.0f / 3.0f) + 0.5f;"}},
    {activation_func::softplus, {"softplus",
        [](double x, double, double) { return softplus(x); },
        "return (x < 0.0f ? (real)0.0f : x) + log1p(exp(-fabs(x)));"},
        {[](double x, double, double) { return logistic(x); }, "return quick_divide(1.0f, 1.0f + exp(-x));"}},
    {activation_func::abs, {"abs",
        [](double x, double, double) { return std::abs(x); },
        "return fabs(x);",
        [](integer x, integer) { return x < 0 ? subtract(0, x) : x; },
        "return x < 0L ? -x : x;"},
        {[](double x, double, double) { return sign(x); },
        "return x > 0.0f ? (real)1.0f : x < 0.0f ? (real)-1.0f : x;"}},
    {activation_func::negative, {"negative",
        [](double x, double, double) { return -x; },
        "return -x;",
        [](integer x, integer) { return subtract(0, x); },
        "return -x;"},
        {[](double, double, double) { return -1.0; }, "return (real)-1.0f;"}},
    {activation_func::square, {"square",
        [](double x, double, double) { return x * x; },
        "return x * x;",
        [](integer x, integer) { return multiply(x, x); },
        "return x * x;"},
        {[](double x, double, double) { return 2 * x; }, "return 2.0f * x;"}},
    {activation_func::sqrt, {"sqrt",
        [](double x, double, double) { return std::sqrt(x); },
        "return sqrt(x);"},
        {[](double x, double, double) { return 0.5 / std::sqrt(x); }, "return 0.5f / sqrt(x);"}},
    {activation_func::reciprocal, {"reciprocal",
        [](double x, double, double) { return 1 / x; },
        "return 1.0f / x;"},
        {[](double x, double, double) { return -1 / (x * x); }, "return -1.0f / (x * x);"}},
    {activation_func::exp, {"exp",
        [](double x, double, double) { return std::exp(x); },
        "return exp(x);"},
        {[](double x, double, double) { return std::exp(x); }, "return exp(x);"}},
    {activation_func::log, {"log",
        [](double x, double, double) { return std::log(x); },
        "return log(x);"},
        {[](double x, double, double) { return 1 / x; }, "return 1.0f / x;"}},
    {activation_func::erf, {"erf",
        [](double x, double, double) { return std::erf(x); },
        "return erf(x);"},
        {[](double x, double, double) { return 2 * std::numbers::inv_sqrtpi * std::exp(-x * x); },
        "return 1.1283791670955126f * exp(-x * x);"}},
    {activation_func::floor, {"floor",
        [](double x, double, double) { return std::floor(x); },
        "return floor(x);"},
        level},
    {activation_func::ceil, {"ceil",
        [](double x, double, double) { return std::ceil(x); },
        "return ceil(x);"},
        level},
    {activation_func::is_nan, {"is_nan",
        [](double x, double, double) { return truth(std::isnan(x)); },
        "return x != x ? (real)1.0f : (real)0.0f;",
        nullptr, {}, true}},
    {activation_func::logical_not, {"logical_not",
        [](double x, double, double) { return truth(x == 0); },
        "return 1.0f - x;",
        nullptr, {}, true, boolean_operands::required}},
    {activation_func::bit_not, {"bit_not", nullptr, {},
        [](integer x, integer) { return ~x; }, "return ~x;"}},
    {activation_func::is_inf, {"is_inf",
        [](double x, double, double) { return truth(std::isinf(x)); },
        "return fabs(x) > 3.40282347e38f ? (real)1.0f : (real)0.0f;",
        nullptr, {}, true}},
    {activation_func::sign, {"sign",
        [](double x, double, double) { return sign(x); },
        "return x > 0.0f ? (real)1.0f : x < 0.0f ? (real)-1.0f : x;",
        [](integer x, integer) { return std::clamp<integer>(x, -1, 1); },
        "return x > 0L ? (integer)1L : x < 0L ? (integer)-1L : x;"},
        level},
    {activation_func::round, {"round",
        [](double x, double, double) { return std::nearbyint(x); }, "return rint(x);"},
        level},
    {activation_func::log2, {"log2",
        [](double x, double, double) { return std::log2(x); }, "return log2(x);"},
        {[](double x, double, double) { return std::numbers::log2e / x; }, "return 1.4426950408889634f / x;"}},
    {activation_func::sin, {"sin",
        [](double x, double, double) { return std::sin(x); }, "return sin(x);"},
        {[](double x, double, double) { return std::cos(x); }, "return cos(x);"}},
    {activation_func::cos, {"cos",
        [](double x, double, double) { return std::cos(x); }, "return cos(x);"},
        {[](double x, double, double) { return -std::sin(x); }, "return -sin(x);"}},
    {activation_func::tan, {"tan",
        [](double x, double, double) { return std::tan(x); }, "return tan(x);"},
        {[](double x, double, double) { return 1 + std::tan(x) * std::tan(x); },
        "return 1.0f + tan(x) * tan(x);"}},
    {activation_func::asin, {"asin",
        [](double x, double, double) { return std::asin(x); }, "return asin(x);"},
        {[](double x, double, double) { return 1 / std::sqrt(1 - x * x); },
        "return 1.0f / sqrt((1.0f - x) * (1.0f + x));"}},
    {activation_func::acos, {"acos",
        [](double x, double, double) { return std::acos(x); }, "return acos(x);"},
        {[](double x, double, double) { return -1 / std::sqrt(1 - x * x); },
        "return -1.0f / sqrt((1.0f - x) * (1.0f + x));"}},
    {activation_func::atan, {"atan",
        [](double x, double, double) { return std::atan(x); }, "return atan(x);"},
        {[](double x, double, double) { return 1 / (1 + x * x); }, "return 1.0f / (1.0f + x * x);"}},
    {activation_func::sinh, {"sinh",
        [](double x, double, double) { return std::sinh(x); }, "return sinh(x);"},
        {[](double x, double, double) { return std::cosh(x); }, "return cosh(x);"}},
    {activation_func::cosh, {"cosh",
        [](double x, double, double) { return std::cosh(x); }, "return cosh(x);"},
        {[](double x, double, double) { return std::sinh(x); }, "return sinh(x);"}},
    {activation_func::asinh, {"asinh",
        [](double x, double, double) { return std::asinh(x); }, "return asinh(x);"},
        {[](double x, double, double) { return 1 / std::sqrt(x * x + 1); },
        "return 1.0f / sqrt(x * x + 1.0f);"}},
    {activation_func::acosh, {"acosh",
        [](double x, double, double) { return std::acosh(x); }, "return acosh(x);"},
        {[](double x, double, double) { return 1 / std::sqrt(x * x - 1); },
        "return 1.0f / sqrt((x - 1.0f) * (x + 1.0f));"}},
    {activation_func::atanh, {"atanh",
        [](double x, double, double) { return std::atanh(x); }, "return atanh(x);"},
        {[](double x, double, double) { return 1 / (1 - x * x); },
        "return 1.0f / ((1.0f - x) * (1.0f + x));"}},
    {activation_func::gelu, {"gelu",
        [](double x, double, double) { return gated(x, normal_share(x)); },
        // A minimax fit to the logarithm of the normal distribution's tail gives that tail within 1.7e-7, and out to 4 within 0.05%.
        "const real size = fmin(fabs(x), 14.0f); "
        "real power = (2.54444941e-5f * size - 0.000695184966f) * size + 0.00782718861f; "
        "power = (((power * size - 0.0530227043f) * size - 0.459046272f) * size - 1.15112103f) * size - 1.0f; "
        "return (x < 0.0f ? (real)0.0f : x) - size * quick_exp2(power);"},
        {[](double x, double, double) { return normal_share(x) + gated(x, normal_density(x)); },
        "const real c = x < -20.0f ? (real)-20.0f : x > 20.0f ? (real)20.0f : x; "
        "return 0.5f + 0.5f * erf(0.707106781f * c) + 0.398942280f * c * exp(-0.5f * c * c);"}},
    // (1 + tanh(u)) / 2 is logistic(2 u), which does not cancel.
    {activation_func::gelu_tanh, {"gelu_tanh",
        [](double x, double, double) { return gated(x, logistic(gelu_cubic(x))); },
        "const real e = exp(-x * (1.59576912f + 0.0713548163f * x * x)); "
        "return x < -20.0f ? (real)0.0f : quick_divide(x, 1.0f + e);"},
        {[](double x, double, double) { return gelu_tanh_slope(x); },
        "const real c = x < -20.0f ? (real)-20.0f : x > 20.0f ? (real)20.0f : x; "
        "const real u = c * (1.59576912f + 0.0713548163f * c * c); "
        "const real e = exp(-fabs(u)); "
        "const real rise = c * (1.59576912f + 0.214064449f * c * c); "
        "return 1.0f / (1.0f + exp(-u)) + rise * e / ((1.0f + e) * (1.0f + e));"}},
    {activation_func::elu, {"elu",
        [](double x, double, double) { return x < 0 ? std::expm1(x) : x; },
        "return x < 0.0f ? expm1(x) : x;"},
        {[](double x, double, double) { return x < 0 ? std::exp(x) : 1; },
        "return x < 0.0f ? exp(x) : (real)1.0f;"}},
    {activation_func::selu, {"selu",
        [](double x, double, double) { return selu_scale * (x < 0 ? selu_alpha * std::expm1(x) : x); },
        "return x < 0.0f ? 1.7580993408473766f * expm1(x) : 1.0507009873554805f * x;"},
        {[](double x, double, double) { return selu_scale * (x < 0 ? selu_alpha * std::exp(x) : 1); },
        "return x < 0.0f ? 1.7580993408473766f * exp(x) : (real)1.0507009873554805f;"}},
    {activation_func::scaled_elu, {"scaled_elu",
        [](double x, double alpha, double beta) { return beta * (x < 0 ? alpha * std::expm1(x) : x); },
        "return beta * (x < 0.0f ? alpha * expm1(x) : x);"},
        {[](double x, double alpha, double beta) { return beta * (x < 0 ? alpha * std::exp(x) : 1); },
        "return beta * (x < 0.0f ? alpha * exp(x) : (real)1.0f);"}},
    {activation_func::celu, {"celu",
        [](double x, double alpha, double) { return x < 0 ? alpha * std::expm1(x / alpha) : x; },
        "return x < 0.0f ? alpha * expm1(x / alpha) : x;"},
        {[](double x, double alpha, double) { return x < 0 ? std::exp(x / alpha) : 1; },
        "return x < 0.0f ? exp(x / alpha) : (real)1.0f;"}},
    {activation_func::softsign, {"softsign",
        [](double x, double, double) { return std::isinf(x) ? sign(x) : x / (1 + std::abs(x)); },
        "return x > 1e18f ? (real)1.0f : x < -1e18f ? (real)-1.0f : x / (1.0f + fabs(x));"},
        {[](double x, double, double) { return std::pow(1 + std::abs(x), -2); },
        "return 1.0f / ((1.0f + fabs(x)) * (1.0f + fabs(x)));"}},
    {activation_func::thresholded_relu, {"thresholded_relu",
        [](double x, double alpha, double) { return x <= alpha ? 0 : x; },
        "return x <= alpha ? (real)0.0f : x;"},
        {[](double x, double alpha, double) { return truth(x > alpha); },
        "return x > alpha ? (real)1.0f : (real)0.0f;"}},
    {activation_func::shrink, {"shrink",
        [](double x, double alpha, double beta) { return x < -alpha ? x + beta : x <= alpha ? 0 : x - beta; },
        "return x < -alpha ? x + beta : x <= alpha ? (real)0.0f : x - beta;"},
        {[](double x, double alpha, double) { return truth(std::abs(x) > alpha); },
        "return fabs(x) > alpha ? (real)1.0f : (real)0.0f;"}},
    {activation_func::leaky, {"leaky",
        [](double x, double, double) { return x < 0 ? 0.1 * x : x; }, "return x < 0.0f ? 0.1f * x : x;"},
        {[](double x, double, double) { return x > 0 ? 1 : 0.1; },
        "return x > 0.0f ? (real)1.0f : (real)0.1f;"}},
    {activation_func::revleaky, {"revleaky",
        [](double x, double, double) { return x < 0 ? 0.1 * x : x; }, "return x < 0.0f ? 0.1f * x : x;"},
        {[](double x, double, double) { return x > 0 ? 1 : 0.1; },
        "return x > 0.0f ? (real)1.0f : (real)0.1f;"}},
    {activation_func::relie, {"relie",
        [](double x, double, double) { return x < 0 ? 0.01 * x : x; }, "return x < 0.0f ? 0.01f * x : x;"},
        {[](double x, double, double) { return x > 0 ? 1 : 0.01; },
        "return x > 0.0f ? (real)1.0f : (real)0.01f;"}},
    {activation_func::ramp, {"ramp",
        [](double x, double, double) { return x * (x > 0 ? 1.1 : 0.1); },
        "return x > 0.0f ? 1.1f * x : 0.1f * x;"},
        {[](double x, double, double) { return x > 0 ? 1.1 : 0.1; },
        "return x > 0.0f ? (real)1.1f : (real)0.1f;"}},
    {activation_func::loggy, {"loggy",
        [](double x, double, double) { return std::tanh(x / 2); }, "return tanh(0.5f * x);"},
        {[](double x, double, double) { return 2 * logistic_slope(x); },
        "const real e = exp(-fabs(x)); "
        "return 2.0f * e / ((1.0f + e) * (1.0f + e));"}},
    {activation_func::plse, {"plse",
        [](double x, double, double) { return x < -4 ? 0.01 * (x + 4) : x > 4 ? 1 + 0.01 * (x - 4) : x / 8 + 0.5; },
        "return x < -4.0f ? 0.01f * (x + 4.0f) : x > 4.0f ? 1.0f + 0.01f * (x - 4.0f) : 0.125f * x + 0.5f;"},
        {[](double x, double, double) { return std::abs(x) > 4 ? 0.01 : 0.125; },
        "return fabs(x) > 4.0f ? (real)0.01f : (real)0.125f;"}},
    {activation_func::stair, {"stair",
        [](double x, double, double) { return std::floor(x / 2) + (is_on_riser(x) ? x - std::floor(x) : 0); },
        "const real whole = floor(x); "
        "const real tread = floor(0.5f * whole); "
        "return whole - 2.0f * tread == 1.0f ? tread + (x - whole) : tread;"},
        {[](double x, double, double) { return truth(is_on_riser(x)); },
        "return floor(x) - 2.0f * floor(0.5f * floor(x)) == 1.0f ? (real)1.0f : (real)0.0f;"}},
    {activation_func::hardtan, {"hardtan",
        [](double x, double, double) { return clamped(x, -1, 1); },
        "return x < -1.0f ? (real)-1.0f : x > 1.0f ? (real)1.0f : x;"},
        {[](double x, double, double) { return truth(std::abs(x) < 1); },
        "return fabs(x) < 1.0f ? (real)1.0f : (real)0.0f;"}},
    {activation_func::lhtan, {"lhtan",
        [](double x, double, double) { return x < 0 ? 0.001 * x : x > 1 ? 1 + 0.001 * (x - 1) : x; },
        "return x < 0.0f ? 0.001f * x : x > 1.0f ? 1.0f + 0.001f * (x - 1.0f) : x;"},
        {[](double x, double, double) { return x <= 0 || x >= 1 ? 0.001 : 1; },
        "return x <= 0.0f ? (real)0.001f : x >= 1.0f ? (real)0.001f : (real)1.0f;"}},
    {activation_func::hard_mish, {"hard_mish",
        [](double x, double, double) { return x <= -2 ? 0 : x > 0 ? x : x + x * x / 2; },
        "return x <= -2.0f ? (real)0.0f : x > 0.0f ? x : x * (1.0f + 0.5f * x);"},
        {[](double x, double, double) { return x <= -2 ? 0 : x > 0 ? 1 : x + 1; },
        "return x <= -2.0f ? (real)0.0f : x > 0.0f ? (real)1.0f : x + 1.0f;"}},
});
// clang-format on

constexpr activation_func derivative_key(activation_func function) {
  constexpr unsigned first_derivative = 128;
  static_assert(static_cast<unsigned>(activation_func::normalize_channels_softmax_maxval) < first_derivative);
  return static_cast<activation_func>(first_derivative + static_cast<unsigned>(function));
}

// The rows of the functions and of their derivatives.
class catalogue {
 public:
  catalogue() {
    for (const auto& [key, row, derivative] : activations) {
      rows_.emplace(key, row);
      if (derivative.on_reals == nullptr) continue;
      const std::string& name = derivative_names_[key] = std::string(row.name) + "_derivative";
      rows_.emplace(derivative_key(key), function_row{name, derivative.on_reals, derivative.real_formula});
    }
  }

  bool has_derivative(activation_func function) const { return derivative_names_.contains(function); }

  const function_row& at(activation_func function) const {
    const auto found = rows_.find(function);
    require(found != rows_.end(), "there is no activation function with the number {}",
            static_cast<int>(function));
    return found->second;
  }

 private:
  std::map<activation_func, std::string> derivative_names_;
  std::map<activation_func, function_row> rows_;
};

const catalogue& all_rows() {
  static const catalogue rows;
  return rows;
}

}  // namespace

std::optional<activation_func> derivative_of(activation_func function) {
  if (!all_rows().has_derivative(function)) return std::nullopt;
  return derivative_key(function);
}

const function_row& row_of(activation_func function) {
  return all_rows().at(function);
}

std::vector<activation_func> all_activation_funcs() {
  std::vector<activation_func> keys(activations.size());
  std::ranges::transform(activations, keys.begin(), &activation_entry::key);
  return keys;
}

}  // namespace clinfer::ops
