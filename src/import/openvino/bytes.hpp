// OpenVINO's arithmetic in i8 and u8 saturates, whereas the primitives' wraps. So it is done in i32.
#pragma once

#include "import/openvino/layer_context.hpp"

namespace clinfer::openvino {

inline bool is_byte(value operand) {
  return data_type_traits::is_quantized(operand.type);
}

// Anything but bytes stays as it is.
inline value widened(layer_context& node, value operand) {
  return is_byte(operand) ? node.convert(operand, data_types::i32) : operand;
}

// Gives the result the type of the first input, if that is bytes.
inline void output_saturated(layer_context& node, value result) {
  const value first = node.input(0);
  if (is_byte(first)) {
    const bool is_signed = first.type == data_types::i8;
    result = node.apply(eltwise_mode::max, result, is_signed ? -128 : 0);
    result = node.convert(node.apply(eltwise_mode::min, result, is_signed ? 127 : 255), first.type);
  }
  node.output(result);
}

}  // namespace clinfer::openvino
