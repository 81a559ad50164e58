#include <utility>

#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

node_id converted(graph& network, node_id id, data_types type) {
  return network.add({reorder{type}, {id}, network[id].labels, {type, network[id].value.shape}});
}

// The way through f32 would change the bits of a NaN.
node_id as_bfloats(graph& network, node_id wide) {
  const bool was_widened =
      network[wide].is<reorder>() && network[network[wide].inputs[0]].value.type == data_types::bf16;
  return was_widened ? network[wide].inputs[0] : converted(network, wide, data_types::bf16);
}

}  // namespace

graph widen_bfloats(const graph& network) {
  graph widened = rewrite(network, [&](graph& result, node current, node_id id) {
    const bool sees_bits = current.is<custom, bit_cast>();
    for (std::size_t index = 0; sees_bits && index < current.inputs.size(); ++index) {
      if (network[network[id].inputs[index]].value.type == data_types::bf16)
        current.inputs[index] = as_bfloats(result, current.inputs[index]);
    }
    if (current.value.type != data_types::bf16) return result.add(std::move(current));
    if (sees_bits || current.is<reorder>() || std::holds_alternative<input_node>(current.kind) ||
        std::holds_alternative<destination_node>(current.kind))
      return converted(result, result.add(std::move(current)), data_types::f32);
    if (const host_tensor* values = current.constant()) current.kind = values->converted(data_types::f32);
    current.value.type = data_types::f32;
    return result.add(std::move(current));
  });
  for (std::size_t index = 0; index < widened.outputs.size(); ++index) {
    if (network[network.outputs[index]].value.type == data_types::bf16)
      widened.outputs[index] = as_bfloats(widened, widened.outputs[index]);
  }
  return widened;
}

}  // namespace clinfer::passes
