// Reductions and normalisations.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ops/functions.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

struct fold {
  eltwise_mode step;
  double start;  // An infinity saturates to an integer type's limit.
};

fold fold_of(reduce_mode mode) {
  switch (mode) {
    case reduce_mode::sum:
    case reduce_mode::mean: return {eltwise_mode::sum, 0};
    case reduce_mode::product: return {eltwise_mode::prod, 1};
    case reduce_mode::max: return {eltwise_mode::max, -infinity};
    case reduce_mode::min: return {eltwise_mode::min, infinity};
  }
  fail("there is no reduce mode with the number {}", static_cast<int>(mode));
}

// The type that a reduction runs in. A mean needs its sum whole.
data_types working_type(reduce_mode mode, data_types type) {
  if (type == data_types::boolean) return data_types::u8;
  if (mode != reduce_mode::mean) return type;
  return is_float(type) ? data_types::f32 : data_types::i64;
}

std::vector<bool> reduced_axes(const reduce& operation, std::size_t rank) {
  std::vector<bool> reduced(rank, operation.axes.empty());
  for (const std::size_t axis : resolve_axes(operation.axes, rank)) reduced[axis] = true;
  return reduced;
}

tensor reduced_shape(const reduce& operation, const tensor& shape, bool keep_dimensions) {
  const std::vector<bool> reduced = reduced_axes(operation, shape.rank());
  std::vector<std::int64_t> dimensions;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (keep_dimensions || !reduced[axis]) dimensions.push_back(reduced[axis] ? 1 : shape[axis]);
  }
  return make_shape(dimensions);
}

// The sorted axes along which there is something to combine.
std::vector<std::int64_t> effective_axes(const reduce& operation, const tensor& shape) {
  const std::vector<bool> reduced = reduced_axes(operation, shape.rank());
  std::vector<std::int64_t> axes;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (reduced[axis] && shape[axis] != 1) axes.push_back(static_cast<std::int64_t>(axis));
  }
  return axes;
}

}  // namespace

// reduce

void bind(reduce& operation, tensors inputs) {
  bind_lists(inputs, {{"axes", &operation.axes}});
}

value_type infer(const reduce& operation, types inputs) {
  const eltwise_mode step = fold_of(operation.mode).step;
  require(inputs[0].type != data_types::boolean || step == eltwise_mode::max || step == eltwise_mode::min,
          "the input is boolean, but only max and min reduce booleans");
  return {inputs[0].type, reduced_shape(operation, inputs[0].shape, operation.keep_dimensions)};
}

host_tensor evaluate(const reduce& operation, tensors inputs, const value_type& result) {
  const host_tensor& data = inputs[0];
  const auto [step, start] = fold_of(operation.mode);
  const function_row& row = row_of(step);
  const std::vector<std::int64_t> targets =
      broadcast_sources(reduced_shape(operation, data.shape(), true), data.shape());
  const std::int64_t outputs = result.shape.count();
  const std::int64_t divisor = operation.mode == reduce_mode::mean ? data.count() / outputs : 1;

  if (is_float(data.type())) {
    std::vector<double> totals(outputs, start);
    for (std::int64_t index = 0; index < data.count(); ++index) {
      totals[targets[index]] = row.on_reals(totals[targets[index]], data.real(index), 0);
    }
    for (double& total : totals) total /= static_cast<double>(divisor);
    return host_tensor::from_reals(result.type, result.shape, totals);
  }
  std::vector<std::int64_t> totals(
      outputs, host_tensor::scalar(working_type(operation.mode, data.type()), start).integer(0));
  for (std::int64_t index = 0; index < data.count(); ++index) {
    totals[targets[index]] = row.on_integers(totals[targets[index]], data.integer(index));
  }
  for (std::int64_t& total : totals) total = divisor == 0 ? 0 : total / divisor;
  return host_tensor::from_integers(result.type, result.shape, totals);
}

std::optional<value> expand(const reduce& operation, composer& graph, values inputs) {
  const tensor shape = graph.shape(inputs[0]);
  const value_type result = infer(operation, graph.descriptions(inputs));
  const bool is_mean = operation.mode == reduce_mode::mean;
  const reduce core{.mode = is_mean ? reduce_mode::sum : operation.mode,
                    .axes = effective_axes(operation, shape)};
  if (core.axes.empty()) return graph.reshaped(inputs[0], result.shape);

  const data_types type = working_type(operation.mode, result.type);
  if (operation == core && type == result.type) {
    if (shape.count() == 0) return graph.filled(result, fold_of(operation.mode).start);
    return std::nullopt;
  }
  value total = graph.add(core, {graph.converted(inputs[0], type)});
  if (is_mean) {
    const std::int64_t count = shape.count() / result.shape.count();
    total = graph.apply(eltwise_mode::div, total, graph.scalar(type, static_cast<double>(count)));
  }
  return graph.reshaped(graph.converted(total, result.type), result.shape);
}

// softmax

value_type infer(const softmax& operation, types inputs) {
  require_floats("softmax", inputs);
  resolve_axis(operation.axis, inputs[0].shape.rank());
  return inputs[0];
}

host_tensor evaluate(const softmax& operation, tensors inputs, const value_type& result) {
  const std::size_t axis = resolve_axis(operation.axis, result.shape.rank());
  const std::int64_t size = result.shape[axis];
  const std::int64_t pitch = axes_between(result.shape, axis + 1).count();
  host_tensor output(result.type, result.shape);
  std::vector<double> line(size);
  for (std::int64_t number = 0; number < output.count() / size; ++number) {
    const std::int64_t first = number / pitch * size * pitch + number % pitch;
    for (std::int64_t place = 0; place < size; ++place) line[place] = inputs[0].real(first + place * pitch);
    const double top = std::ranges::max(line);
    double sum = 0;
    for (const double x : line) sum += std::exp(x - top);
    for (std::int64_t place = 0; place < size; ++place) {
      const double shifted = line[place] - top;
      output.set_real(first + place * pitch,
                      operation.logarithm ? shifted - std::log(sum) : std::exp(shifted) / sum);
    }
  }
  return output;
}

value expand(const softmax& operation, composer& graph, values inputs) {
  const value x = graph.converted(inputs[0], data_types::f32);
  const value top = graph.add(reduce{.mode = reduce_mode::max, .axes = {operation.axis}}, {x});
  const value shifted = graph.apply(eltwise_mode::sub, x, top);
  const value powers = graph.apply(activation_func::exp, shifted);
  const value sum = graph.add(reduce{.mode = reduce_mode::sum, .axes = {operation.axis}}, {powers});
  const value result = operation.logarithm
                           ? graph.apply(eltwise_mode::sub, shifted, graph.apply(activation_func::log, sum))
                           : graph.apply(eltwise_mode::div, powers, sum);
  return graph.converted(result, graph.type(inputs[0]));
}

// batch_norm

value_type infer(const batch_norm& operation, types inputs) {
  require_floats("batch_norm", inputs);
  const tensor& shape = inputs[0].shape;
  require(shape.rank() > 1, "the input has shape {}, but needs a batch and a feature axis", shape);
  require(operation.epsilon >= 0, "epsilon is {}, but should be at least 0", operation.epsilon);
  constexpr std::array<std::string_view, 4> names{"mean", "variance", "scale", "shift"};
  for (std::size_t index = 1; index < inputs.size(); ++index)
    require_vector(names[index - 1], inputs[index].shape, shape[1]);
  return inputs[0];
}

host_tensor evaluate(const batch_norm& operation, tensors inputs, const value_type& result) {
  const std::int64_t area = axes_between(result.shape, 2).count();
  std::vector<double> numbers = inputs[0].reals();
  for (std::int64_t plane = 0; plane < std::ssize(numbers) / area; ++plane) {
    const std::int64_t feature = plane % result.shape[1];
    const double mean = inputs[1].real(feature);
    const double deviation = std::sqrt(inputs[2].real(feature) + operation.epsilon);
    const double scale = inputs.size() > 3 ? inputs[3].real(feature) : 1;
    const double shift = inputs.size() > 4 ? inputs[4].real(feature) : 0;
    for (double& x : std::span(numbers).subspan(plane * area, area))
      x = (x - mean) / deviation * scale + shift;
  }
  return host_tensor::from_reals(result.type, result.shape, numbers);
}

// x * factor + offset, so that constant statistics fold into two vectors.
value expand(const batch_norm& operation, composer& graph, values inputs) {
  using enum eltwise_mode;
  const auto wide = [&](std::size_t index) { return graph.converted(inputs[index], data_types::f32); };
  const value variance = graph.apply(sum, wide(2), graph.scalar(data_types::f32, operation.epsilon));
  const value deviation = graph.apply(activation_func::sqrt, variance);
  const value factor = inputs.size() > 3 ? graph.apply(div, wide(3), deviation)
                                         : graph.apply(activation_func::reciprocal, deviation);
  const value centre = graph.apply(prod, wide(1), factor);
  const value offset =
      inputs.size() > 4 ? graph.apply(sub, wide(4), centre) : graph.apply(activation_func::negative, centre);

  const std::size_t rank = graph.shape(inputs[0]).rank();
  const value scaled = graph.apply(prod, wide(0), graph.along_features(factor, rank));
  return graph.converted(graph.apply(sum, scaled, graph.along_features(offset, rank)), graph.type(inputs[0]));
}

}  // namespace clinfer::ops::rules
