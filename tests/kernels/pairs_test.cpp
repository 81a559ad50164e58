// Two products in one kernel, on NVIDIA's matrix units.
#include <algorithm>
#include <array>

#include "kernels/chained_layers.hpp"
#include "support/any_shape.hpp"
#include "support/faults.hpp"
#include "support/harness.hpp"
#include "verify/verify.hpp"

namespace clinfer::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

primitive_id projected(test_case& net, const primitive_id& input, std::int64_t depth, std::int64_t columns) {
  const auto product = net.add(gemm{.transpose_b = true}, {input, net.weights({columns, depth})});
  return net.add(eltwise_mode::sum, {product, net.constant(tensor{columns})});
}

// With its residual.
test_case perceptron(const tensor& shape, std::int64_t hidden, data_types floats = f16) {
  test_case net(floats);
  const std::int64_t width = shape.sizes().back();
  const auto input = net.input(shape);
  const auto wide = net.add(activation_func::gelu, projected(net, input, width, hidden));
  net.add(eltwise_mode::sum, {projected(net, wide, hidden, width), input});
  return net;
}

std::vector<variant> matrix_units_in(data_types precision) {
  std::vector<variant> ways;
  for (variant way : gpus_where_chains_pay(precision)) {
    const std::vector<std::string> cores = way.hooks.device->info.matrix_cores;
    for (const char* core : {"wgmma", "mma"}) {
      way.options.matrix_core = core;
      const bool has_type = precision != bf16 || way.hooks.device->ptx_architecture >= 80;
      if (has_type && std::ranges::count(cores, core) != 0) ways.push_back(way);
    }
  }
  return ways;
}

class ProductPair : public testing::Test {
  void SetUp() override {
    if (matrix_units_in(f16).empty()) GTEST_SKIP() << "no device has NVIDIA's matrix units";
  }
};

TEST_F(ProductPair, TakesRaggedRowsDepthsAndColumns) {
  test_case net(f16);
  const auto hidden = net.add(activation_func::logistic, projected(net, net.input({2, 103, 24}), 24, 200));
  projected(net, hidden, 200, 45);
  check_chains(net, matrix_units_in(f16));
}

TEST_F(ProductPair, AddsItsResidualInEitherKindOfHalves) {
  for (const data_types precision : {f16, bf16})
    check_chains(perceptron({70, 96}, 384, precision), matrix_units_in(precision));
}

TEST_F(ProductPair, TakesOneSliceAndDeepPanels) {
  check_chains(perceptron({65, 128}, 40), matrix_units_in(f16));
}

TEST_F(ProductPair, GivesEachConvolutionItsOwnOperands) {
  test_case net(f16);
  const auto sums = biased(net, net.input({2, 32, 13, 9}, format::byxf), {.stride = {2, 1}}, {72, 32, 1, 1});
  const auto gated = net.add(eltwise_mode::prod, {sums, net.input({2, 72, 7, 9})});
  net.add(eltwise_mode::sum, {biased(net, gated, {}, {16, 72, 1, 1}), net.input({2, 1, 7, 9})});
  check_chains(net, matrix_units_in(f16));
}

TEST_F(ProductPair, LeavesTheStepAfterItALaunchOfItsOwn) {
  test_case net(f16);
  const auto hidden = net.add(activation_func::relu, projected(net, net.input({150, 40}), 40, 136));
  const auto result = projected(net, hidden, 136, 72);
  net.output(result);
  net.output(net.add(activation_func::logistic, result));
  check_chains(net, matrix_units_in(f16));
}

TEST_F(ProductPair, KeepsTheBitsOfThePlanForAnyShape) {
  const std::array cases{
      resized(perceptron({77, 32}, 128), [](std::int64_t size) { return size == 77 ? 90 : size; })};
  for (variant way : matrix_units_in(f16)) {
    bool has_paired = false;
    way.hooks.choose = [&](const step& work, std::span<const kernels::candidate> /*all*/) {
      has_paired |= work.is_chain();
      return 0;
    };
    EXPECT_TRUE(runs_right_in_turn(cases, way, {.layers = 2}, true));
    EXPECT_TRUE(has_paired);
  }
}

TEST_F(ProductPair, ReportsAnOverflowOfTheHiddenFeatures) {
  test_case net;
  const auto input = net.add(activation_func::abs, net.input(net.random(f32, {40, 16}, 2000, 4000)));
  const auto large = net.add(gemm{}, {input, net.constant(net.random(f32, {16, 64}, 2, 4))});
  const auto small = net.add(gemm{}, {large, net.constant(net.random(f32, {64, 16}, 0.001, 0.002))});
  for (variant way : matrix_units_in(f16)) {
    bool has_paired = false;
    way.hooks.choose = [&](const step& work, std::span<const kernels::candidate> /*all*/) {
      has_paired |= work.is_chain();
      return 0;
    };
    network run = with_inputs(network(make_program(way.device, net.description(), way.options, way.hooks)),
                              net.input_memory());
    EXPECT_TRUE(is_close(to_host_tensor(run.execute().at(small).get_memory()), net.expected(small), f16,
                         {.layers = 2}));
    EXPECT_THAT(run.get_plan_info().notes, Contains(HasSubstr(large)));
    EXPECT_TRUE(has_paired);
  }
}

TEST_F(ProductPair, CannotHideASmallErrorFromVerifyAmongItsHiddenFeatures) {
  test_case net(f16);
  projected(net, net.add(activation_func::abs, projected(net, net.input({70, 32}), 32, 384)), 384, 32);
  for (variant way : matrix_units_in(f16)) {
    way.hooks.tamper = [](const step_info& step, kernel_launch& launch) {
      std::string& text = launch.source.text;
      if (step.kernel.find(" + ") != std::string::npos)
        text.insert(text.find("fabs(", text.find("activation_abs")), "1.02f * ");
    };
    const verify_result found =
        verifying::verify_with(way.hooks, way.device, net.description(), net.input_memory(), way.options);
    EXPECT_EQ(found.first_fault.value().kind, verify_fault_kind::wrong_kernel);
  }
}

TEST(ProductPairs, AreLeftOutWhereTheyWouldLoseOrMix) {
  EXPECT_EQ(chains_on_hopper(perceptron({50176, 96}, 384)), 1);
  EXPECT_EQ(chains_on_hopper(perceptron({8, 16}, 16)), 0);
  EXPECT_EQ(chains_on_hopper(perceptron({64, 256}, 4096)), 0);
  EXPECT_EQ(chains_on_hopper(perceptron({50176, 384}, 1536)), 0);

  test_case coded(f16);
  const auto blocks =
      coded.add(block_dequantize{.depth = 64},
                {coded.constant(coded.random(u8, {256, 32}, 0, 255)), coded.constant({256, 2})});
  projected(coded, coded.add(gemm{.transpose_b = true}, {coded.input({50176, 64}), blocks}), 256, 64);
  EXPECT_EQ(chains_on_hopper(coded), 0);

  // The second product sums over the first one's rows.
  test_case turned(f16);
  const auto square = projected(turned, turned.input({512, 64, 64}), 64, 64);
  turned.add(gemm{.transpose_a = true}, {square, turned.weights({64, 64})});
  EXPECT_EQ(chains_on_hopper(turned), 0);
}

}  // namespace
}  // namespace clinfer::test
