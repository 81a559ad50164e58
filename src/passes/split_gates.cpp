// One product often gives both a gate and what it multiplies, as the halves of its columns. As two products
// by the halves of its weights they can be twins, whose epilogue does the gating.
#include <algorithm>
#include <map>
#include <utility>

#include "ops/composer.hpp"
#include "passes/expander.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// The product of a node that is one, or that adds a bias to one, if its weights are plain halves.
std::optional<node_id> product_of_halves(const graph& network, const readers& uses, node_id id,
                                         std::span<const packed_weights> weights) {
  const node& current = network[id];
  if (current.is<eltwise>() && current.as<eltwise>()->mode == eltwise_mode::sum) {
    const std::size_t place = network[current.inputs[0]].is<gemm>() ? 0 : 1;
    const host_tensor* bias = network[current.inputs[1 - place]].constant();
    const extents& shape = current.value.shape;
    if (bias == nullptr || bias->shape().rank() != 1 ||
        !is_surely_equal(bias->count(), shape[shape.rank() - 1]) || !uses.has_one(current.inputs[place]) ||
        !is_surely_equal(network[current.inputs[place]].value.shape, shape))
      return std::nullopt;
    id = current.inputs[place];
  }
  if (!network[id].is<gemm>()) return std::nullopt;
  const node* right = &network[network[id].inputs[1]];
  if (right->is<permute>()) right = &network[right->inputs[0]];
  const auto* packed = std::get_if<weights_node>(&right->kind);
  if (packed == nullptr || right->value.shape.rank() != 2 || weights[packed->index].encoding)
    return std::nullopt;
  const data_types type = weights[packed->index].type;
  return type == data_types::f16 || type == data_types::bf16 ? std::optional(id) : std::nullopt;
}

// Of a crop that keeps one half of the columns, its first.
std::optional<std::int64_t> first_of_half(const graph& network, const node& current) {
  if (!current.is<crop>() ||
      !std::ranges::all_of(current.as<crop>()->steps, [](std::int64_t step) { return step == 1; }))
    return std::nullopt;
  extents shape = network[current.inputs[0]].value.shape;
  view ruler;
  for (const extent size : shape) ruler.axes.push_back({size, ruler.axes.size() + 1 == shape.rank() ? 1 : 0});
  const std::int64_t columns = shape[shape.rank() - 1];
  shape[shape.rank() - 1] = columns / 2;
  // Tiles end at multiples of this.
  constexpr std::int64_t band = 32;
  if (columns % (2 * band) != 0 || !is_surely_equal(shape, current.value.shape)) return std::nullopt;
  const extent first = network.apply_view(current, ruler)->offset;
  return !first.varies() && first % (columns / 2) == 0 ? std::optional<std::int64_t>(first) : std::nullopt;
}

// The first function of two tensors that a value reaches, through functions of itself alone.
std::optional<node_id> meeting_point(const graph& network, const readers& uses, node_id id) {
  while (uses.has_one(id) && network[uses.of(id).front()].is<activation>()) id = uses.of(id).front();
  return uses.has_one(id) && network[uses.of(id).front()].is<eltwise>() ? std::optional(uses.of(id).front())
                                                                        : std::nullopt;
}

}  // namespace

graph split_gates(const graph& network, std::span<const packed_weights> weights) {
  const readers uses(network);
  std::map<node_id, node_id> products;  // By the crops.
  for (node_id id = 0; id < network.size(); ++id) {
    const std::vector<node_id>& halves = uses.of(id);
    if (halves.size() != 2 || uses.is_output(id)) continue;
    const std::optional<node_id> product = product_of_halves(network, uses, id, weights);
    const auto is_half = [&](node_id half) {
      return first_of_half(network, network[half]) && meeting_point(network, uses, half);
    };
    if (!product || !std::ranges::all_of(halves, is_half) ||
        meeting_point(network, uses, halves[0]) != meeting_point(network, uses, halves[1]))
      continue;
    for (const node_id half : halves) products.emplace(half, *product);
  }

  return rewrite(network, [&](graph& result, node current, node_id id, successors renewed) {
    const auto found = products.find(id);
    if (found == products.end()) return result.add(std::move(current));
    const node& product = network[found->second];
    const node_id whole = network[id].inputs[0];
    const extent count = current.value.shape[current.value.shape.rank() - 1];
    const auto half_of = [&](expander& builder, node_id input) {
      return ops::value(builder, renewed[input])
          .sliced(-1, first_of_half(network, network[id]).value(), count);
    };
    expander builder(result, product.labels);
    const node_id half = builder.add(*product.operation(),
                                     {renewed[product.inputs[0]], half_of(builder, product.inputs[1]).id()});
    if (whole == found->second) return half;
    const std::vector<node_id>& terms = network[whole].inputs;
    expander adder(result, network[whole].labels);
    return (ops::value(adder, half) + half_of(adder, terms[terms[0] == found->second ? 1 : 0])).id();
  });
}

}  // namespace clinfer::passes
