#include <algorithm>

#include <map>
#include <tuple>
#include <utility>

#include "core/deferred.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {

namespace {

// Different constants seldom share their first bytes, so even weights are cheap to compare.
struct by_elements {
  bool operator()(const host_tensor& left, const host_tensor& right) const {
    if (left.type() != right.type()) return left.type() < right.type();
    if (left.shape() != right.shape()) return left.shape() < right.shape();
    return std::is_lt(compare_elements(left, right));
  }
};

// Equal formulas are one object.
using table_key = std::tuple<const ops::table_rule*, data_types, std::size_t,
                             std::vector<std::pair<const formula*, std::int64_t>>>;

table_key key_of(const ops::size_table& table, const value_type& value) {
  table_key key{table.rule.get(), value.type, value.shape.rank(), {}};
  for (const std::vector<extent>& numbers : {value.shape.list(), table.sizes}) {
    for (const extent number : numbers) std::get<3>(key).emplace_back(number.source(), number.example());
  }
  return key;
}

}  // namespace

graph merge_equal_nodes(const graph& network) {
  // Exporters and definitions repeat constants, which would hide that their readers are equal.
  std::map<host_tensor, node_id, by_elements> constants;
  std::map<table_key, node_id> tables;
  std::map<std::vector<node_id>, std::vector<node_id>> by_inputs;

  return rewrite(network, [&](graph& result, node current, node_id) {
    if (const host_tensor* values = current.constant()) {
      const auto [entry, is_new] = constants.try_emplace(*values, result.size());
      if (!is_new) return entry->second;
    } else if (const ops::size_table* table = current.table()) {
      const auto [entry, is_new] = tables.try_emplace(key_of(*table, current.value), result.size());
      if (!is_new) return entry->second;
    } else if (current.operation() != nullptr && !current.is<loop_index, loop_variable>()) {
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
