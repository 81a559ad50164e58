// The primitives that slide a window over space.
#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "core/utility.hpp"
#include "ops/functions.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"
#include "ops/window.hpp"

namespace clinfer::ops::rules {
namespace {

extents output_shape(extent batches, extent features, std::span<const window_axis> window) {
  std::vector<extent> dimensions{batches, features};
  for (const window_axis& axis : window) dimensions.push_back(axis.output);
  return make_shape(dimensions);
}

extent area_of(const extents& shape) {
  return axes_between(shape, 2).count();
}

bool covers_all(const window_axis& axis) {
  return axis.pad == 0 && axis.pad_end == 0 && axis.size == axis.input &&
         (axis.dilation == 1 || axis.size == 1);
}

// What a window gives before it has met an element.
double start_of(pooling_mode mode) {
  return mode == pooling_mode::max ? -infinity : 0;
}

// Windows laid out in full: each spatial axis becomes an axis of outputs and an axis of taps. The compiler
// fuses the lookup into the reduction over the taps, so they are never stored.
class unfolding {
 public:
  // The window's axes start at `first_axis`.
  unfolding(value data, std::size_t first_axis, std::vector<window_axis> window)
      : data_(data), first_(first_axis), window_(std::move(window)) {}

  std::vector<std::int64_t> tap_axes() const {
    std::vector<std::int64_t> axes(window_.size());
    for (std::size_t index = 0; index < window_.size(); ++index)
      axes[index] = static_cast<std::int64_t>(first_ + 2 * index + 1);
    return axes;
  }

  // The data itself, with tap axes of size 1.
  value spread() const { return data_.then(unsqueeze{tap_axes()}); }

  // Where each tap falls along one axis. One that misses the input repeats the nearest that does not, or is
  // -1.
  value sources(std::size_t index) const {
    return by_tap(
        index, data_types::i64, [](const window_axis& axis, std::int64_t origin, std::int64_t step) {
          const std::int64_t first = origin < 0 ? divide_up(-origin, axis.dilation) : 0;
          const std::int64_t end = std::min(axis.size, divide_up(axis.input - origin, axis.dilation));
          return first < end ? origin + std::clamp(step, first, end - 1) * axis.dilation : -1;
        });
  }

  value elements() const {
    take lookup;
    std::vector operands{spread()};
    for (std::size_t index = 0; index < window_.size(); ++index) {
      lookup.axes.push_back(static_cast<std::int64_t>(first_ + 2 * index));
      operands.push_back(sources(index));
    }
    return data_.graph().add(lookup, operands);
  }

  // Adds up terms of the elements, leaving out the padding.
  value sum(value terms) const {
    for (std::size_t index = 0; index < window_.size(); ++index) {
      const value is_inside =
          by_tap(index, data_types::boolean,
                 [](const window_axis& axis, std::int64_t origin, std::int64_t step) -> std::int64_t {
                   return 0 <= origin + step * axis.dilation && origin + step * axis.dilation < axis.input;
                 });
      terms = where(is_inside, terms, 0);
    }
    return terms.reduced(reduce_mode::sum, tap_axes());
  }

 private:
  value by_tap(std::size_t index, data_types type,
               std::int64_t (*element)(const window_axis&, std::int64_t origin, std::int64_t step)) const {
    const window_axis& axis = window_[index];
    extents shape = line_shape(axis.output, first_ + 2 * index, data_.rank() + window_.size());
    shape[first_ + 2 * index + 1] = axis.size;
    const auto rule = [element, stride = axis.stride, dilation = axis.dilation](auto sizes,
                                                                                std::int64_t place) {
      const window_axis known{.input = sizes[0], .size = sizes[1], .stride = stride, .dilation = dilation};
      return element(known, place / sizes[1] * stride - sizes[2], place % sizes[1]);
    };
    return data_.graph().table(type, shape, {axis.input, axis.size, axis.pad}, rule);
  }

  value data_;
  std::size_t first_;
  std::vector<window_axis> window_;
};

data_types convolution_type(const convolution& operation, types inputs) {
  if (!is_byte(inputs[0].type)) {
    require_floats<unsupported>("convolution", inputs);
    return inputs[0].type;
  }
  require_bytes("a convolution of 8-bit integers", inputs);
  require(inputs.size() == 2, "a convolution of 8-bit integers takes no bias");
  require(host_tensor::scalar(inputs[0].type, operation.pad_value).real(0) == operation.pad_value,
          "pad_value is {}, which {} cannot hold", operation.pad_value, inputs[0].type);
  return data_types::i32;
}

// Kernels pad floats with zeros alone.
value with_explicit_border(const convolution& operation, value data, value weights) {
  border frame{.value = operation.pad_value, .axes = axis_range(2, data.rank())};
  const std::vector<window_axis> window = window_of(operation, data.shape(), weights.shape());
  for (const window_axis& axis : window) frame.pads.push_back(axis.pad);
  for (const window_axis& axis : window) frame.pads.push_back(axis.pad_end);
  const convolution unpadded{
      .stride = operation.stride, .dilation = operation.dilation, .groups = operation.groups};
  return data.graph().add(unpadded, {data.then(frame), weights});
}

value power(value x, double exponent) {
  return apply(eltwise_mode::pow, x, exponent);
}

value lp_pooling(const pooling& operation, value data, const value_type& result) {
  if (data.shape().count() == 0) return data.graph().filled(result, 0);
  const unfolding windows(data, 2, window_of(operation, data.shape()));
  const value magnitudes = windows.elements().to(data_types::f32).then(activation_func::abs);
  return power(windows.sum(power(magnitudes, operation.p)), 1.0 / operation.p)
      .to(result.type)
      .reshaped(result.shape);
}

}  // namespace

// convolution

value_type infer(const convolution& operation, types inputs) {
  const data_types type = convolution_type(operation, inputs);
  const extents& data = inputs[0].shape;
  const extents& weights = inputs[1].shape;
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
  return {type, output_shape(data[0], weights[0], window)};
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
    // What the window sees, in the order of one output's weights.
    std::vector<double> patch(features * window_area, operation.pad_value);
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
        store_sum(output, plane * output_area + position, sum);
      }
    }
  }
  return output;
}

std::optional<value> expand(const convolution& operation, composer& graph, values inputs) {
  const value_type result = infer(operation, descriptions(inputs));
  if (inputs.size() == 3) {
    const value product = graph.add(operation, {inputs[0], inputs[1]});
    const value bias = inputs[2].along_features(result.shape.rank());
    return (product + bias).to(result.type);
  }
  const bool is_empty = inputs[0].shape().count() == 0;
  if (operation.pad_value != 0 && (is_float(result.type) || is_empty))
    return with_explicit_border(operation, inputs[0], inputs[1]);
  if (is_empty) return graph.filled(result, 0);
  return std::nullopt;
}

// pooling

value_type infer(const pooling& operation, types inputs) {
  const data_types type = inputs[0].type;
  const extents& shape = inputs[0].shape;
  if (operation.mode == pooling_mode::lp || !is_byte(type)) require_floats<unsupported>("pooling", inputs);
  require(operation.mode != pooling_mode::lp || operation.p > 0, "p is {}, but should be positive",
          operation.p);
  const bool averages_bytes = is_byte(type) && operation.mode != pooling_mode::max;
  return {averages_bytes ? data_types::f32 : type,
          output_shape(shape.batch(), shape.feature(), window_of(operation, shape))};
}

host_tensor evaluate(const pooling& operation, tensors inputs, const value_type& result) {
  if (operation.mode == pooling_mode::lp) {
    return evaluate_by([&](composer&, values data) { return lp_pooling(operation, data[0], result); },
                       inputs);
  }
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
  const value_type result = infer(operation, descriptions(inputs));
  if (operation.mode == pooling_mode::lp) return lp_pooling(operation, inputs[0], result);
  const extents shape = inputs[0].shape();
  const std::vector<window_axis> window = window_of(operation, shape);
  if (std::ranges::all_of(window, covers_all)) {
    const reduce_mode mode = operation.mode == pooling_mode::max ? reduce_mode::max : reduce_mode::mean;
    const value data = is_byte(inputs[0].type()) ? inputs[0].to(data_types::f32) : inputs[0];
    return data.reduced(mode, axis_range(2, shape.rank())).to(result.type);
  }
  if (shape.count() != 0) return std::nullopt;
  const bool counts_nothing = operation.mode == pooling_mode::average_no_padding;
  return graph.filled(result, counts_nothing ? not_a_number : start_of(operation.mode));
}

// pooling_indices

value_type infer(const pooling_indices& operation, types inputs) {
  require(operation.window.mode == pooling_mode::max, "only max pooling has indices");
  return {data_types::i64, infer(operation.window, inputs).shape};
}

value expand(const pooling_indices& operation, composer& graph, values inputs) {
  const value_type result = infer(operation, descriptions(inputs));
  const extents shape = inputs[0].shape();
  if (shape.count() == 0) return graph.filled(result, -1);
  const std::vector<window_axis> window = window_of(operation.window, shape);
  const unfolding windows(inputs[0], 2, window);
  const std::vector<std::int64_t> tap_axes = windows.tap_axes();
  value best = windows.elements().then(arg_reduce{.axes = tap_axes});

  value place = graph.counting(data_types::i64, joined({{shape[0], shape[1]}, ones(2 * window.size())})) *
                area_of(shape);
  value is_found = graph.scalar(data_types::boolean, 1);
  for (std::size_t index = window.size(); index-- > 0;) {
    const value source =
        graph.add(take{{tap_axes[index]}}, {windows.sources(index), best % window[index].size});
    const extents faster =
        operation.column_major ? axes_between(shape, 2, 2 + index) : axes_between(shape, 3 + index);
    place = place + source * faster.count();
    is_found = is_found & (source >= 0);
    best = best / window[index].size;
  }
  return where(is_found, place, -1).reshaped(result.shape);
}

// lrn

value expand(const lrn& operation, composer& /*graph*/, values inputs) {
  require_floats("lrn", descriptions(inputs));
  const extents shape = inputs[0].shape();
  require(shape.rank() > 1, "the input has shape {}, but needs a batch and a feature axis", shape);
  require_at_least("size", operation.size, 1);
  const bool is_across = operation.region == lrn_region::across_channels;
  const std::size_t count = is_across ? 1 : shape.rank() - 2;
  const pooling neighbours{.size = std::vector(count, operation.size),
                           .pad = std::vector(count, (operation.size - 1) / 2),
                           .pad_end = std::vector(count, operation.size / 2)};
  if (shape.count() == 0) return inputs[0];
  const unfolding windows(inputs[0], is_across ? 1 : 2,
                          window_of(neighbours, is_across ? extents{1, 1, shape[1]} : shape));
  const value squares = windows.sum(windows.elements().to(data_types::f32).then(activation_func::square));
  const double weight = operation.alpha / static_cast<double>(tensor(neighbours.size).count());
  return (power(squares * weight + operation.k, -operation.beta) * windows.spread())
      .to(inputs[0].type())
      .reshaped(shape);
}

}  // namespace clinfer::ops::rules
