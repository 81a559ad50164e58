// Which nodes of a program run together, between two of the host's decisions.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "passes/host_share.hpp"

namespace clinfer::passes {

struct segment_groups {
  host_share share;
  // For each node that the host does not steer, a number that it shares with the others of its segment.
  std::vector<std::size_t> of_node;
  std::optional<std::size_t>
      first;  // That of the segment which every run needs, and which waits for nothing.
};

// Nothing if one plan can do all of it. The result refers to `network`.
std::optional<segment_groups> group_segments(const graph& network, std::span<const input_layout> inputs);

}  // namespace clinfer::passes
