#include <algorithm>
#include <map>
#include <utility>

#include "passes/passes.hpp"

namespace clinfer::passes {

graph nest_concatenations(const graph& network) {
  struct known {
    std::vector<node_id> inputs;  // Before any nesting.
    node_id id;
  };
  std::map<std::pair<std::int64_t, node_id>, std::vector<known>> by_axis_and_first_input;

  return rewrite(network, [&](graph& result, node current, node_id) {
    const auto* operation = current.as<concatenation>();
    if (operation == nullptr) return result.add(std::move(current));
    std::vector<known>& earlier = by_axis_and_first_input[{operation->axis, current.inputs[0]}];
    const std::vector<node_id> inputs = current.inputs;
    for (const known& prefix : std::span(earlier).last(std::min(earlier.size(), most_siblings))) {
      const auto [unmatched, rest] = std::ranges::mismatch(prefix.inputs, inputs);
      if (unmatched != prefix.inputs.end() || inputs.end() - rest + 1 >= std::ssize(current.inputs)) continue;
      current.inputs = {prefix.id};
      current.inputs.insert(current.inputs.end(), rest, inputs.end());
    }
    earlier.push_back({inputs, result.size()});
    return result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
