// The IR as text, for people.
#pragma once

#include <functional>
#include <string>

#include "graph/graph.hpp"
#include "graph/schedule.hpp"

namespace clinfer {

// A line for each node, which ends in its `remark`. Only a plan's graph has shapes.
std::string to_string(const graph& network, bool has_shapes = false,
                      const std::function<std::string(node_id)>& remark = {});
// A paragraph for each step.
std::string to_string(const schedule& work);

}  // namespace clinfer
