#include <algorithm>
#include <utility>

#include "passes/formats.hpp"
#include "passes/passes.hpp"
#include "passes/tables.hpp"

namespace clinfer::passes {
namespace {

bool only_looks_up(const node& reader, node_id table) {
  const bool is_embedding = reader.as<embedding>() != nullptr;
  const bool is_lookup = is_embedding || reader.as<gather>() != nullptr || reader.as<take>() != nullptr;
  return is_lookup && reader.inputs.size() >= 2 && reader.inputs[is_embedding ? 1 : 0] == table;
}

}  // namespace

std::optional<std::size_t> table_of_rows(const node& reader) {
  if (reader.is<embedding>() && reader.inputs.size() >= 2) return 1;
  const auto* lookup = reader.as<gather>();
  const bool takes_rows = lookup != nullptr && (lookup->axis == 0 || lookup->axis == -2);
  return takes_rows && reader.inputs.size() == 2 ? std::optional<std::size_t>(0) : std::nullopt;
}

// A small table saves nothing, and narrow rows are more often coordinates than features.
bool is_worth_packing(const host_tensor& table) {
  constexpr std::int64_t fewest_elements = 1 << 16;
  constexpr std::int64_t narrowest_row = 32;
  const tensor& shape = table.shape();
  const bool may_decide_shapes = table.type() == data_types::i32 || table.type() == data_types::i64;
  return !may_decide_shapes && table.count() >= fewest_elements && shape.rank() >= 2 &&
         shape[shape.rank() - 1] >= narrowest_row;
}

graph pack_tables(const graph& network, const target& device, const weights_sink& keep) {
  const readers uses(network);
  return rewrite(network, [&](graph& result, node current, node_id id) {
    const host_tensor* table = current.constant();
    const auto looks_up = [&](node_id reader) { return only_looks_up(network[reader], id); };
    const auto wants_f32 = [&](node_id reader) { return device.keeps_in_f32(network[reader]); };
    if (table != nullptr && is_worth_packing(*table) && !uses.is_output(id) &&
        std::ranges::all_of(uses.of(id), looks_up)) {
      const bool is_halved = table->type() == data_types::f32 && !wants_f32(id) &&
                             std::ranges::none_of(uses.of(id), wants_f32) &&
                             (device.precision != data_types::f16 || fits_f16(*table));
      const view elements = dense_view(table->shape(), row_major(table->shape().rank()));
      current.kind = weights_node{
          keep({is_halved ? device.precision : table->type(), elements}, table->count(), *table)};
    }
    return result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
