// The primitives whose elements depend on the same elements of their inputs.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <string>
#include <utility>

#include "clinfer/layout.hpp"
#include "core/deferred.hpp"
#include "ops/functions.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

void require_accepted(const function_row& row, data_types type) {
  if (row.accepts(type)) return;
  std::string kinds;
  const auto list = [&](data_types example, std::string_view kind) {
    if (row.accepts(example)) kinds += fmt::format("{}{}", kinds.empty() ? "" : " or ", kind);
  };
  list(data_types::f32, "floats");
  list(data_types::i64, "integers");
  list(data_types::boolean, "booleans");
  fail("{} takes {}, but got {}", row.name, kinds, type);
}

data_types result_type(const function_row& row, data_types operands) {
  return row.gives_boolean ? data_types::boolean : operands;
}

// A type that holds both a base and its exponent.
data_types power_type(data_types base, data_types exponent) {
  if (base == exponent) return base;
  if (base == data_types::f64 || exponent == data_types::f64) return data_types::f64;
  return is_float(base) || is_float(exponent) ? data_types::f32 : data_types::i64;
}

// Floats stay in double precision up to the last input; integers wrap after each.
host_tensor combine(const function_row& row, tensors inputs, const value_type& result) {
  host_tensor total = stretched(inputs[0], result.shape);
  if (computes_as_real(total.type())) {
    std::vector<double> x = total.reals();
    for (const host_tensor& input : inputs.subspan(1)) {
      const std::vector<double> y = stretched(input, result.shape).reals();
      for (std::size_t index = 0; index < x.size(); ++index) x[index] = row.on_reals(x[index], y[index], 0);
    }
    return host_tensor::from_reals(result.type, result.shape, x);
  }
  for (const host_tensor& input : inputs.subspan(1)) {
    std::vector<std::int64_t> x = total.integers();
    std::ranges::transform(x, stretched(input, result.shape).integers(), x.begin(),
                           [&](auto first, auto second) {
                             require(row.divides_by_zero == nullptr || !row.divides_by_zero(first, second),
                                     "{}", division_by_zero);
                             return row.on_integers(first, second);
                           });
    total = host_tensor::from_integers(result.type, result.shape, x);
  }
  return total;
}

// Not 0.5: sqrt differs from pow at -0 and -infinity.
std::optional<value> small_power(value base, value exponent) {
  const std::optional<host_tensor> known = exponent.known();
  if (!known || known->count() != 1 || known->shape().rank() > base.shape().rank()) return std::nullopt;
  const double power = known->real(0);
  if (power == 1) return base;
  if (power == 2) return base.then(activation_func::square);
  if (power != 3) return std::nullopt;
  const data_types type = base.type();
  const value x = is_float(type) ? base.as_wide_float() : base;
  return (x.then(activation_func::square) * x).to(type);
}

std::optional<value> expand_power(value base, value exponent) {
  if (base.type() == exponent.type()) return small_power(base, exponent);
  const data_types wide = power_type(base.type(), exponent.type());
  const value x = base.to(wide);
  return apply(eltwise_mode::pow, x, exponent.to(wide)).to(base.type());
}

// The activations across channels give terms / total.
struct channel_terms {
  value terms;
  value epsilon;  // In the scale of the terms.
  value total;
};

channel_terms terms_of(activation_func function, value data) {
  const value x = finite(data);
  value epsilon = x.graph().scalar(data_types::f32, 1e-4);
  value terms = x;
  if (function == activation_func::normalize_channels) {
    terms = x.then(activation_func::relu);
  } else {
    value shift = x.reduced(reduce_mode::max, {1});
    if (function == activation_func::normalize_channels_softmax) {
      // It shifts only to keep exp from overflowing, so epsilon shrinks with the terms.
      shift = larger(shift, 0);
      epsilon = epsilon * shift.then(activation_func::negative).then(activation_func::exp);
    }
    terms = (x - shift).then(activation_func::exp);
  }
  return {.terms = terms, .epsilon = epsilon, .total = terms.reduced(reduce_mode::sum, {1}) + epsilon};
}

value across_channels(activation_func function, value data) {
  const channel_terms parts = terms_of(function, data);
  return (parts.terms / parts.total).to(data.type());
}

value gradient_across_channels(activation_func function, value gradient, value data) {
  const auto [terms, epsilon, total] = terms_of(function, data);
  const value result = terms / total;
  const value common = (result * gradient).reduced(reduce_mode::sum, {1});
  if (function == activation_func::normalize_channels)
    return where(terms <= 0, 0, (gradient - common) / total);
  const value direct = result * (gradient - common);
  if (function == activation_func::normalize_channels_softmax) return direct;
  // The shift does not cancel against epsilon. Equal maxima share what it adds.
  const value x = finite(data);
  const value is_top = equals(x, x.reduced(reduce_mode::max, {1})).to(data_types::f32);
  return direct - is_top / is_top.reduced(reduce_mode::sum, {1}) * (common * epsilon / total);
}

// The kernels' formulas for these are only as accurate as f32 needs.
std::optional<value> in_double_precision(activation_func function, value x) {
  using enum activation_func;
  const auto soft_plus = [&] {
    // Twice the inverse tangent is log(1 + small), without rounding that away.
    const value small = x.then(abs).then(negative).then(exp);
    return larger(x, 0) + 2 * (small / (small + 2)).then(atanh);
  };
  // Minus infinity times a share of 0 would be NaN.
  const auto gated = [&](value share) { return larger(x, std::numeric_limits<double>::lowest()) * share; };
  switch (function) {
    case is_inf: return equals(x.then(abs), infinity);
    case softplus: return soft_plus();
    case mish: return gated(soft_plus().then(tanh));
    case swish: return gated(x.then(logistic));
    case gelu: return gated(0.5 * (1 + (x / std::numbers::sqrt2).then(erf)));
    case gelu_tanh:
      return gated((std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x)).then(logistic));
    default: return std::nullopt;
  }
}

std::pair<value, value> gate_halves(eltwise_mode mode, std::int64_t axis, value data) {
  using enum eltwise_mode;
  require(mode == prod || mode == sum || mode == sub || mode == div,
          "the mode is {}, but should be prod, sum, sub or div", row_of(mode).name);
  const extent size = data.size(axis);
  require(size % 2 == 0, "axis {} of {} has size {}, but should have an even one", axis, data.shape(), size);
  return {data.sliced(axis, 0, size / 2), data.sliced(axis, size / 2, size / 2)};
}

}  // namespace

// activation

value_type infer(const activation& operation, types inputs) {
  if (works_across_channels(operation.function)) {
    require_floats("an activation across channels", inputs);
    resolve_axis(1, inputs[0].shape.rank());
    return inputs[0];
  }
  const function_row& row = row_of(operation.function);
  require_accepted(row, inputs[0].type);
  return {result_type(row, inputs[0].type), inputs[0].shape};
}

host_tensor evaluate(const activation& operation, tensors inputs, const value_type& result) {
  if (works_across_channels(operation.function)) {
    return evaluate_by([&](composer&, values data) { return across_channels(operation.function, data[0]); },
                       inputs);
  }
  const function_row& row = row_of(operation.function);
  if (computes_as_real(inputs[0].type())) {
    std::vector<double> numbers = inputs[0].reals();
    for (double& x : numbers) x = row.on_reals(x, operation.alpha, operation.beta);
    return host_tensor::from_reals(result.type, result.shape, numbers);
  }
  std::vector<std::int64_t> numbers = inputs[0].integers();
  for (std::int64_t& x : numbers) x = row.on_integers(x, 0);
  return host_tensor::from_integers(result.type, result.shape, numbers);
}

std::optional<value> expand(const activation& operation, composer& /*graph*/, values inputs) {
  if (operation.function == activation_func::identity) return inputs[0];
  if (works_across_channels(operation.function)) return across_channels(operation.function, inputs[0]);
  return inputs[0].type() == data_types::f64 ? in_double_precision(operation.function, inputs[0])
                                             : std::nullopt;
}

// activation_grad

value expand(const activation_grad& operation, composer& /*graph*/, values inputs) {
  const std::vector<value_type> given = descriptions(inputs);
  require_floats("activation_grad", given);
  require_shape("gradient", given[0].shape, given[1].shape);
  const value gradient = inputs[0].as_wide_float();
  if (works_across_channels(operation.function)) {
    return gradient_across_channels(operation.function, gradient, inputs[1]).to(common_type(given));
  }
  const std::optional<activation_func> derivative = derivative_of(operation.function);
  if (!derivative) fail("{} has no derivative", row_of(operation.function).name);
  const value slope =
      inputs[1].as_wide_float().then(activation{*derivative, operation.alpha, operation.beta});
  return (gradient * slope).to(common_type(given));
}

// eltwise

value_type infer(const eltwise& operation, types inputs) {
  const function_row& row = row_of(operation.mode);
  for (const value_type& input : inputs) require_accepted(row, input.type);
  const bool is_power = operation.mode == eltwise_mode::pow;
  const bool compares = row.gives_boolean && row.booleans != boolean_operands::required;
  require(inputs.size() == 2 || !(is_power || compares), "{} takes 2 inputs, but has {}", row.name,
          inputs.size());
  return {result_type(row, is_power ? inputs[0].type : common_type(inputs)), broadcast_shape(inputs)};
}

host_tensor evaluate(const eltwise& operation, tensors inputs, const value_type& result) {
  const function_row& row = row_of(operation.mode);
  if (operation.mode != eltwise_mode::pow) return combine(row, inputs, result);
  const data_types wide = power_type(inputs[0].type(), inputs[1].type());
  const std::vector operands{inputs[0].converted(wide), inputs[1].converted(wide)};
  return combine(row, operands, {wide, result.shape}).converted(result.type);
}

std::optional<value> expand(const eltwise& operation, composer& /*graph*/, values inputs) {
  if (operation.mode == eltwise_mode::pow) return expand_power(inputs[0], inputs[1]);
  if (inputs.size() == 2) return std::nullopt;
  const data_types type = common_type(descriptions(inputs));
  value total = is_float(type) ? inputs[0].as_wide_float() : inputs[0];
  for (const value input : inputs.subspan(1)) total = apply(operation.mode, total, input);
  return total.to(type);
}

// gated_activation

value expand(const gated_activation& operation, composer& /*graph*/, values inputs) {
  const auto [first, second] = gate_halves(operation.mode, operation.axis, inputs[0]);
  return apply(operation.mode, first, second);
}

// gated_activation_grad

value expand(const gated_activation_grad& operation, composer& graph, values inputs) {
  const std::vector<value_type> given = descriptions(inputs);
  require_floats("gated_activation_grad", given);
  const auto [first, second] = gate_halves(operation.mode, operation.axis, inputs[1]);
  require_shape("gradient", given[0].shape, first.shape());
  const auto both = [&](value left, value right) {
    const data_types type = common_type(given);
    return graph.add(concatenation{operation.axis}, {left.to(type), right.to(type)});
  };
  const value gradient = inputs[0].as_wide_float();
  if (operation.mode == eltwise_mode::prod) return both(gradient * second, gradient * first);
  if (operation.mode == eltwise_mode::sum) return both(gradient, gradient);
  if (operation.mode == eltwise_mode::sub) return both(gradient, gradient.then(activation_func::negative));
  const value share = gradient / second;
  return both(share, (share * (first.as_wide_float() / second)).then(activation_func::negative));
}

// select

value_type infer(const select& /*operation*/, types inputs) {
  require(inputs[0].type == data_types::boolean, "the condition is {}, but should be boolean",
          inputs[0].type);
  return {common_type(inputs.subspan(1)), broadcast_shape(inputs)};
}

host_tensor evaluate(const select& /*operation*/, tensors inputs, const value_type& result) {
  const host_tensor condition = stretched(inputs[0], result.shape);
  const host_tensor chosen = stretched(inputs[1].converted(result.type), result.shape);
  const host_tensor other = stretched(inputs[2].converted(result.type), result.shape);
  host_tensor output(result.type, result.shape);
  for (std::int64_t index = 0; index < output.count(); ++index) {
    copy_elements(condition.integer(index) != 0 ? chosen : other, index, 1, output, index);
  }
  return output;
}

// reorder

value_type infer(const reorder& operation, types inputs) {
  // A layout checks that the format and the padding suit the shape.
  const layout result(operation.data_type.value_or(inputs[0].type), operation.format,
                      inputs[0].shape.example(), operation.output_padding);
  return {result.data_type, inputs[0].shape};
}

host_tensor evaluate(const reorder& /*operation*/, tensors inputs, const value_type& result) {
  return inputs[0].is_deferred() ? deferred_conversion(inputs[0], result.type)
                                 : inputs[0].converted(result.type);
}

// bit_cast

value_type infer(const bit_cast& operation, types inputs) {
  require_numbers("the result of bit_cast", operation.data_type);
  require(data_type_traits::size_of(operation.data_type) == data_type_traits::size_of(inputs[0].type),
          "{} and {} differ in size", inputs[0].type, operation.data_type);
  return {operation.data_type, inputs[0].shape};
}

host_tensor evaluate(const bit_cast& /*operation*/, tensors inputs, const value_type& result) {
  host_tensor output(result.type, result.shape);
  std::ranges::copy(inputs[0].bytes(), output.bytes().begin());
  return output;
}

}  // namespace clinfer::ops::rules
