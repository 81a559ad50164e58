// The attributes that quantised operators share with those of floats.
#pragma once

#include "import/onnx/node_context.hpp"

namespace clinfer::onnx {

convolution convolution_of(node_context& node, value weights);
pooling average_pooling_of(node_context& node);
void output_recurrent(node_context& node, recurrent_cell cell, std::vector<value> inputs);

}  // namespace clinfer::onnx
