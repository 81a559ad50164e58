#include "passes/quantised_weights.hpp"

#include <algorithm>
#include <array>

#include "ops/operands.hpp"

namespace clinfer::passes {
namespace {

// A scale or a zero point in the rank of its integers, if it fits them.
std::optional<host_tensor> spread(const node& parameter, const tensor& integers, std::int64_t axis) {
  const host_tensor* values = parameter.constant();
  const auto rank = static_cast<std::int64_t>(integers.rank());
  if (values == nullptr || values->shape().rank() > integers.rank()) return std::nullopt;
  tensor shape = ops::joined({ops::ones(integers.rank() - values->shape().rank()), values->shape()});
  if (values->shape().rank() == 1 && values->count() != 1) {
    if (axis < -rank || axis >= rank) return std::nullopt;
    shape = ops::line_shape(values->count(), ops::resolve_axis(axis, integers.rank()), integers.rank());
  }
  return ops::broadcasts_to(shape, integers) ? std::optional(values->with_shape(shape)) : std::nullopt;
}

}  // namespace

bool quantised_weights::varies_only_along(std::size_t axis) const {
  return scale.count() == scale.shape()[axis] && zero_point.count() == zero_point.shape()[axis];
}

std::optional<quantised_weights> as_quantised_weights(const graph& network, const node& which) {
  const auto* operation = which.as<dequantize>();
  if (operation == nullptr || operation->block_size != 0 || which.inputs.size() < 2 ||
      which.inputs.size() > 3)
    return std::nullopt;
  const host_tensor* integers = network[which.inputs[0]].constant();
  if (integers == nullptr || !ops::is_byte(integers->type()) || integers->shape().rank() < 2 ||
      integers->count() == 0)
    return std::nullopt;
  const tensor& shape = integers->shape();
  const auto scale = spread(network[which.inputs[1]], shape, operation->axis);
  const auto zero_point = which.inputs.size() == 3 ? spread(network[which.inputs[2]], shape, operation->axis)
                                                   : host_tensor(integers->type(), ops::ones(shape.rank()));
  if (!scale || !zero_point || !ops::is_float(scale->type()) || zero_point->type() != integers->type())
    return std::nullopt;
  return quantised_weights{*integers, *scale, *zero_point};
}

std::optional<host_tensor> value_of(const graph& network, node_id id) {
  if (const host_tensor* values = network[id].constant()) return *values;
  const auto weights = as_quantised_weights(network, network[id]);
  if (!weights) return std::nullopt;
  return ops::evaluate(dequantize{}, std::array{weights->integers, weights->scale, weights->zero_point});
}

node_id add_dequantize(graph& network, const quantised_weights& weights,
                       const std::vector<std::string>& labels) {
  return network.add({dequantize{},
                      {network.add_constant(weights.integers, labels), network.add_constant(weights.scale),
                       network.add_constant(weights.zero_point)},
                      labels});
}

host_tensor as_signed(const host_tensor& bytes) {
  if (bytes.type() == data_types::i8) return bytes;
  host_tensor result(data_types::i8, bytes.shape());
  std::ranges::transform(bytes.bytes(), result.bytes().begin(),
                         [](std::byte level) { return level ^ std::byte{0x80}; });
  return result;
}

quantised_weights as_signed(const quantised_weights& weights) {
  quantised_weights result{as_signed(weights.integers), weights.scale, as_signed(weights.zero_point)};
  if (std::ranges::count(result.zero_point.integers(), 0) == result.zero_point.count()) return result;
  const host_tensor centred = ops::evaluate(
      eltwise{eltwise_mode::sub},
      std::array{result.integers.converted(data_types::i32), result.zero_point.converted(data_types::i32)});
  const auto [lowest, highest] = std::ranges::minmax(centred.elements<const std::int32_t>());
  if (lowest < -128 || highest > 127) return result;
  return {centred.converted(data_types::i8), weights.scale, {data_types::i8, result.zero_point.shape()}};
}

host_tensor compacted(const host_tensor& values) {
  host_tensor result = values;
  for (std::size_t axis = values.shape().rank(); axis-- > 0;) {
    if (result.shape()[axis] <= 1) continue;
    const host_tensor first =
        ops::evaluate(crop{{0}, {1}, {static_cast<std::int64_t>(axis)}}, std::array{result});
    if (std::ranges::equal(ops::stretched(first, result.shape()).bytes(), result.bytes())) result = first;
  }
  return result;
}

}  // namespace clinfer::passes
