// The primitives that are defined by others, and that ONNX's cases do not reach.
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using testing::SizeIs;

const check_options three_layers{.precisions = {f32}, .allowed = {.layers = 3}};

TEST(Composites, ActivationsAcrossChannels) {
  test_case net;
  const auto data = net.input({2, 5, 3, 7});
  net.add(activation_func::normalize_channels, data);
  net.add(activation_func::normalize_channels_softmax, data);
  net.add(activation_func::normalize_channels_softmax_maxval, data);
  check(net, once);
}

TEST(Composites, GatesAndGradients) {
  test_case net;
  const auto data = net.input(net.random(f32, {3, 14}, 0.5, 2));
  const auto gated = net.add(gated_activation{eltwise_mode::div}, {data});
  const auto gradient = net.add(activation_grad{activation_func::mish}, {net.input({3, 7}), gated});
  net.add(gated_activation_grad{eltwise_mode::div}, {gradient, data});
  check(net, once);
}

TEST(Composites, ScaleNormalizeAndLrn) {
  test_case net;
  const auto scaled =
      net.add(scale{}, {net.input({2, 5, 4, 7}), net.constant(tensor{5}), net.constant(tensor{5})});
  const auto normal = net.add(normalize{.axes = {1}}, {scaled, net.constant(tensor{5})});
  net.add(lrn{.size = 3, .alpha = 2, .region = lrn_region::within_channel}, {normal});
  check(net, three_layers);
}

TEST(Composites, Unpooling) {
  test_case net;
  const auto data = net.input({1, 3, 4, 5});
  net.add(average_unpooling{.size = {3, 2}, .stride = {2, 2}}, {data});
  net.add(max_unpooling{.size = {2, 2}, .stride = {2, 2}},
          {data, net.input(net.random(i64, {1, 3, 4, 5}, 0, 239))});
  check(net, once);
}

TEST(Composites, PriorBoxesAndDetectionOutput) {
  test_case net;
  const prior_box anchors{.min_sizes = {12}, .aspect_ratios = {2}, .variance = {0.1F, 0.1F, 0.2F, 0.2F}};
  const auto priors = net.add(anchors, {net.input({1, 1, 3, 4}), net.input({1, 1, 24, 32})});
  net.add(detection_output{.classes = 3,
                           .keep_top_k = 20,
                           .top_k = 15,
                           .score_threshold = 0.4F,
                           .code = box_code::center_size},
          {net.input({2, 144}), net.input({2, 108}), priors});
  check(net, three_layers);
}

TEST(Composites, Proposal) {
  test_case net;
  net.add(proposal{.scales = {1, 2}, .min_size = 8, .pre_nms_top_k = 50, .post_nms_top_k = 12},
          {net.input({1, 12, 3, 4}), net.input(net.random(f32, {1, 24, 3, 4}, -0.3, 0.3)),
           net.input(of(f32, {1, 3}, {48, 64, 1}))});
  check(net, three_layers);
}

TEST(Composites, RandomTensors) {
  test_case net;
  net.add(eltwise_mode::sum,
          {net.add(random_tensor{distribution::uniform, {3, 7}, 1}, {}),
           net.add(random_tensor{distribution::normal, {3, 7}, 2}, {}), net.input({3, 7})});
  check(net, once);
}

TEST(Composites, ReductionsThatSkipNanAndArgmax) {
  test_case net;
  const auto data = net.input(of(f32, {3, 4}, {1, nan, 3, 3, nan, nan, nan, nan, -inf, 2, nan, -5}));
  net.add(reduce{.mode = reduce_mode::mean, .axes = {1}, .nans = nan_mode::skip}, {data});
  net.add(arg_reduce{.axes = {1}, .nans = nan_mode::skip, .last = true}, {data});
  net.add(arg_reduce{.axes = {1}}, {data});
  check(net, {.precisions = {f32}, .also_as_gpu = true});
}

TEST(Deconvolution, InOneAndThreeDimensions) {
  test_case net;
  net.add(deconvolution{.stride = {3}, .pad = {1}, .dilation = {2}},
          {net.input({2, 3, 7}), net.input({3, 5, 3})});
  net.add(deconvolution{.stride = {2, 1, 2}}, {net.input({1, 3, 2, 3, 4}), net.constant({3, 2, 2, 3, 3})});
  check(net, once);
}

TEST(Deconvolution, WithPackedWeightsInGroups) {
  test_case net;
  net.add(deconvolution{.stride = {2, 2}, .pad = {1, 1}, .groups = 2, .output_padding = {1, 0}},
          {net.input({1, 16, 3, 5}), net.constant({16, 4, 3, 4}), net.constant(tensor{8})});
  check(net, {.also_as_gpu = true});
}

TEST(Recurrent, ReadsWeightsThatTheHostRearranged) {
  test_case net;
  net.add(recurrent{.cell = recurrent_cell::rnn}, {net.input({3, 2, 8}), net.constant({1, 20, 8}),
                                                   net.constant(net.random(f32, {1, 20, 20}, -0.3, 0.3))});
  check(net, {.also_as_gpu = true, .allowed = {.layers = 3}});
}

TEST(Concatenation, OfGrowingPrefixesCopiesNothing) {
  test_case net;
  std::vector parts{net.add(activation_func::abs, net.input({2, 5, 3}))};
  for (int layer = 0; layer < 3; ++layer) {
    const auto all = net.add(concatenation{1}, parts);
    parts.push_back(net.add(reduce{reduce_mode::sum, {1}}, {all}));
  }
  net.add(concatenation{1}, parts);
  for (const outcome& result : check(net, once)) EXPECT_THAT(result.kernels(), SizeIs(4));
}

// On Hopper each launch overlaps the one before it, or through OpenCL shares one with it.
TEST(Composites, RepeatedBlocksWaitForEachOther) {
  test_case net;
  primitive_id rows = net.input({150, 96});
  for (int block = 0; block < 5; ++block) {
    const auto sums = net.add(gemm{.transpose_b = true}, {rows, net.weights({96, 96})});
    rows = net.add(layer_norm{}, {net.add(eltwise_mode::sum, {sums, rows})});
  }
  check(net, {.allowed = {.layers = 10}});
}

}  // namespace
}  // namespace clinfer::test
