// What ONNX Runtime's attention shares with ONNX's own.
#pragma once

#include "import/onnx/node_context.hpp"

namespace clinfer::onnx {

// From (b, tokens, heads * depth) to (b, heads, tokens, depth), and back.
value heads_apart(node_context& node, value data, std::int64_t heads);
value heads_together(node_context& node, value data);

// Turns pairs of each head's first values. The heads lie apart, and the cosines and sines are (b, tokens,
// pairs). A pair's members are neighbours if they are interleaved, and else lie in two halves.
value rotated(node_context& node, value data, value cosines, value sines, bool is_interleaved);

}  // namespace clinfer::onnx
