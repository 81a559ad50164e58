// A generator keeps only the last row of a decoder's logits. So the crop moves before the product that gives
// them, and on through all steps that work row by row and that nothing else reads.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ops/composer.hpp"
#include "passes/expander.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// Enough for a scaled product and the norm before it.
constexpr std::size_t most_hoisted_nodes = 32;

// What a crop keeps of the last axis but one.
struct kept_rows {
  extent first;
  extent count;
};

extent rows_of(const node& which) {
  const extents& shape = which.value.shape;
  return shape.rank() < 2 ? extent(1) : shape[shape.rank() - 2];
}

std::optional<kept_rows> as_crop_of_rows(const graph& network, const node& current) {
  if (!current.is<crop>() || current.value.shape.rank() < 2) return std::nullopt;
  const extents& shape = network[current.inputs[0]].value.shape;
  const std::size_t axis = shape.rank() - 2;
  extents expected = shape;
  expected[axis] = rows_of(current);
  const auto is_unit = [](std::int64_t step) { return step == 1; };
  if (!is_surely_equal(expected, current.value.shape) ||
      !std::ranges::all_of(current.as<crop>()->steps, is_unit))
    return std::nullopt;
  view ruler;
  for (const extent size : shape) ruler.axes.push_back({size, ruler.axes.size() == axis ? 1 : 0});
  return kept_rows{network.apply_view(current, ruler)->offset, expected[axis]};
}

// The inputs of which each row of the result needs only the same row. Nothing if it needs others too.
std::optional<std::vector<std::size_t>> inputs_by_row(const graph& network, const node& current) {
  const auto rank = static_cast<std::int64_t>(current.value.shape.rank());
  if (current.is<gemm>() || (current.is<reduce>() && current.as<reduce>()->axes == std::vector{rank - 1}))
    return {{0}};
  if (current.role() != ops::role::pointwise) return std::nullopt;
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < current.inputs.size(); ++place) {
    if (rows_of(network[current.inputs[place]]) != 1) places.push_back(place);
  }
  return places;
}

// The nodes that only the crop needs, each with the places of `inputs_by_row`. None unless one is a product.
std::map<node_id, std::vector<std::size_t>> find_hoisted(const graph& network, const readers& uses,
                                                         node_id cropping) {
  std::map<node_id, std::vector<std::size_t>> members;
  std::set<node_id> candidates{network[cropping].inputs[0]};
  bool has_product = false;
  const auto reads_by_row = [&](node_id id, node_id reader) {
    const auto member = members.find(reader);
    if (member == members.end()) return reader == cropping;
    const std::vector<node_id>& inputs = network[reader].inputs;
    return !network[reader].is<gemm>() || inputs[1] != id;
  };
  // Latest first, so that all readers of a candidate have been decided.
  while (!candidates.empty() && members.size() < most_hoisted_nodes) {
    const node_id id = candidates.extract(std::prev(candidates.end())).value();
    const node& current = network[id];
    const auto places = current.operation() != nullptr ? inputs_by_row(network, current) : std::nullopt;
    if (!places || uses.is_output(id) ||
        !std::ranges::all_of(uses.of(id), [&](node_id reader) { return reads_by_row(id, reader); }))
      continue;
    has_product = has_product || current.is<gemm>();
    for (const std::size_t place : *places) candidates.insert(current.inputs[place]);
    members.emplace(id, *places);
  }
  if (!has_product) members.clear();
  return members;
}

}  // namespace

graph hoist_crops(const graph& network) {
  const readers uses(network);
  return rewrite(network, [&](graph& result, node current, node_id id, successors renewed) {
    const std::optional<kept_rows> rows = as_crop_of_rows(network, network[id]);
    std::map<node_id, node_id> shortened;
    const auto members =
        rows ? find_hoisted(network, uses, id) : std::map<node_id, std::vector<std::size_t>>();
    for (const auto& [member, places] : members) {
      expander builder(result, network[member].labels);
      std::vector<node_id> inputs = network[member].inputs;
      for (node_id& input : inputs) input = renewed[input];
      for (const std::size_t place : places) {
        const auto [entry, is_new] = shortened.try_emplace(network[member].inputs[place]);
        if (is_new)
          entry->second = ops::value(builder, inputs[place]).sliced(-2, rows->first, rows->count).id();
        inputs[place] = entry->second;
      }
      shortened[member] = builder.add(*network[member].operation(), inputs);
    }
    return members.empty() ? result.add(std::move(current)) : shortened.at(network[id].inputs[0]);
  });
}

}  // namespace clinfer::passes
