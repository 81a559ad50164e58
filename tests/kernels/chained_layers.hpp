// The layers of an inverted residual block, for the tests of chains.
#pragma once

#include "support/test_case.hpp"

namespace clinfer::test {

inline primitive_id biased(test_case& net, const primitive_id& input, const convolution& operation,
                           const tensor& weights) {
  return net.add(operation, {input, net.weights(weights), net.constant(tensor{weights[0]})});
}

inline primitive_id widened(test_case& net, const tensor& image, std::int64_t features) {
  const primitive_id input = net.input(image, format::byxf);
  return net.add(activation_func::relu, biased(net, input, {}, {features, image.feature(), 1, 1}));
}

inline primitive_id filtered(test_case& net, const primitive_id& input, std::int64_t features,
                             std::int64_t stride = 1) {
  return biased(net, input, {.stride = {stride, stride}, .pad = {1, 1}, .groups = features},
                {features, 1, 3, 3});
}

}  // namespace clinfer::test
