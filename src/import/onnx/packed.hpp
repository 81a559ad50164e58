#pragma once

#include "import/onnx/node_context.hpp"

namespace clinfer::onnx {

// DequantizePacked, which expands the blocks of GGUF's simpler formats.
void dequantise_packed(node_context& node);

}  // namespace clinfer::onnx
