// The primitives that slide a window over space.
#include <algorithm>
#include <limits>
#include <numeric>

#include "ops/functions.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"
#include "ops/window.hpp"

namespace clinfer::ops::rules {
namespace {

tensor output_shape(std::int64_t batches, std::int64_t features, std::span<const window_axis> window) {
  std::vector<std::int64_t> dimensions{batches, features};
  for (const window_axis& axis : window) dimensions.push_back(axis.output);
  return make_shape(dimensions);
}

std::int64_t area_of(const tensor& shape) {
  return axes_between(shape, 2).count();
}

bool covers_all(const window_axis& axis) {
  return axis.size == axis.input && axis.pad == 0 && axis.pad_end == 0 &&
         (axis.dilation == 1 || axis.size == 1);
}

// What a window gives before it has met an element.
double start_of(pooling_mode mode) {
  return mode == pooling_mode::max ? -std::numeric_limits<double>::infinity() : 0;
}

}  // namespace

// convolution

value_type infer(const convolution& operation, types inputs) {
  require_floats<unsupported>("convolution", inputs);
  const tensor& data = inputs[0].shape;
  const tensor& weights = inputs[1].shape;
  const std::vector<window_axis> window = window_of(operation, data, weights);
  const std::int64_t groups = operation.groups;
  require(groups > 0, "the number of groups is {}, but should be at least 1", groups);
  require(data[1] % groups == 0 && weights[0] % groups == 0,
          "{} groups should divide both the {} input and the {} output features", groups, data[1],
          weights[0]);
  require(data[1] / groups == weights[1],
          "the weights {} expect {} features a group, but the input {} has {} (groups: {})", weights,
          weights[1], data, data[1] / groups, groups);
  if (inputs.size() == 3) require_vector("bias", inputs[2].shape, weights[0]);
  return {inputs[0].type, output_shape(data[0], weights[0], window)};
}

host_tensor evaluate(const convolution& operation, tensors inputs, const value_type& result) {
  const std::vector<window_axis> window = window_of(operation, inputs[0].shape(), inputs[1].shape());
  const std::int64_t features = inputs[1].shape()[1];
  const std::int64_t outputs = result.shape[1];
  const std::int64_t group_outputs = outputs / operation.groups;
  const std::int64_t input_area = area_of(inputs[0].shape());
  const std::int64_t window_area = area_of(inputs[1].shape());
  const std::int64_t output_area = area_of(result.shape);
  const std::vector<double> data = inputs[0].reals();
  const std::vector<double> weights = inputs[1].reals();
  const std::vector<double> bias = inputs.size() == 3 ? inputs[2].reals() : std::vector<double>(outputs);

  host_tensor output(result.type, result.shape);
  for (std::int64_t position = 0; position < output_area; ++position) {
    const std::vector<tap> taps = taps_on_input(window, position);
    // What the window sees, in the order of one output's weights. Padding stays 0.
    std::vector<double> patch(features * window_area);
    // Batch item by batch item, each with its groups.
    for (std::int64_t group = 0; group < result.shape[0] * operation.groups; ++group) {
      for (std::int64_t feature = 0; feature < features; ++feature) {
        for (const auto [place, source] : taps) {
          patch[feature * window_area + place] = data[(group * features + feature) * input_area + source];
        }
      }
      for (std::int64_t plane = group * group_outputs; plane < (group + 1) * group_outputs; ++plane) {
        const std::int64_t filter = plane % outputs;
        const double sum = std::transform_reduce(patch.begin(), patch.end(),
                                                 weights.begin() + filter * std::ssize(patch), bias[filter]);
        output.set_real(plane * output_area + position, sum);
      }
    }
  }
  return output;
}

std::optional<value> expand(const convolution& operation, composer& graph, values inputs) {
  const value_type result = infer(operation, graph.descriptions(inputs));
  if (inputs.size() == 3) {
    const value product = graph.add(operation, {inputs[0], inputs[1]});
    const value bias = graph.along_features(inputs[2], result.shape.rank());
    return graph.converted(graph.apply(eltwise_mode::sum, product, bias), result.type);
  }
  if (graph.shape(inputs[0]).count() == 0) return graph.filled(result, 0);
  return std::nullopt;
}

// pooling

value_type infer(const pooling& operation, types inputs) {
  require_floats<unsupported>("pooling", inputs);
  const auto& [type, shape] = inputs[0];
  return {type, output_shape(shape.batch(), shape.feature(), window_of(operation, shape))};
}

host_tensor evaluate(const pooling& operation, tensors inputs, const value_type& result) {
  const std::vector<window_axis> window = window_of(operation, inputs[0].shape());
  const std::int64_t input_area = area_of(inputs[0].shape());
  const std::int64_t output_area = area_of(result.shape);
  const bool is_max = operation.mode == pooling_mode::max;
  const auto combine = row_of(is_max ? eltwise_mode::max : eltwise_mode::sum).on_reals;
  const std::vector<double> data = inputs[0].reals();

  host_tensor output(result.type, result.shape);
  for (std::int64_t position = 0; position < output_area; ++position) {
    const std::vector<tap> taps = taps_on_input(window, position);
    const std::int64_t counted =
        operation.mode == pooling_mode::average ? taps_within_padding(window, position) : std::ssize(taps);
    for (std::int64_t plane = 0; plane < result.shape[0] * result.shape[1]; ++plane) {
      double total = start_of(operation.mode);
      for (const tap& each : taps) total = combine(total, data[plane * input_area + each.source], 0);
      output.set_real(plane * output_area + position, is_max ? total : total / static_cast<double>(counted));
    }
  }
  return output;
}

std::optional<value> expand(const pooling& operation, composer& graph, values inputs) {
  const tensor shape = graph.shape(inputs[0]);
  const std::vector<window_axis> window = window_of(operation, shape);
  if (std::ranges::all_of(window, covers_all)) {
    reduce global{.mode = operation.mode == pooling_mode::max ? reduce_mode::max : reduce_mode::mean,
                  .axes = std::vector<std::int64_t>(window.size())};
    std::iota(global.axes.begin(), global.axes.end(), 2);
    return graph.add(global, {inputs[0]});
  }
  if (shape.count() != 0) return std::nullopt;
  const bool counts_nothing = operation.mode == pooling_mode::average_no_padding;
  return graph.filled(infer(operation, graph.descriptions(inputs)),
                      counts_nothing ? std::numeric_limits<double>::quiet_NaN() : start_of(operation.mode));
}

}  // namespace clinfer::ops::rules
