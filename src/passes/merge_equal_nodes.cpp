#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "passes/passes.hpp"

namespace clinfer::passes {

graph merge_equal_nodes(const graph& network) {
  // Exporters repeat scalars, axes and shapes, which would hide that their readers are equal.
  constexpr std::size_t largest_compared_bytes = 64;
  std::map<std::tuple<data_types, tensor, std::vector<std::byte>>, node_id> constants;
  std::map<std::vector<node_id>, std::vector<node_id>> by_inputs;

  return rewrite(network, [&](graph& result, node current, node_id) {
    const host_tensor* values = current.constant();
    if (values != nullptr && values->bytes().size() <= largest_compared_bytes) {
      const std::vector<std::byte> bytes(values->bytes().begin(), values->bytes().end());
      const auto [entry, is_new] =
          constants.try_emplace({values->type(), values->shape(), bytes}, result.size());
      if (!is_new) return entry->second;
    } else if (current.operation() != nullptr) {
      std::vector<node_id>& siblings = by_inputs[current.inputs];
      for (const node_id sibling : siblings) {
        if (*result[sibling].operation() != *current.operation()) continue;
        std::ranges::move(current.labels, std::back_inserter(result.nodes[sibling].labels));
        return sibling;
      }
      siblings.push_back(result.size());
    }
    return result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
