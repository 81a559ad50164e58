// The compound operators of language models.
#include "import/onnx/transformers.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "import/compositions.hpp"
#include "import/loop_draft.hpp"
#include "import/onnx/node_context.hpp"
#include "import/onnx/operators.hpp"

namespace clinfer::onnx {
namespace {

// Heads lie on an axis of their own, (b, heads, tokens, depth), or side by side, (b, tokens, heads * depth).
// Only the second kind needs the attribute.
value with_heads_apart(node_context& node, value data, std::string_view attribute) {
  const std::int64_t heads = node.integer(attribute, 0);
  if (heads == 0) return node.add(permute{{0, 1, 2, 3}}, {data});  // It checks the rank.
  return if_rank(node, data, 3, heads_apart(node, data, heads), data);
}

value with_heads_as_in(node_context& node, value result, value model) {
  return if_rank(node, model, 3, heads_together(node, result), result);
}

// What hides keys from queries where the primitive's attributes cannot say it. It stays boolean if it can.
class mask_builder {
 public:
  mask_builder(node_context& node, value queries, value keys)
      : node_(node), queries_(size_along(node, queries, 2)), keys_(size_along(node, keys, 2)) {
    if (const auto given = node_.optional_input(3)) start_from(*given);
  }

  std::optional<value> mask() const { return mask_; }

  // Hides the keys that lie further before or after a query. -1 is no limit.
  void limit_distances(std::int64_t before, std::int64_t after) {
    using enum eltwise_mode;
    const value key = positions(node_, keys_);
    value query = unsqueezed(node_, positions(node_, queries_), {1});
    if (const auto past = node_.optional_input(4))
      query = node_.apply(sum, query, size_along(node_, *past, 2));
    if (const auto lengths = node_.optional_input(6))
      query = node_.apply(sum, query, node_.apply(sub, unsqueezed(node_, *lengths, {1, 2, 3}), queries_));
    if (before >= 0)
      keep_only(node_.apply(less_equal, node_.apply(sub, query, key), joined(node_, {before})));
    if (after >= 0) keep_only(node_.apply(less_equal, node_.apply(sub, key, query), joined(node_, {after})));
  }

 private:
  void start_from(value given) {
    const bool is_boolean = given.type == data_types::boolean;
    mask_ = is_boolean ? given : node_.widen(given);
    if (node_.opset() < 24) return;
    // A short mask hides the remaining keys.
    const value missing = node_.apply(eltwise_mode::sub, keys_, size_along(node_, given, -1));
    mask_ = node_.add(border{.value = is_boolean ? 0 : -infinity, .axes = {-1}},
                      {mask_.value(), joined(node_, {0, missing})});
  }

  void keep_only(value is_visible) {
    if (!mask_) {
      mask_ = is_visible;
    } else if (mask_->type == data_types::boolean) {
      mask_ = node_.apply(eltwise_mode::logical_and, *mask_, is_visible);
    } else {
      mask_ = node_.where(is_visible, *mask_, node_.scalar(mask_->type, -infinity));
    }
  }

  node_context& node_;
  value queries_;
  value keys_;
  std::optional<value> mask_;
};

std::int64_t window_size(node_context& node, std::string_view attribute) {
  const std::int64_t most = node.integer(attribute, -1);
  require(most >= -1, "{} is {}; expected -1 or more", attribute, most);
  return std::min<std::int64_t>(most, INT32_MAX);
}

// `inputs` are Q, K and V. Unless `is_aligned`, the queries are not the last of the keys.
value attention_stage(node_context& node, std::vector<value> inputs, attention_result wanted,
                      bool is_aligned) {
  const auto lengths = node.optional_input(6);
  require(!lengths || !node.optional_input(4), "it has both past keys and nonpad_kv_seqlen");
  const bool causal = node.flag("is_causal");
  const std::int64_t before = window_size(node, "left_window_size");
  const std::int64_t after = window_size(node, "right_window_size");
  attention operation{.scale = node.attribute<float>("scale"),
                      .causal = causal && is_aligned,
                      .soft_cap = std::max(node.real("softcap", 0), 0.0F),
                      .result = wanted,
                      .has_lengths = lengths.has_value()};
  mask_builder hidden(node, inputs[0], inputs[1]);
  if (operation.causal) {
    operation.follows_past = lengths || node.optional_input(4);
    operation.window = before + 1;
  } else {
    hidden.limit_distances(before, causal ? 0 : after);
  }
  if (lengths) inputs.push_back(unsqueezed(node, *lengths, {1}));
  const std::optional<value> mask = hidden.mask();
  if (mask) inputs.push_back(*mask);
  const value result = node.add(operation, inputs);
  if (!mask || mask->type == data_types::boolean || wanted < attention_result::weights) return result;
  // ONNX gives zeros for a query that sees no key, even if its scores are NaN.
  const value sees_nothing =
      node.apply(eltwise_mode::equal, node.add(reduce{reduce_mode::max, {-1}}, {*mask}), -infinity);
  return node.where(sees_nothing, node.scalar(result.type, 0), result);
}

value with_past(node_context& node, value present, std::size_t past_index) {
  const auto past = node.optional_input(past_index);
  return past ? node.add(concatenation{2}, {*past, present}) : present;
}

void attend(node_context& node) {
  node.ignore({"softmax_precision"});  // It is always f32.
  const value queries = with_heads_apart(node, node.input(0), "q_num_heads");
  const value new_keys = with_heads_apart(node, node.input(1), "kv_num_heads");
  const value keys = with_past(node, new_keys, 4);
  const value values = with_past(node, with_heads_apart(node, node.input(2), "kv_num_heads"), 5);
  const auto stage = [&](attention_result wanted) {
    const value aligned = attention_stage(node, {queries, keys, values}, wanted, true);
    if (!node.optional_input(4) || !node.flag("is_causal")) return aligned;
    return if_equal(node, size_along(node, queries, 2), size_along(node, new_keys, 2), aligned,
                    attention_stage(node, {queries, keys, values}, wanted, false));
  };
  node.output(with_heads_as_in(node, stage(attention_result::output), node.input(0)));
  if (node.has_output(1)) node.output(keys, 1);
  if (node.has_output(2)) node.output(values, 2);

  using enum attention_result;
  constexpr std::array stages{scaled_scores, capped_scores, masked_scores, weights};
  const std::int64_t exposed = node.integer("qk_matmul_output_mode", 0);
  require(exposed >= 0 && exposed < std::ssize(stages), "qk_matmul_output_mode is {}; expected 0 to 3",
          exposed);
  if (node.has_output(3)) node.output(stage(stages.at(static_cast<std::size_t>(exposed))), 3);
}

// The graph of that name, if there is one, applied to `data`.
value modified(node_context& node, std::string_view name, value data) {
  if (!node.attribute<graph_attribute>(name)) return data;
  const std::vector<value> results = node.subgraph(name, {data});
  require(results.size() == 1, "{} has {} outputs; expected 1", name, results.size());
  return results.front();
}

void attend_flexibly(node_context& node) {
  const value queries = node.input(0);
  const value wide = node.widen(queries);
  const value values = node.input(2);
  const attention scoring{.scale = node.attribute<float>("scale"), .result = attention_result::scaled_scores};
  const value scores = node.convert(node.add(scoring, {wide, node.input(1), values}),
                                    node.type("softmax_precision", wide.type));
  const value weights =
      modified(node, "prob_mod", node.add(softmax{}, {modified(node, "score_mod", scores)}));
  // Each head of values serves a run of the weights' heads.
  const value groups = dimensions_of(node, values, 0, 2);
  const value run = node.apply(eltwise_mode::div, size_along(node, queries, 1), size_along(node, values, 1));
  const value sums =
      node.add(gemm{}, {reshaped(node, weights, {groups, run, dimensions_of(node, weights, 2)}),
                        unsqueezed(node, values, {2})});
  node.output(node.convert(
      reshaped(node, sums, {dimensions_of(node, queries, 0, 3), size_along(node, values, 3)}), queries.type));
}

value rotated_in_pairs(node_context& node, value data, value cosines, value sines) {
  const std::int64_t given_depth = node.integer("rotary_embedding_dim", 0);
  const value depth = given_depth > 0 ? joined(node, {given_depth}) : size_along(node, data, 3);
  // This checks the tables' width.
  const auto fitted = [&](value rows) {
    return reshaped(node, rows, {dimensions_of(node, rows, 0, 2), node.apply(eltwise_mode::div, depth, 2)});
  };
  return rotated(node, data, fitted(cosines), fitted(sines), node.flag("interleaved"));
}

void rotate_by_position(node_context& node) {
  const value data = with_heads_apart(node, node.input(0), "num_heads");
  const auto table = [&](std::size_t index) {
    const auto places = node.optional_input(3);
    return places ? node.add(gather{}, {node.input(index), *places}) : node.input(index);
  };
  node.output(with_heads_as_in(node, rotated_in_pairs(node, data, table(1), table(2)), node.input(0)));
}

// ONNX Runtime's has the positions first, which may be just that of the first token. Without num_heads, the
// tables tell how deep a head is.
void rotate_from_position(node_context& node) {
  if (node.flag("is_packed_batching")) node.refuse("is_packed_batching");
  if (node.real("scale", 1) != 1) node.refuse("a scale");
  const value given = node.input(0);
  const std::int64_t heads = node.integer("num_heads", 0);
  const value depth = node.apply(eltwise_mode::prod, size_along(node, node.input(2), 1), 2);
  const value cut = node.add(
      reshape{}, {given, heads > 0 ? joined(node, {0, 0, heads, -1}) : joined(node, {0, 0, -1, depth})});
  const value data = if_rank(node, given, 3, node.add(permute{{0, 2, 1, 3}}, {cut}), given);
  const value ids = node.input(1);
  const value counted =
      node.apply(eltwise_mode::sum, unsqueezed(node, positions(node, size_along(node, data, 2)), {0}), ids);
  const value places = if_rank(node, ids, 2, ids, counted);
  const auto table = [&](std::size_t index) { return node.add(gather{}, {node.input(index), places}); };
  node.output(with_heads_as_in(node, rotated_in_pairs(node, data, table(2), table(3)), given));
}

// The inputs of linear attention in f32, as (b, tokens, heads of the state, rows, columns).
struct state_operands {
  value queries;                // A row for each head that reads this state.
  value keys;                   // A row.
  value values;                 // A row.
  std::optional<value> decays;  // A column, or one number.
  std::optional<value> rates;   // One number, which all heads may share.
};

state_operands state_operands_of(node_context& node) {
  using enum eltwise_mode;
  const auto query_heads = node.required<std::int64_t>("q_num_heads");
  const auto key_heads = node.required<std::int64_t>("kv_num_heads");
  const std::int64_t stated = node.integer("v_num_heads", 0);
  const std::int64_t heads = stated != 0 ? stated : key_heads;
  require(std::min({query_heads, key_heads, heads}) > 0 && query_heads % key_heads == 0 &&
              heads % key_heads == 0 && (stated == 0 || query_heads == key_heads),
          "{} heads of queries, {} of keys and {} of values do not suit each other", query_heads, key_heads,
          heads);
  const value tokens = dimensions_of(node, node.input(0), 0, 2);
  const auto cut = [&](std::size_t index, std::int64_t own_heads, std::int64_t rows) {
    const value data = node.convert(node.input(index), data_types::f32);
    const value width = node.apply(div, size_along(node, data, 2), joined(node, {own_heads * rows}));
    const value apart = reshaped(node, data, {tokens, own_heads, 1, rows, width});
    const value repeated = node.add(broadcast{{heads / own_heads, 1, 1}}, {apart});
    return reshaped(node, repeated, {tokens, heads, rows, width});
  };
  state_operands found{
      cut(0, key_heads, query_heads / key_heads), cut(1, key_heads, 1), cut(2, heads, 1), {}, {}};
  const auto [is_gated, corrects] =
      node.choice<std::pair<bool, bool>>("update_rule", {{"gated_delta", {true, true}},
                                                         {"gated", {true, false}},
                                                         {"delta", {false, true}},
                                                         {"linear", {false, false}}});
  if (is_gated)
    found.decays = node.apply(activation_func::exp, node.add(permute{{0, 1, 2, 4, 3}}, {cut(4, heads, 1)}));
  if (corrects) found.rates = unsqueezed(node, node.convert(node.input(5), data_types::f32), {3, 4});
  return found;
}

// Each head keeps a matrix from keys to values, which each token first updates and then reads.
void attend_linearly(node_context& node) {
  using enum eltwise_mode;
  node.ignore({"chunk_size"});
  const state_operands all = state_operands_of(node);
  const value batch = size_along(node, all.values, 0);
  const value depth = size_along(node, all.keys, 4);
  const value width = size_along(node, all.values, 4);
  const value state_shape = joined(node, {batch, size_along(node, all.values, 2), depth, width});
  const auto past = node.optional_input(3);
  const value first = past ? reshaped(node, node.convert(*past, data_types::f32), {state_shape})
                           : filled(node, data_types::f32, 0, state_shape);

  loop_draft tokens(node);
  const auto now = [&](value operand) { return node.add(gather{1}, {operand, tokens.index()}); };
  const value state = tokens.variable(first);
  const value kept = all.decays ? node.apply(prod, state, now(*all.decays)) : state;
  const value key = now(all.keys);
  value update = now(all.values);
  if (all.rates)
    update = node.apply(prod, now(*all.rates), node.apply(sub, update, node.add(gemm{}, {key, kept})));
  const value next = node.apply(sum, kept, node.apply(prod, node.add(permute{{0, 1, 3, 2}}, {key}), update));
  tokens.hand_on(state, next);
  const value answers = tokens.collect(node.add(gemm{}, {now(all.queries), next}));
  const std::optional<value> history =
      node.has_output(2) ? std::optional(tokens.collect(next)) : std::nullopt;
  tokens.close(size_along(node, all.values, 1));

  const auto stacked = [&](value list, value item_shape) {
    const value none = filled(node, data_types::f32, 0, joined(node, {batch, 0, item_shape}));
    return node.add(sequence_join{1, true}, {tokens.result(list), none});
  };
  const float given = node.real("scale", 0);
  const value factor = given != 0 ? node.scalar(data_types::f32, given)
                                  : node.apply(pow, node.convert(depth, data_types::f32), -0.5);
  const value answer_shape = joined(node, {dimensions_of(node, all.queries, 2, 4), width});
  const value result = reshaped(node, node.apply(prod, stacked(answers, answer_shape), factor),
                                {dimensions_of(node, all.queries, 0, 2), product_of(node, answer_shape)});
  const data_types type = node.input(0).type;
  const data_types state_type = past ? past->type : type;
  node.output(node.convert(result, type));
  if (node.has_output(1)) node.output(node.convert(tokens.result(state), state_type), 1);
  if (history)
    node.output(node.convert(stacked(*history, sliced(node, state_shape, 0, 1, 4)), state_type), 2);
}

// The number of groups is not known here, so the windows are gathered in place of a convolution.
void causal_convolution(node_context& node) {
  using enum eltwise_mode;
  const value data = node.input(0);
  const value weights = node.add(permute{{0, 2, 1}}, {node.widen(node.input(1))});
  const std::int64_t dilation = node.integer("dilation", 1);
  require(dilation > 0, "dilation is {}; expected a positive number", dilation);
  const value step = joined(node, {dilation});
  const value window = size_along(node, weights, 1);
  const value length = size_along(node, data, 2);

  const auto past = node.optional_input(3);
  const value history = node.apply(prod, node.apply(sub, window, 1), step);
  const value state =
      past ? reshaped(node, *past, {dimensions_of(node, data, 0, 2), history})
           : filled(node, data.type, 0, joined(node, {dimensions_of(node, data, 0, 2), history}));
  const value samples = node.add(concatenation{2}, {state, data});
  const value taps = unsqueezed(node, node.apply(prod, positions(node, window), step), {1});
  const value windows = node.add(gather{2}, {samples, node.apply(sum, taps, positions(node, length))});
  value result = node.add(reduce{reduce_mode::sum, {2}, false}, {node.apply(prod, windows, weights)});
  if (const auto bias = node.optional_input(2))
    result = node.apply(sum, result, unsqueezed(node, *bias, {1}));
  if (node.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}})) {
    result = node.apply(activation_func::swish, result);
  }
  node.output(node.convert(result, data.type));
  if (node.has_output(1)) node.output(sliced(node, samples, 2, length, to_the_end), 1);
}

constexpr auto transformer_rows = std::to_array<operator_row>({
    {"Attention", attend, 23, "`softmax_precision` is always f32."},
    {"CausalConvWithState", causal_convolution, 27},
    {"LinearAttention", attend_linearly, 27, "It is a loop over the tokens."},
    {"RotaryEmbedding", rotate_by_position, 23},
    {"ai.onnx.preview.FlexAttention", attend_flexibly},
    {"com.microsoft.RotaryEmbedding", rotate_from_position, 1, "No `is_packed_batching`, and no `scale`."},
});

}  // namespace

value heads_apart(node_context& node, value data, std::int64_t heads) {
  return node.add(permute{{0, 2, 1, 3}}, {node.add(reshape{{0, 0, heads, -1}}, {data})});
}

value heads_together(node_context& node, value data) {
  return node.add(reshape{{0, 0, -1}}, {node.add(permute{{0, 2, 1, 3}}, {data})});
}

// The members of a pair get an axis, and each finds the other in a reversed view. So one step turns them all.
value rotated(node_context& node, value data, value cosines, value sines, bool is_interleaved) {
  using enum eltwise_mode;
  const value half = size_along(node, cosines, 2);
  const value depth = node.apply(prod, half, 2);
  const value tokens = dimensions_of(node, data, 0, 3);
  const std::int64_t members = is_interleaved ? 4 : 3;
  const value pairs = reshaped(node, sliced(node, data, 3, 0, depth),
                               {tokens, is_interleaved ? joined(node, {half, 2}) : joined(node, {2, half})});
  const value partners = node.add(crop{{1}, {-3}, {members}, {-1}}, {pairs});
  const value signs =
      node.convert(node.constant(host_tensor::from_integers(
                       data_types::i64, is_interleaved ? tensor{2} : tensor{2, 1}, integers{-1, 1})),
                   data.type);
  const auto times = [&](value factors, value rows) {
    return node.apply(prod, node.widen(factors), unsqueezed(node, rows, {1, members}));
  };
  const value turned =
      node.apply(sum, times(pairs, cosines), times(node.apply(prod, partners, signs), sines));
  return node.add(concatenation{3}, {reshaped(node, node.convert(turned, data.type), {tokens, depth}),
                                     sliced(node, data, 3, depth, to_the_end)});
}

std::span<const operator_row> transformer_operators() {
  return transformer_rows;
}

}  // namespace clinfer::onnx
