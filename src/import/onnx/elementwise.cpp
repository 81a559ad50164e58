// Operators that work element by element.
#include <array>
#include <limits>

#include "import/compositions.hpp"
#include "import/onnx/node_context.hpp"
#include "import/onnx/operators.hpp"

namespace clinfer::onnx {
namespace {

template <activation_func Function>
void unary(node_context& node) {
  node.output(activation{Function}, {node.input(0)});
}

template <eltwise_mode Mode>
void variadic(node_context& node) {
  const std::vector<value> operands = node.inputs();
  node.output(operands.size() == 1 ? operands.front() : node.add(eltwise{Mode}, operands));
}

// Before opset 7, an attribute could say where the second operand's axes start among the first's.
value second_operand(node_context& node) {
  const value second = node.input(1);
  if (node.opset() >= 7) return second;
  const auto axis = node.attribute<std::int64_t>("axis");
  return node.flag("broadcast") && axis ? aligned_at(node, second, node.input(0), *axis) : second;
}

template <eltwise_mode Mode>
void binary(node_context& node) {
  node.output(eltwise{Mode}, {node.input(0), second_operand(node)});
}

void mean(node_context& node) {
  std::vector<value> operands = node.inputs();
  const data_types type = operands.front().type;
  if (operands.size() == 1) {
    node.output(operands.front());
    return;
  }
  // The sum may pass the range of f16 where the mean does not.
  operands.front() = node.widen(operands.front());
  const value sum = node.add(eltwise{eltwise_mode::sum}, operands);
  const value count = node.scalar(sum.type, static_cast<double>(operands.size()));
  node.output(node.convert(node.add(eltwise{eltwise_mode::div}, {sum, count}), type));
}

// A device's powers are not exact, and truncation would turn the smallest error into a whole one. So natural
// exponents stay among the integers, and a result that is all but whole counts as whole.
value integer_power(node_context& node, value base, value exponent) {
  using enum eltwise_mode;
  const value natural = node.apply(max, node.convert(exponent, data_types::i64), 0);
  const value wide = node.convert(exponent, data_types::f64);
  const value real = node.apply(pow, node.convert(base, data_types::f64), wide);
  const value nudged = node.convert(node.apply(prod, real, 1 + 0x1p-47), base.type);
  return node.where(node.apply(equal, node.convert(natural, data_types::f64), wide),
                    node.apply(pow, base, natural), nudged);
}

// The exponent may have any type; the result has the base's.
void power(node_context& node) {
  const value base = node.input(0);
  value exponent = second_operand(node);
  // No device should need doubles for the sake of an exponent alone.
  if (is_real(base) && base.type != data_types::f64 && exponent.type != base.type)
    exponent = node.convert(exponent, data_types::f32);
  node.output(!is_real(base) && is_real(exponent) ? integer_power(node, base, exponent)
                                                  : node.apply(eltwise_mode::pow, base, exponent));
}

void modulo(node_context& node) {
  const eltwise_mode mode = node.flag("fmod") ? eltwise_mode::fmod : eltwise_mode::mod;
  node.output(eltwise{mode}, {node.input(0), node.input(1)});
}

void bit_shift(node_context& node) {
  node.required<std::string_view>("direction");
  const auto mode = node.choice<eltwise_mode>(
      "direction", {{"LEFT", eltwise_mode::shift_left}, {"RIGHT", eltwise_mode::shift_right}});
  node.output(eltwise{mode}, {node.input(0), node.input(1)});
}

void is_infinite(node_context& node) {
  const value data = node.input(0);
  const bool negative = node.flag("detect_negative", true);
  const bool positive = node.flag("detect_positive", true);
  if (negative && positive) {
    node.output(node.apply(activation_func::is_inf, data));
  } else if (negative || positive) {
    node.output(node.apply(eltwise_mode::equal, data, negative ? -infinity : infinity));
  } else {
    node.output(filled(node, data_types::boolean, 0, dimensions_of(node, data)));
  }
}

// Near 0 the plain formulas of these two would round the result away.
value is_small(node_context& node, value x) {
  return node.apply(eltwise_mode::less, node.apply(activation_func::abs, x), 0.5);
}

void exp_minus_one(node_context& node) {
  using enum eltwise_mode;
  const value x = node.widen(node.input(0));
  const value half = node.apply(activation_func::tanh, node.apply(prod, x, 0.5));
  const value small =
      node.apply(div, half, node.add(activation{activation_func::linear, -0.5F, 0.5F}, {half}));
  const value large = node.apply(sub, node.apply(activation_func::exp, x), 1);
  node.output(node.convert(node.where(is_small(node, x), small, large), node.input(0).type));
}

void log_of_one_plus(node_context& node) {
  const value x = node.widen(node.input(0));
  const value large = node.apply(activation_func::log, node.apply(eltwise_mode::sum, x, 1));
  node.output(node.convert(node.where(is_small(node, x), log_near_one(node, x), large), node.input(0).type));
}

void exponential_linear(node_context& node) {
  node.output(activation{activation_func::scaled_elu, node.real("alpha", 1), 1}, {node.input(0)});
}

void scaled_exponential_linear(node_context& node) {
  const bool is_rounded = node.opset() < 6;
  const float alpha = node.real("alpha", is_rounded ? 1.6732F : 1.67326319F);
  const float gamma = node.real("gamma", is_rounded ? 1.0507F : 1.05070102F);
  node.output(activation{activation_func::scaled_elu, alpha, gamma}, {node.input(0)});
}

template <activation_func Function>
void with_alpha(node_context& node) {
  node.output(activation{Function, node.real("alpha", 1)}, {node.input(0)});
}

void shrink(node_context& node) {
  if (!is_real(node.input(0))) node.refuse("integers");
  node.output(activation{activation_func::shrink, node.real("lambd", 0.5F), node.real("bias", 0)},
              {node.input(0)});
}

value gelu_of(node_context& node, value x) {
  return node.apply(node.choice<activation_func>("approximate", {{"none", activation_func::gelu},
                                                                 {"tanh", activation_func::gelu_tanh}}),
                    x);
}

value swish_of(node_context& node, value x) {
  const float alpha = node.real("alpha", 1);
  if (alpha == 1) return node.apply(activation_func::swish, x);
  const value scaled = node.add(activation{activation_func::linear, alpha}, {x});
  return node.apply(eltwise_mode::prod, x, node.apply(activation_func::logistic, scaled));
}

template <value (*Function)(node_context&, value)>
void ungated(node_context& node) {
  node.output(Function(node, node.input(0)));
}

template <value (*Function)(node_context&, value)>
void gated(node_context& node) {
  const value gate = Function(node, node.widen(node.input(0)));
  node.output(node.convert(node.apply(eltwise_mode::prod, gate, node.input(1)), node.input(0).type));
}

void leaky_relu(node_context& node) {
  node.output(activation{activation_func::relu_negative_slope, node.real("alpha", 0.01F)}, {node.input(0)});
}

void hard_sigmoid(node_context& node) {
  node.output(activation{activation_func::hard_sigmoid, node.real("alpha", 0.2F), node.real("beta", 0.5F)},
              {node.input(0)});
}

void parametric_relu(node_context& node) {
  const value data = node.input(0);
  // Before opset 7 the slopes belong to the channels.
  const value slope = node.opset() < 7 ? aligned_at(node, node.input(1), data, 1) : node.input(1);
  node.output(eltwise{eltwise_mode::prelu}, {data, slope});
}

void clip(node_context& node) {
  value data = node.input(0);
  const auto bound = [&](std::size_t index, std::string_view name, float widest) -> std::optional<value> {
    if (node.opset() >= 11) return node.optional_input(index);
    return node.scalar(data.type, node.real(name, widest));
  };
  const auto low = bound(1, "min", std::numeric_limits<float>::lowest());
  const auto high = bound(2, "max", std::numeric_limits<float>::max());

  const std::optional<double> known_low = low ? node.known_scalar(*low) : -infinity;
  const std::optional<double> known_high = high ? node.known_scalar(*high) : infinity;
  if (is_real(data) && data.type != data_types::f64 && known_low && known_high && *known_low <= *known_high) {
    node.output(
        activation{activation_func::clamp, static_cast<float>(*known_low), static_cast<float>(*known_high)},
        {data});
    return;
  }
  if (low) data = node.add(eltwise{eltwise_mode::max}, {data, *low});
  if (high) data = node.add(eltwise{eltwise_mode::min}, {data, *high});
  node.output(data);
}

// PyTorch writes atan2(y, x) as Where(x < 0, ..., Atan(y / x)), which loses its 0 at the origin. Whether a
// silent frame's spectrum lies just there is a matter of rounding, and one NaN would spoil all that a vocoder
// says.
value with_angle_of_origin(node_context& node, value condition, value otherwise) {
  const std::vector<value> compared = node.operands_of(condition, eltwise{eltwise_mode::less});
  const std::vector<value> ratio = node.operands_of(otherwise, activation{activation_func::atan});
  if (compared.empty() || ratio.empty() || node.known_scalar(compared[1]) != 0.0) return otherwise;
  const std::vector<value> parts = node.operands_of(ratio[0], eltwise{eltwise_mode::div});
  if (parts.empty() || parts[1].index != compared[0].index) return otherwise;
  const value is_origin = node.apply(eltwise_mode::logical_and, node.apply(eltwise_mode::equal, parts[0], 0),
                                     node.apply(eltwise_mode::equal, parts[1], 0));
  return node.where(is_origin, node.scalar(otherwise.type, 0), otherwise);
}

void where(node_context& node) {
  const value condition = node.input(0);
  const value chosen = node.input(1);
  node.output(node.where(condition, chosen, with_angle_of_origin(node, condition, node.input(2))));
}

void output_cast(node_context& node, model_type type) {
  node.ignore({"round_mode"});  // It concerns float8e8m0 alone.
  node.output(node.cast(node.input(0), type, node.flag("saturate", true)));
}

void cast(node_context& node) {
  output_cast(node, type_numbered(node.required<std::int64_t>("to")));
}

void cast_like(node_context& node) {
  output_cast(node, model_type_of(node.input(1)));
}

void reinterpret(node_context& node) {
  const value data = node.input(0);
  if (data.narrow != nullptr) node.refuse(fmt::format("the element type {}", data.narrow->name));
  const data_types type = element_type(node.required<std::int64_t>("to"));
  const bit_cast operation{type == data_types::boolean ? data_types::u8 : type};
  node.output(node.convert(node.add(operation, {data}), type));
}

void identity(node_context& node) {
  node.output(node.input(0));
}

// Outside training it drops nothing.
void dropout(node_context& node) {
  node.ignore({"ratio", "seed"});
  node.optional_input(1);  // The ratio, since opset 12.
  const auto training_mode = node.optional_input(2);
  if (node.opset() < 7 && !node.flag("is_test")) node.refuse("is_test = 0");
  if (training_mode && node.known_scalar(*training_mode) != 0.0) {
    node.refuse("a training_mode that is not constant and false");
  }

  const value data = node.input(0);
  node.output(data);
  if (node.has_output(1)) {
    const data_types type = node.opset() < 10 ? data.type : data_types::boolean;
    node.output(filled(node, type, 1, dimensions_of(node, data)), 1);
  }
}

constexpr auto elementwise_rows = std::to_array<operator_row>({
    {"Abs", unary<activation_func::abs>},
    {"Acos", unary<activation_func::acos>, 7},
    {"Acosh", unary<activation_func::acosh>, 9},
    {"Add", binary<eltwise_mode::sum>},
    {"And", binary<eltwise_mode::logical_and>},
    {"Asin", unary<activation_func::asin>, 7},
    {"Asinh", unary<activation_func::asinh>, 9},
    {"Atan", unary<activation_func::atan>, 7},
    {"Atanh", unary<activation_func::atanh>, 9},
    {"BitCast", reinterpret, 26},
    {"BitShift", bit_shift, 11},
    {"BitwiseAnd", binary<eltwise_mode::bit_and>, 18},
    {"BitwiseNot", unary<activation_func::bit_not>, 18},
    {"BitwiseOr", binary<eltwise_mode::bit_or>, 18},
    {"BitwiseXor", binary<eltwise_mode::bit_xor>, 18},
    {"Cast", cast, 6, "Not to float8e8m0."},
    {"CastLike", cast_like, 15},
    {"Ceil", unary<activation_func::ceil>},
    {"Celu", with_alpha<activation_func::celu>, 12},
    {"Clip", clip},
    {"Cos", unary<activation_func::cos>, 7},
    {"Cosh", unary<activation_func::cosh>, 9},
    {"Div", binary<eltwise_mode::div>},
    {"Dropout", dropout, 1, "No training mode."},
    {"Elu", exponential_linear},
    {"Equal", binary<eltwise_mode::equal>},
    {"Erf", unary<activation_func::erf>, 9},
    {"Exp", unary<activation_func::exp>},
    {"Expm1", exp_minus_one, 29},
    {"Floor", unary<activation_func::floor>},
    {"GeGLU", gated<gelu_of>, 29},
    {"Gelu", ungated<gelu_of>, 20},
    {"Greater", binary<eltwise_mode::greater>},
    {"GreaterOrEqual", binary<eltwise_mode::greater_equal>, 12},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", unary<activation_func::hard_swish>, 14},
    {"Identity", identity},
    {"IsInf", is_infinite, 10},
    {"IsNaN", unary<activation_func::is_nan>, 9},
    {"LeakyRelu", leaky_relu},
    {"Less", binary<eltwise_mode::less>},
    {"LessOrEqual", binary<eltwise_mode::less_equal>, 12},
    {"Log", unary<activation_func::log>},
    {"Log1p", log_of_one_plus, 29},
    {"Max", variadic<eltwise_mode::max>},
    {"Mean", mean},
    {"Min", variadic<eltwise_mode::min>},
    {"Mish", unary<activation_func::mish>, 18},
    {"Mod", modulo, 10},
    {"Mul", binary<eltwise_mode::prod>},
    {"Neg", unary<activation_func::negative>},
    {"Not", unary<activation_func::logical_not>},
    {"Or", binary<eltwise_mode::logical_or>},
    {"PRelu", parametric_relu},
    {"Pow", power, 1, "An integer base with a floating-point exponent is computed in f64."},
    {"Reciprocal", unary<activation_func::reciprocal>},
    {"Relu", unary<activation_func::relu>},
    {"Round", unary<activation_func::round>, 11},
    {"Selu", scaled_exponential_linear},
    {"Shrink", shrink, 9, "Floats only."},
    {"Sigmoid", unary<activation_func::logistic>},
    {"Sign", unary<activation_func::sign>, 9},
    {"Sin", unary<activation_func::sin>, 7},
    {"Sinh", unary<activation_func::sinh>, 9},
    {"Softplus", unary<activation_func::softplus>},
    {"Softsign", unary<activation_func::softsign>},
    {"Sqrt", unary<activation_func::sqrt>},
    {"Sub", binary<eltwise_mode::sub>},
    {"Sum", variadic<eltwise_mode::sum>},
    {"SwiGLU", gated<swish_of>, 28},
    {"Swish", ungated<swish_of>, 24},
    {"Tan", unary<activation_func::tan>, 7},
    {"Tanh", unary<activation_func::tanh>},
    {"ThresholdedRelu", with_alpha<activation_func::thresholded_relu>},
    {"Where", where, 9, "As PyTorch's spelling of atan2 it gives 0 at the origin, and not NaN."},
    {"Xor", binary<eltwise_mode::logical_xor>},
});

}  // namespace

std::span<const operator_row> elementwise_operators() {
  return elementwise_rows;
}

}  // namespace clinfer::onnx
