// A GPU's kernel for a convolution and the window that slides over its result.
#include <array>

#include "kernels/chained_layers.hpp"
#include "runtime/stepper.hpp"
#include "support/any_shape.hpp"
#include "support/faults.hpp"
#include "support/harness.hpp"
#include "verify/verify.hpp"

namespace clinfer::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

void check_patches(const test_case& net, data_types precision = f16) {
  check_chains(net, gpus_where_chains_pay(precision));
}

TEST(GpuChain, CoversAnImageWithRaggedBlocks) {
  test_case net(f16);
  net.add(activation_func::relu, filtered(net, widened(net, {2, 24, 19, 23}, 40), 40));
  check_patches(net);
}

TEST(GpuChain, TakesWideStridedWindowsWithUnevenPadding) {
  test_case net(f16);
  biased(net, widened(net, {1, 80, 15, 18}, 21),
         {.stride = {2, 2}, .pad = {0, 3}, .pad_end = {4, 1}, .groups = 21}, {21, 1, 4, 5});
  check_patches(net);
}

TEST(GpuChain, GivesEachEpilogueItsOwnOperands) {
  for (const data_types precision : {f32, f16}) {
    test_case net(precision);
    const auto sums = biased(net, net.input({2, 16, 9, 10}, format::byxf), {.pad = {1, 1}}, {32, 16, 3, 3});
    const auto gated =
        net.add(activation_func::logistic, net.add(eltwise_mode::sum, {sums, net.input({2, 32, 9, 10})}));
    const auto spread = biased(net, gated, {.pad = {2, 2}, .dilation = {2, 2}, .groups = 32}, {32, 1, 3, 3});
    net.add(eltwise_mode::prod, {spread, net.input({2, 1, 9, 10})});
    check_patches(net, precision);
  }
}

TEST(GpuChain, PoolsNegativeValuesPastTheImagesEnd) {
  for (const pooling_mode mode : {pooling_mode::max, pooling_mode::average}) {
    test_case net(f16);
    const auto sums = biased(net, net.input({1, 16, 14, 16}, format::byxf), {}, {16, 16, 1, 1});
    net.add(pooling{.mode = mode, .size = {3, 3}, .stride = {2, 2}, .pad = {1, 1}, .ceil_mode = true},
            {sums});
    check_patches(net);
  }
}

TEST(GpuChain, SkipsTheLinesBetweenWindows) {
  test_case net(f16);
  net.add(pooling{.mode = pooling_mode::max, .size = {2, 1}, .stride = {3, 4}},
          {widened(net, {1, 8, 12, 11}, 40)});
  check_patches(net);
}

TEST(GpuChain, OclgrindSeesNoRace) {
  test_case net(f16);
  filtered(net, widened(net, {1, 4, 5, 7}, 21), 21);
  check_patches(net);
}

TEST(GpuChain, KeepsTheBitsOfThePlanForAnyShape) {
  test_case net;
  filtered(net, widened(net, {1, 24, 9, 10}, 48), 48, 2);
  const std::array cases{resized(net, [](std::int64_t size) { return size == 24 ? size : size + 2; })};
  for (variant way : gpus_where_chains_pay(f16)) {
    bool has_chained = false;
    way.hooks.choose = [&](const step& work, std::span<const kernels::candidate> /*all*/) {
      has_chained |= work.producer != nullptr;
      return 0;
    };
    EXPECT_TRUE(runs_right_in_turn(cases, way, {.layers = 2}, true));
    EXPECT_TRUE(has_chained);
  }
}

TEST(GpuChain, ReportsAnOverflowOfWhatIsNeverStored) {
  test_case net;
  const auto large =
      net.add(convolution{}, {net.input(net.random(f32, {1, 16, 6, 6}, 2000, 4000), format::byxf),
                              net.constant(net.random(f32, {32, 16, 1, 1}, 2, 4))});
  const auto small = net.add(convolution{.pad = {1, 1}, .groups = 32},
                             {large, net.constant(net.random(f32, {32, 1, 3, 3}, 0.001, 0.002))});
  EXPECT_EQ(chains_on_hopper(net), 1);
  for (const variant& way : gpus_where_chains_pay(f16)) {
    network run = with_inputs(network(make_program(way.device, net.description(), way.options, way.hooks)),
                              net.input_memory());
    EXPECT_TRUE(is_close(to_host_tensor(run.execute().at(small).get_memory()), net.expected(small), f16,
                         {.layers = 2}));
    EXPECT_THAT(run.get_plan_info().notes, Contains(HasSubstr(large)));

    const verify_result found =
        verifying::verify_with(way.hooks, way.device, net.description(), net.input_memory(), way.options);
    EXPECT_EQ(found.first_fault.value().kind, verify_fault_kind::overflow);
    EXPECT_THAT(found.keep_in_f32, Contains(large));
  }
}

TEST(GpuChain, RoundsAPatchWithinWhatVerifyAllows) {
  test_case net;
  // Halfway between two values of f16.
  const auto bias = net.constant(of(f32, {1, 1, 1, 1}, {0.5 + 0x1p-12}));
  const auto faint = net.add(convolution{}, {net.input({1, 8, 6, 6}, format::byxf),
                                             net.constant(net.random(f32, {16, 8, 1, 1}, -1e-4, 1e-4))});
  const auto level = net.add(eltwise_mode::sum, {faint, bias});
  const auto pooled = net.add(pooling{.mode = pooling_mode::max, .size = {2, 2}}, {level});
  for (variant way : gpus_where_chains_pay(f16)) {
    way.options.keep_in_f32 = {pooled};
    const verify_result found =
        verifying::verify_with(way.hooks, way.device, net.description(), net.input_memory(), way.options);
    EXPECT_THAT(found.plan.steps.back().kernel, HasSubstr(" + "));
    EXPECT_FALSE(found.first_fault);
  }
}

TEST(GpuChain, GivesWayToItsStepsIfTheDriverRefusesItOrATuningKnowsThose) {
  test_case net(f16);
  const auto result = filtered(net, widened(net, {1, 8, 5, 6}, 16), 16);
  const auto plan_by = [&](const variant& way) {
    network run = with_inputs(network(make_program(way.device, net.description(), way.options, way.hooks)),
                              net.input_memory());
    EXPECT_TRUE(is_close(to_host_tensor(run.execute().at(result).get_memory()), net.expected(result), f16,
                         {.layers = 2}));
    run.prepare();
    return run.get_plan_info();
  };
  const auto is_tuned = testing::Field(&step_info::is_tuned, true);
  for (variant way : gpus_where_chains_pay(f16)) {
    way.hooks.tamper = [](const step_info& step, kernel_launch& launch) {
      if (step.kernel.find(" + ") != std::string::npos) plant(launch, "no such words");
    };
    const plan_info refused = plan_by(way);
    ASSERT_EQ(refused.steps.size(), 2);
    EXPECT_THAT(refused.notes, Contains(HasSubstr("the driver refused")));

    way.hooks.tamper = nullptr;
    for (const step_info& step : refused.steps)
      way.options.tuning.devices[tuned_device_of(way.device.get_info())][step.problem] = {step.options};
    EXPECT_THAT(plan_by(way).steps, testing::ElementsAre(is_tuned, is_tuned));
  }
}

TEST(GpuChain, IsLeftOutWhereItWouldLose) {
  test_case shallow(f16);
  filtered(shallow, widened(shallow, {64, 16, 112, 112}, 96), 96, 2);
  EXPECT_EQ(chains_on_hopper(shallow), 1);

  test_case deep(f16);
  filtered(deep, widened(deep, {64, 1024, 28, 28}, 512), 512);
  EXPECT_EQ(chains_on_hopper(deep), 0);
}

}  // namespace
}  // namespace clinfer::test
