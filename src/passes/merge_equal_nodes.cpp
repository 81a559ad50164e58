#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "passes/passes.hpp"

namespace clinfer::passes {

namespace {

// Different constants seldom share their first bytes, so even weights are cheap to compare.
struct by_elements {
  bool operator()(const host_tensor& left, const host_tensor& right) const {
    if (left.type() != right.type()) return left.type() < right.type();
    if (left.shape() != right.shape()) return left.shape() < right.shape();
    return left.count() != 0 &&
           std::memcmp(left.bytes().data(), right.bytes().data(), left.bytes().size()) < 0;
  }
};

}  // namespace

graph merge_equal_nodes(const graph& network) {
  // Exporters and definitions repeat constants, which would hide that their readers are equal.
  std::map<host_tensor, node_id, by_elements> constants;
  std::map<std::vector<node_id>, std::vector<node_id>> by_inputs;

  return rewrite(network, [&](graph& result, node current, node_id) {
    if (const host_tensor* values = current.constant()) {
      const auto [entry, is_new] = constants.try_emplace(*values, result.size());
      if (!is_new) return entry->second;
    } else if (current.operation() != nullptr) {
      std::vector<node_id>& siblings = by_inputs[current.inputs];
      for (const node_id sibling : std::span(siblings).last(std::min(siblings.size(), most_siblings))) {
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
