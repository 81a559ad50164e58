// OpenVINO writes quantised weights as a conversion, a subtraction and a product, and quantised activations
// as `fake_quantize`. Views and lookups may follow in any format.
#include "passes/keep_quantised.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/operands.hpp"
#include "passes/quantised_weights.hpp"

namespace clinfer::passes {
namespace {

host_tensor combined(eltwise_mode mode, const host_tensor& left, const host_tensor& right) {
  return ops::evaluate(eltwise{mode}, std::array{left, right});
}

bool is_filled_with(const host_tensor& values, double number) {
  return std::ranges::count(values.reals(), number) == values.count();
}

// As integers of this type, if all lie within `slack` of one.
std::optional<host_tensor> as_integers(const host_tensor& values, data_types type, double slack) {
  const host_tensor integers = ops::evaluate(quantize{type}, std::array{values});
  const auto is_near = [&](double value, double level) { return std::abs(value - level) <= slack; };
  return std::ranges::equal(values.reals(), integers.reals(), is_near) ? std::optional(integers)
                                                                       : std::nullopt;
}

std::optional<quantised_weights> converted(const graph& network, const node& current, data_types type) {
  const node& source = network[current.inputs[0]];
  if (auto weights = as_quantised_weights(network, source); weights && type == data_types::f32) {
    weights->scale = weights->scale.converted(type);
    return weights;
  }
  const host_tensor* integers = source.constant();
  if (integers == nullptr || !ops::is_byte(integers->type()) || !ops::is_float(type) ||
      integers->shape().rank() < 2)
    return std::nullopt;
  const tensor single = ops::ones(integers->shape().rank());
  return quantised_weights{
      *integers, host_tensor::scalar(type, 1).with_shape(single), {integers->type(), single}};
}

std::optional<quantised_weights> shifted_or_scaled(const graph& network, const node& current,
                                                   eltwise_mode mode) {
  auto weights = as_quantised_weights(network, network[current.inputs[0]]);
  if (!weights || current.inputs.size() != 2 || (mode != eltwise_mode::sub && mode != eltwise_mode::prod))
    return std::nullopt;
  const std::optional<host_tensor> operand = value_of(network, current.inputs[1]);
  if (!operand || operand->type() != weights->scale.type() || !is_filled_with(weights->scale, 1) ||
      !ops::broadcasts_to(operand->shape(), weights->integers.shape())) {
    return std::nullopt;
  }
  const host_tensor spread = combined(eltwise_mode::prod, weights->scale, *operand);
  if (mode == eltwise_mode::prod) return quantised_weights{weights->integers, spread, weights->zero_point};
  const auto zero_point = as_integers(spread, weights->integers.type(), 0);
  if (!zero_point || !is_filled_with(weights->zero_point, 0)) return std::nullopt;
  return quantised_weights{weights->integers, weights->scale, *zero_point};
}

std::optional<quantised_weights> viewed(const graph& network, const node& current) {
  const auto weights = as_quantised_weights(network, network[current.inputs[0]]);
  if (!weights) return std::nullopt;
  std::vector<host_tensor> bound;
  for (const node_id input : std::span(current.inputs).subspan(1)) {
    if (network[input].constant() == nullptr) return std::nullopt;
    bound.push_back(*network[input].constant());
  }
  const primitive operation = ops::bind(*current.operation(), bound);
  const auto seen = [&](const host_tensor& values) {
    return ops::evaluate(operation, std::array{ops::stretched(values, weights->integers.shape())});
  };
  const host_tensor integers = seen(weights->integers);
  if (integers.shape().rank() < 2) return std::nullopt;
  return quantised_weights{integers, compacted(seen(weights->scale)), compacted(seen(weights->zero_point))};
}

std::optional<quantised_weights> restated(const graph& network, const node& current) {
  if (const auto* conversion = current.as<reorder>()) {
    const bool only_converts = conversion->data_type && current.inputs.size() == 1;
    return only_converts ? converted(network, current, *conversion->data_type) : std::nullopt;
  }
  if (const auto* operation = current.as<eltwise>())
    return shifted_or_scaled(network, current, operation->mode);
  return current.is<reshape, permute, squeeze, unsqueeze>() ? viewed(network, current) : std::nullopt;
}

// Looks up integers. The scale is looked up even if there is only one, so that a wrong index still reads NaN.
std::optional<node_id> looked_up(graph& network, const node& current, const node_sink& add_folded) {
  const bool is_embedding = current.as<embedding>() != nullptr;
  if (current.inputs.size() != 2) return std::nullopt;
  const auto table = as_quantised_weights(network, network[current.inputs[is_embedding ? 1 : 0]]);
  if (!table || (is_embedding && table->integers.shape().rank() != 2)) return std::nullopt;
  const gather operation = is_embedding ? gather{0} : *current.as<gather>();
  const std::size_t axis = ops::resolve_axis(operation.axis, table->integers.shape().rank());
  std::vector<node_id> parts;
  for (const host_tensor& part : {table->integers, table->scale, table->zero_point}) {
    tensor shape = part.shape();
    shape[axis] = table->integers.shape()[axis];
    const node_id whole = network.add_constant(ops::stretched(part, shape));
    parts.push_back(add_folded({operation, {whole, current.inputs[is_embedding ? 0 : 1]}, current.labels}));
  }
  return add_folded({dequantize{-1}, parts, current.labels});
}

std::optional<node_id> really_quantised(graph& network, const node& current, const node_sink& add_folded) {
  const std::int64_t count = current.as<fake_quantize>()->levels;
  if (count < 2 || count > 256 || current.inputs.size() != 5) return std::nullopt;
  std::vector<host_tensor> ends;
  for (const node_id input : std::span(current.inputs).subspan(1)) {
    const host_tensor* end = network[input].constant();
    if (end == nullptr || !ops::is_float(end->type())) return std::nullopt;
    ends.push_back(compacted(end->converted(data_types::f32)));
  }
  const host_tensor steps = host_tensor::scalar(data_types::f32, static_cast<double>(count - 1));
  const host_tensor input_step =
      combined(eltwise_mode::div, combined(eltwise_mode::sub, ends[1], ends[0]), steps);
  const host_tensor output_step =
      combined(eltwise_mode::div, combined(eltwise_mode::sub, ends[3], ends[2]), steps);
  if (!std::ranges::all_of(input_step.reals(), [](double step) { return step > 0 && std::isfinite(step); }))
    return std::nullopt;

  const data_types type = network[current.inputs[3]].value.type;
  const auto apply = [&](eltwise_mode mode, node_id left, const host_tensor& right) {
    return add_folded({eltwise{mode}, {left, network.add_constant(right)}, current.labels});
  };
  node_id level = apply(eltwise_mode::div, apply(eltwise_mode::sub, current.inputs[0], ends[0]), input_step);
  if (count < 256) level = apply(eltwise_mode::min, level, steps);
  std::vector inputs{add_folded({quantize{}, {level}, current.labels}), network.add_constant(output_step)};
  // Quantisers put 0 on a level, but for the rounding of the range's ends.
  const host_tensor zero = combined(
      eltwise_mode::div, combined(eltwise_mode::sub, host_tensor(data_types::f32, {}), ends[2]), output_step);
  const auto zero_point = as_integers(zero, data_types::u8, 1e-3);
  if (zero_point) inputs.push_back(network.add_constant(compacted(*zero_point)));
  node_id result = add_folded({dequantize{-1}, inputs, current.labels});
  if (!zero_point) result = apply(eltwise_mode::sum, result, ends[2]);
  return type == data_types::f32 ? result : add_folded({reorder{type}, {result}, current.labels});
}

}  // namespace

std::optional<node_id> keep_quantised(graph& network, const node& current, const node_sink& add_folded) {
  if (current.inputs.empty()) return std::nullopt;
  if (current.as<fake_quantize>() != nullptr) return really_quantised(network, current, add_folded);
  if (current.is<gather, embedding>()) return looked_up(network, current, add_folded);
  if (const node& source = network[current.inputs[0]]; current.as<shape_of>() != nullptr &&
                                                       current.inputs.size() == 1 &&
                                                       as_quantised_weights(network, source)) {
    return add_folded({shape_of{}, {source.inputs[0]}, current.labels});
  }
  const std::optional<quantised_weights> weights = restated(network, current);
  return weights ? std::optional(add_dequantize(network, *weights, current.labels)) : std::nullopt;
}

}  // namespace clinfer::passes
