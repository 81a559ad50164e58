// Convolutions and matrix products, on every core.
#include <ostream>

#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::StartsWith;

struct convolution_case {
  const char* name;
  tensor image;
  tensor weights;
  convolution operation{};
  clinfer::format format{};
  bool also_as_gpu = false;
};

void PrintTo(const convolution_case& subject,
             std::ostream* stream) {  // NOLINT(readability-identifier-naming)
  *stream << subject.name;
}

std::vector<convolution_case> convolution_cases() {
  using enum auto_pad_mode;
  constexpr format byxf = format::byxf;
  return {
      {"Pointwise", {2, 32, 7, 5}, {48, 32, 1, 1}, {}, byxf},
      {"PointwiseWithStride", {2, 24, 7, 9}, {20, 24, 1, 1}, {.stride = {2, 3}}, byxf},
      {"PointwiseWithPadding", {1, 8, 4, 5}, {9, 8, 1, 1}, {.pad = {1, 0}, .pad_end = {0, 2}}, byxf},
      {"Padded", {2, 16, 9, 7}, {32, 16, 3, 3}, {.pad = {1, 1}}, format::bfyx, true},
      {"PartOfABlock", {1, 19, 7, 10}, {21, 19, 3, 2}, {.pad = {1, 0}}, format::b_fs_yx_fsv16, true},
      {"StrideAndDilation", {1, 8, 17, 13}, {10, 8, 3, 2}, {.stride = {2, 3}, .dilation = {3, 2}}, byxf},
      {"AsymmetricPadding", {2, 5, 6, 7}, {7, 5, 2, 3}, {.pad = {0, 4}, .pad_end = {3, 1}}, byxf},
      {"SameUpper", {1, 8, 8, 7}, {8, 8, 3, 4}, {.stride = {2, 1}, .auto_pad = same_upper}, byxf},
      {"SameLower", {1, 8, 8, 7}, {8, 8, 3, 4}, {.stride = {2, 1}, .auto_pad = same_lower}, byxf},
      {"WindowLargerThanImage", {3, 8, 1, 2}, {1, 8, 5, 5}, {.pad = {2, 2}}, byxf},
      {"Groups", {2, 32, 5, 7}, {64, 16, 3, 3}, {.pad = {1, 1}, .groups = 2}, byxf},
      {"RaggedGroups", {2, 15, 5, 7}, {21, 5, 3, 3}, {.pad = {1, 1}, .groups = 3}, byxf, true},
      {"GroupsAcrossBlocks", {1, 48, 5, 3}, {48, 12, 1, 1}, {.groups = 4}, format::b_fs_yx_fsv16},
      {"Depthwise", {2, 32, 9, 14}, {32, 1, 3, 3}, {.pad = {1, 1}, .groups = 32}, byxf, true},
      {"DepthwiseRagged",
       {1, 19, 11, 9},
       {19, 1, 5, 5},
       {.stride = {2, 2}, .pad = {2, 1}, .groups = 19},
       byxf},
      {"DepthwiseDilated", {1, 3, 9, 8}, {3, 1, 3, 2}, {.pad = {2, 2}, .dilation = {2, 3}, .groups = 3}},
      {"ChannelMultiplier", {1, 6, 7, 5}, {18, 1, 3, 3}, {.pad = {1, 1}, .groups = 6}, byxf},
      {"OneAxis", {2, 8, 37}, {12, 8, 5}, {.stride = {2}, .pad = {3}}, format::bxf},
      {"OneAxisDepthwise", {2, 8, 37}, {8, 1, 4}, {.pad = {3}, .pad_end = {0}, .groups = 8}, format::bxf},
      {"ThreeAxes", {2, 8, 4, 5, 6}, {9, 8, 2, 3, 2}, {.stride = {1, 2, 1}, .pad = {1, 1, 0}}, format::bzyxf},
      {"FirstLayerGrey", {2, 1, 21, 19}, {8, 1, 5, 5}, {.pad = {2, 2}}},
      {"FirstLayerPlanar", {2, 3, 37, 41}, {64, 3, 7, 7}, {.stride = {2, 2}, .pad = {3, 3}}, {}, true},
      {"FirstLayerInterleaved", {1, 3, 19, 35}, {24, 3, 3, 3}, {.stride = {2, 1}, .dilation = {1, 2}}, byxf},
      {"FirstLayerBlocked", {2, 4, 18, 17}, {70, 4, 3, 3}, {.pad = {1, 1}}, format::b_fs_yx_fsv4},
      {"FirstLayerOfVideos", {2, 3, 5, 19, 21}, {40, 3, 3, 5, 5}, {.stride = {2, 2, 1}, .pad = {1, 2, 2}}},
      {"WideDepthwise", {2, 8, 37}, {8, 1, 15}, {.pad = {7}, .groups = 8}, format::bxf},
      {"FirstLayerBatchInnermost", {3, 3, 16, 24}, {16, 3, 4, 4}, {.stride = {4, 4}}, format::yxfb},
  };
}

using Convolution = testing::TestWithParam<convolution_case>;

TEST_P(Convolution, MatchesTheReference) {
  const convolution_case& given = GetParam();
  test_case net;
  net.add(given.operation, {net.input(given.image, given.format), net.weights(given.weights),
                            net.constant(tensor{given.weights[0]})});
  check(net, {.also_as_gpu = given.also_as_gpu});
}

INSTANTIATE_TEST_SUITE_P(, Convolution, testing::ValuesIn(convolution_cases()),
                         testing::PrintToStringParamName());

TEST(FirstLayer, TakesEveryKindOfImageWithoutAMatrixUnit) {
  const std::array tiles{"128x64", "128x32", "64x32"};
  std::size_t turn = 0;
  for (const convolution_case& given : convolution_cases()) {
    if (!std::string_view(given.name).starts_with("FirstLayer")) continue;
    test_case net;
    net.add(given.operation, {net.input(given.image, given.format), net.weights(given.weights),
                              net.constant(tensor{given.weights[0]})});
    device_caps roomy = plain_gpu();
    roomy.kernel_local_bytes = 48 << 10;
    const auto choose = choosing({{"loader", "patch"}, {"tile", tiles.at(turn++ % tiles.size())}});
    for (const engine& device : engines()) {
      variant way{device, {.matrix_core = "portable"}, {.choose = choose}};
      if (way.caps().is_cpu()) way.hooks.device = roomy;
      EXPECT_TRUE(runs_right(net, way)) << given.name;
    }
  }
}

struct gemm_case {
  const char* name;
  tensor left;
  tensor right;
  gemm operation{};
  bool is_constant = false;
  bool also_as_gpu = false;
};

void PrintTo(const gemm_case& subject, std::ostream* stream) {  // NOLINT(readability-identifier-naming)
  *stream << subject.name;
}

std::vector<gemm_case> gemm_cases() {
  return {
      {"Ragged", {37, 29}, {29, 43}},
      {"ConstantRight", {2, 19, 72}, {72, 40}, {}, true},
      {"ConstantBatches", {3, 9, 13}, {3, 13, 21}, {}, true},
      {"Batched", {2, 3, 17, 16}, {2, 3, 16, 24}, {}, false, true},
      {"Broadcast", {2, 1, 7, 9}, {3, 9, 5}},
      {"BroadcastLeft", {7, 8}, {3, 8, 5}},
      {"TransposedLeft", {24, 19}, {24, 16}, {.transpose_a = true}},
      {"TransposedRight", {2, 19, 24}, {2, 21, 24}, {.transpose_b = true, .alpha = 0.25F}},
      {"VectorByMatrix", {33}, {2, 33, 17}},
      {"MatrixByVector", {2, 17, 33}, {33}},
      {"OneRow", {1, 300}, {70, 300}, {.transpose_b = true}, true, true},
      {"OuterProduct", {9, 1}, {1, 11}},
  };
}

using Gemm = testing::TestWithParam<gemm_case>;

TEST_P(Gemm, MatchesTheReference) {
  const gemm_case& given = GetParam();
  test_case net;
  net.add(given.operation,
          {net.input(given.left), given.is_constant ? net.constant(given.right) : net.input(given.right)});
  check(net, {.also_as_gpu = given.also_as_gpu});
}

INSTANTIATE_TEST_SUITE_P(, Gemm, testing::ValuesIn(gemm_cases()), testing::PrintToStringParamName());

TEST(Product, TakesWeightsThatArriveAtRunTime) {
  test_case net;
  const auto image = net.input({2, 8, 6, 5}, format::byxf);
  net.add(convolution{.pad = {1, 1}}, {image, net.input({10, 8, 3, 3})});
  net.add(convolution{.groups = 8}, {image, net.input({8, 1, 2, 3})});
  check(net);
}

TEST(Product, AddsAScaledThirdOperand) {
  test_case net;
  net.add(gemm{.alpha = 0.5F, .beta = -2}, {net.input({11, 16}), net.constant({16, 9}), net.input({11, 1})});
  check(net, {.also_unoptimised = true, .allowed = {.layers = 2}});
}

TEST(Product, FullyConnectedFlattensItsInput) {
  test_case net;
  net.add(fully_connected{},
          {net.input({3, 5, 3, 4}, format::byxf), net.weights({23, 5, 3, 4}), net.constant(tensor{23})});
  check(net);
}

TEST(Product, ReadsAndWritesHalves) {
  test_case net(f16);
  const auto image = net.input({2, 16, 9, 7}, format::byxf);
  const auto sums = net.add(convolution{.pad = {1, 1}}, {image, net.weights({16, 16, 3, 3})});
  net.add(reorder{.format = format::byxf}, {net.add(eltwise_mode::sum, {sums, image})});
  check(net, {.precisions = {f16, f32}});
}

// NVIDIA's cores start their sums from the first addends, which must not reach other readers of the product.
TEST(Product, AddsEachOperandWhereTheGraphDoes) {
  using enum eltwise_mode;
  test_case net(f16);
  const auto left = net.input({37, 48});
  const auto residual = net.input({37, 40});
  const auto biased = net.add(sum, {net.input({37, 1}), net.add(gemm{}, {left, net.constant({48, 40})})});
  net.add(prod, {net.add(sum, {net.add(sum, {biased, residual}), residual}), residual});
  const auto shared = net.add(gemm{}, {left, net.constant({48, 40})});
  net.add(prod, {net.add(sum, {shared, residual}), shared});
  check(net, {.precisions = {f16}, .allowed = {.layers = 2}});
}

TEST(Product, IsNotLostBesideALargeAddendInF32) {
  test_case net;
  const auto filled = [](const tensor& shape, double value) {
    return of(f32, shape, std::vector(static_cast<std::size_t>(shape.count()), value));
  };
  const auto sums =
      net.add(gemm{}, {net.input(filled({8, 1024}, 0x1p-5)), net.constant(filled({1024, 8}, 0x1p-5))});
  const auto large = net.add(eltwise_mode::sum, {sums, net.input(filled({8, 8}, 0x1p20))});
  net.add(eltwise_mode::sub, {large, net.input(filled({8, 8}, 0x1p20))});
  check(net, {.precisions = {f16}});
}

// A loader that masks by multiplying, or reads past its row, would spread these.
TEST(Product, KeepsNanAndInfinityToTheirOwnWindows) {
  test_case net;
  host_tensor image = net.random(f32, {2, 5, 6, 7});
  image.set_real(0, nan);
  image.set_real(image.count() - 1, inf);
  net.add(convolution{.pad = {0, 4}, .pad_end = {3, 1}},
          {net.input(image, format::byxf), net.weights({7, 5, 2, 3}), net.constant(tensor{7})});
  check(net);
}

TEST(Product, DepthwiseTakesSeveralPixelsWhereTheImageIsLarge) {
  test_case net;
  net.add(convolution{.pad = {1, 1}, .groups = 64},
          {net.input({1, 64, 191, 193}, format::byxf), net.weights({64, 1, 3, 3})});
  for (const outcome& each : check(net, {.also_as_gpu = true})) {
    EXPECT_THAT(each.kernels(), Contains("depthwise x4"));
  }
}

TEST(Product, UsesTheCoreThatIsAskedFor) {
  test_case net;
  net.add(gemm{}, {net.input({33, 48}), net.constant({48, 24})});
  for (const engine& device : engines()) {
    for (const std::string& core : device.get_info().matrix_cores) {
      const kernels::core_traits& traits = traits_of(kernels::core_named(core).value());
      if (traits.is_library || !traits.serves(f16)) continue;
      outcome result{{device, {.precision = f16, .matrix_core = core}}, {}};
      EXPECT_TRUE(runs_right(net, result.way, {}, &result.plan));
      EXPECT_THAT(result.kernels(), Contains(StartsWith(core)));
    }
  }
}

void expect_library(const test_case& net, const std::string& library, data_types precision) {
  for (const engine& device : engines()) {
    outcome result{{device, {.precision = precision, .matrix_core = library}}, {}};
    const testing::AssertionResult verdict = runs_right(net, result.way, {}, &result.plan);
    if (std::ranges::count(device.get_info().matrix_cores, library) != 0) {
      EXPECT_TRUE(verdict);
      if (precision == f16 && result.way.caps().gfx_architecture == 0x90a) {
        EXPECT_THAT(result.kernels(), testing::Not(Contains(library))) << "it flushes subnormals there";
      } else {
        EXPECT_THAT(result.kernels(), testing::ElementsAre(library, "map"));
      }
    } else {
      EXPECT_THAT(verdict.message(), HasSubstr("has no matrix core \"" + library));
    }
  }
}

TEST(Product, ALibraryTakesPlainMatrices) {
  for (const data_types type : {f32, f16}) {
    test_case batched(type);
    batched.add(activation_func::relu,
                batched.add(gemm{}, {batched.input({2, 19, 23}), batched.input({2, 23, 17})}));
    if (type == f32) expect_library(batched, "clblast", type);
    test_case weighted(type);
    weighted.add(gemm{}, {weighted.input({19, 23}), weighted.constant({23, 17})});
    for (const char* library : {"cublas", "hipblas"}) {
      expect_library(batched, library, type);
      expect_library(weighted, library, type);
    }
  }
}

TEST(Product, ALibraryTakesDenseImages) {
  for (const data_types type : {f32, f16}) {
    test_case net(type);
    const convolution operation{.stride = {2, 1}, .pad = {1, 2}, .dilation = {1, 2}, .groups = 2};
    net.add(operation,
            {net.input({2, 16, 9, 7}, format::byxf), net.weights({6, 8, 3, 2}), net.constant(tensor{6})});
    for (const char* library : {"cudnn", "miopen"}) expect_library(net, library, type);
  }
}

TEST(Oclgrind, Convolutions) {
  test_case net;
  const auto first =
      net.add(convolution{.pad = {1, 1}}, {net.input({1, 3, 5, 4}), net.weights({8, 3, 3, 3})});
  const auto second = net.add(convolution{.pad = {1, 1}, .groups = 8}, {first, net.weights({8, 1, 3, 3})});
  net.add(convolution{}, {second, net.weights({5, 8, 1, 1})});
  check(net, {.precisions = {f32}, .also_as_gpu = true, .allowed = {.layers = 3}});
}

}  // namespace
}  // namespace clinfer::test
