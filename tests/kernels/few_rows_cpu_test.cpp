// A CPU's kernel for products of few rows: by weights in blocks, or with a norm before them or a gate after.
#include "support/blocks.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using testing::ElementsAre;

void expect_cpu_kernel(const test_case& net, const std::string& name, data_types precision = f32,
                       const tolerance& allowed = {}) {
  for (const engine& device : engines()) {
    if (device.get_info().type != device_type::cpu) continue;
    outcome result{{device, {.precision = precision}, {}}, {}};
    EXPECT_TRUE(runs_right(net, result.way, allowed, &result.plan));
    EXPECT_THAT(result.kernels(), ElementsAre(name));
  }
}

primitive_id times_rows(test_case& net, const primitive_id& input, const primitive_id& weights) {
  return net.add(gemm{.transpose_b = true}, {input, weights});
}

TEST(FewRowsOnCpu, DecodesEachKindOfBlock) {
  for (const auto& [rows, depth, form] :
       std::vector<std::tuple<int, int, block_format>>{{1, 203, {}},
                                                       {2, 96, {.block = 16, .zero_points = u8}},
                                                       {7, 150, {.bits = 8, .block = 64, .zero_points = f32}},
                                                       {1, 77, {.bits = 2}},
                                                       {3, 40, {.block = 40}}}) {
    test_case net;
    const auto sums = times_rows(net, net.input({rows, depth}), weights_in_blocks(net, 37, depth, form));
    net.add(eltwise_mode::sum, {sums, net.input({rows, 37})});
    expect_cpu_kernel(net, "few rows cpu");
  }
}

TEST(FewRowsOnCpu, ReadsHalves) {
  test_case net(f16);
  times_rows(net, net.input({1, 5, 128}),
             weights_in_blocks(net, 300, 128, {.scales = f16, .zero_points = f16}));
  expect_cpu_kernel(net, "few rows cpu", f16);
}

TEST(FewRowsOnCpu, RunsANormAndAGateInOneLaunch) {
  for (const auto& [type, has_blocks] : {std::pair(f32, true), {f32, false}, {f16, false}}) {
    test_case net(type);
    const auto normed = net.add(rms_norm{}, {net.input({1, 1, 100}), net.constant(tensor{100})});
    const auto project = [&, in_blocks = has_blocks] {
      return times_rows(net, normed, in_blocks ? weights_in_blocks(net, 85, 100) : net.weights({85, 100}));
    };
    const auto gates = net.add(activation_func::swish, project());
    net.add(eltwise_mode::prod, {gates, project()});
    expect_cpu_kernel(net, "norm + few rows cpu twice", type, {.layers = 3});
  }
}

// The lanes beyond a row's end must not count as a score of 0.
TEST(FewRowsOnCpu, RunsAProducerOfTwoStages) {
  test_case net;
  const auto shares = net.add(softmax{-1}, {net.input(net.random(f32, {1, 21}, -300, -299))});
  times_rows(net, shares, net.weights({130, 21}));
  expect_cpu_kernel(net, "norm + few rows cpu", f32, {.layers = 2});
}

}  // namespace
}  // namespace clinfer::test
