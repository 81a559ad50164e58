// Groups the nodes that clinfer can run into as few parts as the other nodes allow.
#pragma once

#include <cstddef>
#include <vector>

namespace clinfer::ort {

struct partition_node {
  std::vector<std::size_t> sources{};  // The earlier nodes that it reads.
  bool reads_graph_input = false;
  bool is_claimed = false;
};

// Gives each node a stage. The claimed nodes of one stage are a part, which runs after the stage's other
// nodes. So no path leaves a part and comes back to it, even by way of another part.
std::vector<std::size_t> find_stages(const std::vector<partition_node>& nodes);

}  // namespace clinfer::ort
