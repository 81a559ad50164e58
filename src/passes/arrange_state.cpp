#include "passes/arrange_state.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "passes/choose_formats.hpp"

namespace clinfer::passes {
namespace {

// A node whose elements go on to a state's next value, and the axis along which they are lengthened on the
// way.
using kept_value = std::pair<node_id, std::optional<std::size_t>>;

std::optional<std::size_t> axis_within(std::int64_t axis, std::size_t rank) {
  if (axis < 0) axis += static_cast<std::int64_t>(rank);
  return axis >= 0 && std::cmp_less(axis, rank) ? std::optional(static_cast<std::size_t>(axis))
                                                : std::nullopt;
}

// No node has been checked yet. One that is wrong is refused later, whatever is made of it here.
std::vector<kept_value> sources_of_kept(const node& current, std::optional<std::size_t> axis,
                                        std::size_t rank) {
  if (current.inputs.empty()) return {};
  const node_id first = current.inputs[0];
  if (current.is<branch>() && current.inputs.size() > 1) return {{first, axis}, {current.inputs[1], axis}};
  if (current.is<reorder, gather, take>()) return {{first, axis}};
  if (const auto* joining = current.as<concatenation>()) return {{first, axis_within(joining->axis, rank)}};
  if (const auto* update = current.as<cache_update>()) {
    const bool lengthens = update->length != 0 || current.inputs.size() > 3;
    return {{first, lengthens ? axis_within(update->axis, rank) : axis}};
  }
  const auto* moving = current.as<permute>();
  if (moving == nullptr || (!moving->order.empty() && moving->order.size() != rank)) return {};
  return {
      {first, axis ? axis_within(static_cast<std::int64_t>(order_of(*moving, rank)[*axis]), rank) : axis}};
}

node_id add_permute(graph& network, node_id source, const std::vector<std::size_t>& order,
                    const std::vector<std::string>& labels) {
  if (std::ranges::is_sorted(order)) return source;
  return network.add({permute{{order.begin(), order.end()}}, {source}, labels});
}

}  // namespace

std::vector<std::size_t> state_form::stored_order() const {
  std::vector<std::size_t> order = row_major(rank).order;
  if (!growing_axis) return order;
  const auto moved = order.begin() + static_cast<std::ptrdiff_t>(*growing_axis);
  std::rotate(order.begin(), moved, moved + 1);
  return order;
}

std::vector<std::size_t> state_form::declared_order() const {
  std::vector<std::size_t> order(rank);
  for (std::size_t place = 0; const std::size_t axis : stored_order()) order[axis] = place++;
  return order;
}

state_form find_state_form(const graph& network, std::size_t input, std::size_t output, std::size_t rank) {
  state_form form{input, output, rank};
  std::set<kept_value> seen;
  for (std::vector<kept_value> pending{{network.outputs[output], std::nullopt}}; !pending.empty();) {
    const auto [id, axis] = pending.back();
    pending.pop_back();
    if (!seen.emplace(id, axis).second) continue;
    // Inputs are the first nodes.
    form.is_cache |= id == input;
    if (id == input && axis) form.growing_axis = axis;
    for (const kept_value& source : sources_of_kept(network[id], axis, rank)) pending.push_back(source);
  }
  return form;
}

graph arrange_state(const graph& network, std::span<const state_form> states) {
  if (states.empty()) return network;
  graph result;
  std::vector<node_id> places;
  for (node current : network.nodes) {
    for (node_id& input : current.inputs) input = places[input];
    places.push_back(result.add(std::move(current)));
    if (places.size() != states.back().input + 1) continue;
    for (const state_form& each : states) {
      places[each.input] = add_permute(result, each.input, each.declared_order(), network[each.input].labels);
      result.nodes[places[each.input]].origin = std::exchange(result.nodes[each.input].origin, std::nullopt);
    }
  }
  for (const node_id output : network.outputs) result.outputs.push_back(places[output]);
  for (const state_form& each : states) {
    node_id& output = result.outputs[each.output];
    output = add_permute(result, output, each.stored_order(), network[each.input].labels);
  }
  return result;
}

}  // namespace clinfer::passes
