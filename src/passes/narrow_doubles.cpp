#include <utility>

#include "passes/passes.hpp"

namespace clinfer::passes {

graph narrow_doubles(const graph& network) {
  // For the doubles that are only moved constants, the same in f32.
  std::vector<std::optional<node_id>> twins(network.size());
  return rewrite(network, [&](graph& result, node current, node_id id) {
    node twin = current;
    bool has_twins = false;
    for (std::size_t index = 0; index < current.operands().size(); ++index) {
      const std::optional<node_id> narrow = twins[network[id].inputs[index]];
      has_twins |= narrow.has_value();
      twin.inputs[index] = narrow.value_or(twin.inputs[index]);
    }
    const auto* conversion = current.as<reorder>();
    const bool rounds = conversion != nullptr && (conversion->data_type == data_types::f32 ||
                                                  conversion->data_type == data_types::f16);
    if (has_twins && (rounds || current.is<shape_of>())) return result.add(std::move(twin));
    if (has_twins && ops::only_moves(*current.operation())) twins[id] = result.add(std::move(twin));
    if (current.constant() != nullptr && current.value.type == data_types::f64)
      twins[id] = result.add_constant(current.constant()->converted(data_types::f32), current.labels);
    return result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
