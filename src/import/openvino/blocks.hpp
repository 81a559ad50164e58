#pragma once

#include <optional>

#include "import/openvino/layer_context.hpp"

namespace clinfer::openvino {

// The product as a `block_dequantize`, if it is how NNCF writes weights of 4 bits: constants that are
// converted, less any zero points, times a scale for each row or for each group of a row.
std::optional<value> scaled_blocks(layer_context& node, value levels, value scales);

}  // namespace clinfer::openvino
