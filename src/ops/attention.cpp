// Attention, from its queries, keys and values.
#include <algorithm>
#include <cmath>

#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

// Positions have 32 bits.
constexpr std::int64_t furthest_position = 1 << 29;
// Kernels keep a query and its result in registers.
constexpr std::int64_t widest_head = 256;

struct attention_operands {
  value queries;
  value keys;
  value values;
  std::optional<value> lengths{};  // With two more axes, so that they broadcast to the scores.
  std::optional<value> mask{};
};

extent heads_of(value operand) {
  return operand.rank() < 3 ? extent(1) : operand.size(-3);
}

attention_operands operands_of(const attention& operation, values inputs) {
  require_floats("attention", descriptions(inputs.first(3)));
  for (const value input : inputs.first(3)) {
    require(input.rank() > 1, "Q, K and V need at least 2 axes, but one has shape {}", input.shape());
  }
  require(operation.window >= 0 && (operation.window == 0 || operation.causal),
          "the window is {}, but should be 0, or positive in causal attention", operation.window);
  require<unsupported>(
      -furthest_position <= operation.causal_offset && operation.causal_offset <= furthest_position,
      "the causal offset {} is beyond {}", operation.causal_offset, furthest_position);
  const std::size_t mask = operation.has_lengths ? 4 : 3;
  require(inputs.size() == mask || inputs.size() == mask + 1,
          "attention {} lengths takes {} or {} inputs, but has {}",
          operation.has_lengths ? "with" : "without", mask, mask + 1, inputs.size());
  attention_operands given{inputs[0], inputs[1], inputs[2]};
  if (inputs.size() > mask) given.mask = inputs[mask];
  if (!operation.has_lengths) return given;
  require(is_integer(inputs[3].type()), "the lengths are {}, but should be integers", inputs[3].type());
  given.lengths = clamped(inputs[3].to(data_types::i64), 0, inputs[1].size(-2))
                      .to(data_types::i32)
                      .reshaped(joined({inputs[3].shape(), {1, 1}}));
  return given;
}

// Splits the axis of heads in two, so that a head of the keys broadcasts over its run of the queries' heads.
value with_head_groups(value operand, extent groups) {
  if (operand.rank() < 3) return operand;
  const extents shape = operand.shape();
  const std::size_t axis = shape.rank() - 3;
  const extents heads = shape[axis] == 1 ? extents{1, 1} : extents{groups, shape[axis] / groups};
  return operand.reshaped(joined({axes_between(shape, 0, axis), heads, axes_between(shape, axis + 1)}));
}

// Whether each key lies in each query's causal band.
value within_band(const attention& operation, value scores, const std::optional<value>& lengths) {
  const composer graph = scores.graph();
  value positions = graph.counting(data_types::i32, {scores.size(-2), 1}) + operation.causal_offset;
  if (operation.follows_past)
    positions = (lengths ? positions + *lengths : positions + scores.size(-1)) - scores.size(-2);
  const value distances = positions - graph.counting(data_types::i32, {scores.size(-1)});
  if (operation.window == 0) return distances >= 0;
  return (distances >= 0) & (distances < std::min(operation.window, 2 * furthest_position));
}

value masked(const attention& operation, value capped, const attention_operands& given) {
  value scores = capped;
  if (given.mask) {
    require_broadcast("mask", given.mask->shape(), scores.shape());
    scores = given.mask->type() == data_types::boolean ? where(*given.mask, scores, -infinity)
                                                       : scores + *given.mask;
  }
  if (operation.causal) {
    const value is_seen = within_band(operation, scores, given.lengths);
    scores = operation.unseen_bias ? where(is_seen, scores, capped + *operation.unseen_bias)
                                   : where(is_seen, scores, -infinity);
  }
  if (!given.lengths) return scores;
  require_broadcast("lengths", given.lengths->shape(), capped.shape());
  return where(scores.graph().counting(data_types::i32, {scores.size(-1)}) < *given.lengths, scores,
               -infinity);
}

value attend(const attention& operation, const attention_operands& given) {
  const composer graph = given.queries.graph();
  const extent depth = given.queries.size(-1);
  value scores = graph.add(gemm{.transpose_b = true}, {given.queries.as_wide_float(), given.keys});
  scores = scores.type() == data_types::f64 && !operation.scale
               ? scores / std::sqrt(static_cast<double>(depth))
               : scaled(scores, operation.scale.value_or(1 / std::sqrt(static_cast<float>(depth))));
  if (operation.result == attention_result::scaled_scores) return scores;
  if (operation.soft_cap != 0)
    scores = (scores / operation.soft_cap).then(activation_func::tanh) * operation.soft_cap;
  if (operation.result == attention_result::capped_scores) return scores;
  scores = masked(operation, scores, given);
  if (operation.result == attention_result::masked_scores) return scores;
  value weights = scores.then(softmax{});
  if (given.mask || given.lengths || operation.causal)
    weights = where(equals(scores.reduced(reduce_mode::max, {-1}), -infinity), 0, weights);
  if (operation.zeroes_nan_rows) weights = where(equals(weights, weights), weights, 0);
  if (operation.result == attention_result::weights) return weights;
  if (!given.lengths) return graph.add(gemm{}, {weights, given.values});
  // What lies beyond the lengths may be NaN, which a weight of 0 would not remove.
  const value exists = graph.counting(data_types::i32, {given.values.size(-2), 1}) < *given.lengths;
  return graph.add(gemm{}, {weights, where(exists, given.values, 0)});
}

value by_products(const attention& operation, values inputs) {
  attention_operands given = operands_of(operation, inputs);
  const extent heads = heads_of(given.queries);
  const extent groups = std::max(heads_of(given.keys), heads_of(given.values));
  if (groups <= 1 || groups >= heads) return attend(operation, given).to(inputs[0].type());

  const auto grouped = [&](value input, extent own_heads) {
    require(heads % groups == 0 && (heads_of(input) == 1 || heads_of(input) == own_heads),
            "the heads of {} do not suit {} heads of queries over {} of keys and values", input.shape(),
            heads, groups);
    return with_head_groups(input, groups);
  };
  given.queries = grouped(given.queries, heads);
  given.keys = grouped(given.keys, groups);
  given.values = grouped(given.values, groups);
  if (given.lengths) given.lengths = grouped(*given.lengths, heads);
  if (given.mask) given.mask = grouped(*given.mask, heads);
  const value result = attend(operation, given).to(inputs[0].type());
  return result.reshaped(joined(
      {axes_between(result.shape(), 0, result.rank() - 4), {heads, result.size(-2), result.size(-1)}}));
}

}  // namespace

value_type infer(const attention& operation, types inputs) {
  return infer_by([&](composer&, values operands) { return by_products(operation, operands); }, inputs);
}

host_tensor evaluate(const attention& operation, tensors inputs, const value_type& /*result*/) {
  return evaluate_by([&](composer&, values operands) { return by_products(operation, operands); }, inputs);
}

std::optional<value> expand(const attention& operation, composer& /*graph*/, values inputs) {
  const auto suits_kernels = [](value input) {
    return input.type() != data_types::f64 && input.shape().count() != 0;
  };
  if (operation.result == attention_result::output && std::ranges::all_of(inputs, suits_kernels) &&
      inputs[0].size(-1) <= widest_head && inputs[2].size(-1) <= widest_head)
    return std::nullopt;
  return by_products(operation, inputs);
}

}  // namespace clinfer::ops::rules
