#pragma once

#include <vector>

#include "import/onnx/proto.hpp"

namespace clinfer::onnx {

// The nodes, each after those that it or its subgraphs read. ONNX asks for that order, but graph editors
// often lose it. Throws `invalid_input` for a cycle.
std::vector<const node_proto*> in_order(const std::vector<node_proto>& nodes);

}  // namespace clinfer::onnx
