// Weights that are quantised in blocks.
#pragma once

#include <optional>

#include "import/onnx/node_context.hpp"

namespace clinfer::onnx {

// As a `block_dequantize` of the scales' type, if the levels are a constant matrix that would be larger
// otherwise.
std::optional<value> dequantised_blocks(node_context& node, const dequantize& layout, value levels,
                                        value scales, std::optional<value> zero_points);

// MatMulNBits and GatherBlockQuantized.
void multiply_by_blocks(node_context& node);
void gather_blocks(node_context& node);

}  // namespace clinfer::onnx
