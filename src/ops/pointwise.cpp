// The primitives whose elements depend on the same elements of their inputs.
#include <algorithm>
#include <string>

#include "clinfer/layout.hpp"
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
    std::ranges::transform(x, stretched(input, result.shape).integers(), x.begin(), row.on_integers);
    total = host_tensor::from_integers(result.type, result.shape, x);
  }
  return total;
}

// Not 0.5: sqrt differs from pow at -0 and -infinity.
std::optional<value> small_power(composer& graph, value base, value exponent) {
  const std::optional<host_tensor> known = graph.known(exponent);
  if (!known || known->count() != 1 || known->shape().rank() > graph.shape(base).rank()) return std::nullopt;
  const double power = known->real(0);
  if (power == 1) return base;
  if (power == 2) return graph.apply(activation_func::square, base);
  if (power != 3) return std::nullopt;
  const data_types type = graph.type(base);
  const value x = is_float(type) ? graph.converted(base, data_types::f32) : base;
  return graph.converted(graph.apply(eltwise_mode::prod, graph.apply(activation_func::square, x), x), type);
}

std::optional<value> expand_power(composer& graph, value base, value exponent) {
  if (graph.type(base) == graph.type(exponent)) return small_power(graph, base, exponent);
  const data_types wide = power_type(graph.type(base), graph.type(exponent));
  const value x = graph.converted(base, wide);
  return graph.converted(graph.apply(eltwise_mode::pow, x, graph.converted(exponent, wide)),
                         graph.type(base));
}

}  // namespace

// activation

value_type infer(const activation& operation, types inputs) {
  const function_row& row = row_of(operation.function);
  require_accepted(row, inputs[0].type);
  return {result_type(row, inputs[0].type), inputs[0].shape};
}

host_tensor evaluate(const activation& operation, tensors inputs, const value_type& result) {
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
  return std::nullopt;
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

std::optional<value> expand(const eltwise& operation, composer& graph, values inputs) {
  if (operation.mode == eltwise_mode::pow) return expand_power(graph, inputs[0], inputs[1]);
  if (inputs.size() == 2) return std::nullopt;
  const data_types type = common_type(graph.descriptions(inputs));
  value total = is_float(type) ? graph.converted(inputs[0], data_types::f32) : inputs[0];
  for (const value input : inputs.subspan(1)) total = graph.apply(operation.mode, total, input);
  return graph.converted(total, type);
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
  const layout result(operation.data_type.value_or(inputs[0].type), operation.format, inputs[0].shape,
                      operation.output_padding);
  return {result.data_type, result.size};
}

host_tensor evaluate(const reorder& /*operation*/, tensors inputs, const value_type& result) {
  return inputs[0].converted(result.type);
}

}  // namespace clinfer::ops::rules
