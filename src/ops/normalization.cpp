// Normalisations.
#include <algorithm>
#include <array>
#include <cmath>

#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

void require_epsilon(float epsilon) {
  require(epsilon >= 0, "epsilon is {}, but should be at least 0", epsilon);
}

void require_features(const extents& shape) {
  require(shape.rank() > 1, "the input has shape {}, but needs a batch and a feature axis", shape);
}

// The data as f32, after the checks that all normalisations share.
value checked_data(std::string_view name, values inputs, float epsilon) {
  require_floats(name, descriptions(inputs));
  require_epsilon(epsilon);
  return inputs[0].as_wide_float();
}

// `axes`, or else all from `first` on.
std::vector<std::int64_t> axes_or(const std::vector<std::int64_t>& axes, std::size_t first,
                                  const extents& shape) {
  if (!axes.empty()) return axes;
  require(shape.rank() > first, "the input has shape {}, but needs more than {} axes unless axes are given",
          shape, first);
  return axis_range(first, shape.rank());
}

value mean_square(value x, const std::vector<std::int64_t>& axes) {
  return x.then(activation_func::square).reduced(reduce_mode::mean, axes);
}

value centred(value x, const std::vector<std::int64_t>& axes) {
  return x - x.reduced(reduce_mode::mean, axes);
}

value with_unit_power(value x, const std::vector<std::int64_t>& axes, float epsilon) {
  return x / (mean_square(x, axes) + epsilon).then(activation_func::sqrt);
}

// x * scale + shift, as far as these are given.
value affine(value x, values parameters) {
  const extents shape = x.shape();
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    require_broadcast(index == 0 ? "scale" : "shift", parameters[index].shape(), shape);
    x = apply(index == 0 ? eltwise_mode::prod : eltwise_mode::sum, x, parameters[index]);
  }
  return x;
}

// The same, with vectors that run along the features.
value affine_by_feature(value x, values parameters) {
  std::vector<value> aligned(parameters.begin(), parameters.end());
  for (value& each : aligned) {
    if (each.rank() == 1 && x.rank() > 1) each = each.along_features(x.rank());
  }
  return affine(x, aligned);
}

}  // namespace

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
  const value x = inputs[0].as_wide_float();
  const value top = graph.add(reduce{.mode = reduce_mode::max, .axes = {operation.axis}}, {x});
  const value shifted = x - top;
  const value powers = shifted.then(activation_func::exp);
  const value sum = graph.add(reduce{.mode = reduce_mode::sum, .axes = {operation.axis}}, {powers});
  const value result = operation.logarithm ? shifted - sum.then(activation_func::log) : powers / sum;
  return result.to(inputs[0].type());
}

// batch_norm

value_type infer(const batch_norm& operation, types inputs) {
  require_floats("batch_norm", inputs);
  const extents& shape = inputs[0].shape;
  require_features(shape);
  require_epsilon(operation.epsilon);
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
  const auto wide = [&](std::size_t index) { return inputs[index].as_wide_float(); };
  const value variance = wide(2) + graph.scalar(data_types::f32, operation.epsilon);
  const value deviation = variance.then(activation_func::sqrt);
  const value factor = inputs.size() > 3 ? wide(3) / deviation : deviation.then(activation_func::reciprocal);
  const value centre = wide(1) * factor;
  const value offset = inputs.size() > 4 ? wide(4) - centre : centre.then(activation_func::negative);

  const std::size_t rank = inputs[0].shape().rank();
  const value product = wide(0) * factor.along_features(rank);
  return (product + offset.along_features(rank)).to(inputs[0].type());
}

// scale

value expand(const scale& /*operation*/, composer& /*graph*/, values inputs) {
  const data_types type = inputs[0].type();
  return affine_by_feature(inputs[0].to(widened(type)), inputs.subspan(1)).to(type);
}

// layer_norm

value expand(const layer_norm& operation, composer& /*graph*/, values inputs) {
  const value x = checked_data("layer_norm", inputs, operation.epsilon);
  const std::vector<std::int64_t> axes = axis_range(resolve_axis(operation.axis, x.rank()), x.rank());
  return affine(with_unit_power(centred(x, axes), axes, operation.epsilon), inputs.subspan(1))
      .to(inputs[0].type());
}

// rms_norm

value expand(const rms_norm& operation, composer& /*graph*/, values inputs) {
  const value x = checked_data("rms_norm", inputs, operation.epsilon);
  const std::vector<std::int64_t> axes = axis_range(resolve_axis(operation.axis, x.rank()), x.rank());
  return affine(with_unit_power(x, axes, operation.epsilon), inputs.subspan(1)).to(inputs[0].type());
}

// group_norm

value expand(const group_norm& operation, composer& graph, values inputs) {
  const extents shape = inputs[0].shape();
  require_features(shape);
  require_at_least("number of groups", operation.groups, 0);
  const extent groups = operation.groups == 0 ? std::max<extent>(shape[1], 1) : extent(operation.groups);
  require(shape[1] % groups == 0, "{} groups should divide the {} features", groups, shape[1]);
  // An axis is split only where it must be, since that may cost a copy.
  const extents grouped = groups == shape[1] && shape.rank() > 2
                              ? shape
                              : extents{shape[0], groups, shape[1] / groups, axes_between(shape, 2).count()};

  std::vector<value> operands{inputs[0].reshaped(grouped)};
  for (const value parameter : inputs.subspan(1)) {
    extents aligned = line_shape(groups, 1, grouped.rank());
    if (parameter.shape() != extents{groups}) {
      require_vector(operands.size() == 1 ? "scale" : "shift", parameter.shape(), shape[1]);
      aligned[2] = grouped[2];
    }
    operands.push_back(parameter.reshaped(aligned));
  }
  return graph.add(layer_norm{.axis = 2, .epsilon = operation.epsilon}, operands).reshaped(shape);
}

// mvn

value expand(const mvn& operation, composer& /*graph*/, values inputs) {
  const std::vector<std::int64_t> axes = axes_or(operation.axes, 2, inputs[0].shape());
  value x = centred(checked_data("mvn", inputs, operation.epsilon), axes);
  if (operation.normalize_variance) {
    x = operation.epsilon_inside_root
            ? with_unit_power(x, axes, operation.epsilon)
            : x / (mean_square(x, axes).then(activation_func::sqrt) + operation.epsilon);
  }
  return x.to(inputs[0].type());
}

// normalize

value expand(const normalize& operation, composer& /*graph*/, values inputs) {
  require(operation.p == 1 || operation.p == 2, "p is {}, but should be 1 or 2", operation.p);
  const value x = checked_data("normalize", inputs, operation.epsilon);
  const reduce_mode mode = operation.p == 1 ? reduce_mode::l1 : reduce_mode::sum_square;
  const value total = x.reduced(mode, axes_or(operation.axes, 1, x.shape())) + operation.epsilon;
  const value norm = operation.p == 1 ? total : total.then(activation_func::sqrt);
  return affine_by_feature(x / where(equals(norm, 0), infinity, norm), inputs.subspan(1))
      .to(inputs[0].type());
}

}  // namespace clinfer::ops::rules
