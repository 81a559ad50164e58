// ONNX Runtime's GroupQueryAttention: a rotation, an update of each cache, and attention up to each length.
#include <algorithm>
#include <array>

#include "import/compositions.hpp"
#include "import/onnx/operators.hpp"
#include "import/onnx/transformers.hpp"

namespace clinfer::onnx {
namespace {

// The places of the operator's inputs.
namespace grouped_input {
constexpr std::size_t past_keys = 3;
constexpr std::size_t last_places = 5;
constexpr std::size_t total_length = 6;
constexpr std::size_t cosines = 7;
constexpr std::size_t sines = 8;
constexpr std::size_t positions = 9;
constexpr std::size_t bias = 10;
constexpr std::size_t sinks = 11;
constexpr std::size_t key_scales = 12;
constexpr std::size_t query_norm = 14;
}  // namespace grouped_input

void refuse_rare_forms(node_context& node) {
  node.ignore({"kv_cache_bit_width"});
  for (const std::string_view name : {"k_quant_type", "v_quant_type"})
    node.choice<bool>(name, {{"NONE", true}});
  for (const std::string_view name : {"sliding_window_cache", "qk_output"}) {
    if (node.flag(name)) node.refuse(name);
  }
  // Its default is -1.
  if (node.integer("smooth_softmax", 0) == 1) node.refuse("smooth_softmax");
  if (node.optional_input(grouped_input::sinks)) node.refuse("head_sink");
  if (node.optional_input(grouped_input::key_scales) || node.optional_input(grouped_input::key_scales + 1))
    node.refuse("a quantised cache");
}

// Queries, keys and values with their heads apart.
std::array<value, 3> grouped_heads(node_context& node) {
  const auto heads = node.required<std::int64_t>("num_heads");
  const auto groups = node.required<std::int64_t>("kv_num_heads");
  require(groups > 0 && heads > 0 && heads <= INT32_MAX && heads % groups == 0,
          "num_heads and kv_num_heads are {} and {}; expected a positive multiple and its divisor", heads,
          groups);
  if (node.optional_input(1) || node.optional_input(2)) {
    return {heads_apart(node, node.input(0), heads), heads_apart(node, node.input(1), groups),
            heads_apart(node, node.input(2), groups)};
  }
  const value all = heads_apart(node, node.input(0), heads + 2 * groups);
  return {sliced(node, all, 1, 0, heads), sliced(node, all, 1, heads, heads + groups),
          sliced(node, all, 1, heads + groups, to_the_end)};
}

// A first prompt starts at 0 and is padded at its end. Any later tokens are the last of each item's length.
class token_places {
 public:
  explicit token_places(node_context& node)
      : node_(node),
        batch_(size_along(node, node.input(0), 0)),
        tokens_(size_along(node, node.input(0), 1)),
        total_(as_size(node, node.input(grouped_input::total_length))),
        last_(reshaped(node, node.input(grouped_input::last_places), {batch_})) {}

  value total() const { return total_; }
  value if_first_prompt(value if_so, value otherwise) const {
    return if_equal(node_, tokens_, total_, if_so, otherwise);
  }
  value lengths() const { return node_.apply(eltwise_mode::sum, unsqueezed(node_, last_, {1}), 1); }

  value starts() const {
    using enum eltwise_mode;
    const value earlier = node_.convert(node_.apply(sub, tokens_, 1), last_.type);
    return if_first_prompt(filled(node_, last_.type, 0, batch_),
                           if_one_token(last_, node_.apply(sub, last_, earlier)));
  }

  // (b, tokens), or one row for all.
  value for_rotation() const {
    const value counted = unsqueezed(node_, positions(node_, tokens_), {0});
    if (const auto given = node_.optional_input(grouped_input::positions)) {
      const value offset = sliced(node_, reshaped(node_, *given, {-1}), 0, 0, 1);
      return if_first_prompt(node_.apply(eltwise_mode::sum, counted, offset), *given);
    }
    const value first = unsqueezed(node_, starts(), {1});
    return if_first_prompt(
        counted,
        if_one_token(first, node_.apply(eltwise_mode::sum, node_.convert(first, counted.type), counted)));
  }

 private:
  value if_one_token(value if_so, value otherwise) const {
    return if_equal(node_, tokens_, joined(node_, {1}), if_so, otherwise);
  }

  node_context& node_;
  value batch_;
  value tokens_;
  value total_;
  value last_;
};

void normalise_and_rotate(node_context& node, const token_places& places, std::array<value, 3>& operands) {
  const rms_norm norm{-1, node.real("qk_norm_epsilon", 1e-6F)};
  if (node.optional_input(grouped_input::query_norm) || node.optional_input(grouped_input::query_norm + 1)) {
    for (const std::size_t which : {0U, 1U})
      operands.at(which) =
          node.add(norm, {operands.at(which), node.input(grouped_input::query_norm + which)});
  }
  const bool is_interleaved = node.flag("rotary_interleaved");
  if (!node.flag("do_rotary")) {
    for (const std::size_t unused : {grouped_input::cosines, grouped_input::sines, grouped_input::positions})
      node.optional_input(unused);
    return;
  }
  const value rows = unsqueezed(node, places.for_rotation(), {2});
  const take lookup{.axes = {0}, .wraps = false};
  const value cosines = node.add(lookup, {node.input(grouped_input::cosines), rows});
  const value sines = node.add(lookup, {node.input(grouped_input::sines), rows});
  for (const std::size_t which : {0U, 1U})
    operands.at(which) = rotated(node, operands.at(which), cosines, sines, is_interleaved);
}

void attend_in_groups(node_context& node) {
  refuse_rare_forms(node);
  const token_places places(node);
  std::array<value, 3> operands = grouped_heads(node);
  normalise_and_rotate(node, places, operands);

  const value starts = places.starts();
  std::vector inputs{operands[0]};
  for (const std::size_t which : {1U, 2U}) {
    const value entries = operands.at(which);
    const auto past = node.optional_input(grouped_input::past_keys + which - 1);
    // A past without length may lack its other sizes too, as onnxruntime-genai's are symbols.
    value cache = sliced(node, entries, 2, 0, 0);
    if (past) cache = if_equal(node, size_along(node, *past, 2), joined(node, {0}), cache, *past);
    inputs.push_back(node.add(cache_update{.axis = 2}, {cache, entries, starts, places.total()}));
    if (node.has_output(which)) node.output(inputs.back(), which);
  }
  inputs.push_back(places.lengths());
  if (const auto bias = node.optional_input(grouped_input::bias)) {
    // It covers only the total length, and a cache may be longer.
    for (const std::size_t which : {1U, 2U})
      inputs[which] = sliced(node, inputs[which], 2, 0, size_along(node, *bias, 3));
    inputs.push_back(*bias);
  }

  const std::int64_t window = node.integer("local_window_size", -1);
  attention operation{.causal = node.flag("causal", true),
                      .soft_cap = std::max(node.real("softcap", 0), 0.0F),
                      .has_lengths = true,
                      .window = std::max<std::int64_t>(window, 0)};
  require(window == -1 || (window > 0 && operation.causal),
          "local_window_size is {}; expected -1, or a positive number if it is causal", window);
  if (const float factor = node.real("scale", 0); factor != 0) operation.scale = factor;
  const value from_the_start = node.add(operation, inputs);
  operation.follows_past = operation.causal;
  node.output(heads_together(node, places.if_first_prompt(from_the_start, node.add(operation, inputs))));
}

constexpr auto grouped_attention_rows = std::to_array<operator_row>({
    {"com.microsoft.GroupQueryAttention", attend_in_groups, 1,
     "No `head_sink`, `smooth_softmax`, `sliding_window_cache`, `qk_output` or quantised cache."},
});

}  // namespace

std::span<const operator_row> grouped_attention_operators() {
  return grouped_attention_rows;
}

}  // namespace clinfer::onnx
