// Attention in windows splits the first axis of its scores only to add each window's mask, and merges it
// again for the softmax. A lookup of the mask needs no such split, and so leaves the attention in one kernel.
#include <algorithm>
#include <utility>

#include "ops/composer.hpp"
#include "ops/operands.hpp"
#include "passes/expander.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// A mask for scores of the shape `split`, as one for those whose first two axes are merged.
node_id with_merged_axes(graph& network, ops::value mask, const node& sum) {
  const extents& split = sum.value.shape;
  const extents shape = ops::joined({ops::ones(split.rank() - mask.rank()), mask.shape()});
  const ops::value merged = mask.reshaped(ops::joined({{shape[0] * shape[1]}, ops::axes_between(shape, 2)}));
  const extent count = split[0] * split[1];
  if (is_surely_equal(merged.size(0), 1) || is_surely_equal(merged.size(0), count)) return merged.id();
  const ops::value places =
      mask.graph().table(data_types::i32, ops::line_shape(count, 0, merged.rank()),
                         {split[1], shape[0], shape[1]}, [](auto sizes, std::int64_t place) {
                           return place / sizes[0] % sizes[1] * sizes[2] + place % sizes[0] % sizes[2];
                         });
  value_type repeated = merged.description();
  repeated.shape[0] = count;
  // An expander would fold the lookup of a constant mask into all its repetitions.
  return network.add({take{{0}}, {merged.id(), places.id()}, sum.labels, {repeated.type, repeated.shape}});
}

// Of the sum's input that is the scores, if `id` merges what that has split.
std::optional<std::size_t> place_of_split_scores(const graph& network, const readers& uses, node_id id) {
  const auto starts_softmax = [&](node_id reader) {
    return network[reader].is<reduce>() && network[reader].as<reduce>()->mode == reduce_mode::max;
  };
  if (!network[id].is<reshape>() || std::ranges::none_of(uses.of(id), starts_softmax)) return std::nullopt;
  const node& sum = network[network[id].inputs[0]];
  const extents& merged = network[id].value.shape;
  const extents& split = sum.value.shape;
  if (!sum.is<eltwise>() || sum.as<eltwise>()->mode != eltwise_mode::sum ||
      !uses.has_one(network[id].inputs[0]) || merged.rank() < 3 || split.rank() != merged.rank() + 1 ||
      !is_surely_equal(ops::axes_between(split, 2), ops::axes_between(merged, 1)))
    return std::nullopt;
  for (std::size_t place = 0; place < 2; ++place) {
    const node& scores = network[sum.inputs[place]];
    if (scores.is<reshape>() && is_surely_equal(scores.value.shape, split) &&
        is_surely_equal(network[scores.inputs[0]].value.shape, merged))
      return place;
  }
  return std::nullopt;
}

}  // namespace

graph look_up_masks(const graph& network) {
  const readers uses(network);
  return rewrite(network, [&](graph& result, node current, node_id id, successors renewed) {
    const std::optional<std::size_t> place = place_of_split_scores(network, uses, id);
    if (!place) return result.add(std::move(current));
    const node& sum = network[network[id].inputs[0]];
    expander builder(result, sum.labels);
    const ops::value scores(builder, renewed[network[sum.inputs[*place]].inputs[0]]);
    const ops::value mask(builder, renewed[sum.inputs[1 - *place]]);
    return (scores + ops::value(builder, with_merged_axes(result, mask, sum))).id();
  });
}

}  // namespace clinfer::passes
