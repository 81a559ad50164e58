#include <algorithm>
#include <utility>

#include "passes/passes.hpp"

namespace clinfer::passes {

graph drop_dead_nodes(graph network) {
  std::vector<bool> is_live(network.size());
  for (const node_id output : network.outputs) is_live[output] = true;
  for (node_id id = network.size(); id-- > 0;) {
    if (std::holds_alternative<input_node>(network[id].kind)) is_live[id] = true;
    if (!is_live[id]) continue;
    for (const node_id input : network[id].inputs) is_live[input] = true;
  }
  if (std::ranges::count(is_live, false) == 0) return network;
  return rewrite(network, [&](graph& result, node current, node_id id) {
    return is_live[id] ? result.add(std::move(current)) : no_node;
  });
}

}  // namespace clinfer::passes
