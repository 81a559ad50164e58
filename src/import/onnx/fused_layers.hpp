// What ONNX Runtime's quantised attention shares with its quantised products.
#pragma once

#include "import/onnx/node_context.hpp"

namespace clinfer::onnx {

struct quantized_operand {
  value levels;
  value scale;
  std::optional<value> zero_point;
};

// The product is summed in integers, and has the type of the scales.
value quantized_product(node_context& node, const quantized_operand& data, const quantized_operand& weights,
                        std::optional<value> bias);

}  // namespace clinfer::onnx
