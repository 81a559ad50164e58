#include "passes/match_attention.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace clinfer::passes {
namespace {

// Walks from a value towards its sources, noting each node that it passes.
class matcher {
 public:
  explicit matcher(const graph& network) : network_(network) {}

  std::vector<node_id> passed;

  // The node's input number `input`, if it is this very operation.
  std::optional<node_id> through(std::optional<node_id> id, const primitive& operation,
                                 std::size_t input = 0) {
    if (!id || network_[*id].operation() == nullptr || *network_[*id].operation() != operation)
      return std::nullopt;
    passed.push_back(*id);
    return network_[*id].inputs[input];
  }

  // An f16 model rounds its weights, as the matrix cores do anyway. It may widen and round them once more.
  node_id past_rounding(node_id id) {
    const auto is_usual = [&](node_id which) {
      return network_[which].value.type == data_types::f32 || network_[which].value.type == data_types::f16;
    };
    while (network_[id].is<reorder>() && is_usual(network_[id].inputs[0]) &&
           data_type_traits::is_floating_point(network_[id].value.type)) {
      passed.push_back(id);
      id = network_[id].inputs[0];
    }
    return id;
  }

  // The x of select(is_nan(x), 0, x).
  std::optional<node_id> past_nan_guard(node_id id) {
    if (!chooses_zero(id)) return std::nullopt;
    const std::vector<node_id>& inputs = network_[id].inputs;
    if (through(inputs[0], activation{activation_func::is_nan}) != inputs[2]) return std::nullopt;
    return through(id, select{}, 2);
  }

  // The top of select(top == -infinity, 0, x).
  std::optional<node_id> top_in_mask_guard(node_id id) {
    if (!chooses_zero(id)) return std::nullopt;
    const node_id condition = network_[id].inputs[0];
    const auto bound = through(condition, eltwise{eltwise_mode::equal}, 1);
    if (!bound || !is_number(*bound, -std::numeric_limits<double>::infinity())) return std::nullopt;
    return network_[condition].inputs[0];
  }

 private:
  bool is_number(node_id id, double number) const {
    const host_tensor* values = network_[id].constant();
    return values != nullptr && values->count() == 1 && values->real(0) == number;
  }

  bool chooses_zero(node_id id) const {
    return network_[id].as<select>() != nullptr && is_number(network_[id].inputs[1], 0);
  }

  const graph& network_;
};

}  // namespace

std::optional<attention_match> match_attention(const graph& network, const readers& uses, node_id product) {
  if (network[product].as<gemm>() == nullptr) return std::nullopt;
  matcher walk(network);
  const std::optional<node_id> guarded = walk.past_nan_guard(network[product].inputs[0]);
  node_id weights = walk.past_rounding(guarded.value_or(network[product].inputs[0]));
  const std::optional<node_id> guarded_top = walk.top_in_mask_guard(weights);
  if (guarded_top) weights = walk.through(weights, select{}, 2).value();
  const auto last_axis = static_cast<std::int64_t>(network[weights].value.shape.rank()) - 1;

  const auto powers = walk.through(weights, eltwise{eltwise_mode::div}, 0);
  const auto sum = walk.through(weights, eltwise{eltwise_mode::div}, 1);
  if (!powers || walk.through(sum, reduce{reduce_mode::sum, {last_axis}}) != powers) return std::nullopt;
  const auto shifted = walk.through(powers, activation{activation_func::exp});
  const auto scores = walk.through(shifted, eltwise{eltwise_mode::sub}, 0);
  const auto top = walk.through(shifted, eltwise{eltwise_mode::sub}, 1);
  if (!scores || walk.through(top, reduce{reduce_mode::max, {last_axis}}) != scores) return std::nullopt;
  if (guarded_top && guarded_top != top) return std::nullopt;

  const auto is_inside = [&](node_id id) { return std::ranges::find(walk.passed, id) != walk.passed.end(); };
  const auto stays_inside = [&](node_id id) {
    return !uses.is_output(id) && id != network[product].inputs[1] &&
           std::ranges::all_of(uses.of(id),
                               [&](node_id reader) { return reader == product || is_inside(reader); });
  };
  if (!stays_inside(*scores) || !std::ranges::all_of(walk.passed, stays_inside)) return std::nullopt;
  std::ranges::sort(walk.passed);
  walk.passed.erase(std::ranges::unique(walk.passed).begin(), walk.passed.end());
  return attention_match{*scores, walk.passed, guarded.has_value(), guarded_top.has_value()};
}

bool fits_attention(const graph& network, node_id first_product, node_id second_product) {
  if (!network[first_product].is<gemm>() ||
      !data_type_traits::is_floating_point(network[first_product].value.type))
    return false;
  const extents& queries = network[network[first_product].inputs[0]].value.shape;
  const extents& scores = network[first_product].value.shape;
  const extents& result = network[second_product].value.shape;
  // Wider heads fill the registers, so the products are faster apart unless they are short.
  const std::int64_t most_features = is_surely_at_most(scores[scores.rank() - 1], 512) ? 256 : 128;
  return queries[queries.rank() - 1] <= most_features && result[result.rank() - 1] <= most_features &&
         std::equal(scores.begin(), scores.end() - 1, result.begin(), result.end() - 1);
}

extents scores_shape(const graph& network, node_id id) {
  const extents& keys = network[network[id].inputs[1]].value.shape;
  extents shape = network[id].value.shape;
  shape[shape.rank() - 1] = keys[keys.rank() - 2];
  return shape;
}

step::weighted_sum weighted_sum_of(const graph& network, node_id id) {
  attention rule = *network[id].as<attention>();
  const extents& queries = network[network[id].inputs[0]].value.shape;
  if (!rule.scale) rule.scale = 1 / std::sqrt(static_cast<float>(queries[queries.rank() - 1]));
  return {.zeroes_masked_rows = rule.causal || network[id].inputs.size() > 3, .rule = rule};
}

std::span<const node_id> mask_of(const node& which) {
  return std::span(which.inputs).subspan(which.as<attention>()->has_lengths ? 4 : 3);
}

}  // namespace clinfer::passes
