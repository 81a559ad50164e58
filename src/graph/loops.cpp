#include "graph/loops.hpp"

#include <algorithm>
#include <iterator>

#include "core/errors.hpp"
#include "core/limits.hpp"

namespace clinfer {
namespace {

void check_reads(const graph& network, const node& current) {
  if (current.operation() != nullptr && (ops::steers(*current.operation()) || current.is<branch>()))
    ops::check_operand_count(*current.operation(), current.inputs.size());
  const auto* result = current.as<nth_result>();
  for (const node_id input : current.inputs) {
    const node& source = network[input];
    if (std::holds_alternative<segment_node>(source.kind)) continue;
    require(source.is<loop>() == (result != nullptr),
            "only nth_result reads a loop, and it reads nothing else");
    if (result == nullptr) continue;
    const std::int64_t count = std::ssize(loop_parts(source).variables);
    require(0 <= result->index && result->index < count, "it asks for result {}, but the loop has {}",
            result->index, count);
  }
}

// For each index and variable, its loop.
std::map<node_id, node_id> find_owners(const graph& network) {
  std::map<node_id, node_id> owners;
  for (node_id id = 0; id < network.size(); ++id) try {
      const node& current = network[id];
      check_reads(network, current);
      if (!current.is<loop>()) continue;
      require(current.inputs.size() % 2 == 0, "a variable lacks its next value");
      const loop_parts parts(current);
      require(!current.as<loop>()->has_condition || !parts.variables.empty(),
              "it has no variable for its condition");
      const auto own = [&](node_id part, bool fits, std::string_view expected) {
        require(fits, "{} is no {}", network[part].description(), expected);
        require(owners.emplace(part, id).second, "{} is part of a loop already", network[part].description());
      };
      own(parts.index, network[parts.index].is<loop_index>(), "loop_index");
      for (const loop_parts::variable& each : parts.variables)
        own(each.current, network[each.current].is<loop_variable>(), "loop_variable");
    } catch (const error&) {
      rethrow_in(network[id].description());
    }
  return owners;
}

}  // namespace

loop_parts::loop_parts(const node& repeater)
    : most_iterations(repeater.inputs[0]), index(repeater.inputs[1]) {
  for (std::size_t place = 2; place + 1 < repeater.inputs.size(); place += 2)
    variables.push_back({repeater.inputs[place], repeater.inputs[place + 1]});
}

loop_nest::loop_nest(const graph& network) : around_(network.size()) {
  const std::map<node_id, node_id> owners = find_owners(network);
  const auto require_outside = [&](node_id id, node_id repeater) {
    require(!std::ranges::binary_search(around_[id], repeater),
            "{} needs {} before it starts, but computes it itself", network[repeater].description(),
            network[id].description());
  };
  for (node_id id = 0; id < network.size(); ++id) {
    const node& current = network[id];
    std::vector<node_id>& loops = around_[id];
    for (const node_id input : current.inputs) std::ranges::copy(around_[input], std::back_inserter(loops));
    if (current.is<loop_index, loop_variable>()) {
      // One without a loop does no harm unless an output needs it.
      loops.push_back(owners.contains(id) ? owners.at(id) : id);
      for (const node_id first : current.inputs) require_outside(first, loops.back());
    }
    if (current.is<loop>()) require_outside(current.inputs[0], id);
    if (current.is<loop>()) std::erase(loops, id);
    std::ranges::sort(loops);
    loops.erase(std::ranges::unique(loops).begin(), loops.end());
    loops.shrink_to_fit();
    require<unsupported>(std::ssize(loops) <= limits::most_nesting, "{} lies in more than {} loops",
                         current.description(), limits::most_nesting);
    for (const node_id repeater : loops) members_[repeater].push_back(id);
  }
  for (const node_id output : network.outputs) {
    const node& current = network[output];
    require(!current.is<loop>(), "{} is an output, but only its results can be", current.description());
    if (!around_[output].empty())
      fail("the output {} has a value only inside {}", current.description(),
           network[around_[output].front()].description());
  }
}

}  // namespace clinfer
