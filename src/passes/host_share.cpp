#include "passes/host_share.hpp"

#include <algorithm>
#include <utility>

namespace clinfer::passes {
namespace {

// A few integers are dimensions or bounds. Anything else is data, which the host must not compute with.
bool holds_sizes(const input_layout& input) {
  std::int64_t count = 1;
  for (const dimension& each : input.shape) {
    if (each.is_symbolic || each.size > ops::most_size_elements) return false;
    count *= each.size;
  }
  return count <= ops::most_size_elements && !input.is_sequence &&
         !data_type_traits::is_floating_point(input.data_type);
}

// Whether its operands have its type and are no larger. To read those in its place keeps the constants of a
// shape apart from its counts.
bool only_assembles(const node& current) {
  const auto* function = current.as<eltwise>();
  if (function == nullptr) return current.is<reshape, squeeze, unsqueeze, concatenation>();
  return function->mode <= eltwise_mode::min;
}

}  // namespace

host_share::host_share(const graph& network, std::span<const input_layout> inputs, std::vector<bool> steered)
    : network_(&network),
      is_steered_(std::move(steered)),
      follows_from_sizes_(network.size()),
      is_fixed_(network.size()) {
  for (node_id id = 0; id < network.size(); ++id) {
    const node& current = network[id];
    const primitive* operation = current.operation();
    if (const auto* input = std::get_if<input_node>(&current.kind)) {
      is_steered_[id] = true;
      follows_from_sizes_[id] = holds_sizes(inputs[input->index]);
    } else if (operation == nullptr) {
      is_fixed_[id] = true;
      follows_from_sizes_[id] = current.constant() != nullptr;
    } else if (ops::steers(*operation)) {
      is_steered_[id] = true;
    } else if (!is_steered_[id] && ops::has_reference(*operation)) {
      const auto holds_for_inputs = [&](const std::vector<bool>& facts) {
        return std::ranges::all_of(current.inputs, [&](node_id source) { return facts[source]; });
      };
      // A search for elements gives no formula, so it would fix the sizes that it depends on.
      const bool searches = current.is<non_zero, non_max_suppression>();
      follows_from_sizes_[id] =
          current.is<shape_of>() || (!searches && holds_for_inputs(follows_from_sizes_));
      is_fixed_[id] = holds_for_inputs(is_fixed_);
    }
  }
  for (node_id id = network.size(); id-- > 0;) {
    for (std::size_t input = 0; input < network[id].inputs.size(); ++input) {
      const node_id source = network[id].inputs[input];
      if (awaits(id, input) && only_assembles(network[source])) follows_from_sizes_[source] = true;
    }
  }
}

bool host_share::awaits(node_id reader, std::size_t input) const {
  const node_id source = (*network_)[reader].inputs[input];
  return needs_values(reader, input) && !follows_from_sizes_[source] && !is_steered_[source];
}

bool host_share::needs_values(node_id reader, std::size_t input) const {
  const node& current = (*network_)[reader];
  if (is_steered_[reader] || current.is<shape_of>()) return false;
  return follows_from_sizes_[reader] || input >= current.operands().size();
}

}  // namespace clinfer::passes
