// Which of a program's nodes the host steers, which it can work out from sizes, and which it must wait for.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.hpp"

namespace clinfer::passes {

class host_share {
 public:
  // The host steers the `steered` nodes, beside those that no plan can hold.
  host_share(const graph& network, std::span<const input_layout> inputs, std::vector<bool> steered);

  // The inputs count among these.
  bool is_steered(node_id id) const { return is_steered_[id]; }
  // Whether it follows from constants and sizes alone, so that each segment that needs it has its own.
  bool is_repeatable(node_id id) const { return follows_from_sizes_[id] || is_fixed_[id]; }
  // Whether the host must read this input of a node from the device before it can plan the node.
  bool awaits(node_id reader, std::size_t input) const;

 private:
  bool needs_values(node_id reader, std::size_t input) const;

  const graph* network_;
  std::vector<bool> is_steered_;
  std::vector<bool> follows_from_sizes_;
  std::vector<bool> is_fixed_;  // It follows from constants and weights.
};

}  // namespace clinfer::passes
