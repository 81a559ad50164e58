#pragma once

#include <functional>
#include <optional>

#include "graph/graph.hpp"

namespace clinfer::passes {

using node_sink = std::function<node_id(node)>;

// Restates a node of a program as `dequantize` of bytes, where it is another way to write that. `add_folded`
// adds a node and folds it.
std::optional<node_id> keep_quantised(graph& network, const node& current, const node_sink& add_folded);

}  // namespace clinfer::passes
