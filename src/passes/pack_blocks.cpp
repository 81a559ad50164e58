#include <map>
#include <tuple>
#include <utility>

#include "passes/block_weights.hpp"
#include "passes/passes.hpp"
#include "passes/tables.hpp"

namespace clinfer::passes {

graph pack_blocks(const graph& network, const target& device, const weights_sink& keep) {
  std::map<std::tuple<node_id, data_types, data_types>, node_id> packed;
  return rewrite(network, [&](graph& result, node current, node_id) {
    const bool multiplies = current.is<gemm>() && current.inputs.size() >= 2;
    const std::optional<std::size_t> place = multiplies ? 1 : table_of_rows(current);
    const std::optional<block_weights> weights =
        place ? as_block_weights(result, current.inputs[*place]) : std::nullopt;
    // The blocks must lie along the depth of a product, or along the rows that are looked up.
    if (!weights || weights->is_transposed != (multiplies && !current.as<gemm>()->transpose_b))
      return result.add(std::move(current));

    const bool is_kept = device.keeps_in_f32(current) || device.keeps_in_f32(result[weights->source]);
    const data_types precision = is_kept ? data_types::f32 : device.precision;
    const auto [entry, is_new] = packed.try_emplace({weights->source, weights->type, precision});
    if (is_new) {
      node records = pack_records(*weights, precision, keep);
      records.labels = result[weights->source].labels;
      entry->second = result.add(std::move(records));
    }
    current.inputs[*place] = entry->second;
    if (multiplies) std::get<gemm>(std::get<primitive>(current.kind)).transpose_b = true;
    return result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
