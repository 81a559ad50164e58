#include <algorithm>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "core/errors.hpp"
#include "core/memory_state.hpp"
#include "graph/graph.hpp"

namespace clinfer {
namespace {

// A depth-first walk with its own stack, since a model can be deeper than a thread's.
class sorter {
 public:
  explicit sorter(const topology& description) {
    for (const topology::node& source : description.get_nodes()) entries_[source.id].source = &source;
    for (const primitive_id& id : all_input_ids(description)) {
      entry& input = entries_.at(id);
      const data_types type = std::get<input_layout>(input.source->definition).data_type;
      input.placed = sorted_.add({.kind = input_node{sorted_.size()}, .labels = {id}, .value = {type, {}}});
    }
    // Nodes keep the order in which they were added, where their inputs allow it.
    for (const topology::node& source : description.get_nodes()) visit(entries_.at(source.id));
  }

  void add_output(const primitive_id& id) {
    const auto found = entries_.find(id);
    require(found != entries_.end(), "the output \"{}\" is not a node of the topology", id);
    sorted_.outputs.push_back(*found->second.placed);
  }

  graph take() {
    for (node_id id = 0; id < sorted_.size(); ++id) sorted_.nodes[id].origin = id;
    return std::move(sorted_);
  }

 private:
  struct entry {
    const topology::node* source = nullptr;
    std::optional<node_id> placed;
    std::vector<node_id> inputs;
    bool is_open = false;
  };

  void visit(entry& root) {
    std::vector<entry*> path{&root};
    while (!path.empty()) {
      entry& current = *path.back();
      current.is_open = true;
      if (current.placed || current.inputs.size() == current.source->inputs.size()) {
        if (!current.placed) current.placed = place(current);
        path.pop_back();
        continue;
      }
      entry& input = next_input(current);
      if (input.placed) {
        current.inputs.push_back(*input.placed);
      } else if (input.is_open) {
        report_cycle(path, input);
      } else {
        path.push_back(&input);
      }
    }
  }

  entry& next_input(const entry& reader) {
    const primitive_id& id = reader.source->inputs[reader.inputs.size()];
    const auto found = entries_.find(id);
    require(found != entries_.end(), "\"{}\" reads \"{}\", which is not a node of the topology",
            reader.source->label, id);
    return found->second;
  }

  node_id place(const entry& finished) {
    const topology::node& source = *finished.source;
    if (const auto* values = std::get_if<memory>(&source.definition)) {
      return sorted_.add_constant(to_host_tensor(*values), {source.label});
    }
    return sorted_.add({std::get<primitive>(source.definition), finished.inputs, {source.label}});
  }

  [[noreturn]] static void report_cycle(const std::vector<entry*>& path, const entry& repeated) {
    constexpr std::ptrdiff_t most_shown = 8;
    const auto first = std::ranges::find(path, &repeated);
    std::string names;
    for (auto step = first; step != path.end() && step - first < most_shown; ++step) {
      names += fmt::format("\"{}\" reads ", (*step)->source->label);
    }
    fail("the nodes form a cycle: {}{}\"{}\"", names, path.end() - first > most_shown ? "... " : "",
         repeated.source->label);
  }

  std::unordered_map<std::string_view, entry> entries_;
  graph sorted_;
};

}  // namespace

std::vector<primitive_id> all_input_ids(const topology& description) {
  std::vector<primitive_id> ids = description.get_input_ids();
  std::unordered_map<std::string_view, const input_layout*> declared;
  for (const topology::node& each : description.get_nodes()) {
    if (const auto* input = std::get_if<input_layout>(&each.definition)) declared[each.id] = input;
  }
  for (const auto& [input, next] : description.get_states()) {
    require(declared.contains(input), "the state \"{}\" is not an input of the topology", input);
    require(!declared[input]->is_sequence && !declared[input]->is_optional,
            "the state \"{}\" is {}, but must be one tensor", input, declared[input]->to_string());
    ids.push_back(input);
  }
  return ids;
}

graph from_topology(const topology& description, std::span<const primitive_id> outputs) {
  sorter nodes(description);
  require(!outputs.empty(), "the topology has no outputs");
  const auto& aliases = description.get_aliases();
  for (const primitive_id& id : outputs) nodes.add_output(aliases.contains(id) ? aliases.at(id) : id);
  return nodes.take();
}

}  // namespace clinfer
