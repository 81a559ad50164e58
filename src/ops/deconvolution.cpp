// The transposes of convolution and pooling.
#include "ops/deconvolution.hpp"

#include <algorithm>

#include "core/checked.hpp"
#include "core/utility.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"
#include "ops/window.hpp"

namespace clinfer::ops {
namespace {

// Input i and tap t add to the uncut result at i * stride + t * dilation. So the result at q * stride + phase
// reads the inputs q - lag for which lag * stride + phase is a multiple of the dilation.
struct phase_window {
  explicit phase_window(const window_axis& axis)
      : longest_lag((axis.size - 1) * axis.dilation / axis.stride),
        dilation(axis.stride == 1 ? axis.dilation : 1) {}
  std::int64_t size() const { return longest_lag / dilation + 1; }

  std::int64_t longest_lag;
  std::int64_t dilation;
};

void check_groups(const deconvolution& operation, const tensor& weights) {
  require_at_least("number of groups", operation.groups, 1);
  require(weights[0] % operation.groups == 0, "{} groups should divide the {} input features",
          operation.groups, weights[0]);
}

value arrange_phases(const deconvolution& operation, value weights) {
  const tensor shape = weights.shape();
  const std::vector<window_axis> window = window_of(operation, shape);
  check_groups(operation, shape);
  const std::int64_t features = shape[0] / operation.groups;
  const std::int64_t outputs = checked_product(shape[1], operation.groups);
  const std::size_t count = window.size();
  const tensor taps = axes_between(shape, 2);
  const composer graph = weights.graph();

  // The axes are: output, phases..., feature, taps...
  std::vector operands{weights.reshaped({operation.groups, features, shape[1], taps.count()})
                           .then(permute{{0, 2, 1, 3}})
                           .reshaped(joined({{outputs}, ones(count), {features}, taps}))};
  value is_used = graph.scalar(data_types::boolean, 1);
  for (std::size_t index = 0; index < count; ++index) {
    const window_axis& axis = window[index];
    const phase_window phases(axis);
    tensor table = line_shape(axis.stride, 1 + index, 2 * count + 2);
    table[count + 2 + index] = phases.size();
    operands.push_back(graph.table(data_types::i32, table, [&](std::int64_t place) {
      const std::int64_t lag = phases.longest_lag - place % phases.size() * phases.dilation;
      const std::int64_t offset = lag * axis.stride + place / phases.size();
      return offset % axis.dilation == 0 && offset / axis.dilation < axis.size ? offset / axis.dilation : -1;
    }));
    is_used = is_used & (operands.back() >= 0);
  }
  const value arranged = where(is_used, graph.add(take{axis_range(count + 2, 2 * count + 2)}, operands), 0);
  return arranged.reshaped(joined(
      {{axes_between(arranged.shape(), 0, count + 1).count()}, axes_between(arranged.shape(), count + 1)}));
}

value convolve_phases(const deconvolution& operation, value data, value phases, const tensor& weights,
                      std::optional<value> bias) {
  const std::vector<window_axis> window = window_of(operation, data.shape(), weights);
  const auto count = std::ssize(window);
  convolution product{.groups = operation.groups};
  crop wanted{.axes = axis_range(2, data.rank())};
  permute interleaving{{0, 1}};
  tensor strides = ones(window.size());
  for (std::int64_t index = 0; index < count; ++index) {
    const window_axis& axis = window[index];
    const phase_window reach(axis);
    const std::int64_t skipped = std::min(axis.pad / axis.stride, reach.longest_lag);
    product.pad.push_back(reach.longest_lag - skipped);
    product.pad_end.push_back(
        std::max<std::int64_t>(divide_up(axis.pad + axis.input, axis.stride) - axis.output, 0));
    product.dilation.push_back(reach.dilation);
    wanted.starts.push_back(axis.pad - skipped * axis.stride);
    wanted.ends.push_back(wanted.starts.back() + axis.input);
    interleaving.order.insert(interleaving.order.end(), {2 + count + index, 2 + index});
    strides[index] = axis.stride;
  }
  const tensor outer{data.size(0), weights[1] * operation.groups};
  std::vector operands{data, phases};
  if (bias)
    operands.push_back(bias->reshaped({outer[1], 1})
                           .then(broadcast{{outer[1], strides.count()}})
                           .reshaped({phases.size(0)}));
  value result = data.graph().add(product, operands);
  if (strides.count() > 1) {
    const tensor space = axes_between(result.shape(), 2);
    tensor whole = space;
    for (std::size_t axis = 0; axis < space.rank(); ++axis) whole[axis] *= strides[axis];
    result =
        result.reshaped(joined({outer, strides, space})).then(interleaving).reshaped(joined({outer, whole}));
  }
  return result.then(wanted);
}

tensor result_space(std::span<const window_axis> window) {
  tensor space = ones(window.size());
  for (std::size_t axis = 0; axis < window.size(); ++axis) space[axis] = window[axis].input;
  return space;
}

// The weights of a deconvolution that spreads one feature over a pooling's window.
tensor unpooling_weights(const std::vector<std::int64_t>& size, const tensor& input) {
  require(size.size() + 2 == input.rank(),
          "the window's size is {}, but should have an entry for each spatial axis of {}", list_text(size),
          input);
  return joined({{1, 1}, make_shape(size)});
}

}  // namespace

builder::value phase_weights(const deconvolution& operation, builder& graph, builder::value weights) {
  return arrange_phases(operation, {graph, weights}).id();
}

builder::value deconvolve(const deconvolution& operation, builder& graph, builder::value data,
                          builder::value phases, const tensor& weights, std::optional<builder::value> bias) {
  return convolve_phases(operation, {graph, data}, {graph, phases}, weights,
                         bias ? std::optional(value(graph, *bias)) : std::nullopt)
      .id();
}

namespace rules {

// deconvolution

value_type infer(const deconvolution& operation, types inputs) {
  require_floats<unsupported>("deconvolution", inputs);
  const tensor& data = inputs[0].shape;
  const tensor& weights = inputs[1].shape;
  const std::vector<window_axis> window = window_of(operation, data, weights);
  require(data[1] == weights[0], "the weights {} expect {} features, but the input {} has {}", weights,
          weights[0], data, data[1]);
  check_groups(operation, weights);
  const std::int64_t outputs = checked_product(weights[1], operation.groups);
  if (inputs.size() == 3) require_vector("bias", inputs[2].shape, outputs);
  return {inputs[0].type, joined({{data[0], outputs}, result_space(window)})};
}

host_tensor evaluate(const deconvolution& operation, tensors inputs, const value_type& result) {
  const std::vector<window_axis> window = window_of(operation, inputs[0].shape(), inputs[1].shape());
  const std::int64_t features = inputs[1].shape()[0];
  const std::int64_t group_outputs = inputs[1].shape()[1];
  const std::int64_t input_area = axes_between(inputs[0].shape(), 2).count();
  const std::int64_t window_area = axes_between(inputs[1].shape(), 2).count();
  const std::int64_t output_area = axes_between(result.shape, 2).count();
  const std::vector<double> data = inputs[0].reals();
  const std::vector<double> weights = inputs[1].reals();
  std::vector<double> sums(result.shape.count());
  if (inputs.size() == 3)
    sums = stretched(inputs[2].with_shape(line_shape(result.shape[1], 1, result.shape.rank())), result.shape)
               .reals();

  for (std::int64_t position = 0; position < input_area; ++position) {
    const std::vector<tap> taps = taps_on_input(window, position);
    for (std::int64_t plane = 0; plane < result.shape[0] * features; ++plane) {
      const std::int64_t group = plane / (features / operation.groups);  // Counted through all batch items.
      for (std::int64_t output = 0; output < group_outputs; ++output) {
        const std::int64_t filter = plane % features * group_outputs + output;
        for (const auto [place, target] : taps) {
          sums[(group * group_outputs + output) * output_area + target] +=
              data[plane * input_area + position] * weights[filter * window_area + place];
        }
      }
    }
  }
  return host_tensor::from_reals(result.type, result.shape, sums);
}

value expand(const deconvolution& operation, composer& /*graph*/, values inputs) {
  return convolve_phases(operation, inputs[0], arrange_phases(operation, inputs[1]), inputs[1].shape(),
                         inputs.size() == 3 ? std::optional(inputs[2]) : std::nullopt);
}

// max_unpooling

void bind(max_unpooling& operation, tensors inputs) {
  bind_attributes(inputs, {{"dimensions", &operation.dimensions}});
}

value expand(const max_unpooling& operation, composer& graph, values inputs) {
  const tensor shape = inputs[0].shape();
  require_shape("indices", inputs[1].shape(), shape);
  tensor result = make_shape(operation.dimensions);
  if (operation.dimensions.empty()) {
    const deconvolution spreading{operation.stride, operation.pad, operation.pad_end};
    const std::vector<window_axis> window =
        window_of(spreading, shape, unpooling_weights(operation.size, shape));
    result = joined({axes_between(shape, 0, 2), result_space(window)});
  }
  require_rank("result", result, shape.rank());
  // The spare element at the end takes the negative indices.
  const value zeros = graph.filled({inputs[0].type(), {checked_sum(result.count(), 1)}}, 0);
  if (const std::optional<host_tensor> known = inputs[1].known()) {
    require(std::ranges::count(known->integers(), result.count()) == 0, "index {} is out of range for {}",
            result.count(), result);
  }
  const tensor flat{shape.count()};
  const value targets = larger(inputs[1], -1).reshaped(flat);
  return graph.add(scatter{}, {zeros, targets, inputs[0].reshaped(flat)})
      .sliced(0, 0, result.count())
      .reshaped(result);
}

// average_unpooling

value expand(const average_unpooling& operation, composer& graph, values inputs) {
  require_floats("average_unpooling", descriptions(inputs));
  const tensor shape = inputs[0].shape();
  const tensor window = unpooling_weights(operation.size, shape);
  const deconvolution spreading{.stride = operation.stride,
                                .pad = operation.pad,
                                .pad_end = operation.pad_end,
                                .output_padding = operation.output_padding};
  const tensor outer = axes_between(shape, 0, 2);
  const value planes = inputs[0].reshaped(joined({{outer.count(), 1}, axes_between(shape, 2)}));
  const value shares = planes.to(data_types::f32) / window.count();
  const value result = graph.add(spreading, {shares, graph.filled({data_types::f32, window}, 1)});
  return result.to(inputs[0].type()).reshaped(joined({outer, axes_between(result.shape(), 2)}));
}

}  // namespace rules
}  // namespace clinfer::ops
