// Which loops repeat each node of a graph.
#pragma once

#include <map>
#include <vector>

#include "graph/graph.hpp"

namespace clinfer {

class loop_nest {
 public:
  // Throws `invalid_input` unless loops, their variables and their results fit together.
  explicit loop_nest(const graph& network);

  // The `loop` nodes on whose index or variables it depends, in order.
  const std::vector<node_id>& around(node_id id) const { return around_[id]; }
  // With its index and its variables.
  const std::vector<node_id>& members_of(node_id repeater) const { return members_.at(repeater); }

 private:
  std::vector<std::vector<node_id>> around_;
  std::map<node_id, std::vector<node_id>> members_;
};

// A `loop` node's inputs by name.
struct loop_parts {
  struct variable {
    node_id current;
    node_id next;
  };

  explicit loop_parts(const node& repeater);

  node_id most_iterations;
  node_id index;
  std::vector<variable> variables;
};

}  // namespace clinfer
