// Exporters write a table that is multiplied too as its transposition, or as a copy of that.
#include <algorithm>
#include <atomic>
#include <utility>

#include "core/deferred.hpp"
#include "passes/passes.hpp"
#include "passes/tables.hpp"

namespace clinfer::passes {
namespace {

bool is_transposition(const host_tensor& weights, const host_tensor& table) {
  const tensor& shape = table.shape();
  if (weights.type() != table.type() || weights.shape() != tensor{shape[1], shape[0]}) return false;
  const host_tensor turned = deferred_permutation(weights, {1, 0});
  const auto agrees = [&](const host_tensor& own, const box& part) {
    return std::ranges::equal(own.bytes(), turned.part(part).bytes());
  };
  const box first_row{{0, 0}, {1, shape[1]}};
  if (!agrees(table.part(first_row), first_row)) return false;
  const std::vector<box> slices = slices_of(shape, 0, 32);
  std::atomic<bool> is_same = true;
  for_each_part(table, slices, [&](std::size_t index, const host_tensor& part) {
    if (is_same && !agrees(part, slices[index])) is_same = false;
  });
  return is_same;
}

}  // namespace

graph tie_tables(const graph& network) {
  std::vector<node_id> tables;
  return rewrite(network, [&](graph& result, node current, node_id) {
    if (const std::optional<std::size_t> place = table_of_rows(current)) {
      const host_tensor* table = result[current.inputs[*place]].constant();
      if (table != nullptr && table->shape().rank() == 2 && is_worth_packing(*table) &&
          data_type_traits::is_floating_point(table->type()) && tables.size() < most_siblings)
        tables.push_back(current.inputs[*place]);
    }
    const bool multiplies = current.is<gemm>() && current.inputs.size() >= 2;
    if (const host_tensor* weights = multiplies ? result[current.inputs[1]].constant() : nullptr;
        weights != nullptr && !current.as<gemm>()->transpose_b) {
      const auto tied = std::ranges::find_if(
          tables, [&](node_id table) { return is_transposition(*weights, *result[table].constant()); });
      if (tied != tables.end()) {
        current.inputs[1] = *tied;
        std::get<gemm>(std::get<primitive>(current.kind)).transpose_b = true;
      }
    }
    return result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
