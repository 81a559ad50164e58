// Operations that work element by element.
#include <algorithm>
#include <cmath>

#include "import/compositions.hpp"
#include "import/openvino/blocks.hpp"
#include "import/openvino/bytes.hpp"
#include "import/openvino/layer_context.hpp"
#include "import/openvino/operations.hpp"

namespace clinfer::openvino {
namespace {

template <activation_func Function>
void unary(layer_context& node) {
  node.output(activation{Function}, {node.input(0)});
}

template <activation_func Function>
void change_sign(layer_context& node) {
  output_saturated(node, node.apply(Function, widened(node, node.input(0))));
}

// Integers are whole already.
template <activation_func Function>
void to_whole(layer_context& node) {
  const value data = node.input(0);
  node.output(is_real(data) ? node.apply(Function, data) : data);
}

// Without broadcasting the shapes are equal, and NumPy's rule gives the same.
void allow_broadcast(layer_context& node) {
  node.allow("auto_broadcast", {"numpy", "none", "explicit"});
}

template <eltwise_mode Mode>
void binary(layer_context& node) {
  allow_broadcast(node);
  node.output(eltwise{Mode}, {node.input(0), node.input(1)});
}

value wide_result(layer_context& node, eltwise_mode mode, value x, value y) {
  allow_broadcast(node);
  x = widened(node, x);
  return node.apply(mode, x, widened(node, y));
}

template <eltwise_mode Mode>
void arithmetic(layer_context& node) {
  output_saturated(node, wide_result(node, Mode, node.input(0), node.input(1)));
}

void multiply_elements(layer_context& node) {
  allow_broadcast(node);
  if (const auto weights = scaled_blocks(node, node.input(0), node.input(1))) return node.output(*weights);
  arithmetic<eltwise_mode::prod>(node);
}

void power(layer_context& node) {
  if (is_byte(node.input(0))) node.refuse("8-bit integers");  // No wider type holds all their powers.
  binary<eltwise_mode::pow>(node);
}

// Converters give a bias the rank of the other operand, but the compiler knows one as a vector.
value summand(layer_context& node, std::size_t index) {
  const integers& shape = node.declared_shape(index);
  const bool is_bias =
      node.is_constant(index) && !node.is_constant(1 - index) && shape.size() > 1 &&
      shape.size() <= node.declared_shape(1 - index).size() &&
      std::all_of(shape.begin(), shape.end() - 1, [](std::int64_t size) { return size == 1; });
  return is_bias ? node.add(squeeze{axes_between(0, std::ssize(shape) - 1)}, {node.input(index)})
                 : node.input(index);
}

void add_up(layer_context& node) {
  const value first = summand(node, 0);
  output_saturated(node, wide_result(node, eltwise_mode::sum, first, summand(node, 1)));
}

void divide(layer_context& node) {
  using enum eltwise_mode;
  allow_broadcast(node);
  value dividend = widened(node, node.input(0));
  const value divisor = widened(node, node.input(1));
  const bool rounds_down = node.flag("m_pythondiv", true) && !is_real(dividend);
  if (rounds_down) dividend = node.apply(sub, dividend, node.apply(mod, dividend, divisor));
  output_saturated(node, node.apply(div, dividend, divisor));
}

void squared_difference(layer_context& node) {
  const value difference = wide_result(node, eltwise_mode::sub, node.input(0), node.input(1));
  output_saturated(node, node.apply(activation_func::square, difference));
}

void choose(layer_context& node) {
  allow_broadcast(node);
  node.output(select{}, {node.input(0), node.input(1), node.input(2)});
}

void invert_bits(layer_context& node) {
  const value data = node.input(0);
  const bool is_boolean = data.type == data_types::boolean;
  node.output(node.apply(is_boolean ? activation_func::logical_not : activation_func::bit_not, data));
}

template <eltwise_mode OnIntegers, eltwise_mode OnBooleans>
void bitwise(layer_context& node) {
  if (node.input(0).type == data_types::boolean) {
    binary<OnBooleans>(node);
  } else {
    binary<OnIntegers>(node);
  }
}

void round_to_nearest(layer_context& node) {
  using enum activation_func;
  using enum eltwise_mode;
  const value data = node.input(0);
  const bool to_even = node.choice<bool>("mode", {{"half_to_even", true}, {"half_away_from_zero", false}});
  if (to_even || !is_real(data)) {
    to_whole<round>(node);
    return;
  }
  const value even = node.apply(round, data);
  const value is_tie = node.apply(equal, node.apply(abs, node.apply(sub, data, even)), 0.5);
  node.output(node.where(is_tie, node.apply(sum, data, node.apply(prod, node.apply(sign, data), 0.5)), even));
}

void clip(layer_context& node) {
  const value data = node.input(0);
  const double low = node.number("min");
  const double high = node.number("max");
  require(low <= high, "min is {} and max is {}; expected them in order", low, high);
  if (is_real(data)) {
    node.output(activation{activation_func::clamp, static_cast<float>(low), static_cast<float>(high)},
                {data});
  } else {
    const value raised = node.apply(eltwise_mode::max, data, std::ceil(low));
    node.output(node.apply(eltwise_mode::min, raised, std::floor(high)));
  }
}

void exponential_linear(layer_context& node) {
  node.output(activation{activation_func::scaled_elu, node.real("alpha"), 1}, {node.input(0)});
}

template <activation_func Function>
void with_two_parameters(layer_context& node) {
  const auto parameter = [&](std::size_t index) {
    return static_cast<float>(node.constant_number(index, "a parameter"));
  };
  node.output(activation{Function, parameter(1), parameter(2)}, {node.input(0)});
}

void fixed_hard_sigmoid(layer_context& node) {
  node.output(activation{activation_func::hard_sigmoid, 1.0F / 6, 0.5F}, {node.input(0)});
}

void gaussian_linear(layer_context& node) {
  using enum activation_func;
  node.output(
      activation{node.choice<activation_func>("approximation_mode", {{"erf", gelu}, {"tanh", gelu_tanh}})},
      {node.input(0)});
}

void sigmoid_linear(layer_context& node) {
  const value data = node.input(0);
  const auto beta = node.optional_input(1);
  if (!beta || node.known_scalar(*beta) == 1.0) {
    unary<activation_func::swish>(node);
    return;
  }
  const value gate = node.apply(activation_func::logistic, node.apply(eltwise_mode::prod, data, *beta));
  node.output(node.apply(eltwise_mode::prod, data, gate));
}

// A vector as long as axis 1 belongs to the channels. Any other slope broadcasts as usual.
void parametric_relu(layer_context& node) {
  using enum eltwise_mode;
  const value data = widened(node, node.input(0));
  const value slope = widened(node, node.input(1));
  const value fits = node.apply(equal, product_of(node, dimensions_of(node, slope)),
                                product_of(node, dimensions_of(node, data, 1, 2)));
  const value is_per_channel = node.apply(logical_and, fits, node.apply(equal, rank_of(node, slope), 1));
  const value aligned = node.add(branch{}, {aligned_at(node, slope, data, 1), slope, is_per_channel});
  output_saturated(node, node.apply(prelu, data, aligned));
}

// Compressed weights stay as they are stored; the compiler folds this, or keeps their bytes.
void cast(layer_context& node) {
  node.output(node.cast(node.input(0), node.type("destination_type")));
}

void round_to_levels(layer_context& node) {
  allow_broadcast(node);
  node.output(fake_quantize{node.integer("levels")},
              {node.input(0), node.input(1), node.input(2), node.input(3), node.input(4)});
}

void cast_like(layer_context& node) {
  node.output(node.cast(node.input(0), model_type_of(node.input(1))));
}

void identity(layer_context& node) {
  node.output(node.input(0));
}

void test_for_infinity(layer_context& node) {
  const value data = node.input(0);
  const auto equals = [&](std::string_view flag, double end) {
    // Nothing equals NaN.
    return node.apply(eltwise_mode::equal, data,
                      node.flag(flag, true) ? end : std::numeric_limits<double>::quiet_NaN());
  };
  node.output(node.apply(eltwise_mode::logical_or, equals("detect_negative", -infinity),
                         equals("detect_positive", infinity)));
}

constexpr auto elementwise_rows = std::to_array<operation_row>({
    {"Abs", change_sign<activation_func::abs>},
    {"Acos", unary<activation_func::acos>},
    {"Acosh", unary<activation_func::acosh>, {4}},
    {"Add", add_up},
    {"Asin", unary<activation_func::asin>},
    {"Asinh", unary<activation_func::asinh>, {4}},
    {"Atan", unary<activation_func::atan>},
    {"Atanh", unary<activation_func::atanh>, {4}},
    {"BitwiseAnd", bitwise<eltwise_mode::bit_and, eltwise_mode::logical_and>, {13}},
    {"BitwiseNot", invert_bits, {13}},
    {"BitwiseOr", bitwise<eltwise_mode::bit_or, eltwise_mode::logical_or>, {13}},
    {"BitwiseXor", bitwise<eltwise_mode::bit_xor, eltwise_mode::logical_xor>, {13}},
    {"Ceiling", to_whole<activation_func::ceil>},
    {"Clamp", clip},
    {"Convert", cast},
    {"ConvertLike", cast_like},
    {"Cos", unary<activation_func::cos>},
    {"Cosh", unary<activation_func::cosh>},
    {"Divide", divide},
    {"Elu", exponential_linear},
    {"Equal", binary<eltwise_mode::equal>},
    {"Erf", unary<activation_func::erf>},
    {"Exp", unary<activation_func::exp>},
    {"FakeQuantize", round_to_levels},
    {"Floor", to_whole<activation_func::floor>},
    {"FloorMod", binary<eltwise_mode::mod>},
    {"Gelu", gaussian_linear, {2, 7}},
    {"Greater", binary<eltwise_mode::greater>},
    {"GreaterEqual", binary<eltwise_mode::greater_equal>},
    {"HSigmoid", fixed_hard_sigmoid, {5}},
    {"HSwish", unary<activation_func::hard_swish>, {4}},
    {"HardSigmoid", with_two_parameters<activation_func::hard_sigmoid>},
    {"Identity", identity, {16}},
    {"IsInf", test_for_infinity, {10}},
    {"IsNaN", unary<activation_func::is_nan>, {10}},
    {"Less", binary<eltwise_mode::less>},
    {"LessEqual", binary<eltwise_mode::less_equal>},
    {"Log", unary<activation_func::log>},
    {"LogicalAnd", binary<eltwise_mode::logical_and>},
    {"LogicalNot", unary<activation_func::logical_not>},
    {"LogicalOr", binary<eltwise_mode::logical_or>},
    {"LogicalXor", binary<eltwise_mode::logical_xor>},
    {"Maximum", binary<eltwise_mode::max>},
    {"Minimum", binary<eltwise_mode::min>},
    {"Mish", unary<activation_func::mish>, {4}},
    {"Mod", binary<eltwise_mode::fmod>},
    {"Multiply", multiply_elements},
    {"Negative", change_sign<activation_func::negative>},
    {"NotEqual", binary<eltwise_mode::not_equal>},
    {"PReLU", parametric_relu},
    {"Power", power},
    {"ReLU", unary<activation_func::relu>},
    {"Round", round_to_nearest, {5}},
    {"Select", choose},
    {"Selu", with_two_parameters<activation_func::scaled_elu>},
    {"Sigmoid", unary<activation_func::logistic>},
    {"Sign", unary<activation_func::sign>},
    {"Sin", unary<activation_func::sin>},
    {"Sinh", unary<activation_func::sinh>},
    {"SoftPlus", unary<activation_func::softplus>, {4}},
    {"SoftSign", unary<activation_func::softsign>, {9}},
    {"Sqrt", unary<activation_func::sqrt>},
    {"SquaredDifference", squared_difference},
    {"Subtract", arithmetic<eltwise_mode::sub>},
    {"Swish", sigmoid_linear, {4}},
    {"Tan", unary<activation_func::tan>},
    {"Tanh", unary<activation_func::tanh>},
});

}  // namespace

std::span<const operation_row> elementwise_operations() {
  return elementwise_rows;
}

}  // namespace clinfer::openvino
