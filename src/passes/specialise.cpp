#include <utility>

#include "passes/expander.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {

graph specialise(const graph& network, std::span<const plan_input> inputs) {
  return rewrite(network, [&](graph& result, node current, node_id) {
    if (const primitive* operation = current.operation()) {
      return expander(result, std::move(current.labels)).add(*operation, current.inputs);
    }
    if (const auto* input = std::get_if<input_node>(&current.kind)) {
      const plan_input& given = inputs[input->index];
      if (given.values) return result.add_constant(*given.values, std::move(current.labels));
      current.value = {given.description.data_type, given.description.size};
    }
    return result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
