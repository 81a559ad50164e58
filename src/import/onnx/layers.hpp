// The attributes that quantised, fused and deformed operators share with the plain ones.
#pragma once

#include <functional>

#include "import/onnx/node_context.hpp"

namespace clinfer::onnx {

// Activations take their parameters from the front of such lists.
struct activation_parameters {
  std::vector<float> numbers{};
  std::size_t used = 0;

  float next_or(float fallback) { return used < numbers.size() ? numbers[used++] : fallback; }
};

// How a window moves, with an entry for each axis.
struct window_path {
  value pads;  // Before the data.
  value strides;
  value dilations;
  value reach;
  value places;
};

// `fit` makes such a list of an attribute, and is told the attribute's neutral entry.
window_path path_of(node_context& node, const convolution& window, value space, value taps,
                    const std::function<value(value, std::int64_t)>& fit);

// The activation that ONNX's operator of this name is.
activation named_activation(std::string_view name, activation_parameters& alphas,
                            activation_parameters& betas);
gemm gemm_of(node_context& node);
convolution convolution_of(node_context& node, value weights);
pooling average_pooling_of(node_context& node);
void output_recurrent(node_context& node, recurrent_cell cell, std::vector<value> inputs);

}  // namespace clinfer::onnx
