// The primitives that make tensors from a few numbers.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ops/operands.hpp"
#include "ops/philox.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

// The leading bits of a word, as a fraction in [0, 1).
double fraction(std::uint32_t word, int digits) {
  return std::ldexp(word >> (32 - digits), -digits);
}

// A block of the generator gives four elements. Normal ones come in pairs, by Box and Muller's method.
double draw(const random_tensor& operation, const philox_block& words, std::size_t place) {
  if (operation.distribution == distribution::uniform) {
    // No more digits than the type holds, so that none rounds up to 1.
    return fraction(words[place], operation.data_type == data_types::f16 ? 11 : 24);
  }
  const std::size_t pair = place / 2 * 2;
  const double radius = std::sqrt(-2 * std::log(1 - fraction(words[pair], 32)));
  const double angle = 2 * std::numbers::pi * fraction(words[pair + 1], 32);
  return radius * (place == pair ? std::cos(angle) : std::sin(angle));
}

// One of a range's three numbers, as a scalar of its type.
value range_number(const range& operation, const composer& graph, values inputs, std::size_t place) {
  if (place < inputs.size() && !inputs[place].description().elements.empty())
    return inputs[place].reshaped({}).to(operation.data_type);
  return graph.scalar(operation.data_type,
                      std::array{operation.start, operation.limit, operation.step}.at(place));
}

std::int64_t count_of(const range& operation) {
  const auto& [start, limit, step, type] = operation;
  // Floats divide as f32, where a step of 0.1 fits exactly ten times into 1.
  const double steps = widened(type) == data_types::f32
                           ? static_cast<float>(limit - start) / static_cast<float>(step)
                           : (limit - start) / step;
  require(std::isfinite(steps) && std::isfinite(step), "there is no range from {} to {} in steps of {}",
          start, limit, step);
  return host_tensor::scalar(data_types::i64, std::max(std::ceil(steps), 0.0)).integer(0);
}

extent count_of(const range& operation, types inputs) {
  if (inputs.empty()) return count_of(operation);
  const std::array constants{operation.start, operation.limit, operation.step};
  std::vector<extent> numbers;
  for (const double constant : constants) {
    const std::size_t place = numbers.size();
    const bool varies = place < inputs.size() && !inputs[place].elements.empty();
    numbers.push_back(varies ? inputs[place].elements[0]
                             : elements_of(host_tensor::scalar(operation.data_type, constant))[0]);
  }
  if (!is_float(operation.data_type) && numbers[2] != 0) {
    const extent distance = numbers[2] > 0 ? numbers[1] - numbers[0] : numbers[0] - numbers[1];
    return distance > 0 ? divide_up(distance, magnitude(numbers[2])) : extent(0);
  }
  return derived(fmt::format("range_{}", operation.data_type), numbers,
                 [type = operation.data_type](auto elements) {
                   const host_tensor given = tabulate({{elements.begin(), elements.end()}}, {type, {3}});
                   return count_of(range{given.real(0), given.real(1), given.real(2), type});
                 });
}

}  // namespace

// range

void bind(range& operation, tensors inputs) {
  bind_attributes(inputs,
                  {{"start", &operation.start}, {"limit", &operation.limit}, {"step", &operation.step}});
  std::vector<value_type> given;
  for (const host_tensor& input : inputs) {
    if (input.count() != 0) given.push_back(input.description());
  }
  if (!given.empty()) operation.data_type = common_type(given);
}

value_type infer(const range& operation, types inputs) {
  range typed = operation;
  if (!inputs.empty()) typed.data_type = common_type(inputs);
  require_numbers("range", typed.data_type);
  const extent count = count_of(typed, inputs);
  require_tabulable(count);
  return {typed.data_type, {count}};
}

host_tensor evaluate(const range& operation, tensors /*inputs*/, const value_type& result) {
  host_tensor output(result.type, result.shape);
  for (std::int64_t place = 0; place < output.count(); ++place) {
    output.set_real(place, operation.start + static_cast<double>(place) * operation.step);
  }
  return output;
}

value expand(const range& operation, composer& graph, values inputs) {
  if (inputs.empty()) return graph.constant(ops::evaluate(operation, {}));
  const value_type result = infer(operation, descriptions(inputs));
  range wide = operation;
  wide.data_type = widened(result.type);
  value numbers = graph.counting(wide.data_type, result.shape);
  const auto is_number = [](value given, double number) {
    return given.known() && given.known()->real(0) == number;
  };
  if (const value step = range_number(wide, graph, inputs, 2); !is_number(step, 1)) numbers = numbers * step;
  if (const value start = range_number(wide, graph, inputs, 0); !is_number(start, 0))
    numbers = numbers + start;
  return numbers.to(result.type);
}

// random_tensor

void bind(random_tensor& operation, tensors inputs) {
  bind_attributes(inputs, {{"dimensions", &operation.dimensions}});
}

value_type infer(const random_tensor& operation, types inputs) {
  const value_type result{operation.data_type, make_shape(sizes_at(inputs, 0, operation.dimensions))};
  require(result.type == data_types::f16 || result.type == data_types::f32,
          "random_tensor gives f16 or f32, not {}", result.type);
  require_tabulable(result.shape.count());
  return result;
}

host_tensor evaluate(const random_tensor& operation, tensors /*inputs*/, const value_type& result) {
  host_tensor output(result.type, result.shape);
  philox_block words{};
  for (std::int64_t place = 0; place < output.count(); ++place) {
    if (place % 4 == 0) words = philox({static_cast<std::uint32_t>(place / 4)}, operation.seed);
    output.set_real(place, operation.offset + operation.spread * draw(operation, words, place % 4));
  }
  return output;
}

std::optional<value> expand(const random_tensor& operation, composer& graph, values inputs) {
  if (operation.varies) return std::nullopt;
  const value_type result = infer(operation, descriptions(inputs));
  return graph.table(result.type, result.shape, {}, [operation](auto, std::int64_t place) {
    const philox_block words = philox({static_cast<std::uint32_t>(place / 4)}, operation.seed);
    return operation.offset + operation.spread * draw(operation, words, place % 4);
  });
}

// one_hot

void bind(one_hot& operation, tensors inputs) {
  bind_attributes(inputs, {{"depth", &operation.depth}});
}

value expand(const one_hot& operation, composer& graph, values inputs) {
  require_numbers("one_hot", inputs[0].type());
  const extent depth = size_at(descriptions(inputs), 1, operation.depth);
  require_at_least("depth", depth, 0);
  const value indices = inputs[0].then(unsqueeze{{operation.axis}}).to(data_types::i64);
  const extents line = line_shape(depth, resolve_axis(operation.axis, indices.rank()), indices.rank());
  const value places = graph.counting(data_types::i64, line);
  return equals(where(indices < 0, indices + depth, indices), places).to(operation.data_type);
}

}  // namespace clinfer::ops::rules
