// The rewrites and kernels that spare a GPU its trips through memory between products.
#include <algorithm>
#include <cmath>

#include "support/any_shape.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

// A CPU device has none of this, so it runs only the kernels of a GPU.
std::vector<variant> ways_of_gpus(data_types precision) {
  std::vector<variant> ways;
  for (const engine& device : engines()) {
    variant& way = ways.emplace_back(variant{device, {.precision = precision}});
    if (way.caps().is_cpu()) way.hooks.device = plain_gpu();
  }
  return ways;
}

// Gives the steps that a GPU takes.
std::vector<step> check_on_gpus(const test_case& net, data_types precision = f32,
                                const tolerance& allowed = {}) {
  for (const variant& way : ways_of_gpus(precision)) {
    EXPECT_TRUE(runs_right(net, way, allowed));
    if (runs_full_tests()) {
      EXPECT_TRUE(runs_right_at_any_shape(net, way, allowed));
    }
  }
  return schedule_of(net, target_of(plain_gpu(), precision)).steps;
}

bool takes_moments(const step& work) {
  return kernels::candidates_for(work, selector_of(plain_gpu(), f32)).front().options.contains("launches");
}

primitive_id innermost(test_case& net, const primitive_id& image) {
  return net.add(reorder{.format = format::byxf}, {image});
}

primitive_id convolved_to(test_case& net, const primitive_id& image, std::int64_t outputs,
                          std::int64_t size = 1) {
  return net.add(convolution{.pad = {size / 2, size / 2}},
                 {image, net.weights({outputs, net.expected(image).shape()[1], size, size}),
                  net.constant(tensor{outputs})});
}

// As PyTorch exports it.
primitive_id spelled_group_norm(test_case& net, const primitive_id& image, std::int64_t groups) {
  const std::int64_t features = net.expected(image).shape()[1];
  const auto normed = net.add(group_norm{}, {net.add(reshape{{0, groups, -1}}, {image}),
                                             net.constant(tensor{groups}), net.constant(tensor{groups})});
  const auto restored = net.add(reshape{}, {normed, net.add(shape_of{}, {image})});
  const auto scaled = net.add(eltwise_mode::prod, {restored, net.constant({features, 1, 1})});
  return net.add(eltwise_mode::sum, {scaled, net.constant({features, 1, 1})});
}

TEST(Norms, AGroupNormAndItsActivationAreOneStepOverInnermostFeatures) {
  test_case net(f16);
  innermost(net, net.add(activation_func::swish,
                         spelled_group_norm(net, net.input({2, 80, 23, 19}, format::byxf), 8)));
  const std::vector<step> steps = check_on_gpus(net, f16, {.layers = 3});
  ASSERT_EQ(steps.size(), 1);
  EXPECT_TRUE(takes_moments(steps[0]));
}

TEST(Norms, OneGroupOfOneImageIsOneStepToo) {
  test_case net;
  innermost(net, spelled_group_norm(net, net.input({1, 16, 5, 7}, format::byxf), 1));
  EXPECT_EQ(check_on_gpus(net).size(), 1);
}

TEST(Norms, MomentsServeRaggedFeaturesAndLongRows) {
  test_case net;
  innermost(net, net.add(group_norm{.groups = 3},
                         {net.input({2, 9, 17, 13}, format::byxf), net.constant(tensor{9})}));
  innermost(net, net.add(group_norm{}, {net.input({2, 5, 53, 47}, format::byxf)}));
  net.add(group_norm{.groups = 2}, {net.input({1, 6, 11003}), net.constant(tensor{6})});
  net.add(layer_norm{}, {net.input({3, 40009})});
  const std::vector<step> steps = check_on_gpus(net);
  EXPECT_EQ(steps.size(), 4);
  EXPECT_TRUE(std::ranges::all_of(steps, takes_moments));
}

// The mean of the squares would leave this variance no digit, nor would distances from the first element.
TEST(Norms, TheVarianceKeepsItsDigitsBesideALargeMeanOrAnOutlier) {
  test_case net;
  host_tensor values = net.random(f32, {1, 4, 101, 103}, -1, 1);
  const std::int64_t half = values.count() / 2;
  values.set_real(0, 3000);
  for (std::int64_t index = half; index < values.count(); ++index)
    values.set_real(index, values.real(index) + 1000);
  innermost(net, net.add(group_norm{.groups = 2}, {net.input(values, format::byxf)}));
  // The large mean itself is only good to 3e-5.
  EXPECT_TRUE(takes_moments(check_on_gpus(net, f32, {.layers = 20}).at(0)));
}

TEST(Norms, AnInfinitySpoilsOnlyItsGroup) {
  test_case net;
  host_tensor values = net.random(f32, {1, 4, 31, 29});
  values.set_real(77, inf);
  innermost(net, net.add(group_norm{.groups = 2}, {net.input(values, format::byxf)}));
  EXPECT_TRUE(takes_moments(check_on_gpus(net).at(0)));
}

TEST(Norms, MomentsKeepTheirBitsOnceTheSizesAreKnown) {
  test_case net;
  innermost(net, net.add(group_norm{.groups = 4}, {convolved_to(net, net.input({2, 3, 21, 17}), 24)}));
  net.add(layer_norm{}, {net.input({2, 40001})});
  for (const variant& way : ways_of_gpus(f32)) EXPECT_TRUE(runs_right_at_any_shape(net, way, {.layers = 2}));
}

primitive_id rolled(test_case& net, const primitive_id& image, std::int64_t axis, std::int64_t shift) {
  return net.add(concatenation{axis}, {net.add(crop{{shift}, {INT32_MAX}, {axis}}, {image}),
                                       net.add(crop{{0}, {shift}, {axis}}, {image})});
}

// A block of a Swin transformer with shifted windows of 3x3, over 6x9 tokens of 32 features.
TEST(Rows, ShiftedWindowsTakeNoCopies) {
  test_case net;
  const auto reshaped = [&](const primitive_id& id, std::vector<std::int64_t> shape) {
    return net.add(reshape{std::move(shape)}, {id});
  };
  const auto projected = [&](const primitive_id& id) {
    return net.add(gemm{.transpose_b = true}, {id, net.weights({32, 32})});
  };
  const permute swap{{0, 1, 3, 2, 4, 5}};
  // Only the batch can vary, as in most exports.
  const auto items = reshaped(net.input(tensor{2}), {-1, 1, 1, 1});
  const auto tokens = projected(net.add(eltwise_mode::sum, {items, net.constant({6, 9, 32})}));
  const auto normed = net.add(layer_norm{}, {tokens, net.constant(tensor{32})});
  const auto shifted = rolled(net, rolled(net, normed, 1, 1), 2, 1);
  const auto windows = reshaped(net.add(swap, {reshaped(shifted, {-1, 2, 3, 3, 3, 32})}), {-1, 9, 32});
  const auto heads = net.add(permute{{0, 2, 1, 3}}, {reshaped(projected(windows), {-1, 9, 2, 16})});
  const auto scores = reshaped(net.add(gemm{.transpose_b = true}, {heads, heads}), {-1, 6, 2, 9, 9});
  const auto masked =
      reshaped(net.add(eltwise_mode::sum, {scores, net.constant({1, 6, 1, 9, 9})}), {-1, 2, 9, 9});
  const auto mixed = net.add(permute{{0, 2, 1, 3}}, {net.add(gemm{}, {net.add(softmax{}, {masked}), heads})});
  const auto tiles = reshaped(projected(reshaped(mixed, {-1, 9, 32})), {-1, 2, 3, 3, 3, 32});
  const auto image = reshaped(net.add(swap, {tiles}), {-1, 6, 9, 32});
  net.add(eltwise_mode::sum, {tokens, rolled(net, rolled(net, image, 1, -1), 2, -1)});
  // The tokens, three products, the norm, the mask's lookup, the attention and the sum.
  EXPECT_EQ(check_on_gpus(net, f32, {.layers = 5}).size(), 8);
  for (const variant& way : ways_of_gpus(f16)) EXPECT_TRUE(runs_right_at_any_shape(net, way, {.layers = 8}));
}

TEST(Rows, ANormThatOthersReadStaysWhereItIs) {
  test_case net;
  const auto normed = net.add(rms_norm{}, {net.add(gemm{}, {net.input({3, 7, 5}), net.constant({5, 24})})});
  const auto once_rolled = rolled(net, normed, 1, 2);
  net.add(activation_func::abs, once_rolled);
  net.add(concatenation{1}, {once_rolled, net.add(crop{{-1}, {-8}, {1}, {-2}}, {normed})});
  EXPECT_EQ(check_on_gpus(net, f32, {.layers = 2}).size(), 4);
}

TEST(Enlarging, APixelShuffleIsStoredByItsConvolution) {
  for (const std::int64_t features : {8, 3}) {
    test_case net;
    const auto deep = convolved_to(net, net.input({2, 8, 5, 7}, format::byxf), 4 * features);
    convolved_to(
        net, net.add(activation_func::relu, net.add(depth_to_space{2, block_order::features_first}, {deep})),
        5);
    // Few features would not fill a block, and take one copy.
    EXPECT_EQ(check_on_gpus(net, f32, {.layers = 2}).size(), features == 8 ? 2 : 3);
  }
}

TEST(Enlarging, ADoubledImageIsNeverStored) {
  test_case net(f16);
  const auto doubled = net.add(resample{.scales = {1, 1, 2, 2}}, {net.input({2, 32, 3, 5}, format::byxf)});
  convolved_to(net, net.add(activation_func::swish, convolved_to(net, doubled, 40, 3)), 5);
  const std::vector<step> steps = check_on_gpus(net, f16, {.layers = 2});
  EXPECT_EQ(steps.size(), 5);
  EXPECT_TRUE(std::ranges::all_of(steps, [](const step& each) { return each.anchor.has_value(); }));
}

TEST(Enlarging, AGroupNormReadsTheLargeImageWhereOthersDo) {
  test_case net;
  const auto image =
      net.add(depth_to_space{}, {convolved_to(net, net.input({2, 8, 3, 5}, format::byxf), 64)});
  const auto normed = spelled_group_norm(net, image, 2);
  net.add(eltwise_mode::sum, {convolved_to(net, normed, 16), image});
  EXPECT_EQ(check_on_gpus(net, f32, {.layers = 3}).size(), 3);
}

TEST(Enlarging, ADeconvolutionInterleavesItsOwnPhases) {
  test_case net;
  const auto sound = net.add(convolution{}, {net.input({2, 3, 11}), net.weights({8, 3, 1})});
  const auto longer = net.add(deconvolution{.stride = {4}, .pad = {2}},
                              {sound, net.weights({8, 6, 8}), net.constant(tensor{6})});
  net.add(convolution{}, {longer, net.weights({5, 6, 3})});
  const auto larger =
      net.add(deconvolution{.stride = {2, 2}},
              {net.input({1, 8, 3, 5}, format::byxf), net.weights({8, 16, 2, 2}), net.constant(tensor{16})});
  convolved_to(net, larger, 5);
  EXPECT_EQ(check_on_gpus(net, f32, {.layers = 3}).size(), 5);
}

TEST(Epilogues, AGateAndItsValuesComeFromTwoProducts) {
  test_case net(f16);
  const auto both = net.add(gemm{.transpose_b = true},
                            {net.input({37, 40}), net.weights({128, 40}), net.constant(tensor{128})});
  const auto gate = net.add(activation_func::gelu, net.add(split{-1, 1}, {both}));
  net.add(eltwise_mode::prod, {net.add(split{-1, 0}, {both}), gate});
  const std::vector<step> steps = check_on_gpus(net, f16, {.layers = 3});
  ASSERT_EQ(steps.size(), 2);
  EXPECT_TRUE(steps[0].anchor && steps[1].anchor);
}

TEST(Epilogues, AGateOfOneRowIsATwin) {
  test_case net(f16);
  const auto both = net.add(gemm{}, {net.input({1, 64}), net.constant({64, 128})});
  const auto gate = net.add(activation_func::swish, net.add(split{-1, 0}, {both}));
  net.add(eltwise_mode::prod, {gate, net.add(split{-1, 1}, {both})});
  const schedule work = schedule_of(net, target_of(plain_gpu(), f16));
  EXPECT_EQ(kernels::join_products(work, selector_of(plain_gpu(), f16)).steps.size(), 1);
  check_on_gpus(net, f16, {.layers = 4});
}

TEST(Epilogues, AResidualSumUndoesTheLeakyReluOfItsInput) {
  test_case net;
  const auto start = convolved_to(net, net.input({1, 3, 5, 7}), 8);
  const auto leaked = net.add(activation{activation_func::relu_negative_slope, 0.1F}, {start});
  net.add(eltwise_mode::sum, {convolved_to(net, leaked, 8, 3), start});
  EXPECT_EQ(check_on_gpus(net, f16, {.layers = 2}).size(), 2);
  EXPECT_EQ(schedule_of(net, target_of(plain_gpu(), f32)).steps.size(), 3);
}

TEST(Epilogues, GatesInHalvesKeepTheirLimits) {
  test_case net(f16);
  const auto values =
      net.input(of(f16, {12}, {-inf, -60000, -95, -17, -3, -0.001, 0, 2, 30, 60000, inf, nan}));
  using enum activation_func;
  for (const activation_func function : {logistic, swish, mish, gelu_tanh}) net.add(function, values);
  check_on_gpus(net, f16, {.magnitude = 1e-4});
}

// As Transformer-XL spells it. `kept` columns remain.
primitive_id relatively_shifted(test_case& net, std::int64_t length, std::int64_t kept) {
  const std::int64_t distances = 2 * length - 1;
  const auto keys = net.add(permute{{0, 2, 3, 1}}, {net.input({2, distances, 3, 8})});
  const auto scores = net.add(gemm{}, {net.input({2, 3, length, 8}), keys});
  const auto longer = net.add(border{.pads = {1, 0}, .value = 7, .axes = {-1}}, {scores});
  const auto turned = net.add(reshape{{2, 3, -1, length}}, {longer});
  const auto dropped = net.add(crop{{1}, {distances + 1}, {2}}, {turned});
  const auto shifted = net.add(reshape{{2, 3, length, distances}}, {dropped});
  return net.add(activation_func::tanh, net.add(crop{{0}, {kept}, {3}}, {shifted}));
}

TEST(Rows, ARelativeShiftIsAViewOfAlignedRows) {
  test_case net;
  relatively_shifted(net, 6, 6);
  const std::vector<step> steps = check_on_gpus(net);
  ASSERT_THAT(steps, testing::SizeIs(3));
  EXPECT_EQ(steps[1].space.example(), tensor({2, 3, 6, 16}));
  check(net, {.precisions = {f32}});
}

TEST(Rows, AShiftThatReadsItsPaddingKeepsIt) {
  test_case net;
  const std::vector<double> expected = net.expected(relatively_shifted(net, 6, 7)).reals();
  EXPECT_FLOAT_EQ(static_cast<float>(expected[6]), std::tanh(7.0F));
  check_on_gpus(net);
}

TEST(Rows, AColumnInFrontOfNoRowsIsAllPadding) {
  test_case net;
  const auto padded = net.add(border{.pads = {0, 1, 1, 0, 0, 0}, .value = 7}, {net.input({2, 0, 3})});
  EXPECT_EQ(net.expected(padded).reals(), std::vector(8, 7.0));
  check_on_gpus(net);
}

TEST(Features, ALargeConvolutionGetsWholeChunks) {
  test_case net;
  net.add(convolution{.pad = {3}}, {net.input({2, 10, 13}), net.weights({80, 10, 7})});
  net.add(convolution{.pad = {1, 1, 1}, .pad_value = 2},
          {net.input({1, 5, 3, 4, 5}), net.weights({24, 5, 3, 3, 3})});
  std::vector<std::int64_t> features;
  for (const step& each : check_on_gpus(net, f16)) {
    if (each.anchor) features.push_back(each.anchor_inputs[0].elements.axes[1].size);
  }
  EXPECT_THAT(features, testing::ElementsAre(16, 8));
}

// The shortcut and the main branch of a block that makes 40 features of 16. `middle` has 3 taps an axis.
std::vector<primitive_id> branches_of_block(test_case& net, const tensor& shape, const convolution& middle,
                                            const convolution& shortcut) {
  const auto weights = [&](std::int64_t outputs, std::int64_t features, std::int64_t taps) {
    tensor sizes = tensor::filled(shape.rank(), taps);
    sizes[0] = outputs;
    sizes[1] = features;
    return net.weights(sizes);
  };
  const auto x = net.add(convolution{}, {net.input(shape), weights(16, shape[1], 1)});
  const auto inner = net.add(activation_func::relu, net.add(middle, {x, weights(8, 16, 3)}));
  return {net.add(shortcut, {x, weights(40, 16, 1), net.constant(tensor{40})}),
          net.add(convolution{}, {inner, weights(40, 8, 1), net.constant(tensor{40})})};
}

std::ptrdiff_t count_products(const std::vector<step>& steps) {
  return std::ranges::count_if(steps, [](const step& each) { return each.anchor.has_value(); });
}

TEST(Shortcuts, ShareTheLastConvolutionOfTheirBlock) {
  test_case net;
  net.add(activation_func::relu,
          net.add(eltwise_mode::sum, branches_of_block(net, {2, 8, 5, 7}, {.pad = {1, 1}}, {})));
  EXPECT_EQ(count_products(check_on_gpus(net, f16)), 3);
}

TEST(Shortcuts, MaySkipPositionsOfOddAndEvenAxes) {
  test_case net;
  const std::vector<std::int64_t> stride{2, 2, 1};
  const auto branches =
      branches_of_block(net, {1, 8, 5, 6, 3}, {.stride = stride, .pad = {1, 1, 1}}, {stride});
  net.add(eltwise_mode::sum, {branches[1], branches[0]});
  EXPECT_EQ(count_products(check_on_gpus(net)), 3);
}

TEST(Shortcuts, StayApartFromABranchThatIsBroadcast) {
  for (const convolution& middle : {convolution{}, convolution{.stride = {3}, .pad = {1}}}) {
    test_case net;
    net.add(eltwise_mode::sum, branches_of_block(net, {2, 8, 3}, middle, {}));
    EXPECT_EQ(count_products(check_on_gpus(net)), 4);
  }
}

TEST(Shortcuts, TakeAnEmptyAxisUnderAutomaticPadding) {
  test_case net;
  const convolution same{.auto_pad = auto_pad_mode::same_upper};
  const auto x = net.input({1, 16, 0, 4});
  const auto inner = net.add(same, {x, net.weights({8, 16, 3, 3})});
  net.add(eltwise_mode::sum, {net.add(same, {inner, net.weights({40, 8, 1, 1})}),
                              net.add(same, {x, net.weights({40, 16, 1, 1})})});
  EXPECT_THAT(check_on_gpus(net), testing::IsEmpty());
}

TEST(Shortcuts, KeepTheDigitsOfIntegersBesideTheirSines) {
  test_case net;
  const auto x = net.add(reorder{f32}, {net.input(net.random(i32, {1, 16, 3}, 3000, 4000))});
  const auto sines = net.add(activation_func::sin, net.add(convolution{}, {x, net.weights({8, 16, 1})}));
  net.add(eltwise_mode::sum, {net.add(convolution{}, {sines, net.weights({40, 8, 1})}),
                              net.add(convolution{}, {x, net.weights({40, 16, 1})})});
  std::vector<data_types> types;
  for (const step& each : schedule_of(net, target_of(plain_gpu(), f16)).steps) {
    if (each.anchor) types.push_back(each.product_type);
  }
  EXPECT_THAT(types, testing::UnorderedElementsAre(f32, f32, f16));
}

TEST(Shortcuts, DoNotHideABiasOfIntegers) {
  test_case net;
  const auto x = net.input({1, 16, 3});
  const auto inner = net.add(convolution{}, {x, net.weights({8, 16, 1})});
  net.add(eltwise_mode::sum,
          {net.add(convolution{}, {inner, net.weights({40, 8, 1}), net.constant(host_tensor(i32, {40}))}),
           net.add(convolution{}, {x, net.weights({40, 16, 1})})});
  EXPECT_THROW(schedule_of(net, target_of(plain_gpu(), f32)), unsupported);
}

TEST(Shortcuts, StayApartIfOthersReadThem) {
  test_case net;
  const auto branches = branches_of_block(net, {2, 8, 3}, {.pad = {1}}, {});
  net.add(eltwise_mode::prod, {net.add(eltwise_mode::sum, branches), branches[0]});
  EXPECT_EQ(count_products(check_on_gpus(net)), 4);
}

}  // namespace
}  // namespace clinfer::test
