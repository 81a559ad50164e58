// Convolution, pooling and matrix products.
#include "ops/harness.hpp"
#include "ops/window.hpp"

namespace clinfer::ops {
namespace {

TEST(Convolution, CorrelatesWithoutFlippingTheWindow) {
  EXPECT_TRUE(gives(convolution{}, {counting({1, 1, 2, 3}), floats({1, 1, 2, 2}, {1, 10, 100, 1000})},
                    floats({1, 1, 1, 2}, {5421, 6532})));
}

TEST(Convolution, StridesDilatesAndPadsEachSide) {
  const host_tensor line = counting({1, 1, 5});
  const host_tensor weights = floats({1, 1, 2}, {1, 10});
  EXPECT_TRUE(gives(convolution{.stride = {2}, .pad = {1}, .pad_end = {2}, .dilation = {2}}, {line, weights},
                    floats({1, 1, 3}, {20, 42, 4})));
  EXPECT_TRUE(gives(convolution{.auto_pad = auto_pad_mode::same_upper}, {line, weights},
                    floats({1, 1, 5}, {21, 32, 43, 54, 5})));
  EXPECT_TRUE(gives(convolution{.auto_pad = auto_pad_mode::same_lower}, {line, weights},
                    floats({1, 1, 5}, {10, 21, 32, 43, 54})));
}

TEST(Convolution, KeepsGroupsAndBatchItemsApart) {
  const std::vector inputs{counting({2, 4, 1}), floats({4, 2, 1}, {1, 10, 10, 1, 1, 100, 100, 1}),
                           floats({4}, {0.5, 0, 0, -1})};
  EXPECT_TRUE(
      gives(convolution{.groups = 2}, inputs, floats({2, 4, 1}, {21.5, 12, 403, 303, 65.5, 56, 807, 707})));
  EXPECT_EQ(expand_fully(convolution{.groups = 2}, inputs, 1).steps, "convolution sum");
}

TEST(Convolution, HasThreeSpatialAxes) {
  EXPECT_TRUE(gives(convolution{}, {counting({1, 1, 2, 2, 3}), floats({1, 1, 2, 1, 2}, {1, 0, 0, 100})},
                    floats({1, 1, 1, 2, 2}, {801, 902, 1104, 1205})));
}

TEST(Convolution, GivesTheTypeOfItsData) {
  EXPECT_TRUE(gives(convolution{}, {counting({1, 1, 2}, f16), floats({1, 1, 1}, {3}), floats({1}, {1})},
                    of(f16, {1, 1, 2}, {4, 7})));
}

TEST(Convolution, OfNothingIsItsBias) {
  EXPECT_TRUE(gives(convolution{}, {counting({1, 0, 2}), counting({2, 0, 1}), counting({2})},
                    floats({1, 2, 2}, {1, 1, 2, 2})));
  EXPECT_TRUE(
      gives(convolution{.pad = {1}}, {counting({1, 1, 0}), counting({1, 1, 1})}, floats({1, 1, 2}, {0, 0})));
  EXPECT_TRUE(gives(convolution{}, {counting({0, 3, 5}), counting({2, 3, 2})}, counting({0, 2, 4})));
}

TEST(Convolution, RefusesWhatDoesNotFit) {
  const value_type data{f32, {1, 4, 5, 7}};
  const value_type weights{f32, {6, 4, 3, 3}};
  const auto with = [&](const convolution& operation) { return inferring(operation, {data, weights}); };
  EXPECT_THAT(inferring(convolution{}, {data}), throws("convolution takes 2 to 3 inputs, but has 1"));
  EXPECT_THAT(with({.groups = 2}),
              throws("the weights 6x4x3x3 expect 4 features a group, but the input 1x4x5x7 has 2"));
  EXPECT_THAT(with({.groups = 4}), throws("4 groups should divide both the 4 input and the 6 output"));
  EXPECT_THAT(with({.groups = 0}), throws("groups is 0, but should be at least 1"));
  EXPECT_THAT(with({.stride = {1, 0}}), throws("the stride is 0, but should be at least 1"));
  EXPECT_THAT(with({.stride = {2}}), throws("the stride is [2], but should have one entry for each of 2"));
  EXPECT_THAT(with({.dilation = {-1, 1}}), throws("the dilation is -1"));
  EXPECT_THAT(with({.pad = {0, -1}}), throws("the padding is -1, but should be at least 0"));
  EXPECT_THAT(with({.dilation = {3, 1}}), throws("the window spans 7, but the padded input only 5"));
  EXPECT_THAT(with({.pad = {1, 1}, .auto_pad = auto_pad_mode::same_upper}), throws("is also given as 1"));
  EXPECT_THAT(inferring(convolution{}, {data, {f32, {6, 4, 3}}}), throws("should have the 4 axes"));
  EXPECT_THAT(inferring(convolution{}, {data, {f32, {6, 4, 0, 3}}}), throws("the window's size is 0"));
  EXPECT_THAT(inferring(convolution{}, {{f32, {1, 4}}, weights}), throws("at least one spatial axis"));
  EXPECT_THAT(inferring(convolution{}, {data, weights, {f32, {4}}}),
              throws("the bias has shape 4, but should be a vector of 6"));

  EXPECT_THAT(with({.pad = {highest, 0}}), throws<unsupported>("at most 2147483647"));
  EXPECT_THAT(with({.dilation = {highest, 1}}), throws<unsupported>("at most 2147483647"));
  EXPECT_THAT(inferring(convolution{}, {{i32, data.shape}, weights}), throws<unsupported>("but got i32"));
  EXPECT_THAT(inferring(convolution{}, {{u8, data.shape}, weights}), throws("takes i8 or u8, but got f32"));
  const value_type four_axes{f32, tensor::filled(6, 1)};
  EXPECT_THAT(inferring(convolution{}, {four_axes, four_axes}), throws<unsupported>("4 spatial axes"));
}

TEST(Window, ResolvesDefaultsAndAutomaticPadding) {
  const auto window = window_of(convolution{.stride = {2, 3}, .auto_pad = auto_pad_mode::same_upper},
                                {1, 3, 224, 9}, {8, 3, 7, 1});
  EXPECT_THAT(window, testing::ElementsAre(testing::FieldsAre(224, 112, 7, 2, 1, 2, 3),
                                           testing::FieldsAre(9, 3, 1, 3, 1, 0, 0)));
}

TEST(Pooling, MaxIgnoresPaddingAndPropagatesNan) {
  EXPECT_TRUE(gives(pooling{.size = {2}, .pad = {1}}, {floats({1, 1, 4}, {-3, -5, nan, -1})},
                    floats({1, 1, 5}, {-3, -3, nan, nan, -1})));
  EXPECT_TRUE(gives(pooling{.size = {2, 2}, .dilation = {1, 2}}, {counting({1, 2, 2, 4})},
                    floats({1, 2, 1, 2}, {7, 8, 15, 16})));
}

TEST(Pooling, AveragesCountOnlyDeclaredPadding) {
  pooling operation{.mode = pooling_mode::average, .size = {3}, .stride = {2}, .pad = {1}, .ceil_mode = true};
  EXPECT_TRUE(gives(operation, {counting({1, 1, 4})}, floats({1, 1, 3}, {1, 3, 2})));
  operation.mode = pooling_mode::average_no_padding;
  EXPECT_TRUE(gives(operation, {counting({1, 1, 4})}, floats({1, 1, 3}, {1.5, 3, 4})));
}

TEST(Pooling, CeilModeKeepsOnlyWindowsThatStartOnData) {
  pooling operation{.size = {2}, .stride = {2}, .ceil_mode = true};
  EXPECT_TRUE(gives(operation, {counting({1, 1, 3})}, floats({1, 1, 2}, {2, 3})));
  EXPECT_TRUE(gives(operation, {counting({1, 1, 1})}, floats({1, 1, 1}, {1})));
  operation.pad = {1};
  EXPECT_TRUE(gives(operation, {counting({1, 1, 3})}, floats({1, 1, 2}, {1, 3})));
}

TEST(Pooling, WindowsOfNothingButPadding) {
  for (const auto& [mode, nothing] : {std::pair{pooling_mode::max, -inf},
                                      {pooling_mode::average, 0},
                                      {pooling_mode::average_no_padding, nan}}) {
    const pooling operation{.mode = mode, .size = {1}, .pad = {1}};
    EXPECT_TRUE(gives(operation, {counting({1, 1, 1})}, floats({1, 1, 3}, {nothing, 1, nothing})));
    EXPECT_TRUE(gives(operation, {counting({1, 1, 0})}, floats({1, 1, 2}, {nothing, nothing})));
  }
}

TEST(Pooling, OverAllOfSpaceIsAReduction) {
  const host_tensor data = counting({1, 2, 2, 3});
  const pooling average{.mode = pooling_mode::average};
  EXPECT_TRUE(gives(average, {data}, floats({1, 2, 1, 1}, {3.5, 9.5})));
  EXPECT_TRUE(gives(average, {counting({1, 1, 0})}, floats({1, 1, 1}, {nan})));
  EXPECT_TRUE(gives(average, {of(f16, {1, 1, 2}, {60000, 40000})}, of(f16, {1, 1, 1}, {50000})));
  EXPECT_EQ(expand_fully(average, {data}).steps, "reduce div");
  EXPECT_EQ(expand_fully(pooling{.size = {2, 3}}, {data}).steps, "reduce");
  EXPECT_EQ(expand_fully(pooling{.size = {2, 2}, .stride = {2, 2}}, {data}).steps, "pooling");
}

TEST(Pooling, RefusesWhatDoesNotFit) {
  const value_type data{f32, {1, 1, 4}};
  EXPECT_THAT(inferring(pooling{.size = {5}}, {data}), throws("the window spans 5"));
  EXPECT_THAT(inferring(pooling{.size = {2, 2}}, {data}), throws("the window's size is [2, 2]"));
  EXPECT_THAT(inferring(pooling{.pad = {1}}, {data}), throws("takes no padding"));
  EXPECT_THAT(inferring(pooling{}, {data, data}), throws("pooling takes 1 input, but has 2"));
  EXPECT_THAT(inferring(pooling{}, {{i32, data.shape}}),
              throws<unsupported>("pooling takes floats, but got i32"));
}

TEST(Gemm, MultipliesMatricesAndTheirTransposes) {
  EXPECT_TRUE(gives(gemm{}, {counting({2, 3}), counting({3, 2})}, floats({2, 2}, {22, 28, 49, 64})));
  EXPECT_TRUE(
      gives(gemm{.transpose_b = true}, {counting({2, 3}), counting({1, 3})}, floats({2, 1}, {14, 32})));
  EXPECT_TRUE(
      gives(gemm{.transpose_a = true}, {counting({2, 3}), counting({2, 1})}, floats({3, 1}, {9, 12, 15})));
}

TEST(Gemm, BroadcastsBatchesAndDropsTheAxesOfVectors) {
  EXPECT_TRUE(gives(gemm{}, {counting({2, 1, 1, 2}), counting({3, 2, 1})},
                    floats({2, 3, 1, 1}, {5, 11, 17, 11, 25, 39})));
  EXPECT_TRUE(gives(gemm{}, {counting({2}), counting({2, 2, 1})}, floats({2, 1}, {5, 11})));
  EXPECT_TRUE(gives(gemm{}, {counting({2, 3}), counting({3})}, floats({2}, {14, 32})));
  EXPECT_TRUE(gives(gemm{}, {counting({3}), counting({3})}, floats({}, {14})));
}

TEST(Gemm, ScalesAndAdds) {
  const std::vector inputs{counting({2, 1}), counting({1, 2}), floats({2}, {10, nan})};
  EXPECT_TRUE(gives(gemm{.alpha = 2, .beta = 0.5}, inputs, floats({2, 2}, {7, nan, 9, nan})));
  EXPECT_TRUE(gives(gemm{.beta = 0}, inputs, floats({2, 2}, {1, 2, 2, 4})));
  EXPECT_EQ(expand_fully(gemm{}, inputs).steps, "gemm sum");
  EXPECT_EQ(expand_fully(gemm{.alpha = 2, .beta = 3}, inputs).steps, "gemm prod prod sum");
}

TEST(Gemm, AlphaBringsAProductBackIntoTheRangeOfF16) {
  const host_tensor large = of(f16, {1, 1}, {512});
  EXPECT_TRUE(gives(gemm{.alpha = 0.125}, {large, large}, of(f16, {1, 1}, {32768})));
}

TEST(Gemm, OfDepthZeroIsZeros) {
  EXPECT_TRUE(gives(gemm{}, {counting({2, 0}), counting({0, 1})}, floats({2, 1}, {0, 0})));
  EXPECT_TRUE(gives(gemm{.transpose_a = true}, {counting({0, 2}), counting({0, 1}), floats({}, {7})},
                    floats({2, 1}, {7, 7})));
}

TEST(Gemm, RefusesWhatDoesNotFit) {
  const value_type a{f32, {2, 3}};
  EXPECT_THAT(inferring(gemm{}, {a, a}), throws("A (2x3) has 3 columns, but B (2x3) has 2 rows"));
  EXPECT_THAT(inferring(gemm{}, {a, {f32, {}}}), throws("B is a scalar"));
  EXPECT_THAT(inferring(gemm{}, {{f32, {2, 1, 1}}, {f32, {3, 1, 1}}}), throws("do not broadcast"));
  EXPECT_THAT(inferring(gemm{.transpose_b = true}, {a, a, {f32, {1, 2, 2}}}),
              throws("C has shape 1x2x2, but should broadcast to the product's 2x2"));
  EXPECT_THAT(inferring(gemm{}, {{f32, {highest, 1}}, {f32, {1, 2}}}), throws("overflow"));
  EXPECT_THAT(inferring(gemm{.alpha = 0.5}, {{i32, {1}}, {i32, {1}}}), throws("whole numbers for i32"));
}

TEST(FullyConnected, FlattensEachBatchItem) {
  const std::vector inputs{counting({2, 1, 2}), floats({3, 2}, {1, 10, 10, 1, 0, -1}), counting({3})};
  EXPECT_TRUE(gives(fully_connected{}, inputs, floats({2, 3}, {22, 14, 1, 44, 36, -1})));
  EXPECT_EQ(expand_fully(fully_connected{}, inputs, 1).steps, "reshape gemm sum");
  EXPECT_TRUE(gives(fully_connected{}, {counting({0, 2, 2}), counting({3, 4})}, counting({0, 3})));
}

TEST(FullyConnected, RefusesWhatDoesNotFit) {
  const value_type weights{f32, {3, 4}};
  EXPECT_THAT(inferring(fully_connected{}, {{f32, {1, 2, 3}}, weights}),
              throws("the weights 3x4 expect 4 values a batch item, but the input 1x2x3 has 6"));
  EXPECT_THAT(inferring(fully_connected{}, {{f32, {4}}, weights}), throws("at least 2 axes"));
  EXPECT_THAT(inferring(fully_connected{}, {weights, weights, {f32, {1}}}), throws("a vector of 3"));
}

}  // namespace
}  // namespace clinfer::ops
