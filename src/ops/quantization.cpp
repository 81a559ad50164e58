// Between floats and levels, and the products of levels that have zero points.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/operands.hpp"
#include "ops/rules.hpp"
#include "ops/window.hpp"

namespace clinfer::ops::rules {
namespace {

// A scale or a zero point, in a shape that broadcasts to the data's.
value spread_over(const extents& data, std::string_view what, value parameter, std::int64_t axis,
                  std::int64_t block_size) {
  const extents shape = parameter.shape();
  require_at_least("block_size", block_size, 0);
  if (shape.count() == 1 && shape.rank() <= 1) return parameter.reshaped({});
  if (block_size != 0) {
    const std::size_t blocked = resolve_axis(axis, data.rank());
    extents expected = data;
    expected[blocked] = data[blocked] == 0 ? extent(0) : (data[blocked] - 1) / block_size + 1;
    require_shape(what, shape, expected);
    const value blocks = parameter.graph().table(
        data_types::i64, {data[blocked]}, {}, [=](auto, std::int64_t place) { return place / block_size; });
    return parameter.graph().add(gather{axis}, {parameter, blocks});
  }
  if (shape.rank() != 1) {
    require_broadcast(what, shape, data);
    return parameter;
  }
  const std::size_t along = resolve_axis(axis, data.rank());
  require_vector(what, shape, data[along]);
  return parameter.reshaped(line_shape(shape[0], along, data.rank()));
}

void require_zero_point_of(data_types levels, value zero_point) {
  require(zero_point.type() == levels, "the zero point is {}, but the levels are {}", zero_point.type(),
          levels);
}

bool is_known_zero(value operand) {
  const std::optional<host_tensor> known = operand.known();
  return known && std::ranges::count(known->integers(), 0) == known->count();
}

value quantised(const quantize& operation, values inputs) {
  const auto spread = [&](std::string_view what, value parameter) {
    return spread_over(inputs[0].shape(), what, parameter.to(data_types::f32), operation.axis,
                       operation.block_size);
  };
  require_floats("a scale", descriptions(inputs.subspan(1, 1)));
  value levels = inputs[0].to(data_types::f32) / spread("scale", inputs[1]);
  if (inputs.size() == 3) {
    require_zero_point_of(operation.data_type, inputs[2]);
    const value zero_point = spread("zero point", inputs[2]);
    // An odd zero point would send halves the other way, were it added first.
    if (!is_known_zero(zero_point)) levels = levels.then(activation_func::round) + zero_point;
  }
  return levels.then(quantize{operation.data_type});
}

// The zero point of operand `index`, in i32, unless it is absent or known to be 0.
std::optional<value> zero_point_of(values inputs, std::size_t index) {
  if (inputs.size() <= 2 + index) return std::nullopt;
  const value zero_point = inputs[2 + index];
  require_zero_point_of(inputs[index].type(), zero_point);
  if (is_known_zero(zero_point)) return std::nullopt;
  return (zero_point.shape().count() == 1 ? zero_point.reshaped({}) : zero_point).to(data_types::i32);
}

// Stretched first, so that the product's own kernel can compute all of it.
value corrected(value product, value zero_point, value sums) {
  require_broadcast("zero point", zero_point.shape(), product.shape());
  return product - zero_point.stretched(product.shape()) * sums;
}

// For each output and position, the sum of the weights that do not fall on padding.
value weights_on_input(const convolution& operation, const extents& data, value weights) {
  const composer graph = weights.graph();
  const value by_tap = weights.to(data_types::i32).reduced(reduce_mode::sum, {1});
  const std::vector<window_axis> window = window_of(operation, data, weights.shape());
  if (std::ranges::all_of(window,
                          [](const window_axis& axis) { return axis.pad == 0 && axis.pad_end == 0; })) {
    return by_tap.reduced(reduce_mode::sum, axis_range(2, data.rank()))
        .reshaped(line_shape(weights.size(0), 1, data.rank()));
  }
  convolution ungrouped = operation;
  ungrouped.groups = 1;
  const value covered = graph.filled({data_types::f32, joined({{1, 1}, axes_between(data, 2)})}, 1);
  return graph.add(ungrouped, {covered, by_tap.to(data_types::f32)}).to(data_types::i32);
}

}  // namespace

// quantize

value_type infer(const quantize& operation, types inputs) {
  require(is_integer(operation.data_type) && data_type_traits::size_of(operation.data_type) <= 2,
          "levels are i8, u8, i16 or u16, not {}", operation.data_type);
  if (inputs.size() > 1) {
    require_numbers("quantize", inputs[0].type);
    return infer_by([&](composer&, values operands) { return quantised(operation, operands); }, inputs);
  }
  require_floats("quantize", inputs);
  return {operation.data_type, inputs[0].shape};
}

host_tensor evaluate(const quantize& operation, tensors inputs, const value_type& result) {
  if (inputs.size() > 1) {
    return evaluate_by([&](composer&, values operands) { return quantised(operation, operands); }, inputs);
  }
  std::vector<double> levels = inputs[0].reals();
  for (double& level : levels) level = std::nearbyint(level);
  return host_tensor::from_reals(result.type, result.shape, levels);
}

std::optional<value> expand(const quantize& operation, composer& /*graph*/, values inputs) {
  if (inputs.size() > 1) return quantised(operation, inputs);
  if (is_byte(operation.data_type)) return std::nullopt;
  return inputs[0].then(activation_func::round).to(operation.data_type);
}

// dequantize

value expand(const dequantize& operation, composer& /*graph*/, values inputs) {
  const data_types type = inputs[0].type();
  require(is_integer(type) && data_type_traits::size_of(type) <= 4,
          "dequantize takes integers of up to 32 bits, but got {}", type);
  require_floats("a scale", descriptions(inputs.subspan(1, 1)));
  const auto spread = [&](std::string_view what, value parameter) {
    return spread_over(inputs[0].shape(), what, parameter.to(data_types::f32), operation.axis,
                       operation.block_size);
  };
  value levels = inputs[0].to(data_types::f32);
  if (inputs.size() == 3) {
    require_zero_point_of(type, inputs[2]);
    const value zero_point = spread("zero point", inputs[2]);
    if (!is_known_zero(zero_point)) levels = levels - zero_point;
  }
  return (levels * spread("scale", inputs[1])).to(inputs[1].type());
}

// fake_quantize

value expand(const fake_quantize& operation, composer& /*graph*/, values inputs) {
  require_floats("fake_quantize", descriptions(inputs));
  require_at_least("levels", operation.levels, 2);
  for (const value end : inputs.subspan(1)) require_broadcast("range", end.shape(), inputs[0].shape());
  const auto wide = [&](std::size_t index) { return inputs[index].to(data_types::f32); };
  const value x = wide(0);
  const value low = wide(1);
  const value high = wide(2);
  const value output_low = wide(3);
  const value output_high = wide(4);
  const std::int64_t steps = operation.levels - 1;
  const value level = ((x - low) / (high - low) * steps).then(activation_func::round);
  const value between = level / steps * (output_high - output_low) + output_low;
  return where(x <= smaller(low, high), output_low, where(x > larger(low, high), output_high, between))
      .to(inputs[3].type());
}

// dynamic_quantize

value expand(const dynamic_quantize& operation, composer& graph, values inputs) {
  require_floats("dynamic_quantize", descriptions(inputs));
  const value x = inputs[0].to(data_types::f32);
  // One reduction finds how far the data reaches below zero, and above.
  const bool has_axes_to_spare = x.rank() > 0 && x.rank() < tensor::max_rank;
  const value both = (has_axes_to_spare ? x : x.reshaped({x.shape().count()})).then(unsqueeze{{0}});
  std::vector<std::int64_t> axes(both.rank() - 1);
  std::iota(axes.begin(), axes.end(), 1);
  const value signs = graph.counting(data_types::f32, line_shape(2, 0, both.rank())) * 2 - 1;
  const value reaches = larger((both * signs).reduced(reduce_mode::max, axes), 0);
  const value below = reaches.sliced(0, 0).reshaped({});
  const value range = reaches.sliced(0, 1).reshaped({}) + below;
  const value scale = where(equals(range, 0), 1, range / 255);
  if (operation.result == quantization_result::scale) return scale;
  const value zero_point = (below / scale).then(quantize{});
  if (operation.result == quantization_result::zero_point) return zero_point;
  return graph.add(quantize{}, {x, scale, zero_point});
}

// integer_convolution

value expand(const integer_convolution& operation, composer& graph, values inputs) {
  require_bytes("integer_convolution", descriptions(inputs));
  require(operation.window.pad_value == 0, "its padding is the zero point, and cannot be {}",
          operation.window.pad_value);
  const std::optional<value> data_zero = zero_point_of(inputs, 0);
  require(!data_zero || data_zero->rank() == 0, "the data has more than one zero point");
  const auto convolve = [&](value weights) {
    const value sums = graph.add(operation.window, {inputs[0], weights});
    if (!data_zero) return sums;
    return corrected(sums, *data_zero, weights_on_input(operation.window, inputs[0].shape(), weights));
  };
  const value sums = convolve(inputs[1]);
  const std::optional<value> weights_zero = zero_point_of(inputs, 1);
  if (!weights_zero) return sums;
  extents shape = inputs[1].shape();
  if (operation.window.groups == 1) shape[0] = 1;
  return corrected(sums, spread_over(sums.shape(), "zero point", *weights_zero, 1, 0),
                   convolve(graph.filled({data_types::i8, shape}, 1)));
}

// integer_gemm

value expand(const integer_gemm& operation, composer& graph, values inputs) {
  require_bytes("integer_gemm", descriptions(inputs));
  const gemm product{operation.transpose_a, operation.transpose_b};
  const extents result = infer(product, descriptions(inputs.first(2))).shape;
  const value a = as_matrix(inputs[0], operation.transpose_a, {1, inputs[0].size(0)});
  const value b = as_matrix(inputs[1], operation.transpose_b, {inputs[1].size(0), 1});
  const auto sums_along = [](value matrix, std::int64_t axis) {
    return matrix.to(data_types::i32).reduced(reduce_mode::sum, {axis});
  };
  value sums = graph.add(gemm{}, {a, b});
  std::optional<value> a_zero = zero_point_of(inputs, 0);
  if (a_zero) {
    if (a_zero->rank() == 1) a_zero = a_zero->then(unsqueeze{{1}});
    sums = corrected(sums, *a_zero, sums_along(b, -2));
  }
  if (const std::optional<value> b_zero = zero_point_of(inputs, 1)) {
    const value rows = sums_along(a, -1);
    sums = corrected(sums, *b_zero, a_zero ? rows - *a_zero * a.size(-1) : rows);
  }
  return sums.reshaped(result);
}

}  // namespace clinfer::ops::rules
