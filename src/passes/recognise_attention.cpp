// Exporters repeat a decoder's keys and values for each head of the queries, scale them, and store a mask for
// each pair of a query and a key. Each of those costs as much as attention itself, which needs none of them.
#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/composer.hpp"
#include "ops/operands.hpp"
#include "passes/causal_masks.hpp"
#include "passes/factors.hpp"
#include "passes/match_attention.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// One way to hide scores, as an input of the node that does it.
struct masking {
  node_id node;
  std::size_t scores;  // Their place among its inputs.
};

// Attention as a graph spells it. Its nodes are those of the graph that is being rewritten.
struct spelled_attention {
  attention operation{};
  node_id first_product = no_node;
  node_id queries = no_node;
  node_id keys = no_node;
  node_id values = no_node;
  std::vector<masking> maskings{};  // The first to be applied comes first.
  bool zeroes_hidden_rows = false;
  bool has_transposed_keys = false;
};

bool widens_floats(const graph& network, const node& which) {
  if (!which.is<reorder>()) return false;
  const data_types from = network[which.inputs[0]].value.type;
  return ops::is_float(from) && from != data_types::f64 &&
         (which.value.type == data_types::f32 || which.value.type == from);
}

bool is_minus_infinity(const node& which) {
  const host_tensor* values = which.constant();
  return values != nullptr && values->count() == 1 && values->real(0) == -ops::infinity;
}

// Walks from the input of a softmax to the first product.
class score_reader {
 public:
  score_reader(const graph& network, const readers& uses) : network_(network), uses_(uses) {}

  std::optional<spelled_attention> masked(node_id id, int depth = longest_view_chain) const {
    const node& current = network_[id];
    if (depth == 0) return std::nullopt;
    std::vector<std::size_t> places;
    if (widens_floats(network_, current)) places = {0};
    if (current.is<eltwise>() && current.as<eltwise>()->mode == eltwise_mode::sum) places = {0, 1};
    if (current.is<select>() && is_minus_infinity(network_[current.inputs[2]])) places = {1};
    if (current.is<select>() && is_minus_infinity(network_[current.inputs[1]])) places = {2};
    if (places.empty()) return capped(id);
    for (const std::size_t place : places) {
      const node_id input = current.inputs[place];
      const bool is_whole = uses_.has_one(input) && std::ranges::count(current.inputs, input) == 1 &&
                            is_surely_equal(network_[input].value.shape, current.value.shape);
      std::optional<spelled_attention> found = is_whole ? masked(input, depth - 1) : std::nullopt;
      if (found && !current.is<reorder>()) found->maskings.push_back({id, place});
      if (found) return found;
    }
    return std::nullopt;
  }

 private:
  // Moves scalar factors into `factor`, and passes conversions to f32.
  node_id unscaled(node_id id, double& factor, bool is_score) const {
    for (int depth = 0; depth < longest_view_chain; ++depth) {
      const node& current = network_[id];
      const std::optional<scaling> step = as_scaling(network_, current);
      if (!step && !widens_floats(network_, current)) break;
      const node_id input = current.inputs[step ? step->place : 0];
      if (is_score && !uses_.has_one(input)) break;
      if (step) factor *= step->factor;
      id = input;
    }
    return id;
  }

  // c * tanh(s) is the score c * s under the cap c.
  std::optional<spelled_attention> capped(node_id id) const {
    spelled_attention found;
    double factor = 1;
    id = unscaled(id, factor, true);
    const auto* function = network_[id].as<activation>();
    if (function != nullptr && function->function == activation_func::tanh) {
      if (!(factor > 0) || !uses_.has_one(network_[id].inputs[0])) return std::nullopt;
      found.operation.soft_cap = static_cast<float>(factor);
      id = unscaled(network_[id].inputs[0], factor, true);
    }
    const node& product = network_[id];
    if (!product.is<gemm>() || !ops::is_float(product.value.type)) return std::nullopt;
    found.first_product = id;
    found.queries = unscaled(product.inputs[0], factor, false);
    found.keys = unscaled(product.inputs[1], factor, false);
    const node& turned = network_[found.keys];
    if (!turned.is<permute>()) return std::nullopt;
    if (*turned.as<permute>() == ops::transposition(turned.value.shape.rank())) {
      found.keys = unscaled(turned.inputs[0], factor, false);
    } else {
      found.has_transposed_keys = true;
    }
    // An extreme factor may be what keeps even an f32 product finite.
    const bool is_moderate = factor > 1e-4 && factor < 1e4;
    if (!is_moderate) return std::nullopt;
    found.operation.scale = static_cast<float>(factor);
    return found;
  }

  const graph& network_;
  const readers& uses_;
};

std::optional<spelled_attention> read_attention(const graph& network, const readers& uses, node_id product) {
  const std::optional<attention_match> match = match_attention(network, uses, product);
  std::optional<spelled_attention> found =
      match ? score_reader(network, uses).masked(match->scores) : std::nullopt;
  if (!found) return std::nullopt;
  found->values = network[product].inputs[1];
  found->operation.zeroes_nan_rows = match->zeroes_nan_rows;
  found->zeroes_hidden_rows = match->zeroes_nan_rows || match->zeroes_masked_rows;
  const extents& result = network[product].value.shape;
  const std::size_t leading = result.rank() - 2;
  const auto has_all_heads = [&](node_id id) {
    const node& operand = network[id];
    return operand.value.shape.rank() == result.rank() &&
           !std::holds_alternative<weights_node>(operand.kind) &&
           is_surely_equal(ops::axes_between(operand.value.shape, 0, leading),
                           ops::axes_between(result, 0, leading));
  };
  // With more axes it is the definition of the primitive, which has been chosen over a kernel.
  const bool is_usual = result.rank() <= 4 && network[product].value.type != data_types::f64;
  return is_usual && has_all_heads(found->queries) && has_all_heads(found->keys) &&
                 has_all_heads(found->values)
             ? found
             : std::nullopt;
}

// The x of (..., heads, keys, depth) that holds each head of x several times in a row.
std::optional<ops::value> without_repeated_heads(const graph& network, expander& builder, node_id id) {
  const node& merged = network[id];
  if (!merged.is<reshape>() || !network[merged.inputs[0]].is<broadcast>()) return std::nullopt;
  const extents shape = merged.value.shape;
  const extents repeated = network[merged.inputs[0]].value.shape;
  node_id source = network[merged.inputs[0]].inputs[0];
  const std::size_t rank = shape.rank();
  if (rank < 3 || repeated.rank() != rank + 1) return std::nullopt;
  const extents outer = ops::joined({ops::axes_between(shape, 0, rank - 3), {repeated[rank - 3]}});
  const extents inner = ops::axes_between(shape, rank - 2);
  if (!is_surely_equal(network[source].value.shape, ops::joined({outer, {1}, inner})) ||
      !is_surely_equal(repeated, ops::joined({outer, {repeated[rank - 2]}, inner})))
    return std::nullopt;
  if (network[source].is<reshape>()) source = network[source].inputs[0];
  return ops::value(builder, source).reshaped(ops::joined({outer, inner}));
}

// The operands of the primitive, in the new graph.
struct attention_call {
  attention operation;
  ops::value queries;
  ops::value keys;
  ops::value values;
  std::optional<ops::value> mask{};  // It is added.
  bool zeroes_hidden_rows = true;
  bool chooses = false;     // Whether the graph hides even a score that is NaN, which no added mask can.
  bool is_boolean = false;  // Whether the mask does nothing else.
};

class attention_writer {
 public:
  // Nothing if that would gain nothing.
  std::optional<ops::value> write(const graph& network, expander& builder, attention_call call) {
    const extents queries = call.queries.shape();
    const extents space =
        ops::joined({ops::axes_between(queries, 0, queries.rank() - 1), {call.keys.size(-2)}});
    const bool had_repeats = drop_repeats(network, builder, call);
    const bool is_restricted = call.operation.causal || !call.mask;
    std::optional<simplified_mask> simpler =
        is_restricted ? std::nullopt : simplify(network, builder, *call.mask, space, true);
    if (!simpler && !had_repeats) return std::nullopt;

    const bool may_give_nan = !call.zeroes_hidden_rows && call.mask && (!simpler || simpler->may_hide_all);
    if (call.chooses && (!call.is_boolean || may_give_nan)) return std::nullopt;
    if (may_give_nan && simpler && simpler->band.causal)
      simpler = simplify(network, builder, *call.mask, space, false);
    if (simpler) {
      simpler->band.scale = call.operation.scale;
      simpler->band.soft_cap = call.operation.soft_cap;
      simpler->band.zeroes_nan_rows = call.operation.zeroes_nan_rows;
      call.operation = simpler->band;
      call.mask = simpler->rest ? std::optional(ops::value(builder, *simpler->rest)) : std::nullopt;
    }
    std::vector inputs{call.queries, call.keys, call.values};
    if (may_give_nan && call.mask) {
      inputs.push_back(with_nan_in_hidden_rows(*call.mask));
    } else if (call.mask) {
      inputs.push_back(call.is_boolean ? ops::equals(*call.mask, 0) : *call.mask);
    }
    return call.queries.graph().add(call.operation, inputs);
  }

 private:
  static bool drop_repeats(const graph& network, expander& builder, attention_call& call) {
    const std::optional<ops::value> keys = without_repeated_heads(network, builder, call.keys.id());
    const std::optional<ops::value> values = without_repeated_heads(network, builder, call.values.id());
    if (!keys || !values || keys->size(-3) != values->size(-3)) return false;
    call.keys = *keys;
    call.values = *values;
    return true;
  }

  // A softmax without a guard gives NaN where all scores are -infinity, and the primitive would give 0.
  static ops::value with_nan_in_hidden_rows(ops::value mask) {
    return mask + (mask.rank() == 0 ? mask : mask.reduced(reduce_mode::max, {-1})) * 0;
  }

  // Each layer's past has a symbol of its own. A guard that they agree lets the layers share one mask.
  std::optional<simplified_mask> simplify(const graph& network, expander& builder, ops::value mask,
                                          extents space, bool finds_band) {
    extent& keys = space[space.rank() - 1];
    const extent own = keys;
    const bool may_share = first_keys_ && first_keys_->example() == own.example();
    if (may_share && !is_surely_equal(*first_keys_, own) &&
        !simplify_mask(network, builder, mask.id(), space, false))
      return std::nullopt;
    if (may_share && *first_keys_ == own) keys = *first_keys_;
    std::optional<simplified_mask> found = simplify_mask(network, builder, mask.id(), space, finds_band);
    if (found && !first_keys_) first_keys_ = own;
    return found;
  }

  std::optional<extent> first_keys_;
};

attention_call call_of(const spelled_attention& found, const graph& source, successors renewed,
                       expander& builder) {
  const auto now = [&](node_id id) { return ops::value(builder, renewed[id]); };
  attention_call call{found.operation,         now(found.queries), now(found.keys), now(found.values), {},
                      found.zeroes_hidden_rows};
  if (found.has_transposed_keys) call.keys = call.keys.then(ops::transposition(call.keys.rank()));
  for (const auto& [id, scores] : found.maskings) {
    const std::vector<node_id>& inputs = source[id].inputs;
    if (source[id].is<select>()) {
      const ops::value hidden = now(inputs[3 - scores]);
      call.chooses = true;
      call.is_boolean = found.maskings.size() == 1;
      const ops::value kept = call.mask.value_or(hidden.graph().scalar(hidden.type(), 0));
      call.mask =
          scores == 1 ? ops::where(now(inputs[0]), kept, hidden) : ops::where(now(inputs[0]), hidden, kept);
    } else {
      call.mask = call.mask ? *call.mask + now(inputs[1 - scores]) : now(inputs[1 - scores]);
    }
  }
  return call;
}

std::optional<attention_call> call_of(const node& given, expander& builder) {
  const attention& operation = *given.as<attention>();
  if (operation.has_lengths || operation.result != attention_result::output) return std::nullopt;
  const std::vector<ops::value> inputs = ops::values_in(builder, given.inputs);
  if (!is_surely_equal(ops::axes_between(inputs[0].shape(), 0, inputs[0].rank() - 1),
                       ops::axes_between(given.value.shape, 0, given.value.shape.rank() - 1)))
    return std::nullopt;
  attention_call call{operation, inputs[0], inputs[1], inputs[2]};
  if (inputs.size() == 3) return call;
  const ops::value zero = inputs[3].graph().scalar(data_types::f32, 0);
  call.is_boolean = inputs[3].type() == data_types::boolean;
  call.mask = call.is_boolean ? ops::where(inputs[3], zero, -ops::infinity) : inputs[3];
  return call;
}

}  // namespace

graph recognise_attention(const graph& network) {
  const readers uses(network);
  attention_writer writer;
  return rewrite(network, [&](graph& result, node current, node_id id, successors renewed) {
    if (!current.is<gemm, attention>()) return result.add(std::move(current));
    const std::optional<spelled_attention> found = read_attention(network, uses, id);
    std::vector<std::string> labels =
        found ? network[found->first_product].labels : std::vector<std::string>();
    labels.insert(labels.end(), current.labels.begin(), current.labels.end());
    expander builder(result, std::move(labels));
    std::optional<attention_call> call;
    if (found) call = call_of(*found, network, renewed, builder);
    if (current.is<attention>()) call = call_of(current, builder);
    // The result has the type of the queries.
    if (call && current.value.type == data_types::f32) call->queries = call->queries.to(data_types::f32);
    const std::optional<ops::value> written = call ? writer.write(result, builder, *call) : std::nullopt;
    return written ? written->to(current.value.type).id() : result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
