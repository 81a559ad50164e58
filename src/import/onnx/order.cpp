#include "import/onnx/order.hpp"

#include <unordered_map>
#include <unordered_set>

#include "core/errors.hpp"

namespace clinfer::onnx {
namespace {

using names = std::vector<std::string_view>;

names names_read_by(const node_proto& node);

// The names that a subgraph takes from the graphs around it.
names names_captured_by(const graph_proto& graph) {
  std::unordered_set<std::string_view> own;
  names read;
  for (const value_proto& input : graph.inputs) own.insert(input.name);
  for (const tensor_proto& initializer : graph.initializers) own.insert(initializer.name);
  for (const node_proto& node : graph.nodes) {
    own.insert(node.outputs.begin(), node.outputs.end());
    for (const std::string_view name : names_read_by(node)) read.push_back(name);
  }
  for (const value_proto& output : graph.outputs) read.push_back(output.name);
  std::erase_if(read, [&](std::string_view name) { return own.contains(name); });
  return read;
}

names names_read_by(const node_proto& node) {
  names read = node.inputs;
  for (const attribute_proto& attribute : node.attributes) {
    if (const auto* body = std::get_if<graph_attribute>(&attribute.value)) {
      for (const std::string_view name : names_captured_by(**body)) read.push_back(name);
    }
  }
  return read;
}

}  // namespace

std::vector<const node_proto*> in_order(const std::vector<node_proto>& nodes) {
  enum class state : std::uint8_t { waiting, open, placed };
  struct visit {
    const node_proto* node;
    names inputs;
    state progress = state::waiting;
    std::size_t next_input = 0;
  };
  std::vector<visit> visits;
  visits.reserve(nodes.size());
  std::unordered_map<std::string_view, visit*> producers;
  for (const node_proto& node : nodes) {
    visits.push_back({&node, names_read_by(node)});
    for (const std::string_view name : node.outputs) producers.emplace(name, &visits.back());
  }
  producers.erase("");

  std::vector<const node_proto*> order;
  std::vector<visit*> path;
  for (visit& start : visits) {
    if (start.progress == state::waiting) path.push_back(&start);
    while (!path.empty()) {
      visit& current = *path.back();
      current.progress = state::open;
      if (current.next_input == current.inputs.size()) {
        current.progress = state::placed;
        order.push_back(current.node);
        path.pop_back();
      } else if (const auto found = producers.find(current.inputs[current.next_input++]);
                 found != producers.end() && found->second->progress != state::placed) {
        require(found->second->progress == state::waiting, "the graph has a cycle: \"{}\" depends on itself",
                found->first);
        path.push_back(found->second);
      }
    }
  }
  return order;
}

}  // namespace clinfer::onnx
