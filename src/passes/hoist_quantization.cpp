#include <algorithm>
#include <utility>

#include "passes/expander.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// Whether it treats all elements of its first input alike.
bool is_uniform(const graph& network, const node& which) {
  const auto is_scalar = [&](node_id input) {
    return network[input].constant() != nullptr && network[input].value.shape.count() == 1;
  };
  return which.role() == ops::role::pointwise && network[which.inputs[0]].value.shape == which.value.shape &&
         std::ranges::all_of(std::span(which.inputs).subspan(1), is_scalar);
}

}  // namespace

graph hoist_quantization(const graph& network) {
  const readers uses(network);
  std::vector<bool> is_quantizing(network.size());
  for (node_id id = network.size(); id-- > 0;) {
    const bool leads_there =
        network[id].as<quantize>() != nullptr || (uses.has_one(id) && is_quantizing[uses.of(id).front()]);
    is_quantizing[id] = leads_there && is_uniform(network, network[id]);
  }
  return rewrite(network, [&](graph& result, node current, node_id id) {
    if (!is_quantizing[id] || result[current.inputs[0]].as<concatenation>() == nullptr ||
        !uses.has_one(network[id].inputs[0]))
      return result.add(std::move(current));
    node joined = result[current.inputs[0]];
    for (node_id& part : joined.inputs) {
      current.inputs[0] = part;
      part = expander(result, current.labels).add(*current.operation(), current.inputs);
    }
    joined.value = current.value;
    return result.add(std::move(joined));
  });
}

}  // namespace clinfer::passes
