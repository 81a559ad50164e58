// The attention of ONNX Runtime's own domain, which its optimiser for transformers writes.
#include <array>

#include "import/compositions.hpp"
#include "import/onnx/fused_layers.hpp"
#include "import/onnx/operators.hpp"
#include "import/onnx/transformers.hpp"
#include "import/selections.hpp"

namespace clinfer::onnx {
namespace {

// Queries, keys and values, in this order.
using projections = std::array<value, 3>;

// What the three operators have in common, once the heads lie apart.
struct attention_inputs {
  value queries;
  value keys;
  value values;
  std::optional<value> mask{};
  std::optional<value> bias{};
  std::optional<value> past_length{};

  void prepend(node_context& node, value past_keys, value past_values) {
    past_length = size_along(node, past_keys, 2);
    keys = node.add(concatenation{2}, {past_keys, keys});
    values = node.add(concatenation{2}, {past_values, values});
  }
};

std::int64_t heads_of(node_context& node) {
  const auto heads = node.required<std::int64_t>("num_heads");
  require(heads > 0, "num_heads is {}; expected a positive number", heads);
  return heads;
}

// The list has each item's end. Its start may follow, or else 2 * b + 2 offsets that only repeat the ends.
value visible_by_bounds(node_context& node, value list, value batch, value keys) {
  using enum eltwise_mode;
  const value key = node.convert(positions(node, keys), list.type);
  const auto by_item = [&](value bounds) { return reshaped(node, bounds, {batch, 1, 1, 1}); };
  const value before_end = node.apply(less, key, by_item(sliced(node, list, 0, 0, batch)));
  const value from_start = node.apply(greater_equal, key, by_item(sliced(node, list, 0, batch, to_the_end)));
  const value size = dimensions_of(node, list);
  const value by_ends = if_equal(node, size, node.apply(sum, node.apply(prod, batch, 3), 2), before_end,
                                 node.apply(less, key, by_item(list)));
  return if_equal(node, size, node.apply(prod, batch, 2), node.apply(logical_and, before_end, from_start),
                  by_ends);
}

// The mask's rank tells its kind.
value visible_keys(node_context& node, const attention_inputs& inputs, value mask) {
  const value keys = size_along(node, inputs.keys, 2);
  const value flags = node.apply(eltwise_mode::greater, mask, 0);
  // One column stands for no mask.
  const value by_key = if_equal(node, size_along(node, mask, -1), joined(node, {1}),
                                node.scalar(data_types::boolean, 1), unsqueezed(node, flags, {1, 2}));
  const value first = inputs.past_length.value_or(joined(node, {0}));
  const value end = node.apply(eltwise_mode::sum, first, size_along(node, inputs.queries, 2));
  const value of_longest = sliced(node, sliced(node, flags, 2, first, end), 3, 0, keys);
  const value by_query = if_rank(node, mask, 3, unsqueezed(node, flags, {1}), of_longest);
  return if_rank(node, mask, 1, visible_by_bounds(node, mask, size_along(node, inputs.queries, 0), keys),
                 if_rank(node, mask, 2, by_key, by_query));
}

value attended(node_context& node, const attention_inputs& inputs, attention_result wanted) {
  using enum eltwise_mode;
  const value zero = node.scalar(data_types::f32, 0);
  const float penalty = node.real("mask_filter_value", -10000);
  std::optional<value> term = inputs.bias;
  if (inputs.mask) {
    const value hidden =
        node.where(visible_keys(node, inputs, *inputs.mask), zero, node.scalar(data_types::f32, penalty));
    term = term ? node.apply(sum, *term, hidden) : hidden;
  }
  attention operation{.result = wanted};
  if (const float factor = node.real("scale", 0); factor != 0) operation.scale = factor;
  const auto with = [&](std::optional<value> added) {
    std::vector operands{inputs.queries, inputs.keys, inputs.values};
    if (added) operands.push_back(*added);
    return node.add(operation, operands);
  };
  const value unrestricted = with(term);
  if (!node.flag("unidirectional")) return unrestricted;

  operation.causal = operation.follows_past = true;
  const value queries = size_along(node, inputs.queries, 2);
  const value keys = size_along(node, inputs.keys, 2);
  // A lone query is the newest token, and so sees all keys. Of several, nothing else tells where they stand.
  const value new_keys = inputs.past_length ? node.apply(sub, keys, *inputs.past_length) : keys;
  const value line_up =
      node.apply(logical_or, node.apply(equal, queries, 1), node.apply(equal, queries, new_keys));
  return if_equal(node,
                  provided_that(node, queries, line_up, "unidirectional needs a new key for each query"),
                  joined(node, {1}), unrestricted, with(term));
}

// `all` has queries, keys and values side by side. The past and the present stack keys and values.
void attend_to_self(node_context& node, value all, const integers& widths, std::optional<value> mask,
                    std::optional<value> past, std::optional<value> bias) {
  for (const std::string_view name : {"do_rotary", "past_present_share_buffer"}) {
    if (node.flag(name)) node.refuse(name);
  }
  const auto part = [&](std::int64_t which) {
    return heads_apart(node, node.add(split{2, which, 3, widths}, {all}), heads_of(node));
  };
  attention_inputs inputs{part(0), part(1), part(2), mask, bias};
  if (past) {
    const auto half = [&](std::int64_t which) {
      return node.add(squeeze{{0}}, {node.add(split{0, which}, {*past})});
    };
    inputs.prepend(node, half(0), half(1));
  }
  node.output(heads_together(node, attended(node, inputs, attention_result::output)));
  if (!node.has_output(1)) return;
  node.output(
      node.add(concatenation{0}, {unsqueezed(node, inputs.keys, {0}), unsqueezed(node, inputs.values, {0})}),
      1);
}

void self_attention(node_context& node) {
  // These count only with attributes that are refused.
  node.ignore({"rotary_embedding_dim"});
  node.optional_input(6);
  const integers widths = node.list("qkv_hidden_sizes");
  require(widths.empty() || widths.size() == 3, "qkv_hidden_sizes has {} entries; expected 3", widths.size());
  attend_to_self(node, node.add(gemm{}, node.inputs_with_optional(2)), widths, node.optional_input(3),
                 node.optional_input(4), node.optional_input(5));
}

void quantised_self_attention(node_context& node) {
  const value all = quantized_product(node, {node.input(0), node.input(3), node.optional_input(6)},
                                      {node.input(1), node.input(4), node.optional_input(7)}, node.input(2));
  attend_to_self(node, all, {}, node.optional_input(5), node.optional_input(8), std::nullopt);
}

// An operand that is left out lies packed into the one before it, as (b, tokens, heads, parts, depth).
projections unpacked(node_context& node) {
  const auto part = [&](value packed, std::int64_t which, std::int64_t parts) {
    const value own = node.add(squeeze{{3}}, {node.add(split{3, which, parts}, {packed})});
    return node.add(reshape{{0, 0, -1}}, {own});
  };
  const value queries = node.input(0);
  const auto keys = node.optional_input(1);
  if (!keys) return {part(queries, 0, 3), part(queries, 1, 3), part(queries, 2, 3)};
  const auto values = node.optional_input(2);
  if (!values) return {queries, part(*keys, 0, 2), part(*keys, 1, 2)};
  return {queries, *keys, *values};
}

void multi_head_attention(node_context& node) {
  if (node.optional_input(8) || node.optional_input(9)) node.refuse("a buffer that past and present share");
  const projections given = unpacked(node);
  const value width = size_along(node, given[0], 2);
  const std::array<list_part, 4> cuts{0, width, node.apply(eltwise_mode::prod, width, 2), to_the_end};
  const auto prepared = [&](std::size_t which) {
    value data = given.at(which);
    if (const auto bias = node.optional_input(3))
      data = node.apply(eltwise_mode::sum, data, sliced(node, *bias, 0, cuts.at(which), cuts.at(which + 1)));
    // Keys and values from an earlier run have their heads apart, and their bias, already.
    return if_rank(node, given.at(which), 4, given.at(which), heads_apart(node, data, heads_of(node)));
  };
  attention_inputs inputs{prepared(0), prepared(1), prepared(2), node.optional_input(4),
                          node.optional_input(5)};
  if (const auto past_keys = node.optional_input(6)) inputs.prepend(node, *past_keys, node.input(7));
  node.output(heads_together(node, attended(node, inputs, attention_result::output)));
  if (node.has_output(1)) node.output(inputs.keys, 1);
  if (node.has_output(2)) node.output(inputs.values, 2);
  if (node.has_output(3)) node.output(attended(node, inputs, attention_result::masked_scores), 3);
}

constexpr std::string_view plain_past = "No `do_rotary`, and no `past_present_share_buffer`.";

constexpr auto fused_attention_rows = std::to_array<operator_row>({
    {"com.microsoft.Attention", self_attention, 1, plain_past},
    {"com.microsoft.MultiHeadAttention", multi_head_attention, 1,
     "No `past_sequence_length`, and no `cache_indirection`. If it is `unidirectional`, several queries need "
     "as many new keys."},
    {"com.microsoft.QAttention", quantised_self_attention, 1, plain_past},
});

}  // namespace

std::span<const operator_row> fused_attention_operators() {
  return fused_attention_rows;
}

}  // namespace clinfer::onnx
