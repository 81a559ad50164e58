#include "import/doubles.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <span>

#include "ops/functions.hpp"
#include "ops/operands.hpp"
#include "ops/ops.hpp"

namespace clinfer {
namespace {

// Every step of a chain is kept until the model is read.
constexpr std::int64_t most_exact_elements = 1 << 20;

template <class... Kinds>
bool is_among(const primitive& operation) {
  return (std::holds_alternative<Kinds>(operation) || ...);
}

std::vector<double> numbers_of(const exact_constant& constant) {
  if (!constant.is_double) return constant.values.reals();
  std::vector<double> numbers(static_cast<std::size_t>(constant.values.count()));
  std::ranges::transform(constant.values.elements<std::int64_t>(), numbers.begin(),
                         [](std::int64_t bits) { return std::bit_cast<double>(bits); });
  return numbers;
}

exact_constant as_doubles(const tensor& shape, const std::vector<double>& numbers) {
  const host_tensor bits(data_types::i64, shape);
  std::ranges::transform(numbers, bits.elements<std::int64_t>().begin(),
                         [](double number) { return std::bit_cast<std::int64_t>(number); });
  return {bits, true};
}

// Doubles count as f32.
value_type description_of(const exact_constant& constant) {
  return {constant.is_double ? data_types::f32 : constant.values.type(), constant.values.shape()};
}

exact_constant moved_exactly(const primitive& operation, std::span<const exact_constant> operands) {
  std::vector<host_tensor> bits;
  bits.reserve(operands.size());
  for (const exact_constant& each : operands) {
    const bool is_narrow = ops::is_float(each.values.type());
    bits.push_back(is_narrow ? as_doubles(each.values.shape(), each.values.reals()).values : each.values);
  }
  return {ops::evaluate(operation, bits), true};
}

std::optional<exact_constant> computed_exactly(const primitive& operation,
                                               std::span<const exact_constant> operands,
                                               const value_type& result) {
  const auto spread = [&](const exact_constant& operand) {
    return numbers_of({ops::stretched(operand.values, result.shape), operand.is_double});
  };
  std::vector<double> numbers = spread(operands.front());
  if (const auto* unary = std::get_if<activation>(&operation)) {
    // The bounds of a clamp have been rounded to f32.
    if (unary->function == activation_func::clamp || ops::works_across_channels(unary->function))
      return std::nullopt;
    const auto function = ops::row_of(unary->function).on_reals;
    for (double& x : numbers) x = function(x, unary->alpha, unary->beta);
  } else {
    const auto function = ops::row_of(std::get<eltwise>(operation).mode).on_reals;
    for (const exact_constant& operand : operands.subspan(1)) {
      std::ranges::transform(numbers, spread(operand), numbers.begin(),
                             [&](double x, double y) { return function(x, y, 0); });
    }
  }
  if (ops::is_float(result.type)) return as_doubles(result.shape, numbers);
  return exact_constant{host_tensor::from_reals(result.type, result.shape, numbers)};
}

std::optional<exact_constant> reduced_exactly(reduce operation, const exact_constant& operand,
                                              const tensor& result) {
  static const std::map<reduce_mode, eltwise_mode> steps{{reduce_mode::sum, eltwise_mode::sum},
                                                         {reduce_mode::mean, eltwise_mode::sum},
                                                         {reduce_mode::product, eltwise_mode::prod},
                                                         {reduce_mode::max, eltwise_mode::max},
                                                         {reduce_mode::min, eltwise_mode::min}};
  const std::vector<double> numbers = numbers_of(operand);
  if (!steps.contains(operation.mode) || operation.nans != nan_mode::propagate || numbers.empty())
    return std::nullopt;
  const auto step = ops::row_of(steps.at(operation.mode)).on_reals;
  operation.keep_dimensions = true;
  const tensor kept = ops::infer(operation, std::array{description_of(operand)}).shape;
  const std::vector<std::int64_t> places = ops::broadcast_sources(kept, operand.values.shape());

  std::vector<double> totals;
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    // In row-major order the places first appear one after the other.
    const auto place = static_cast<std::size_t>(places[index]);
    if (place == totals.size()) {
      totals.push_back(numbers[index]);
    } else {
      totals[place] = step(totals[place], numbers[index], 0);
    }
  }
  if (operation.mode == reduce_mode::mean) {
    const std::size_t terms = numbers.size() / totals.size();
    for (double& total : totals) total /= static_cast<double>(terms);
  }
  return as_doubles(result, totals);
}

}  // namespace

host_tensor exact_constant::converted(data_types type) const {
  return is_double ? host_tensor::from_reals(type, values.shape(), numbers_of(*this))
                   : values.converted(type);
}

bool only_moves(const primitive& operation) {
  return is_among<reshape, squeeze, unsqueeze, permute, crop, split, concatenation, broadcast, tile, branch,
                  select, take, gather, gather_elements, gather_nd>(operation);
}

std::optional<exact_constant> evaluate_exactly(const primitive& operation,
                                               const std::vector<exact_constant>& inputs) {
  if (!only_moves(operation) && !is_among<reorder, activation, eltwise, reduce>(operation))
    return std::nullopt;
  const auto operands = std::span(inputs).first(std::min(inputs.size(), ops::operand_limit(operation)));
  std::vector<host_tensor> bound_inputs;
  for (const exact_constant& each : std::span(inputs).subspan(operands.size()))
    bound_inputs.push_back(each.converted(description_of(each).type));
  const primitive bound = ops::bind(operation, bound_inputs);

  std::vector<value_type> descriptions(operands.size());
  std::ranges::transform(operands, descriptions.begin(), description_of);
  const value_type result = ops::infer(bound, descriptions);
  if (result.shape.count() > most_exact_elements) return std::nullopt;
  if (is_among<reorder>(bound)) return exact_constant{operands.front().converted(result.type)};
  if (const auto* reduction = std::get_if<reduce>(&bound))
    return reduced_exactly(*reduction, operands.front(), result.shape);
  return only_moves(bound) ? moved_exactly(bound, operands) : computed_exactly(bound, operands, result);
}

}  // namespace clinfer
