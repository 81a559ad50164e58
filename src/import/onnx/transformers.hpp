// What ONNX Runtime's attention shares with ONNX's own.
#pragma once

#include "import/onnx/node_context.hpp"

namespace clinfer::onnx {

// From (b, tokens, heads * depth) to (b, heads, tokens, depth), and back.
value heads_apart(node_context& node, value data, std::int64_t heads);
value heads_together(node_context& node, value data);

}  // namespace clinfer::onnx
