// What the passes make of small graphs. That the schedules compute the right values is for tests/runtime.
#include <gtest/gtest.h>

#include <algorithm>

#include "core/throws.hpp"
#include "support/test_case.hpp"

namespace clinfer::test {
namespace {

using enum activation_func;
using enum eltwise_mode;
using testing::ElementsAre;
using testing::SizeIs;

const passes::target gpu{};
const passes::target half_gpu{.precision = f16};
const passes::target cpu{.is_cpu = true, .vector_width = 16};

primitive_id image(test_case& net, std::int64_t features = 16) {
  return net.input({1, features, 5, 7}, format::byxf);
}

primitive_id convolve(test_case& net, const primitive_id& input, std::int64_t outputs = 16) {
  return net.add(convolution{.pad = {1, 1}},
                 {input, net.weights({outputs, net.expected(input).shape()[1], 3, 3})});
}

primitive_id normalise(test_case& net, const primitive_id& input) {
  return net.add(batch_norm{}, {input, net.constant(tensor{16}), net.constant(net.random(f32, {16}, 1, 2))});
}

std::vector<std::vector<std::string>> labels_of(const schedule& work) {
  std::vector<std::vector<std::string>> labels(work.steps.size());
  std::ranges::transform(work.steps, labels.begin(), &step::labels);
  return labels;
}

std::string format_of(const operand& tensor) {
  return name_of(arrangement_of(tensor.elements));
}

std::ptrdiff_t count_storages(const schedule& work, storage::owner kind) {
  return std::ranges::count(work.storages, kind, &storage::kind);
}

TEST(Folding, ConstantsAndShapesCostNoStep) {
  test_case net;
  const auto values = net.input({2, 3});
  const auto factor = net.add(exp, net.constant(of(f32, {}, {0})));
  const auto size = net.add(reduce{reduce_mode::product}, {net.add(shape_of{}, {values})});
  net.add(prod, {net.add(reshape{}, {values, size}), factor});
  const schedule work = schedule_of(net, gpu);
  ASSERT_THAT(work.steps, SizeIs(1));
  EXPECT_EQ(work.steps[0].space, tensor{6});
  EXPECT_THAT(work.steps[0].operands, SizeIs(1));
  EXPECT_EQ(count_storages(work, storage::owner::constant), 0);
}

TEST(Folding, AFaultyConstantMattersOnlyInTheBranchThatIsTaken) {
  const auto plan_with = [](bool takes_the_faulty_one) {
    test_case net;
    const auto faulty = net.add(reshape{{7}}, {net.constant({2, 3})});
    net.add(branch{takes_the_faulty_one}, {faulty, net.add(relu, net.input({2, 3}))});
    return schedule_of(net, gpu);
  };
  EXPECT_THAT(plan_with(false).steps, SizeIs(1));
  EXPECT_THROW(plan_with(true), invalid_input);
}

TEST(Folding, DropsDeadNodesAndMergesEqualOnes) {
  test_case net;
  const auto values = image(net);
  const auto weights = net.weights({16, 16, 1, 1});
  convolve(net, values);
  net.output(
      net.add(sum, {net.add(convolution{}, {values, weights}), net.add(convolution{}, {values, weights})}));
  const schedule work = schedule_of(net, gpu);
  EXPECT_THAT(work.steps, SizeIs(1));
  EXPECT_EQ(count_storages(work, storage::owner::weights), 1);
}

TEST(Folding, LeavesOnlyABiasOfABatchNorm) {
  test_case net;
  normalise(net, convolve(net, image(net)));
  const schedule work = schedule_of(net, gpu);
  ASSERT_THAT(work.steps, SizeIs(1));
  EXPECT_THAT(work.steps[0].operands, SizeIs(1));
  EXPECT_THAT(work.steps[0].terms, SizeIs(3));
}

TEST(Folding, LeavesTheWeightsOfAConvolutionThatOthersRead) {
  test_case net;
  const auto sums = convolve(net, image(net));
  const auto normal = normalise(net, sums);
  net.output(sums);
  net.output(normal);
  EXPECT_THAT(labels_of(schedule_of(net, gpu)), ElementsAre(ElementsAre(sums), ElementsAre(normal)));
}

TEST(Fusion, AResidualAndAnActivationJoinTheirConvolution) {
  test_case net;
  const auto first = convolve(net, image(net));
  const auto second = convolve(net, first);
  const auto added = net.add(sum, {second, first});
  const auto result = net.add(relu, added);
  EXPECT_THAT(labels_of(schedule_of(net, gpu)),
              ElementsAre(ElementsAre(first), ElementsAre(second, added, result)));
  EXPECT_THAT(schedule_of(net, {.optimize = false}).steps, SizeIs(4));
}

TEST(Fusion, TakesAValueWhoseReadersAllJoin) {
  test_case net;
  const auto sums = convolve(net, image(net));
  net.add(prod, {sums, net.add(logistic, sums)});
  EXPECT_THAT(schedule_of(net, gpu).steps, SizeIs(1));
}

TEST(Fusion, GivesAKernelOneHead) {
  test_case net;
  const auto values = image(net);
  net.add(sum, {convolve(net, values), net.add(pooling{.size = {3, 3}, .pad = {1, 1}}, {values})});
  EXPECT_THAT(schedule_of(net, gpu).steps, SizeIs(2));
}

TEST(Fusion, DoesNotRepeatWorkOverABroadcast) {
  test_case net;
  const auto gate = net.add(logistic, net.input({16, 1, 1}));
  const auto result = net.add(prod, {image(net), gate});
  EXPECT_THAT(labels_of(schedule_of(net, gpu)), ElementsAre(ElementsAre(gate), ElementsAre(result)));
}

TEST(Fusion, MakesOneKernelOfALayerNorm) {
  test_case net;
  const reduce mean{reduce_mode::mean, {-1}};
  const auto values = net.input({9, 40});
  const auto centred = net.add(sub, {values, net.add(mean, {values})});
  const auto deviation = net.add(sqrt, net.add(mean, {net.add(square, centred)}));
  net.add(prod, {net.add(div, {centred, deviation}), net.constant(tensor{40})});
  const schedule work = schedule_of(net, gpu);
  ASSERT_THAT(work.steps, SizeIs(1));
  EXPECT_THAT(work.steps[0].reduced_axes, ElementsAre(1));
}

TEST(Fusion, KeepsReductionsOverOtherAxesApart) {
  test_case net;
  const auto values = net.input({6, 6});
  net.add(sum, {values, net.add(reduce{.axes = {0}}, {values}), net.add(reduce{.axes = {1}}, {values})});
  const schedule work = schedule_of(net, gpu);
  ASSERT_THAT(work.steps, SizeIs(2));
  EXPECT_NE(work.steps[0].reduced_axes, work.steps[1].reduced_axes);
}

TEST(Fusion, BoundsTheOperandsOfAKernel) {
  test_case net;
  std::vector<primitive_id> terms(40);
  for (primitive_id& each : terms) each = net.input({3, 5});
  net.add(sum, terms);
  const schedule work = schedule_of(net, gpu);
  EXPECT_THAT(work.steps, SizeIs(5));
  for (const step& each : work.steps) EXPECT_LE(each.operands.size(), 10);
}

TEST(Fusion, CutsADeepChainIntoKernelsOfBoundedLength) {
  test_case net;
  primitive_id value = net.input(tensor{3});
  for (int level = 0; level < 64 * 300; ++level) value = net.add(tanh, value);
  EXPECT_THAT(schedule_of(net, gpu).steps, SizeIs(300));
}

TEST(Views, CostNoStepOnEitherSideOfAKernel) {
  test_case net;
  const auto part = net.add(crop{{1}, {5}, {1}}, {net.add(permute{}, {net.input({6, 5})})});
  net.add(permute{}, {net.add(unsqueeze{{0}}, {net.add(exp, part)})});
  const schedule work = schedule_of(net, gpu);
  EXPECT_THAT(work.steps, SizeIs(1));
  EXPECT_EQ(count_storages(work, storage::owner::arena), 0);
}

TEST(Views, AReshapeThatNoViewDescribesCopiesOnce) {
  test_case net;
  net.add(exp, net.add(reshape{{-1}}, {image(net)}));
  EXPECT_THAT(schedule_of(net, gpu).steps, SizeIs(2));
}

TEST(Concatenation, IsWrittenInPlaceAndCopiesOnlyWhatExistsAlready) {
  test_case net;
  const auto values = image(net);
  const auto left = convolve(net, values);
  const auto right = convolve(net, values, 8);
  const auto joined = net.add(concatenation{}, {left, right, values});
  const auto result = convolve(net, joined);
  const schedule work = schedule_of(net, gpu);
  ASSERT_THAT(labels_of(work),
              ElementsAre(ElementsAre(left), ElementsAre(right), ElementsAre(joined), ElementsAre(result)));
  EXPECT_EQ(count_storages(work, storage::owner::arena), 1);
  EXPECT_EQ(work.steps[1].result.elements.offset, 16);
  EXPECT_EQ(work.steps[2].result.elements.offset, 24);
}

TEST(Formats, FollowTheDeviceBetweenConvolutions) {
  test_case net;
  convolve(net, convolve(net, net.input({1, 3, 5, 7}), 32));
  for (const auto& [device, expected] : {std::pair{gpu, "byxf"}, {cpu, "b_fs_yx_fsv16"}}) {
    const schedule work = schedule_of(net, device);
    ASSERT_THAT(work.steps, SizeIs(2));
    EXPECT_EQ(format_of(work.steps[0].result), expected);
    EXPECT_EQ(format_of(work.steps[1].result), "bfyx");
  }
}

TEST(Formats, ReadersShareTheCopyOfAnInput) {
  test_case net;
  const auto planar = net.input({1, 16, 5, 7});
  convolve(net, planar);
  net.add(pooling{.size = {2, 2}}, {planar});
  const schedule work = schedule_of(net, gpu);
  ASSERT_THAT(work.steps, SizeIs(3));
  EXPECT_EQ(format_of(work.steps[0].result), "byxf");
}

TEST(Types, HalfPrecisionNarrowsOnlyTheInside) {
  test_case net;
  convolve(net, convolve(net, image(net, 3)));
  const schedule work = schedule_of(net, half_gpu);
  ASSERT_THAT(work.steps, SizeIs(2));
  EXPECT_EQ(work.steps[0].anchor_inputs[0].type, f32);
  EXPECT_EQ(work.steps[0].anchor_inputs[1].type, f16);
  EXPECT_EQ(work.steps[0].result.type, f16);
  EXPECT_EQ(work.steps[1].product_type, f16);
  EXPECT_EQ(work.steps[1].result.type, f32);
  EXPECT_EQ(schedule_of(net, gpu).steps[0].result.type, f32);
}

TEST(Types, WeightsBeyondTheRangeOfHalvesStayWide) {
  test_case net;
  net.add(gemm{}, {net.input({4, 8}), net.constant(net.random(f32, {8, 8}, -1e6, 1e6))});
  const schedule work = schedule_of(net, half_gpu);
  ASSERT_THAT(work.steps, SizeIs(1));
  EXPECT_EQ(work.steps[0].anchor_inputs[1].type, f32);
  EXPECT_EQ(work.steps[0].product_type, f32);
}

TEST(Types, WhatComesFromIntegersStaysWide) {
  test_case net;
  const auto positions = net.add(reorder{f32}, {net.input(net.random(i32, {4, 8}, 0, 1e6))});
  net.add(gemm{}, {positions, net.constant({8, 8})});
  const schedule work = schedule_of(net, half_gpu);
  ASSERT_THAT(work.steps, SizeIs(2));
  EXPECT_EQ(work.steps[0].result.type, f32);
  EXPECT_EQ(work.steps[1].product_type, f32);
}

TEST(Types, TheSineOfAnIntegerIsAnOrdinaryActivation) {
  test_case net;
  const auto steps = net.add(reorder{f32}, {net.input(net.random(i32, {4, 8}, 0, 1e6))});
  net.add(gemm{}, {net.add(activation_func::sin, steps), net.constant({8, 8})});
  const schedule work = schedule_of(net, half_gpu);
  ASSERT_THAT(work.steps, SizeIs(2));
  EXPECT_EQ(work.steps[0].terms.front().type, i32);
  EXPECT_EQ(work.steps[1].product_type, f16);
}

TEST(Weights, OfADeconvolutionArePacked) {
  test_case net;
  net.add(deconvolution{.stride = {2, 2}}, {image(net), net.constant({16, 8, 3, 3})});
  const schedule work = schedule_of(net, half_gpu);
  EXPECT_EQ(count_storages(work, storage::owner::weights), 4);  // Even and odd rows and columns.
  EXPECT_EQ(count_storages(work, storage::owner::constant), 0);
}

TEST(Weights, AreNeverCopiedOnTheDevice) {
  test_case net(f16);
  net.add(einsum{"ij,jk->ik"}, {net.input({3, 8}), net.constant(net.random(f32, {8, 24}))});
  net.add(recurrent{}, {net.input({3, 2, 8}), net.constant({1, 32, 8}), net.constant({1, 32, 8})});
  const schedule work = schedule_of(net, half_gpu);
  for (const step& each : work.steps) {
    if (each.anchor) {
      EXPECT_EQ(work.storages[each.anchor_inputs[1].slot].kind, storage::owner::constant);
      // A recurrence reads halves, and multiplies in f32.
      const bool recurs = std::holds_alternative<recurrence>(*each.anchor);
      EXPECT_EQ(each.anchor_inputs[1].type, recurs ? f16 : each.product_type);
    }
  }
  EXPECT_GE(count_storages(work, storage::owner::constant), 3);
}

TEST(Tables, StayWideIfTheyDoNotFitOrOthersReadThem) {
  const auto packed_as = [](double largest, bool has_other_reader) {
    test_case net;
    const auto table = net.constant(net.random(f32, {2048, 32}, 0, largest));
    net.add(embedding{}, {net.input(host_tensor(i32, {3})), table});
    if (has_other_reader) net.add(sum, {table, net.input(tensor{32})});
    const schedule work = schedule_of(net, half_gpu);
    std::vector<data_types> types;
    for (const operand* each : work.steps.front().tensors()) {
      if (work.storages[each->slot].kind == storage::owner::weights) types.push_back(each->type);
    }
    return types;
  };
  EXPECT_EQ(packed_as(1, false), std::vector{f16});
  EXPECT_EQ(packed_as(1e5, false), std::vector{f32});
  EXPECT_TRUE(packed_as(1, true).empty());
}

TEST(Boxes, StayInF32AfterAProductInF16) {
  test_case net;
  const auto corners = net.add(exp, net.add(gemm{}, {net.input({1, 9, 8}), net.constant({8, 4})}));
  net.add(box_suppression{}, {corners, net.input(host_tensor(boolean, {1, 9}))});
  EXPECT_EQ(schedule_of(net, half_gpu).steps.back().anchor_inputs.at(0).type, f32);
}

TEST(Movement, CropsBordersAndLookupsCostTheirReadersNoCopy) {
  for (const primitive& movement : std::vector<primitive>{
           crop{{0, 1}, {32, 7}, {1, 3}, {2, 3}}, border{.pads = {0, 0, 1, 2, 0, 0, 2, 1}},
           border{border_mode::edge, {0, 3, 0, 0, 0, 3, 0, 0}}, resample{.scales = {1, 1, 2, 2}}}) {
    test_case net;
    net.add(exp, net.add(movement, {convolve(net, image(net), 32)}));
    for (const passes::target& device : {gpu, cpu}) {
      EXPECT_THAT(labels_of(schedule_of(net, device)), SizeIs(2));
    }
  }
}

TEST(Errors, NameTheNode) {
  test_case net;
  const auto wrong = net.add(sum, {net.input({2, 3}), net.input({2, 4})});
  EXPECT_THAT([&] { schedule_of(net, gpu); }, throws("\"" + wrong + "\""));
}

TEST(Cache, StepsTakeTurnsInDirectionAndKnowTheNextWeights) {
  test_case net;
  convolve(net, convolve(net, convolve(net, image(net), 32), 8), 24);
  const std::vector<step> steps = schedule_of(net, gpu).steps;
  ASSERT_THAT(steps, SizeIs(3));
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const operand& next = steps[(index + 1) % steps.size()].anchor_inputs[1];
    EXPECT_EQ(steps[index].runs_backwards, index == 1);
    EXPECT_EQ(steps[index].anchor_inputs[0].is_constant, index == 0);
    EXPECT_EQ(steps[index].next_weights.value().slot, next.slot);
    EXPECT_EQ(steps[index].next_weights.value().elements.shape().count(), 4 * next.elements.shape().count());
  }
  EXPECT_FALSE(schedule_of(net, cpu).steps[1].runs_backwards);
}

}  // namespace
}  // namespace clinfer::test
