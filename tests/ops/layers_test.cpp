// Normalisations, attention, einsum and recurrent layers.
// Values with six decimals come from PyTorch, torchvision and ONNX Runtime.
#include <cmath>

#include "ops/harness.hpp"

namespace clinfer::ops {
namespace {

TEST(Normalization, MatchesPyTorch) {
  EXPECT_TRUE(gives(
      layer_norm{1}, {wave({1, 4, 2}), wave({4, 2}, 1), wave({2}, 2)},
      floats({1, 4, 2}, {0.942776, 0.114291, 1.231261, -0.287534, 1.6791, -0.621619, 1.884382, -0.816334}),
      printed));
  EXPECT_TRUE(
      gives(rms_norm{}, {wave({1, 4, 2}), wave({2}, 1)},
            floats({1, 4, 2}, {0, 0.6044, -0.316623, -0.582614, 0.626193, 0.513954, -0.891932, -0.400102}),
            printed));
  EXPECT_TRUE(gives(
      group_norm{2}, {wave({1, 4, 2}), wave({4}, 1), wave({4}, 2)},
      floats({1, 4, 2}, {0.967245, 2.178999, -0.658998, -1.074982, -1.492054, -1.929513, 0.919775, 0.897287}),
      printed));
  EXPECT_TRUE(gives(
      group_norm{2}, {wave({1, 4, 2}), wave({2}, 1)},
      floats({1, 4, 2}, {0.057948, 1.269702, -0.254308, -1.073341, 0.323045, 0.519514, -0.44766, -0.394899}),
      printed));
  EXPECT_TRUE(gives(group_norm{}, {wave({1, 2, 3}), wave({2}, 1)},
                    floats({1, 2, 3}, {-0.383834, 1.167405, -0.783571, -0.59608, 0.211486, 0.384595}),
                    printed));
  EXPECT_TRUE(gives(
      mvn{.axes = {1}}, {wave({1, 4, 2})},
      floats({1, 4, 2}, {0.267033, 1.102862, -0.324665, -1.170745, 1.411137, 0.873806, -1.353505, -0.805924}),
      printed));
  EXPECT_TRUE(
      gives(normalize{{1}}, {wave({1, 4, 2}), wave({4}, 1)},
            floats({1, 4, 2}, {0, 0.493407, -0.122159, -0.233959, -0.525938, -0.449288, 0.142604, 0.06658}),
            printed));
}

TEST(Normalization, GivesValuesByHand) {
  EXPECT_TRUE(gives(normalize{{1}, 1}, {floats({2, 2}, {0, 0, -1, 3})}, floats({2, 2}, {0, 0, -0.25, 0.75})));
  EXPECT_TRUE(gives(mvn{{0}, true, 1, false}, {floats({2}, {1, 7})}, floats({2}, {-0.75, 0.75})));
  EXPECT_TRUE(gives(rms_norm{}, {of(f16, {2}, {60000, -60000})}, of(f16, {2}, {1, -1})));
  EXPECT_TRUE(gives(scale{}, {counting({1, 2, 2}), floats({2}, {2, 3}), floats({}, {1})},
                    floats({1, 2, 2}, {3, 5, 10, 13})));
  EXPECT_TRUE(gives(lrn{2, 1, 2, 1}, {counting({1, 3})}, floats({1, 3}, {1.0 / 6, 2.0 / 14, 0.3})));
  EXPECT_TRUE(gives(lrn{3, 1, 9, 1, lrn_region::within_channel}, {counting({1, 1, 2, 2})},
                    floats({1, 1, 2, 2}, {1.0 / 31, 2.0 / 31, 3.0 / 31, 4.0 / 31})));
  EXPECT_THAT(inferring(layer_norm{}, {{f32, {1, 3}}, {f32, {2, 3}}}), throws("should broadcast to 1x3"));
  EXPECT_THAT(inferring(group_norm{2}, {{f32, {1, 3}}}), throws("should divide the 3 features"));
}

TEST(Attention, MatchesPyTorch) {
  EXPECT_TRUE(gives(
      attention{}, {wave({4, 2, 3}), wave({2, 3, 3}, 1), wave({2, 3, 1}, 2)},
      floats({4, 2, 1}, {-0.099441, -0.532263, -0.514642, 0.078459, -0.24635, -0.248836, 0.313822, 0.539711}),
      printed));
  EXPECT_TRUE(gives(
      attention{.scale = 2, .causal = true}, {wave({4, 2, 3}), wave({2, 3, 3}, 1), wave({2, 3, 1}, 2)},
      floats({4, 2, 1}, {0.909297, -0.500127, 0.909297, 0.762037, 0.728969, 0.605172, 0.728969, 0.726549}),
      printed));
  EXPECT_TRUE(gives(
      attention{}, {wave({4, 2, 3}), wave({2, 3, 3}, 1), wave({2, 3, 1}, 2), booleans({1, 0, 1})},
      floats({4, 2, 1}, {0.205631, -0.533316, -0.510122, 0.282301, -0.654927, -0.543062, 0.23458, 0.527496}),
      printed));
  EXPECT_TRUE(
      gives(attention{}, {wave({4, 2, 3}), wave({2, 3, 3}, 1), wave({2, 3, 1}, 2), wave({4, 1, 3}, 3)},
            floats({4, 2, 1}, {0.076866, -0.528425, -0.006671, 0.61766, 0.258378, 0.2599, 0.23585, 0.46006}),
            printed));
}

TEST(Attention, YieldsEachStage) {
  const std::vector inputs{floats({1, 1}, {2}), counting({3, 1}), counting({3, 1})};
  attention stage{
      .causal = true, .causal_offset = 1, .soft_cap = 2, .result = attention_result::scaled_scores};
  EXPECT_TRUE(gives(stage, inputs, floats({1, 3}, {2, 4, 6})));
  stage.result = attention_result::masked_scores;
  EXPECT_TRUE(gives(stage, inputs, floats({1, 3}, {2 * std::tanh(1), 2 * std::tanh(2), -inf})));
  EXPECT_THAT(inferring(attention{}, {{f32, {3, 1, 1}}, {f32, {2, 1, 1}}, {f32, {2, 1, 1}}}),
              throws("do not suit 3 heads"));
}

// With scores of 0, a query gives the mean of the values that it sees.
TEST(Attention, SeesTheKeysOfItsBandAndLength) {
  const host_tensor queries = floats({1, 2, 1}, {0, 0});
  const host_tensor keys = floats({4, 1}, {1, 1, 1, 1});
  const host_tensor values = floats({4, 1}, {1, 2, 4, 8});
  const auto means = [](double first, double second) { return floats({1, 2, 1}, {first, second}); };
  attention rule{.causal = true, .follows_past = true};
  EXPECT_TRUE(gives(rule, {queries, keys, values}, means(7.0 / 3, 3.75)));
  rule.window = 2;
  EXPECT_TRUE(gives(rule, {queries, keys, values}, means(3, 6)));
  rule.has_lengths = true;
  const host_tensor spoilt = floats({4, 1}, {1, 2, 4, std::nan("")});
  EXPECT_TRUE(gives(rule, {queries, spoilt, spoilt, host_tensor::scalar(i32, 3)}, means(1.5, 3)));
  EXPECT_TRUE(gives(rule, {queries, spoilt, spoilt, host_tensor::scalar(i32, 1)}, means(0, 1)));
  EXPECT_TRUE(gives(rule, {queries, keys, values, host_tensor::scalar(i64, 9)}, means(3, 6)));
}

TEST(Attention, AddsItsUnseenBiasInPlaceOfTheMask) {
  constexpr float lowest = std::numeric_limits<float>::lowest();
  const std::vector inputs{floats({2, 1}, {0, 0}), counting({3, 1}), counting({3, 1}),
                           floats({3}, {lowest, 0, lowest})};
  EXPECT_TRUE(gives(attention{.causal = true}, inputs, floats({2, 1}, {1, 2})));
  EXPECT_TRUE(gives(attention{.causal = true, .unseen_bias = lowest}, inputs, floats({2, 1}, {2, 2})));
}

TEST(Attention, RefusesWhatItCannotMean) {
  const value_type lines{f32, {2, 3, 4}};
  const attention with_lengths{.has_lengths = true};
  EXPECT_THAT(inferring(attention{.window = 2}, {lines, lines, lines}),
              throws("positive in causal attention"));
  EXPECT_THAT(inferring(with_lengths, {lines, lines, lines}), throws("with lengths takes 4 or 5 inputs"));
  EXPECT_THAT(inferring(with_lengths, {lines, lines, lines, {f32, {2}}}), throws("should be integers"));
  EXPECT_THAT(inferring(with_lengths, {lines, lines, lines, {i32, {3}}}), throws("lengths"));
}

TEST(Einsum, MatchesPyTorch) {
  EXPECT_TRUE(gives(einsum{"bij, bjk -> kbi"}, {wave({2, 1, 3}), wave({2, 3, 2}, 1)},
                    floats({2, 2, 1}, {-1.198839, 0.749012, -0.16144, 0.0212}), printed));
  EXPECT_TRUE(gives(einsum{"ji"}, {wave({2, 3})},
                    floats({3, 2}, {0, -0.925815, 0.991665, 0.494113, -0.255541, 0.798487}), printed));
  EXPECT_TRUE(gives(einsum{"...ii->...i"}, {wave({2, 2, 2})},
                    floats({2, 2}, {0, -0.925815, 0.494113, -0.618137}), printed));
  EXPECT_TRUE(gives(einsum{"iji"}, {wave({2, 3, 2})}, floats({3}, {-0.618137, 0.141199, 0.345114}), printed));
  EXPECT_TRUE(gives(einsum{"i,j"}, {wave({2}), wave({3}, 1)},
                    floats({2, 3}, {0, 0, 0, 0.834457, 0.423818, -0.94367}), printed));
  EXPECT_TRUE(gives(einsum{"...i,...i"}, {wave({2, 1, 3}), wave({2, 3}, 1)},
                    floats({2, 2}, {0.666991, 1.009425, -1.327714, 0.602035}), printed));
  EXPECT_TRUE(gives(einsum{"ij,jk,kl->li"}, {wave({2, 3}), wave({3, 2}, 1), wave({2, 2}, 2)},
                    floats({2, 2}, {-0.965346, 0.010759, 0.517504, -0.158347}), printed));
  EXPECT_TRUE(
      gives(einsum{"ij,ij->i"}, {wave({2, 1}), wave({2, 3}, 1)}, floats({2}, {0, 0.735051}), printed));
  EXPECT_TRUE(gives(einsum{"ij,k->"}, {wave({2, 3}), wave({2}, 1)}, floats({}, {1.399428}), printed));
}

TEST(Einsum, RefusesBadEquations) {
  const value_type matrix{f32, {2, 3}};
  EXPECT_THAT(inferring(einsum{"i"}, {matrix}), throws("does not suit the shape 2x3"));
  EXPECT_THAT(inferring(einsum{"ii"}, {matrix}), throws("needs equal sizes"));
  EXPECT_THAT(inferring(einsum{"ij->k"}, {matrix}), throws("label k"));
  EXPECT_THAT(inferring(einsum{"i.j"}, {matrix}), throws("only letters"));
  EXPECT_THAT(inferring(einsum{"ij,jk"}, {matrix, matrix}), throws("size 3 elsewhere"));
}

TEST(Gemm, MultipliesIntegers) {
  EXPECT_TRUE(gives(gemm{.transpose_b = true, .alpha = 2},
                    {counting({2, 2}, i32), counting({1, 2}, i32), of(i32, {}, {1})},
                    of(i32, {2, 1}, {11, 23})));
  EXPECT_TRUE(gives(gemm{}, {longs({highest - 1, 1}), longs({1, 1})},
                    host_tensor::from_integers(i64, {}, {&highest, 1})));
}

TEST(Lstm, MatchesOnnxRuntime) {
  using enum recurrent_result;
  const std::vector inputs{wave({3, 2, 2}),      wave({2, 8, 2}, 1), wave({2, 8, 2}, 2), wave({2, 16}, 3),
                           of(i32, {2}, {3, 2}), wave({2, 2, 2}, 5), wave({2, 2, 2}, 6), wave({2, 6}, 7)};
  EXPECT_TRUE(gives(recurrent{.direction = recurrent_direction::bidirectional, .result = sequence}, inputs,
                    floats({3, 2, 2, 2}, {0.047616,  0.650669,  0.360333, -0.070789, -0.022843, -0.349246,
                                          -0.224349, -0.077597, 0.167344, 0.505404,  0.222462,  0.027469,
                                          -0.01634,  -0.253734, -0.29462, -0.164688, 0.370488,  0.260311,
                                          0,         0,         0.083751, 0.003138,  0,         0}),
                    printed));
  EXPECT_TRUE(gives(
      recurrent{.direction = recurrent_direction::bidirectional, .result = last_hidden}, inputs,
      floats({2, 2, 2}, {0.370488, 0.260311, 0.222462, 0.027469, -0.022843, -0.349246, -0.224349, -0.077597}),
      printed));
  EXPECT_TRUE(gives(
      recurrent{.direction = recurrent_direction::bidirectional, .result = last_cell}, inputs,
      floats({2, 2, 2}, {0.548285, 0.397107, 0.405857, 0.033448, -0.048747, -1.526309, -0.273997, -1.278682}),
      printed));
  EXPECT_TRUE(gives(recurrent{.result = last_hidden, .clip = 0.5, .input_forget = true},
                    {wave({3, 2, 2}), wave({1, 8, 2}, 1), wave({1, 8, 2}, 2), wave({1, 16}, 3),
                     of(i32, {2}, {3, 2}), wave({1, 2, 2}, 5)},
                    floats({1, 2, 2}, {0.240064, 0.209748, 0.185846, 0.006073}), printed));
}

TEST(Gru, MatchesOnnxRuntime) {
  const std::vector inputs{wave({3, 2, 2}),  wave({1, 6, 2}, 1),   wave({1, 6, 2}, 2),
                           wave({1, 12}, 3), of(i32, {2}, {3, 2}), wave({1, 2, 2}, 5)};
  recurrent layer{.cell = recurrent_cell::gru, .result = recurrent_result::last_hidden};
  EXPECT_TRUE(gives(layer, inputs, floats({1, 2, 2}, {-0.104242, -0.445193, 0.778132, -0.711663}), printed));
  layer.linear_before_reset = true;
  EXPECT_TRUE(gives(layer, inputs, floats({1, 2, 2}, {-0.327371, -0.511275, 0.657381, -0.778234}), printed));
}

TEST(Rnn, RunsBackwardsWithTheBatchFirst) {
  const host_tensor absent = floats({0}, {});
  const recurrent layer{.cell = recurrent_cell::rnn,
                        .direction = recurrent_direction::reverse,
                        .activations = {{activation_func::relu}},
                        .batch_first = true};
  const std::vector inputs{
      counting({2, 2, 1}),       floats({1, 1, 1}, {1}), floats({1, 1, 1}, {10}), absent, absent,
      floats({2, 1, 1}, {1, -1})};
  EXPECT_TRUE(gives(layer, inputs, floats({2, 2, 1, 1}, {121, 12, 3, 0})));
  EXPECT_THAT(inferring(recurrent{}, {{f32, {1, 1, 3}}, {f32, {1, 8, 2}}, {f32, {1, 8, 2}}}),
              throws("should be 1x8x3"));
}

}  // namespace
}  // namespace clinfer::ops
