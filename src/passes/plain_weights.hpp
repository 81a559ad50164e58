#pragma once

#include "graph/graph.hpp"
#include "ops/operands.hpp"

namespace clinfer::passes {

// A GPU's kernels load so many features of halves at a time.
inline constexpr std::int64_t features_of_chunk = 8;

// In a program, those of a convolution without groups, if they and any bias are sound constants. Else null.
inline const host_tensor* plain_weights(const graph& network, const node& product) {
  if (!product.is<convolution>() || product.as<convolution>()->groups != 1 || product.inputs.size() < 2 ||
      product.inputs.size() > 3)
    return nullptr;
  const host_tensor* weights = network[product.inputs[1]].constant();
  if (weights == nullptr || ops::widened(weights->type()) != data_types::f32 || weights->shape().rank() < 3 ||
      weights->count() == 0)
    return nullptr;
  if (product.inputs.size() == 2) return weights;
  const host_tensor* bias = network[product.inputs[2]].constant();
  const bool is_sound = bias != nullptr && ops::widened(bias->type()) == data_types::f32 &&
                        bias->shape() == tensor{weights->shape()[0]};
  return is_sound ? weights : nullptr;
}

}  // namespace clinfer::passes
