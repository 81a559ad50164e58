// A segment's nodes have the same occasion, lie in the same loops and come after as many waits. Among such
// nodes, those that hang on different counts stay apart: a plan is for one pattern of sizes that are 0, 1 or
// more, and a detector with a count for each class would never meet a pattern twice.
#include "passes/group_segments.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

#include "graph/loops.hpp"
#include "passes/find_occasions.hpp"

namespace clinfer::passes {
namespace {

class grouper {
 public:
  grouper(const graph& network, const loop_nest& loops, const host_share& share)
      : network_(network),
        loops_(loops),
        share_(share),
        occasions_(find_occasions(network, share)),
        levels_(network.size()),
        leaders_(network.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    for (node_id id = 0; id < network.size(); ++id) {
      const bool joins = !share.is_steered(id) && joins_many_segments(network[id]);
      if (joins) joins_.push_back(id);
      levels_[id] = joins || share.is_steered(id) ? level_of_steered(id) : level_of_computed(id);
      highest_level_ = std::max(highest_level_, levels_[id]);
      if (!joins && !share.is_steered(id)) unite_with_inputs(id);
    }
  }

  // The concatenations that the host had better steer. If there are any, the groups are of no use.
  const std::vector<node_id>& joins() const { return joins_; }

  segment_groups groups() {
    segment_groups found{share_, {}, {}};
    for (node_id id = 0; id < network_.size(); ++id) found.of_node.push_back(leader_of(id));
    if (const auto first = readers_.find({{every_occasion, {}, 0}, no_node}); first != readers_.end())
      found.first = leader_of(first->second);
    return found;
  }

 private:
  using stratum = std::tuple<std::size_t, std::vector<node_id>, std::size_t>;

  stratum stratum_of(node_id id) const { return {occasions_[id], loops_.around(id), levels_[id]}; }

  bool joins_many_segments(const node& current) {
    constexpr std::size_t most_parts = 4;
    if (!current.is<concatenation>()) return false;
    std::set<node_id> parts;
    for (const node_id input : current.inputs) {
      if (levels_[input] != 0 && !share_.is_steered(input)) parts.insert(leader_of(input));
    }
    return parts.size() > most_parts;
  }

  std::size_t level_of_steered(node_id id) {
    const node& current = network_[id];
    std::size_t level = current.operation() != nullptr ? 1 : 0;
    for (const node_id input : current.inputs)
      level = std::max(level, levels_[input] + (share_.is_steered(input) ? 0 : 1));
    if (!current.is<loop_index, loop_variable>()) return level;
    // Above all that the body may read from outside, so that none of it splits the body.
    std::size_t& of_body = body_levels_.try_emplace(loops_.around(id), highest_level_ + 1).first->second;
    return of_body = std::max(of_body, level);
  }

  std::size_t level_of_computed(node_id id) const {
    const std::vector<node_id>& inputs = network_[id].inputs;
    std::size_t level = 0;
    for (std::size_t place = 0; place < inputs.size(); ++place)
      level = std::max(level, levels_[inputs[place]] + (share_.awaits(id, place) ? 1 : 0));
    return level;
  }

  void unite_with_inputs(node_id id) {
    const stratum own = stratum_of(id);
    const auto unite_with_readers_of = [&](node_id source) {
      unite(id, readers_.try_emplace({own, source}, id).first->second);
    };
    if (levels_[id] == 0) return unite_with_readers_of(no_node);
    const std::vector<node_id>& inputs = network_[id].inputs;
    for (std::size_t place = 0; place < inputs.size(); ++place) {
      const node_id input = inputs[place];
      if (levels_[input] != levels_[id] && !share_.awaits(id, place)) continue;
      if (!share_.is_steered(input) && stratum_of(input) == own) {
        unite(id, input);
      } else {
        unite_with_readers_of(network_[input].is<loop_index, loop_variable>() ? no_node : input);
      }
    }
  }

  node_id leader_of(node_id id) {
    while (leaders_[id] != id) id = leaders_[id] = leaders_[leaders_[id]];
    return id;
  }

  void unite(node_id first, node_id second) { leaders_[leader_of(first)] = leader_of(second); }

  const graph& network_;
  const loop_nest& loops_;
  const host_share& share_;
  std::vector<std::size_t> occasions_;
  std::vector<std::size_t> levels_;  // It grows with each wait on the way to a node.
  std::size_t highest_level_ = 0;
  std::map<std::vector<node_id>, std::size_t> body_levels_;
  std::vector<node_id> leaders_;                            // Of disjoint sets.
  std::map<std::pair<stratum, node_id>, node_id> readers_;  // One node of a stratum that reads a node.
  std::vector<node_id> joins_;
};

bool needs_steering(const graph& network, std::span<const input_layout> inputs, const host_share& share) {
  for (node_id id = 0; id < network.size(); ++id) {
    if (network[id].operation() != nullptr && share.is_steered(id)) return true;
    for (std::size_t place = 0; place < network[id].inputs.size(); ++place) {
      if (share.awaits(id, place)) return true;
    }
  }
  return std::ranges::any_of(inputs,
                             [](const input_layout& each) { return each.is_sequence || each.is_optional; });
}

// A branch's arms may span segments, of which only some must run. That holds even if it wants only their
// shapes. Says whether it found any.
bool steer_branches(const graph& network, const host_share& share, std::vector<bool>& is_steered) {
  bool has_found = false;
  std::vector<bool> needs_run(network.size());
  for (node_id id = 0; id < network.size(); ++id) {
    const node& current = network[id];
    needs_run[id] = current.operation() != nullptr &&
                    (!share.is_repeatable(id) ||
                     std::ranges::any_of(current.inputs, [&](node_id input) { return needs_run[input]; }));
    if (current.is<branch>() && needs_run[id] && !is_steered[id]) is_steered[id] = has_found = true;
  }
  return has_found;
}

}  // namespace

std::optional<segment_groups> group_segments(const graph& network, std::span<const input_layout> inputs) {
  std::vector<bool> is_steered(network.size());
  if (!needs_steering(network, inputs, host_share(network, inputs, is_steered))) return std::nullopt;

  const loop_nest loops(network);
  // What the host steers is no longer a matter of sizes, and neither is what follows from it.
  for (;;) {
    const host_share share(network, inputs, is_steered);
    if (steer_branches(network, share, is_steered)) continue;
    grouper nodes(network, loops, share);
    if (nodes.joins().empty()) return nodes.groups();
    for (const node_id join : nodes.joins()) is_steered[join] = true;
  }
}

}  // namespace clinfer::passes
