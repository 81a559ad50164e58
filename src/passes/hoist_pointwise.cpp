// f(view(x), y) becomes view(f(x, inverse view(y))) where x is an anchor's result or part of its epilogue.
#include <algorithm>
#include <utility>

#include "ops/composer.hpp"
#include "passes/choose_formats.hpp"
#include "passes/expander.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

bool is_invertible(const node& which) {
  return which.as<reshape>() != nullptr || which.as<permute>() != nullptr;
}

// If only some of a value's readers moved, it would be stored all the same. A norm is better left whole.
bool can_hoist_readers(const graph& network, const readers& uses, node_id id) {
  const auto reduces = [&](node_id reader) { return network[reader].role() == ops::role::reduction; };
  return std::ranges::all_of(uses.of(id), [&](node_id reader) {
    return network[reader].role() == ops::role::pointwise &&
           (uses.has_one(id) || std::ranges::none_of(uses.of(reader), reduces));
  });
}

// The views between each node and a kernel that could take its pointwise readers into its epilogue.
std::vector<std::optional<int>> distances_to_epilogues(const graph& network, const readers& uses) {
  std::vector<std::optional<int>> distances(network.size());
  for (node_id id = 0; id < network.size(); ++id) {
    const node& current = network[id];
    const bool is_pointwise = current.role() == ops::role::pointwise;
    if (current.role() == ops::role::product) distances[id] = 0;
    if (!is_pointwise && !is_invertible(current)) continue;
    for (const node_id input : current.inputs) {
      if (!distances[input] || *distances[input] >= longest_view_chain || uses.is_output(input)) continue;
      if (is_pointwise && network[input].value.shape == current.value.shape &&
          can_hoist_readers(network, uses, input)) {
        distances[id] = std::max(distances[id], distances[input]);
      } else if (!is_pointwise && uses.has_one(input)) {
        distances[id] = *distances[input] + 1;
      }
    }
  }
  return distances;
}

// An operand of the view's reader, as it must be to meet the view's input instead.
std::optional<node_id> moved_before(expander& builder, const graph& network, const node& seen, node_id id) {
  // Valid only until the builder adds to the graph.
  const node& operand = network[id];
  const extents source = network[seen.inputs[0]].value.shape;
  const extents& target = seen.value.shape;
  const bool is_same_view = is_invertible(operand) && operand.value.shape == target &&
                            network[operand.inputs[0]].value.shape == source &&
                            (seen.as<reshape>() != nullptr ? operand.as<reshape>() != nullptr
                                                           : *operand.operation() == *seen.operation());
  if (is_same_view) return operand.inputs[0];

  std::vector<extent> sizes = operand.value.shape.list();
  const ops::value given(builder, id);
  if (const auto* operation = seen.as<permute>()) {
    sizes.insert(sizes.begin(), target.rank() - sizes.size(), 1);
    const std::vector<std::size_t> order = order_of(*operation, target.rank());
    permute inverse{std::vector<std::int64_t>(order.size())};
    for (std::size_t axis = 0; axis < order.size(); ++axis)
      inverse.order[order[axis]] = static_cast<std::int64_t>(axis);
    return given.reshaped(extents(sizes)).then(inverse).id();
  }
  if (operand.value.shape.count() == target.count()) return given.reshaped(source).id();
  // A broadcast operand can follow only if it lies along the last axes, and the reshape leaves those alone.
  sizes.erase(sizes.begin(), std::ranges::find_if(sizes, [](extent size) { return size != 1; }));
  const auto kept = static_cast<std::ptrdiff_t>(sizes.size());
  if (sizes.size() > source.rank() || !std::equal(target.end() - kept, target.end(), source.end() - kept)) {
    return std::nullopt;
  }
  return given.reshaped(extents(sizes)).id();
}

// Adds `current` before as many as `views` of the views that lead to its input number `place`.
node_id add_hoisted(graph& network, node current, std::size_t place, int views) {
  node seen = network[current.inputs[place]];
  if (views == 0 || !is_invertible(seen)) return network.add(std::move(current));
  expander builder(network, current.labels);
  node earlier = current;
  earlier.value.shape = network[seen.inputs[0]].value.shape;
  for (node_id& input : earlier.inputs) {
    const std::optional<node_id> moved = moved_before(builder, network, seen, input);
    if (!moved) return network.add(std::move(current));
    input = *moved;
  }
  seen.inputs[0] = add_hoisted(network, std::move(earlier), place, views - 1);
  seen.value = current.value;
  return network.add(std::move(seen));
}

}  // namespace

graph hoist_pointwise(const graph& network) {
  const readers uses(network);
  const std::vector<std::optional<int>> distances = distances_to_epilogues(network, uses);
  return rewrite(network, [&](graph& result, node current, node_id id) {
    if (distances[id].value_or(0) == 0 || current.role() != ops::role::pointwise) {
      return result.add(std::move(current));
    }
    const std::vector<node_id>& inputs = network[id].inputs;
    const auto leading = std::ranges::find_if(inputs, [&](node_id input) {
      return distances[input] == distances[id] && network[input].value.shape == current.value.shape;
    });
    return add_hoisted(result, std::move(current), static_cast<std::size_t>(leading - inputs.begin()),
                       *distances[id]);
  });
}

}  // namespace clinfer::passes
