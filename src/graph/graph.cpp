#include "graph/graph.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clinfer {

std::optional<ops::role> node::role() const {
  return operation() != nullptr ? std::optional(ops::role_of(*operation())) : std::nullopt;
}

std::span<const node_id> node::operands() const {
  return std::span(inputs).first(
      operation() != nullptr ? std::min(inputs.size(), ops::operand_limit(*operation())) : 0);
}

std::string node::description() const {
  const std::string_view name =
      std::visit(overloaded{[](const input_node&) { return std::string_view("input"); },
                            [](const destination_node&) { return std::string_view("destination"); },
                            [](const host_tensor&) { return std::string_view("data"); },
                            [](const ops::size_table&) { return std::string_view("sizes"); },
                            [](const weights_node&) { return std::string_view("weights"); },
                            [](const segment_node&) { return std::string_view("segment"); },
                            [](const primitive& operation) { return ops::name_of(operation); }},
                 kind);
  return labels.empty() ? std::string(name) : fmt::format("{} \"{}\"", name, labels.front());
}

node_id graph::add(node added) {
  added.origin.reset();  // It may be an altered copy.
  nodes.push_back(std::move(added));
  return nodes.size() - 1;
}

node_id graph::add_constant(const host_tensor& values, std::vector<std::string> labels) {
  return add({.kind = values, .labels = std::move(labels), .value = values.description()});
}

std::vector<value_type> graph::types_of(std::span<const node_id> ids) const {
  std::vector<value_type> types;
  types.reserve(ids.size());
  for (const node_id id : ids) types.push_back(nodes[id].value);
  return types;
}

std::optional<view> graph::apply_view(const node& which, const view& input) const {
  return ops::apply_view(*which.operation(), types_of(which.inputs), input);
}

readers::readers(const graph& network) : readers_(network.size()), is_output_(network.size()) {
  for (node_id id = 0; id < network.size(); ++id) {
    for (const node_id input : network[id].inputs) {
      if (readers_[input].empty() || readers_[input].back() != id) readers_[input].push_back(id);
    }
  }
  for (const node_id output : network.outputs) is_output_[output] = true;
}

graph rewrite(const graph& source, const std::function<node_id(graph&, node, node_id)>& replace) {
  return rewrite(source, [&](graph& result, node current, node_id id, successors /*now*/) {
    return replace(result, std::move(current), id);
  });
}

graph rewrite(const graph& source, const std::function<node_id(graph&, node, node_id, successors)>& replace) {
  graph result;
  // Nodes are large, and to move them all as the graph grows would cost more than most passes do.
  result.nodes.reserve(2 * source.size());
  std::vector<node_id> successor(source.size());
  for (node_id id = 0; id < source.size(); ++id) {
    node renumbered = source[id];
    for (node_id& input : renumbered.inputs) input = successor[input];
    try {
      successor[id] = replace(result, std::move(renumbered), id, successor);
    } catch (const error&) {
      rethrow_in(source[id].description());
    }
    if (successor[id] != no_node && !result[successor[id]].origin) {
      result.nodes[successor[id]].origin = source[id].origin;
    }
  }
  for (const node_id output : source.outputs) result.outputs.push_back(successor[output]);
  return result;
}

void verify(const graph& network) {
  for (node_id id = 0; id < network.size(); ++id) {
    for (const node_id input : network[id].inputs) {
      require<internal_error>(input < id, "node {} reads the later node {}", id, input);
    }
  }
  for (const node_id output : network.outputs) {
    require<internal_error>(output < network.size(), "the output {} is no node", output);
  }
}

void verify_types(const graph& network) {
  for (const node& each : network.nodes) {
    if (each.operation() == nullptr && each.constant() == nullptr) continue;
    try {
      const value_type inferred = each.role() ? ops::infer(*each.operation(), network.types_of(each.inputs))
                                              : each.constant()->description();
      require(inferred == each.value, "it is {} {}, but should be {} {}", each.value.type, each.value.shape,
              inferred.type, inferred.shape);
    } catch (const error& failure) {
      fail<internal_error>("{}: {}", each.description(), failure.what());
    }
  }
}

}  // namespace clinfer
