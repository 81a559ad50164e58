#pragma once

#include "import/onnx/node_context.hpp"

namespace clinfer::onnx {

// DequantizePacked, which expands GGUF's blocks of quantised weights.
void dequantise_packed(node_context& node);

}  // namespace clinfer::onnx
