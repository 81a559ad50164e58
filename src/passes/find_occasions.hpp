// On which occasions a run needs each node: always, or only on some sides of branches or in some loops.
#pragma once

#include <cstddef>
#include <vector>

#include "passes/host_share.hpp"

namespace clinfer::passes {

inline constexpr std::size_t every_occasion = 0;

// A number for each node. Nodes with the same one are needed together or not at all, and no path leaves such
// a set and comes back to it. The numbers of leaves mean nothing.
std::vector<std::size_t> find_occasions(const graph& network, const host_share& share);

}  // namespace clinfer::passes
