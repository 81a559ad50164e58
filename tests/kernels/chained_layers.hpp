// What the tests of chains share.
#pragma once

#include <algorithm>

#include "support/harness.hpp"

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

// NVIDIA's GPUs as they are, and other devices as a plain GPU. At this clock a launch takes so many cycles
// that every chain pays.
inline std::vector<variant> gpus_where_chains_pay(data_types precision) {
  std::vector<variant> ways;
  for (const engine& device : engines()) {
    variant& way = ways.emplace_back(variant{device, {.precision = precision}});
    device_caps caps = way.caps().ptx_architecture != 0 ? way.caps() : plain_gpu();
    caps.info.clock_mhz = 1'000'000;
    way.hooks.device = caps;
  }
  return ways;
}

// The default, and in the full tests every other candidate.
inline void check_chains(const test_case& net, const std::vector<variant>& ways) {
  for (variant way : ways) {
    for (std::size_t rank = 0, count = 1; rank < count; ++rank) {
      way.hooks.choose = [&](const step& work, std::span<const kernels::candidate> all) {
        if (work.producer && runs_full_tests()) count = all.size();
        return work.producer ? rank : 0;
      };
      outcome result{way, {}};
      EXPECT_TRUE(runs_right(net, way, {.layers = 2}, &result.plan));
      EXPECT_THAT(result.kernels(), testing::Contains(testing::HasSubstr(" + ")));
    }
  }
}

inline std::ptrdiff_t chains_on_hopper(const test_case& net) {
  const schedule work = chain_steps(schedule_of(net, target_of(hopper(), f16)), selector_of(hopper(), f16));
  return std::ranges::count_if(work.steps, [](const step& each) { return each.producer != nullptr; });
}

}  // namespace clinfer::test
