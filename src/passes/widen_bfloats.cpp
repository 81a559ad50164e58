#include <utility>

#include "passes/passes.hpp"

namespace clinfer::passes {

graph widen_bfloats(const graph& network) {
  const auto converted = [](graph& result, node_id id, data_types type) {
    return result.add({reorder{type}, {id}, result[id].labels, {type, result[id].value.shape}});
  };
  graph widened = rewrite(network, [&](graph& result, node current, node_id id) {
    const bool sees_bits = current.is<custom, bit_cast>();
    for (std::size_t index = 0; sees_bits && index < current.inputs.size(); ++index) {
      if (network[network[id].inputs[index]].value.type == data_types::bf16)
        current.inputs[index] = converted(result, current.inputs[index], data_types::bf16);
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
      widened.outputs[index] = converted(widened, widened.outputs[index], data_types::bf16);
  }
  return widened;
}

}  // namespace clinfer::passes
