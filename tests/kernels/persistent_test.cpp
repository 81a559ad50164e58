// The product kernel that Hopper's copy engine feeds. Where it applies is tested anywhere, its results on a
// Hopper.
#include <algorithm>
#include <array>

#include "kernels/families/product_boxes.hpp"
#include "support/any_shape.hpp"
#include "support/harness.hpp"
#include "support/profiles.hpp"
#include "support/quantised.hpp"

namespace clinfer::test {
namespace {

kernels::product_problem product_in(const test_case& net) {
  const schedule work = schedule_of(net, target_of(hopper(), f16));
  return kernels::problem_of(
      *std::ranges::find_if(work.steps, [](const step& each) { return each.anchor.has_value(); }));
}

// With five processors, each work-group takes many tiles and goes round its ring several times.
void check_config(const test_case& net, const kernel_options& wanted, bool has_twin = false) {
  for (const engine& device : engines()) {
    device_caps caps = variant{device}.caps();
    const bool trades_registers = wanted.at("part") == "128x192";
    if (!caps.has_tensor_maps || (trades_registers && caps.language != dialect::cuda)) continue;
    caps.info.compute_units = 5;
    const auto choose = [&](const step& work, std::span<const kernels::candidate> all) {
      EXPECT_EQ(work.twin_weights.has_value(), has_twin);
      return choosing(wanted)(work, all);
    };
    EXPECT_TRUE(runs_right(net, {device, {.precision = f16}, {.choose = choose, .device = caps}}))
        << to_string(wanted);
  }
}

void check_persistent(const test_case& net, const std::string& split = "1", bool has_twin = false,
                      const std::string& loader = "tma") {
  EXPECT_EQ(why_not_boxes(product_in(net)), std::nullopt);
  for (const auto& [tile, part] :
       {std::pair<const char*, const char*>{"64x64", "64x64"}, {"128x192", "128x192"}, {"128x128", "64x128"}})
    check_config(net, {{"loader", loader}, {"tile", tile}, {"part", part}, {"split", split}}, has_twin);
}

test_case convolved(const convolution& operation, const tensor& image, const tensor& weights,
                    const padding& margins = {}) {
  test_case net(f16);
  net.add(reorder{.format = format::byxf},
          {net.add(operation, {net.input(image, format::byxf, margins), net.weights(weights),
                               net.constant(tensor{weights[0]})})});
  return net;
}

TEST(Persistent, TakesRowsInTheOrderOfTheirMemory) {
  test_case net(f16);
  const auto rows = net.add(permute{{1, 0, 2}}, {net.input({97, 11, 200})});
  const auto sums = net.add(gemm{}, {rows, net.constant({200, 224}), net.constant(tensor{224})});
  net.add(activation_func::gelu, net.add(eltwise_mode::sum, {sums, net.input({11, 97, 224})}));
  EXPECT_THAT(product_in(net).left_matrix().value().axes, testing::ElementsAre(1, 0));
  check_persistent(net);
}

TEST(Persistent, TakesRowsThatVaryIfTheWeightsAreMany) {
  test_case net(f16);
  const auto sums =
      net.add(gemm{.transpose_b = true}, {net.input({1, 300, 2048}), net.weights({2048, 2048})});
  net.add(eltwise_mode::sum, {sums, net.input({1, 300, 2048})});
  const auto with_rows = [&](std::int64_t rows) {
    return resized(net, [&](std::int64_t size) { return size == 300 ? rows : size; });
  };
  for (const engine& device : engines()) {
    if (!variant{device}.caps().has_tensor_maps) continue;
    const variant way{device, {.precision = f16}, {.choose = choosing({{"loader", "tma"}})}};
    EXPECT_TRUE(runs_right_in_turn(std::array{with_rows(257), with_rows(391)}, way, {}, true));
  }
}

TEST(Persistent, SplitsALongDepth) {
  test_case net(f16);
  const auto sums = net.add(gemm{.transpose_b = true}, {net.input({70, 2040}), net.weights({64, 2040})});
  net.add(eltwise_mode::sum, {sums, net.input({70, 64})});
  for (const char* split : {"3", "4"}) check_persistent(net, split);
}

TEST(Persistent, EndsTheLastOfUnevenPartsInZeros) {
  check_persistent(convolved({.pad = {1, 1}}, {1, 192, 7, 9}, {64, 192, 3, 3}), "4");
}

TEST(Persistent, TakesColumnsThatAreNoWholeBands) {
  for (const std::int64_t columns : {3, 202}) {
    test_case net(f16);
    const auto sums = net.add(gemm{.transpose_b = true}, {net.input({700, 104}), net.weights({columns, 104}),
                                                          net.constant(tensor{columns})});
    net.add(eltwise_mode::sum, {sums, net.input({700, columns})});
    check_persistent(net);
  }
}

TEST(Persistent, TakesFeaturesThatEndWithinALine) {
  for (const char* loader : {"tma", "patch"})
    check_persistent(convolved({.pad = {1, 1}}, {3, 80, 23, 19}, {64, 80, 3, 3}), "1", false, loader);
}

TEST(Persistent, TakesShortLinesForFewFeatures) {
  const test_case net = convolved({.pad = {1, 1}}, {3, 96, 23, 19}, {32, 96, 3, 3});
  for (const char* loader : {"tma", "patch"})
    check_config(net, {{"loader", loader}, {"depth", "32"}, {"tile", "128x32"}, {"part", "128x32"}});
}

TEST(Persistent, TakesVolumes) {
  test_case net(f16);
  const auto clip = net.add(permute{{0, 4, 1, 2, 3}}, {net.input({2, 5, 11, 13, 64})});
  const auto sums = net.add(convolution{.pad = {1, 1, 0}}, {clip, net.weights({64, 64, 3, 3, 2})});
  net.add(permute{{0, 2, 3, 4, 1}}, {sums});
  for (const char* loader : {"tma", "patch"}) check_persistent(net, "1", false, loader);
}

TEST(Persistent, KeepsWeightsThatFitLocalMemory) {
  for (const auto& [features, columns, tile] :
       {std::tuple<std::int64_t, std::int64_t, const char*>{64, 64, "128x64"}, {32, 3, "256x8"}}) {
    const test_case net = convolved({.pad = {1, 1}}, {4, features, 41, 37}, {columns, features, 3, 3});
    const kernel_options wanted{{"stages", "all"}, {"tile", tile}, {"part", tile}};
    const step product = schedule_of(net, target_of(hopper(), f16)).steps.at(0);
    EXPECT_THAT(kernels::options_of(kernels::candidates_for(product, selector_of(hopper(), f16))),
                testing::Contains(testing::IsSupersetOf(wanted)));
    check_config(net, wanted);
  }
}

TEST(Persistent, MultipliesByTwinWeightsInOneLaunch) {
  test_case net(f16);
  const auto rows = net.input({700, 256});
  const auto product = [&] {
    return net.add(gemm{.transpose_b = true}, {rows, net.weights({1056, 256}), net.constant(tensor{1056})});
  };
  const auto gate = net.add(activation_func::logistic, product());
  net.add(eltwise_mode::prod, {gate, product()});
  check_persistent(net, "1", true);
}

TEST(Persistent, TakesADepthShorterThanALine) {
  check_persistent(convolved({}, {3, 8, 19, 21}, {32, 8, 1, 1}));
}

TEST(Persistent, MovesItsBoxByStridesAndDilations) {
  check_persistent(convolved({.stride = {2, 3}, .pad = {3, 0}, .pad_end = {1, 2}, .dilation = {2, 1}},
                             {5, 128, 21, 29}, {96, 128, 3, 2}));
  check_persistent(convolved({.stride = {2, 2}}, {1, 64, 37, 35}, {64, 64, 1, 1}));
}

TEST(Persistent, TakesASignalAsAnImageOfOneRow) {
  test_case net(f16);
  const auto signal = net.add(permute{{0, 2, 1}}, {net.input({3, 301, 128})});
  const auto sums = net.add(convolution{.pad = {15}, .dilation = {5}}, {signal, net.weights({96, 128, 7})});
  net.add(permute{{0, 2, 1}}, {sums});
  for (const char* loader : {"tma", "patch"}) check_persistent(net, "1", false, loader);
}

TEST(Persistent, ReadsAllTapsFromOnePatch) {
  for (const test_case& net :
       {convolved({.pad = {1, 1}}, {5, 64, 23, 21}, {96, 64, 3, 3}),
        convolved({.pad = {2, 0}, .pad_end = {1, 3}, .dilation = {2, 1}}, {1, 128, 47, 29}, {64, 128, 2, 4})})
    check_persistent(net, "1", false, "patch");
}

TEST(Persistent, DoesNotTakeAnInputsMarginsForPadding) {
  check_persistent(convolved({.pad = {1, 1}}, {9, 64, 7, 7}, {64, 64, 3, 3}, {{0, 0, 1, 2}, {0, 0, 2, 1}}));
}

TEST(Persistent, MultipliesBytes) {
  for (const int zero_point : {0, 7}) {
    test_case net;
    const auto image = quantised_input(net, {4, 128, 9, 10}, {u8, 0x1p-7, zero_point}, format::byxf);
    const auto sums = net.add(convolution{.pad = {1, 1}}, {image, quantised_weights(net, {128, 128, 3, 3})});
    net.add(reorder{.format = format::byxf}, {to_quantised(net, sums, {i8, 0x1p-5})});
    if (zero_point == 0) {
      for (const char* loader : {"tma", "patch"}) check_persistent(net, "1", false, loader);
    } else {
      EXPECT_EQ(why_not_boxes(product_in(net)), "its padding is not zero");
    }
  }
}

TEST(Persistent, RefusesWhatBoxesCannotCut) {
  const auto reason = [](const test_case& net) { return why_not_boxes(product_in(net)); };
  EXPECT_EQ(reason(convolved({}, {1, 40, 9, 9}, {32, 40, 3, 3})), "its features are no multiple of 16");
  EXPECT_EQ(reason(convolved({.groups = 2}, {1, 128, 9, 9}, {64, 64, 3, 3})), "it is a batch of products");
  EXPECT_EQ(reason(convolved({.stride = {1, 9}}, {1, 64, 9, 29}, {32, 64, 3, 3})), "its stride is too long");
}

TEST(Persistent, OffersOnlyNvrtcTheTileThatNeedsTradedRegisters) {
  test_case net(f16);
  net.add(gemm{.transpose_b = true}, {net.input({4096, 64}), net.weights({384, 64})});
  const step product = schedule_of(net, target_of(hopper(), f16)).steps.at(0);
  for (const dialect language : {dialect::cuda, dialect::opencl_for_cuda, dialect::opencl}) {
    device_caps caps = hopper();
    caps.language = language;
    const bool is_offered = std::ranges::any_of(
        kernels::candidates_for(product, selector_of(caps, f16)), [](const kernels::candidate& each) {
          return each.options.contains("loader") && each.options.at("part") == "128x192";
        });
    EXPECT_EQ(is_offered, language == dialect::cuda);
  }
}

TEST(Persistent, RaggedColumnsDriveNoProductOfHalvesToTheCoreForFloats) {
  for (const std::int64_t columns : {3, 21, 195, 255}) {
    for (const std::int64_t features : {96, 256}) {
      const test_case net = convolved({}, {16, features, 52, 52}, {columns, features, 1, 1});
      for (const step& work : schedule_of(net, target_of(hopper(), f16)).steps) {
        EXPECT_NE(kernels::candidates_for(work, selector_of(hopper(), f16)).front().core(),
                  kernels::matrix_core::bf16x6)
            << features << " to " << columns;
      }
    }
  }
}

TEST(Persistent, CoversImagesWithTheFewestBoxes) {
  const auto box_for = [](const tensor& images) {
    return image_box_of(product_in(convolved({.pad = {1, 1}}, images, {32, 64, 3, 3})), 128);
  };
  EXPECT_THAT(box_for({32, 64, 14, 14}),
              testing::FieldsAre(32, testing::ElementsAre(1, 2, 2), testing::_, 49,
                                 testing::DoubleNear(1 - 40.0 * 40 / 42 / 42, 1e-9)));
  EXPECT_THAT(box_for({1, 64, 65, 65}),
              testing::FieldsAre(1, testing::ElementsAre(1, 11, 11), testing::_, 36, testing::_));
}

}  // namespace
}  // namespace clinfer::test
