// Quantised layers match the host's floats to the bit, and are computed in bytes.
#include "support/quantised.hpp"

#include <algorithm>

#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using testing::Each;
using testing::SizeIs;

const check_options in_bytes{.precisions = {f32}, .also_as_gpu = true, .has_integers = true};

// Those of the convolutions and matrix products.
std::vector<data_types> product_types(const outcome& result) {
  std::vector<data_types> types;
  for (const step_info& launch : result.plan.steps) {
    if (launch.options.contains("core") ? launch.operations > 0 : launch.kernel.starts_with("depthwise"))
      types.push_back(launch.compute_type);
  }
  return types;
}

// A split product may have a launch that joins its parts.
std::ptrdiff_t count_steps(const outcome& result) {
  return std::ranges::count_if(result.kernels(),
                               [](const std::string& name) { return !name.starts_with("join"); });
}

void expect_integers(const test_case& net, std::optional<int> steps = {}) {
  for (const outcome& result : check(net, in_bytes)) {
    EXPECT_THAT(product_types(result), testing::AllOf(testing::Not(SizeIs(0)), Each(i8)))
        << result.way.to_string();
    if (steps) {
      EXPECT_EQ(count_steps(result), *steps)
          << result.way.to_string() << testing::PrintToString(result.kernels());
    }
  }
}

TEST(Quantize, RoundsHalvesToEvenAndSaturates) {
  test_case net;
  std::vector<double> values{-inf, inf, -3e38, 3e38, 1e10, -0.0};
  for (int half = -600; values.size() < 1203; ++half) values.push_back(half / 2.0);
  const auto data = net.input(of(f32, {3, 401}, values));
  const auto halves = net.input(net.random(f16, {64}, -300, 300));
  for (const data_types type : {i8, u8}) {
    net.add(quantize{type}, {data});
    rounded(net, data, {type, 2, 3});
    to_quantised(net, halves, {type, 1, 0});
  }
  check(net, both_ways);
}

TEST(Quantised, BottleneckStaysInBytes) {
  test_case net;
  const coding positive{i8, 0x1p-6, -128};
  const auto convolve = [&](const primitive_id& input, const tensor& weights, std::int64_t stride) {
    return net.add(convolution{.stride = {stride, stride}, .pad = {weights[2] / 2, weights[2] / 2}},
                   {input, quantised_weights(net, weights), exact_bias(net, weights[0])});
  };
  const auto relu = [&](const primitive_id& input) {
    return rounded(net, net.add(activation_func::relu, input), positive);
  };
  const auto stem =
      relu(convolve(rounded(net, net.input({2, 3, 21, 19}), {i8, 0x1p-7, -13}), {32, 3, 7, 7}, 2));
  const auto pooled =
      rounded(net, net.add(pooling{.size = {3, 3}, .stride = {2, 2}, .pad = {1, 1}}, {stem}), positive);
  const auto wide = convolve(relu(convolve(pooled, {16, 32, 3, 3}, 1)), {32, 16, 1, 1}, 1);
  const auto sum = net.add(eltwise_mode::sum, {rounded(net, wide, {i8, 0x1p-5, 7}), pooled});
  to_quantised(net, net.add(activation_func::relu, sum), positive);
  expect_integers(net, 5);
}

TEST(Quantised, ZeroPointsAreRightAtPaddedBorders) {
  for (const auto& [data, weights] :
       {std::pair{coding{u8, 0x1p-7, 201}, u8}, {coding{i8, 0x1p-7, -77}, i8}}) {
    test_case net;
    const convolution window{.stride = {2, 1}, .pad = {2, 0}, .pad_end = {1, 3}, .dilation = {1, 2}};
    net.add(window,
            {quantised_input(net, {2, 22, 7, 9}, data), quantised_weights(net, {19, 22, 3, 2}, weights)});
    expect_integers(net);
  }
}

// A CPU gathers their windows by whole lines where it can, and tap by tap at borders or in other layouts.
TEST(Quantised, FirstLayersOfFewFeatures) {
  test_case net;
  const coding data{u8, 0x1p-7, 201};
  net.add(convolution{.stride = {2, 2}, .pad = {3, 3}},
          {quantised_input(net, {2, 3, 13, 29}, data), quantised_weights(net, {64, 3, 7, 7})});
  net.add(convolution{.pad = {1, 1}, .dilation = {1, 2}},
          {quantised_input(net, {1, 3, 5, 17}, {i8, 0x1p-7, -77}, format::byxf),
           quantised_weights(net, {19, 3, 3, 3})});
  net.add(convolution{.stride = {3}, .groups = 2},
          {quantised_input(net, {2, 8, 41}, data), quantised_weights(net, {32, 4, 8})});
  expect_integers(net);
}

// Each tile asks for a part of the next block's weights, also beyond the last.
TEST(Quantised, SeveralBlocksOfWeightsUnderManyRows) {
  test_case net;
  const auto data = quantised_input(net, {50, 48}, {u8, 0x1p-7, 100});
  net.add(gemm{.transpose_b = true}, {data, quantised_weights(net, {192, 48}), exact_bias(net, 192)});
  expect_integers(net);
}

TEST(Quantised, GroupsAndOtherRanks) {
  test_case net;
  const coding data{u8, 0x1p-7, 100};
  net.add(convolution{.pad = {1}, .groups = 3},
          {quantised_input(net, {2, 15, 11}, data), quantised_weights(net, {21, 5, 3}, u8)});
  net.add(convolution{.pad = {1, 0, 1}, .groups = 2},
          {quantised_input(net, {1, 32, 3, 4, 5}, data), quantised_weights(net, {32, 16, 2, 2, 2})});
  expect_integers(net);
}

TEST(Quantised, DepthwiseWithAScaleForEachFeature) {
  test_case net;
  const auto scales = net.constant(of(f32, {24}, [] {
    std::vector<double> powers(24, 0x1p-7);
    std::fill_n(powers.begin(), 9, 0x1p-6);
    return powers;
  }()));
  const auto data = net.add(dequantize{}, {net.input(random_levels(net, u8, {1, 24, 9, 10}), format::byxf),
                                           scales, net.constant(host_tensor::scalar(u8, 99))});
  const auto sums = net.add(convolution{.pad = {1, 1}, .groups = 24},
                            {data, quantised_weights(net, {24, 1, 3, 3}), exact_bias(net, 24)});
  to_quantised(net, net.add(activation_func::relu6, sums), {u8, 0x1p-5, 0});
  expect_integers(net, 1);
}

TEST(Quantised, ConcatenationAndPoolingKeepBytes) {
  test_case net;
  const coding shared{u8, 0x1p-6, 64};
  const auto data = quantised_input(net, {1, 16, 8, 8}, {}, format::byxf);
  const auto branch = [&] { return net.add(convolution{}, {data, quantised_weights(net, {16, 16, 1, 1})}); };
  const auto joined = net.add(concatenation{}, {rounded(net, branch(), {i8, 0x1p-5, 3}), branch()});
  const auto pooled =
      net.add(pooling{pooling_mode::average_no_padding, {2, 2}, {2, 2}}, {rounded(net, joined, shared)});
  const auto larger = net.add(resample{.scales = {1, 1, 2, 2}}, {rounded(net, pooled, shared)});
  to_quantised(net, net.add(convolution{}, {larger, quantised_weights(net, {16, 32, 1, 1})}), shared);
  for (const outcome& result : check(net, in_bytes)) {
    EXPECT_THAT(product_types(result), testing::ElementsAre(i8, i8, i8));
    for (const step_info& launch : result.plan.steps)
      EXPECT_THAT(launch.problem, testing::Not(testing::HasSubstr("f32")));
  }
}

TEST(Quantised, MatrixProducts) {
  test_case net;
  const auto data = quantised_input(net, {3, 5, 2, 7}, {i8, 0x1p-7, 11});
  net.add(fully_connected{}, {data, quantised_weights(net, {33, 5, 2, 7}, u8), exact_bias(net, 33)});
  net.add(gemm{.transpose_b = true, .alpha = 0.5F},
          {quantised_input(net, {1, 96}, {}), quantised_weights(net, {40, 96}), exact_bias(net, 40)});
  net.add(gemm{.transpose_b = true}, {data, quantised_input(net, {5, 9, 7}, {u8, 0x1p-7, 140})});
  expect_integers(net);
}

TEST(Quantised, IntegerProductsTakeZeroPointsAtRunTime) {
  test_case net;
  const auto levels = [&](data_types type, const tensor& shape) {
    return net.input(random_levels(net, type, shape));
  };
  const auto fixed = [&](data_types type, const tensor& shape) {
    return net.constant(random_levels(net, type, shape));
  };
  net.add(integer_gemm{}, {levels(u8, {2, 9, 70}), fixed(u8, {70, 21}), levels(u8, {}), fixed(u8, {21})});
  net.add(integer_gemm{.transpose_a = true},
          {levels(i8, {18, 5}), levels(u8, {18, 6}), levels(i8, {5}), levels(u8, {})});
  net.add(integer_convolution{{.pad = {1, 1}}},
          {levels(u8, {1, 6, 5, 7}), fixed(i8, {9, 6, 3, 3}), levels(u8, {})});
  net.add(convolution{.pad = {1}, .pad_value = -128}, {levels(i8, {1, 8, 9}), levels(i8, {4, 8, 3})});
  expect_integers(net);
}

TEST(Oclgrind, ConvolutionsOfLevels) {
  test_case net;
  const coding code{u8, 0x1p-7, 100};
  const auto first = net.add(convolution{.pad = {1, 1}}, {quantised_input(net, {1, 3, 5, 4}, code),
                                                          quantised_weights(net, {8, 3, 3, 3})});
  net.add(convolution{.pad = {1, 1}, .groups = 8},
          {rounded(net, first, code), quantised_weights(net, {8, 1, 3, 3})});
  expect_integers(net);
}

TEST(Quantised, ExtremeLevelsDoNotSaturate) {
  test_case net;
  const auto filled = [](data_types type, const tensor& shape, double level) {
    return of(type, shape, std::vector(static_cast<std::size_t>(shape.count()), level));
  };
  net.add(gemm{}, {net.input(filled(u8, {3, 4096}, 255)), net.constant(filled(i8, {4096, 16}, -128))});
  net.add(gemm{}, {net.input(filled(u8, {3, 4096}, 255)), net.constant(filled(u8, {4096, 16}, 255))});
  expect_integers(net);
}

TEST(Quantised, WeightsAloneStayBytes) {
  for (const data_types type : {i8, u8}) {
    test_case net;
    const auto hidden = net.add(
        gemm{}, {net.input({37, 200}), quantised_weights(net, {200, 320}, type, 1), exact_bias(net, 320)});
    net.add(convolution{.pad = {1, 1}},
            {net.add(reshape{{1, 37, 20, 16}}, {hidden}), quantised_weights(net, {64, 37, 3, 3}, type)});
    net.add(gemm{.transpose_b = true}, {net.input({1, 64}), quantised_weights(net, {50, 64}, type)});
    net.add(gather{}, {quantised_weights(net, {30, 40}, type), net.input(net.random(i64, {2, 3}, -30, 29))});
    for (const outcome& result : check(net, {.also_as_gpu = true, .allowed = {.layers = 2}})) {
      EXPECT_THAT(product_types(result), Each(result.way.precision()));
      EXPECT_LT(result.plan.weight_bytes, 1.25 * (200 * 320 + 64 * 37 * 9 + 50 * 64 + 30 * 40));
    }
  }
}

TEST(Quantised, SumsOfLevelsAreNotStoredInF16) {
  test_case net;
  const auto data = net.input(net.random(f32, {8, 64}, 0, 200));
  const auto product = [&](const primitive_id& left, data_types type) {
    return net.add(gemm{}, {left, to_floats(net, net.constant(random_levels(net, type, {64, 64})),
                                            {type, 0x1p-10, type == u8 ? 130 : 0})});
  };
  net.add(eltwise_mode::sum, {product(data, i8), product(product(data, i8), u8)});
  check(net, {.precisions = {f16}, .allowed = {.layers = 2}});
}

TEST(Quantised, AHugeZeroPointSwallowsNoOther) {
  test_case net;
  const auto mask = to_floats(net, net.input(net.random(u8, {99}, 254, 255)), {u8, 0x1p22, 255});
  to_quantised(net, net.add(eltwise_mode::sum, {quantised_input(net, {99}, {u8, 0x1p-7, 77}), mask}),
               {u8, 0x1p-6, 90});
  check(net, once);
}

TEST(Quantised, HalvesGoToEvenBeforeAnOddShift) {
  test_case net;
  const auto number = [&](double value) { return net.constant(host_tensor::scalar(f32, value)); };
  const auto levels = net.input(of(u8, {4}, {5, 25, 45, 65}));
  to_quantised(net, to_floats(net, levels, {u8, 0.1}), {u8, 1, 3});
  // Of a scale that is no simple fraction, one level may still land on a half.
  const auto whole =
      net.add(activation_func::round, to_floats(net, net.input(of(u8, {1}, {137})), {u8, 0.5 / 137}));
  net.add(eltwise_mode::sum, {whole, number(1)});
  check(net, once);
}

TEST(Quantised, AConversionToF16AndBackRounds) {
  test_case net;
  const auto floats = to_floats(net, net.input(of(u8, {3}, {1, 77, 255})), {u8, 300.1});
  net.add(reorder{f32}, {net.add(reorder{f16}, {floats})});
  check(net, once);
}

TEST(Quantised, AMaximumOfPaddingAloneIsNoLevel) {
  test_case net;
  net.add(pooling{.size = {2}, .pad = {2}}, {quantised_input(net, {1, 4, 5}, {i8})});
  check(net, once);
}

TEST(Quantised, FakeQuantizeBecomesIntegers) {
  test_case net;
  const auto number = [&](double value) { return net.constant(host_tensor::scalar(f32, value)); };
  const auto fake = [&](const primitive_id& data, std::int64_t levels, double low) {
    const double high = low + static_cast<double>(levels - 1) / 128;
    return net.add(fake_quantize{levels}, {data, number(low), number(high), number(low), number(high)});
  };
  net.add(convolution{.pad = {1, 1}},
          {fake(net.input({1, 8, 6, 7}), 256, -0.75), fake(net.constant({12, 8, 3, 3}), 127, -63.0 / 128)});
  expect_integers(net, 2);
}

TEST(Quantised, DynamicQuantisation) {
  test_case net;
  const auto data = net.input({7, 90});
  const auto part = [&](quantization_result result) { return net.add(dynamic_quantize{result}, {data}); };
  const auto sums = net.add(
      integer_gemm{}, {part(quantization_result::levels), net.constant(random_levels(net, i8, {90, 20})),
                       part(quantization_result::zero_point)});
  net.add(eltwise_mode::prod, {net.add(reorder{f32}, {sums}), part(quantization_result::scale)});
  expect_integers(net);
}

TEST(Quantised, QuantisesATokenInTwoLaunches) {
  test_case net;
  const auto data = net.input({1, 1, 90});
  const auto part = [&](quantization_result result) { return net.add(dynamic_quantize{result}, {data}); };
  const auto levels = part(quantization_result::levels);
  const auto zero_point = part(quantization_result::zero_point);
  const auto scale = part(quantization_result::scale);
  for (const int columns : {20, 36}) {
    const auto sums =
        net.add(integer_gemm{}, {levels, net.constant(random_levels(net, i8, {90, columns})), zero_point});
    net.add(eltwise_mode::prod,
            {net.add(reorder{f32}, {sums}), net.add(eltwise_mode::prod, {scale, net.constant(tensor{})})});
  }
  EXPECT_EQ(schedule_of(net, target_of(hopper(), f32)).steps.size(), 2 + 2);
  expect_integers(net, 2 + 2);
}

TEST(Quantised, QuantisesAPromptInTwoLaunches) {
  test_case net;
  const auto data = net.input({1, 260, 64});
  const auto part = [&](quantization_result result) { return net.add(dynamic_quantize{result}, {data}); };
  const auto sums = net.add(
      integer_gemm{}, {part(quantization_result::levels), net.constant(random_levels(net, i8, {64, 80})),
                       part(quantization_result::zero_point)});
  const auto scales = net.add(eltwise_mode::prod, {part(quantization_result::scale), net.constant({80})});
  net.add(eltwise_mode::prod, {net.add(reorder{f32}, {sums}), scales});
  for (const outcome& result : check(net, in_bytes)) {
    std::vector<std::string> kernels = result.kernels();
    std::erase_if(kernels, [](const std::string& name) { return name.find("join") != std::string::npos; });
    EXPECT_THAT(kernels, SizeIs(2 + 1)) << result.way.to_string();
  }
}

TEST(Quantised, WhatIntegersCannotDoRunsInFloats) {
  test_case net;
  const auto by_feature =
      net.add(dequantize{}, {net.input(random_levels(net, i8, {1, 8, 5, 5})), net.constant(tensor{8})});
  net.add(convolution{}, {by_feature, quantised_weights(net, {6, 8, 3, 3})});
  net.add(deconvolution{}, {by_feature, quantised_weights(net, {8, 4, 2, 2}, i8, 1)});
  // Other levels would leave i32 at this depth.
  const tensor deep{1, 70'000};
  net.add(gemm{.transpose_b = true}, {to_floats(net, net.input(net.random(u8, deep, 0, 3)), {}),
                                      to_floats(net, net.constant(net.random(i8, deep, 0, 3)), {i8})});
  for (const outcome& result :
       check(net, {.precisions = {f32}, .also_unoptimised = true, .allowed = {.layers = 100}}))
    EXPECT_THAT(product_types(result), Each(f32));
}

}  // namespace
}  // namespace clinfer::test
