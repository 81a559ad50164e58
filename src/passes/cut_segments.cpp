#include "passes/cut_segments.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "passes/group_segments.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// All in the program's numbers.
struct segment_outline {
  std::set<node_id> inputs;
  std::set<node_id> members;
  std::set<node_id> outputs;
};

// Follows the needs of the host back through the segments.
class outliner {
 public:
  outliner(const graph& network, const segment_groups& groups)
      : network_(network), groups_(groups), share_(groups.share), leaves_segment_(network.size()) {
    for (node_id id = 0; id < network.size(); ++id) {
      for (const node_id input : network[id].inputs) {
        if (!share_.is_repeatable(id) && groups.of_node[id] != groups.of_node[input])
          leaves_segment_[input] = true;
      }
    }
    for (const node_id output : network.outputs) hand_to_host(output);
    for (node_id id = 0; id < network.size(); ++id) {
      if (!share_.is_steered(id)) continue;
      for (const node_id input : network[id].inputs) hand_to_host(input);
    }
    for (std::size_t total = 0; !pending_.empty(); ++total) {
      require<unsupported>(total < 2 * limits::most_nodes, "its segments have more than {} nodes",
                           2 * limits::most_nodes);
      const auto [segment, id] = pending_.back();
      pending_.pop_back();
      follow_inputs(segment, id);
    }
  }

  const std::map<std::size_t, segment_outline>& outlines() const { return outlines_; }

  bool is_the_hosts(node_id id) const { return share_.is_steered(id) || network_[id].constant() != nullptr; }

  // Whether a segment gets this input of one of its nodes from outside.
  bool takes_in(std::size_t segment, node_id reader, std::size_t place) const {
    const node_id input = network_[reader].inputs[place];
    if (share_.is_steered(input) || share_.awaits(reader, place)) return true;
    if (is_shape_of_inner_tensor(input)) return home_of(input) != segment;
    return !share_.is_repeatable(input) && groups_.of_node[input] != segment;
  }

 private:
  // Then only the shape leaves the segment, and the tensor need not be stored.
  bool is_shape_of_inner_tensor(node_id id) const {
    if (!network_[id].is<shape_of>() || network_[id].inputs.size() != 1) return false;
    const node_id measured = network_[id].inputs[0];
    return !share_.is_steered(measured) && !share_.is_repeatable(measured) && !leaves_segment_[measured];
  }

  std::size_t home_of(node_id id) const {
    return groups_.of_node[is_shape_of_inner_tensor(id) ? network_[id].inputs[0] : id];
  }

  void hand_to_host(node_id id) {
    if (is_the_hosts(id)) return;
    outlines_[home_of(id)].outputs.insert(id);
    include(home_of(id), id);
  }

  void include(std::size_t segment, node_id id) {
    if (outlines_[segment].members.insert(id).second) pending_.emplace_back(segment, id);
  }

  void follow_inputs(std::size_t segment, node_id id) {
    for (std::size_t place = 0; place < network_[id].inputs.size(); ++place) {
      const node_id input = network_[id].inputs[place];
      if (takes_in(segment, id, place)) {
        outlines_[segment].inputs.insert(input);
        hand_to_host(input);
      } else {
        include(segment, input);
      }
    }
  }

  const graph& network_;
  const segment_groups& groups_;
  const host_share& share_;
  std::vector<bool> leaves_segment_;
  std::map<std::size_t, segment_outline> outlines_;
  std::vector<std::pair<std::size_t, node_id>> pending_;
};

graph segment_of(const graph& network, const outliner& cuts, std::size_t segment) {
  const segment_outline& outline = cuts.outlines().at(segment);
  graph result;
  std::map<node_id, node_id> inputs;
  std::map<node_id, node_id> members;
  for (const node_id id : outline.inputs)
    inputs[id] = result.add({input_node{result.size()}, {}, network[id].labels});
  for (const node_id id : outline.members) {
    node copy = network[id];
    for (std::size_t place = 0; place < copy.inputs.size(); ++place)
      copy.inputs[place] = (cuts.takes_in(segment, id, place) ? inputs : members).at(copy.inputs[place]);
    members[id] = result.size();
    result.nodes.push_back(std::move(copy));
  }
  for (const node_id id : outline.outputs) result.outputs.push_back(members.at(id));
  return result;
}

// The nodes that the outputs need, each after its inputs. The first `input_count` stay where they are.
graph in_order(graph loose, std::size_t input_count) {
  constexpr node_id under_way = no_node - 1;
  graph sorted;
  std::vector<node_id> places(loose.size(), no_node);
  std::vector<node_id> pending(loose.outputs.rbegin(), loose.outputs.rend());
  for (node_id id = input_count; id-- > 0;) pending.push_back(id);
  while (!pending.empty()) {
    const node_id id = pending.back();
    node& current = loose.nodes[id];
    if (places[id] == no_node) {
      places[id] = under_way;
      pending.insert(pending.end(), current.inputs.rbegin(), current.inputs.rend());
      continue;
    }
    pending.pop_back();
    if (places[id] != under_way) continue;
    for (node_id& input : current.inputs) input = places[input];
    places[id] = sorted.size();
    sorted.nodes.push_back(std::move(current));
  }
  for (const node_id output : loose.outputs) sorted.outputs.push_back(places[output]);
  verify(sorted);
  return sorted;
}

}  // namespace

std::optional<cut_program> cut_segments(const graph& program, std::span<const input_layout> inputs) {
  const std::optional<segment_groups> groups = group_segments(program, inputs);
  if (!groups) return std::nullopt;
  const outliner cuts(program, *groups);

  cut_program cut{program, {}, {}};
  graph& host = cut.host;
  for (const auto& [number, outline] : cuts.outlines()) {
    if (number == groups->first) cut.first = cut.segments.size();
    const node_id run =
        host.add({segment_node{cut.segments.size()}, {outline.inputs.begin(), outline.inputs.end()}});
    for (std::int64_t index = 0; const node_id output : outline.outputs) {
      host.nodes[output].kind = nth_result{index++};
      host.nodes[output].inputs = {run};
    }
    cut.segments.push_back(segment_of(program, cuts, number));
  }
  host = in_order(std::move(host), inputs.size());
  return cut;
}

graph up_to_first_cut(const graph& program, std::span<const input_layout> inputs) {
  const std::optional<segment_groups> groups = group_segments(program, inputs);
  if (!groups) return program;
  const outliner cuts(program, *groups);
  graph start = program;
  start.outputs.clear();
  if (groups->first && cuts.outlines().contains(*groups->first)) {
    std::ranges::copy_if(cuts.outlines().at(*groups->first).outputs, std::back_inserter(start.outputs),
                         [&](node_id id) { return !groups->share.is_repeatable(id); });
  }
  return drop_dead_nodes(std::move(start));
}

}  // namespace clinfer::passes
