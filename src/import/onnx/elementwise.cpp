// Operators that work element by element.
#include <array>
#include <limits>

#include "import/onnx/operators.hpp"

namespace clinfer::onnx {
namespace {

bool is_real(value operand) {
  return data_type_traits::is_floating_point(operand.type);
}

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
  operands.front() = node.convert(operands.front(), data_types::f32);
  const value sum = node.add(eltwise{eltwise_mode::sum}, operands);
  const value count = node.scalar(data_types::f32, static_cast<double>(operands.size()));
  node.output(node.convert(node.add(eltwise{eltwise_mode::div}, {sum, count}), type));
}

// The exponent may have any type; the result has the base's.
void power(node_context& node) {
  const value base = node.input(0);
  const value exponent = second_operand(node);
  // A device's powers are not exact, and truncation would turn the smallest error into a whole one.
  if (!is_real(base) && is_real(exponent)) node.refuse("an integer base and a floating-point exponent");
  const data_types wide = is_real(base) ? data_types::f32 : data_types::i64;
  const data_types type = base.type == exponent.type ? base.type : wide;
  const value result =
      node.add(eltwise{eltwise_mode::pow}, {node.convert(base, type), node.convert(exponent, type)});
  node.output(node.convert(result, base.type));
}

void modulo(node_context& node) {
  const value dividend = node.input(0);
  const value divisor = node.input(1);
  if (is_real(dividend)) node.refuse("floating-point operands");
  const value quotient = node.add(eltwise{eltwise_mode::div}, {dividend, divisor});
  const value whole = node.add(eltwise{eltwise_mode::prod}, {quotient, divisor});
  const value rest = node.add(eltwise{eltwise_mode::sub}, {dividend, whole});
  if (node.flag("fmod")) {
    node.output(rest);
    return;
  }
  // The result has the divisor's sign.
  const value zero = node.scalar(dividend.type, 0);
  const value is_opposed = node.add(select{}, {node.add(eltwise{eltwise_mode::less}, {divisor, zero}),
                                               node.add(eltwise{eltwise_mode::greater}, {rest, zero}),
                                               node.add(eltwise{eltwise_mode::less}, {rest, zero})});
  node.output(select{}, {is_opposed, node.add(eltwise{eltwise_mode::sum}, {rest, divisor}), rest});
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
  const value is_negative = node.add(eltwise{eltwise_mode::less}, {data, node.scalar(data.type, 0)});
  node.output(select{}, {is_negative, node.add(eltwise{eltwise_mode::prod}, {data, slope}), data});
}

void clip(node_context& node) {
  value data = node.input(0);
  const auto bound = [&](std::size_t index, std::string_view name, float widest) -> std::optional<value> {
    if (node.opset() >= 11) return node.optional_input(index);
    return node.scalar(data.type, node.real(name, widest));
  };
  const auto low = bound(1, "min", std::numeric_limits<float>::lowest());
  const auto high = bound(2, "max", std::numeric_limits<float>::max());

  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::optional<double> known_low = low ? node.known_scalar(*low) : -infinity;
  const std::optional<double> known_high = high ? node.known_scalar(*high) : infinity;
  if (is_real(data) && known_low && known_high && *known_low <= *known_high) {
    node.output(
        activation{activation_func::clamp, static_cast<float>(*known_low), static_cast<float>(*known_high)},
        {data});
    return;
  }
  if (low) data = node.add(eltwise{eltwise_mode::max}, {data, *low});
  if (high) data = node.add(eltwise{eltwise_mode::min}, {data, *high});
  node.output(data);
}

void where(node_context& node) {
  node.output(select{}, {node.input(0), node.input(1), node.input(2)});
}

void cast_to(node_context& node, data_types type) {
  node.ignore({"saturate", "round_mode"});  // They concern 8-bit floats alone.
  node.output(node.convert(node.input(0), type));
}

void cast(node_context& node) {
  cast_to(node, element_type(node.required<std::int64_t>("to")));
}

void cast_like(node_context& node) {
  cast_to(node, node.input(1).type);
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
    const value kept = node.scalar(node.opset() < 10 ? data.type : data_types::boolean, 1);
    node.output(node.add(broadcast{}, {kept, node.add(shape_of{}, {data})}), 1);
  }
}

constexpr auto operators = std::to_array<operator_row>({
    {"Abs", unary<activation_func::abs>},
    {"Add", binary<eltwise_mode::sum>},
    {"And", binary<eltwise_mode::logical_and>},
    {"Cast", cast, 6},
    {"CastLike", cast_like},
    {"Ceil", unary<activation_func::ceil>},
    {"Clip", clip},
    {"Div", binary<eltwise_mode::div>},
    {"Dropout", dropout},
    {"Equal", binary<eltwise_mode::equal>},
    {"Erf", unary<activation_func::erf>},
    {"Exp", unary<activation_func::exp>},
    {"Floor", unary<activation_func::floor>},
    {"Greater", binary<eltwise_mode::greater>},
    {"GreaterOrEqual", binary<eltwise_mode::greater_equal>},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", unary<activation_func::hard_swish>},
    {"Identity", identity},
    {"IsNaN", unary<activation_func::is_nan>},
    {"LeakyRelu", leaky_relu},
    {"Less", binary<eltwise_mode::less>},
    {"LessOrEqual", binary<eltwise_mode::less_equal>},
    {"Log", unary<activation_func::log>},
    {"Max", variadic<eltwise_mode::max>},
    {"Mean", mean},
    {"Min", variadic<eltwise_mode::min>},
    {"Mish", unary<activation_func::mish>},
    {"Mod", modulo},
    {"Mul", binary<eltwise_mode::prod>},
    {"Neg", unary<activation_func::negative>},
    {"Not", unary<activation_func::logical_not>},
    {"Or", binary<eltwise_mode::logical_or>},
    {"PRelu", parametric_relu},
    {"Pow", power},
    {"Reciprocal", unary<activation_func::reciprocal>},
    {"Relu", unary<activation_func::relu>},
    {"Sigmoid", unary<activation_func::logistic>},
    {"Softplus", unary<activation_func::softplus>},
    {"Sqrt", unary<activation_func::sqrt>},
    {"Sub", binary<eltwise_mode::sub>},
    {"Sum", variadic<eltwise_mode::sum>},
    {"Tanh", unary<activation_func::tanh>},
    {"Where", where},
    {"Xor", binary<eltwise_mode::logical_xor>},
});

}  // namespace

std::span<const operator_row> elementwise_operators() {
  return operators;
}

}  // namespace clinfer::onnx
