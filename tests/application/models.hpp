// Small models and tensors, made through the public API alone.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "clinfer/clinfer.hpp"

namespace clinfer::test {

using enum data_types;
using floats = std::vector<float>;

inline void fill(const memory& destination, const floats& values) {
  const pointer<float> elements = destination.pointer<float>();
  std::ranges::copy(values, elements.begin());
}

inline memory on_host(const tensor& shape, const floats& values) {
  memory result = memory::allocate({f32, shape});
  fill(result, values);
  return result;
}

// Values between -1 and 1 without a pattern.
inline memory noise(const tensor& shape, int seed = 0) {
  floats values(static_cast<std::size_t>(shape.count()));
  std::ranges::generate(values, [angle = 1.0 * seed]() mutable {
    return std::sin(angle = 1.01 * std::fmod(angle, 99) + 12.9);
  });
  return on_host(shape, values);
}

inline floats values_of(const memory& source) {
  const pointer<const float> elements = source.pointer<const float>();
  return {elements.begin(), elements.end()};
}

inline floats result_of(network& run, const memory& input) {
  run.set_input_data("x", input);
  return values_of(run.execute().at("y").get_memory());
}

// y = relu(x * W) * W with W = (1 2; 3 4), for any batch. It takes (1 1) to (22 32).
inline topology two_layers() {
  topology net;
  const auto weights = net.data("w", on_host({2, 2}, {1, 2, 3, 4}));
  const auto hidden = net.add("hidden", gemm{}, {net.input("x", {f32, {"batch", 2}}), weights});
  net.add("y", gemm{}, {net.add("act", activation{activation_func::relu}, {hidden}), weights});
  return net;
}

// From (batch, 8, 12, 12) to (batch, 10), by kernels of several families.
inline topology small_classifier() {
  topology net;
  auto x = net.input("x", {f32, {"batch", 8, 12, 12}});
  x = net.add("conv", convolution{.pad = {1, 1}}, {x, net.data("filters", noise({16, 8, 3, 3}, 1))});
  x = net.add("pool", pooling{.size = {2, 2}, .stride = {2, 2}}, {x});
  x = net.add("dense", fully_connected{}, {x, net.data("weights", noise({10, 576}, 2))});
  net.add("y", softmax{.logarithm = true}, {x});
  return net;
}

inline bool runs_in_full() {
  return std::getenv("CLINFER_FULL_TESTS") != nullptr;
}

// On `$CLINFER_DEVICE`. It keeps nothing on disk.
inline engine fresh_engine() {
  return engine({}, {.use_cache = false});
}

}  // namespace clinfer::test
