// Operators that are composed of many primitives: signals, ONNX Runtime's, and others. What is expected is
// worked out from their specifications. tests/models/test_onnx_runtime.py has their many variants.
#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <map>
#include <numbers>
#include <span>

#include "clinfer/error.hpp"
#include "clinfer/load.hpp"
#include "import/helpers.hpp"
#include "import/interpreter.hpp"
#include "import/onnx_writer.hpp"

namespace clinfer::test::onnx::compounds {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using reals = std::vector<double>;

constexpr double pi = std::numbers::pi;

auto is_near(const reals& expected) {
  return Pointwise(DoubleNear(1e-5), expected);
}

// The first initializer is "a", the next "b", and so on. An empty one is an input that is left out.
struct operand {
  integers shape{};
  reals elements{};
  type_code type = f32;
};

std::string initializer(const std::string& name, const operand& given) {
  const auto as = [&]<class Element>(Element) {
    std::vector<Element> elements;
    elements.reserve(given.elements.size());
    for (const double element : given.elements) elements.push_back(static_cast<Element>(element));
    return raw_tensor(name, given.type, given.shape, elements);
  };
  switch (given.type) {
    case i64: return as(std::int64_t{});
    case i32: return as(std::int32_t{});
    case u8: return as(std::uint8_t{});
    default: return as(float{});
  }
}

operand whole(double number) {
  return {{}, {number}, i64};
}

// A model of one node. The operator's domain comes before a colon.
model single(const std::string& operation, const std::vector<operand>& operands, const names& attributes = {},
             std::int64_t opset = 22) {
  model source{.opset = opset};
  names inputs;
  for (const operand& each : operands) {
    inputs.push_back(each.elements.empty() ? "" : std::string(1, static_cast<char>('a' + inputs.size())));
    if (!each.elements.empty()) source.initializers.push_back(initializer(inputs.back(), each));
  }
  const std::size_t colon = operation.find(':');
  source.nodes = {colon == std::string::npos ? node(operation, inputs, {"y"}, attributes)
                                             : node(operation.substr(colon + 1), inputs, {"y"}, attributes) +
                                                   field(7, operation.substr(0, colon))};
  return source;
}

reals result_of(const model& source) {
  return interpret(import_bytes(source.bytes())).at(0).reals();
}

template <class Error>
std::string complaint(const model& source) {
  return message_of<Error>([&] { result_of(source); });
}

TEST(OnnxSignals, StftTransformsEachWindowedFrame) {
  reals signal;
  reals window;
  for (int place = 0; place < 64; ++place) signal.push_back(std::sin(place * place));
  for (int place = 0; place < 16; ++place) window.push_back(0.5 - 0.5 * std::cos(2 * pi * place / 15));
  reals expected;
  for (std::size_t start = 0; start <= 48; start += 8) {
    for (int bin = 0; bin <= 8; ++bin) {
      std::complex<double> sum;
      for (std::size_t place = 0; place < 16; ++place)
        sum += signal[start + place] * window[place] *
               std::polar(1.0, -pi * bin * static_cast<double>(place) / 8);
      expected.insert(expected.end(), {sum.real(), sum.imag()});
    }
  }
  EXPECT_THAT(result_of(single("STFT", {{{1, 64, 1}, signal}, whole(8), {{16}, window}, whole(16)})),
              is_near(expected));
  EXPECT_THAT(result_of(single("STFT", {{{1, 64}, signal}, whole(8), {{16}, window}})), is_near(expected));
  EXPECT_THAT(complaint<invalid_input>(single("STFT", {{{1, 16}, window}, whole(8), {{64}, signal}})),
              HasSubstr("must fill a frame"));
  EXPECT_THROW(result_of(single("STFT", {{{1, 64}, signal}, whole(-8), {{16}, window}})), invalid_input);
  EXPECT_THROW(result_of(single("STFT", {{{1, 64}, signal}, whole(8), {{16}, window}, whole(8)})),
               invalid_input);
}

TEST(OnnxSignals, TheUsualAxisOfDftDependsOnTheOpset) {
  const operand square{{1, 2, 2, 1}, {1, 2, 3, 5}};
  EXPECT_THAT(result_of(single("DFT", {square}, {}, 17)), is_near({4, 0, 7, 0, -2, 0, -3, 0}));
  EXPECT_THAT(result_of(single("DFT", {square}, {}, 20)), is_near({3, 0, -1, 0, 8, 0, -2, 0}));
}

TEST(OnnxSignals, Windows) {
  const names symmetric{attribute("periodic", 0)};
  EXPECT_THAT(result_of(single("HannWindow", {whole(4)})), is_near({0, 0.5, 1, 0.5}));
  EXPECT_THAT(result_of(single("BlackmanWindow", {whole(5)}, symmetric)), is_near({0, 0.34, 1, 0.34, 0}));
  EXPECT_THAT(result_of(single("HammingWindow", {whole(3)}, symmetric, 17)),
              is_near({4.0 / 46, 1, 4.0 / 46}));
  EXPECT_THAT(result_of(single("HammingWindow", {whole(3)}, symmetric, 29)), is_near({0.08, 1, 0.08}));
}

TEST(OnnxSignals, MelTrianglesHaveTheirCornersAtWholeBins) {
  // The corners lie at 0, 700 and 2100 hertz, and so in the bins 0, 1 and 3.
  EXPECT_THAT(
      result_of(single("MelWeightMatrix", {whole(1), whole(8), whole(6000), {{}, {0}}, {{}, {4900}}})),
      is_near({0, 1, 0.5, 0, 0}));
}

TEST(OnnxRuntimeOperators, SkipLayerNormalizationThenFastGelu) {
  model source = single("com.microsoft:SkipLayerNormalization",
                        {{{1, 1, 4}, {1, -2, 3, 0.5}}, {{1, 1, 4}, {0, 1, 0, -1}}, {{4}, {1, 1, 1, 1}}},
                        {attribute("epsilon", 1e-5F)});
  source.nodes.push_back(node("FastGelu", {"y"}, {"z"}) + field(7, "com.microsoft"));
  source.outputs = {value("z")};
  reals expected;
  for (const double sum : {1.0, -1.0, 3.0, -0.5}) {
    const double x = (sum - 0.625) / std::sqrt(2.421875 + 1e-5);
    expected.push_back(x / 2 * (1 + std::tanh(std::sqrt(2 / pi) * (x + 0.044715 * x * x * x))));
  }
  EXPECT_THAT(result_of(source), is_near(expected));
}

// Queries and keys are 0, so each token gets the mean of the values 1, 2 and 6 that it may see.
model averaging_attention(const operand& mask, names attributes = {}, const operand& past = {}) {
  attributes.push_back(attribute("num_heads", 1));
  return single("com.microsoft:Attention", {{{1, 3, 1}, {1, 2, 6}}, {{1, 3}, {0, 0, 1}}, {}, mask, past},
                attributes);
}

TEST(OnnxRuntimeOperators, TheShapeOfAMaskTellsItsKind) {
  const auto means = [](const integers& shape, const reals& mask) {
    return result_of(averaging_attention({shape, mask, i32}));
  };
  EXPECT_THAT(means({1}, {2}), is_near({1.5, 1.5, 1.5}));
  EXPECT_THAT(means({2}, {3, 1}), is_near({4, 4, 4}));
  EXPECT_THAT(means({1, 1}, {0}), is_near({3, 3, 3}));
  EXPECT_THAT(means({1, 3}, {1, 0, 1}), is_near({3.5, 3.5, 3.5}));
  EXPECT_THAT(means({1, 3, 3}, {0, 0, 1, 1, 1, 0, 1, 0, 0}), is_near({6, 1.5, 1}));
  EXPECT_THROW(means({3}, {1, 1, 1}), invalid_input);
}

TEST(OnnxRuntimeOperators, CausalAttentionSeesThePast) {
  const names causal{attribute("unidirectional", 1)};
  EXPECT_THAT(result_of(averaging_attention({}, causal)), is_near({1, 1.5, 3}));
  EXPECT_THAT(result_of(averaging_attention({}, causal, {{2, 1, 1, 1, 1}, {0, 3}})), is_near({2, 2, 3}));
}

TEST(OnnxRuntimeOperators, CausalQueriesMustLineUpWithTheKeys) {
  const auto attending = [](const operand& queries) {
    return single("com.microsoft:MultiHeadAttention",
                  {queries, {{1, 3, 1}, {0, 0, 0}}, {{1, 3, 1}, {1, 2, 6}}},
                  {attribute("num_heads", 1), attribute("unidirectional", 1)});
  };
  EXPECT_THAT(result_of(attending({{1, 1, 1}, {0}})), is_near({3}));
  EXPECT_THAT(complaint<invalid_input>(attending({{1, 2, 1}, {0, 0}})),
              HasSubstr("a new key for each query"));
}

// Queries and keys are 0, so both heads give the mean of the values that a token may see.
model averaging_groups(const reals& news, const reals& past, double length, const names& more = {}) {
  const auto tokens = std::ssize(news);
  const auto zeros = [](std::size_t count) { return reals(count); };
  const integers cache{1, 1, std::ssize(past), 1};
  names attributes{attribute("num_heads", 2), attribute("kv_num_heads", 1)};
  attributes.insert(attributes.end(), more.begin(), more.end());
  return single("com.microsoft:GroupQueryAttention",
                {{{1, tokens, 2}, zeros(2 * news.size())},
                 {{1, tokens, 1}, zeros(news.size())},
                 {{1, tokens, 1}, news},
                 {cache, zeros(past.size())},
                 {cache, past},
                 {{1}, {length - 1}, i32},
                 {{}, {std::max(length, static_cast<double>(tokens))}, i32}},
                attributes);
}

TEST(OnnxRuntimeOperators, GroupedQueriesFollowTheirItemsLength) {
  EXPECT_THAT(result_of(averaging_groups({6}, {1, 2}, 3)), is_near({3, 3}));
  EXPECT_THAT(result_of(averaging_groups({2, 6}, {1, 50, 50, 50}, 3)), is_near({1.5, 1.5, 3, 3}));
  EXPECT_THAT(result_of(averaging_groups({6}, {1, 2}, 3, {attribute("local_window_size", 2)})),
              is_near({4, 4}));
  // A first prompt, with one token of padding.
  EXPECT_THAT(result_of(averaging_groups({1, 3, 50}, {}, 2)), is_near({1, 1, 2, 2, 2, 2}));
}

TEST(OnnxRuntimeOperators, GroupedQueriesRefuseWhatTheyCannotDo) {
  for (const std::string name : {"smooth_softmax", "sliding_window_cache", "qk_output"})
    EXPECT_THAT(complaint<unsupported>(averaging_groups({1}, {}, 1, {attribute(name, 1)})), HasSubstr(name));
  EXPECT_THAT(complaint<invalid_input>(averaging_groups({1}, {}, 1, {attribute("local_window_size", 0)})),
              HasSubstr("local_window_size is 0"));
}

// Two heads of queries and one of keys and values, packed. After their norms the queries are (2, 1) and (-2,
// 1), and the new key is (1, 0).
TEST(OnnxRuntimeOperators, GroupedQueriesAndKeysAreNormalised) {
  const operand past{{1, 1, 1, 2}, {0, 0}};
  std::vector<operand> operands{
      {{1, 1, 8}, {3, 3, -7, 7, 5, 0, 1, 2}}, {}, {}, past, past, {{1}, {1}, i32}, {{}, {2}, i32}};
  operands.resize(14);
  operands.push_back({{2}, {2, 1}});
  operands.push_back({{2}, {1 / std::numbers::sqrt2, 1}});
  const double share = 1 / (1 + std::exp(-2));
  EXPECT_THAT(
      result_of(single("com.microsoft:GroupQueryAttention", operands,
                       {attribute("num_heads", 2), attribute("kv_num_heads", 1), attribute("scale", 1.0F)})),
      is_near({share, 2 * share, 1 - share, 2 - 2 * share}));
}

TEST(OnnxDecoders, PastsAreFoundByTheirNamesAndKeptOnRequest) {
  model source{.outputs = {}};
  const std::map<std::string, std::string> own{{"past_key_values.0.decoder.key", "present.0.decoder.key"},
                                               {"past_key_values.1", "present_key_values.1"},
                                               {"past_value_self_0", "present_value_self_0"}};
  std::map<std::string, std::string> all{{"past_key_values.0.encoder.key", "present.0.encoder.key"},
                                         {"past_key_cross_0", "present_key_cross_0"},
                                         {"past_sequence_length", "y"}};
  all.insert(own.begin(), own.end());
  for (const auto& [input, output] : all) {
    source.inputs.push_back(value(input, f32, {"length"}));
    source.nodes.push_back(node("Relu", {input}, {output}));
    source.outputs.push_back(value(output));
  }
  const std::string bytes = source.bytes();
  EXPECT_EQ(find_pasts(import_bytes(bytes)), own);
  EXPECT_TRUE(import_bytes(bytes).get_states().empty());
  EXPECT_EQ(load_onnx_package(std::as_bytes(std::span(bytes)), {.keeps_past = true}).description.get_states(),
            own);
}

TEST(OnnxRuntimeOperators, WhatIsMissingIsRefusedByName) {
  EXPECT_THAT(complaint<unsupported>(averaging_attention({}, {attribute("do_rotary", 1)})),
              HasSubstr("Attention with do_rotary"));
  const operand one{{1, 1}, {1}};
  EXPECT_THAT(complaint<unsupported>(
                  single("com.microsoft:FusedGemm", {one, one}, {attribute("activation", "ScaledTanh")})),
              HasSubstr("the activation ScaledTanh"));
}

TEST(OnnxRuntimeOperators, EmbeddingRefusesANegativeToken) {
  const auto embedding = [](double token) {
    const operand table{{2, 2}, {0, 1, 5, 0}};
    return single("com.microsoft:EmbedLayerNormalization",
                  {{{1, 1}, {token}, i32}, {}, table, table, {}, {{2}, {2, 2}}, {{2}, {1, 1}}});
  };
  EXPECT_THAT(result_of(embedding(1)), is_near({3, -1}));
  EXPECT_THROW(result_of(embedding(-1)), invalid_input);
}

TEST(OnnxCompounds, TrainingModeUsesTheStatisticsOfTheBatch) {
  const operand unused{{2}, {9, 9}};
  EXPECT_THAT(result_of(single("BatchNormalization",
                               {{{1, 2, 2}, {1, 3, 10, 0}}, {{2}, {1, 2}}, {{2}, {0, 1}}, unused, unused},
                               {attribute("training_mode", 1), attribute("epsilon", 0.0F)})),
              is_near({-1, 1, 3, -1}));
}

TEST(OnnxCompounds, DeformConvReadsBetweenElementsAndZerosOutside) {
  EXPECT_THAT(
      result_of(single("DeformConv",
                       {{{1, 1, 3}, {2, 4, 8}}, {{1, 1, 2}, {1, 10}}, {{1, 2, 2}, {-0.5, 0.25, 0, 5}}})),
      is_near({41, 5}));
}

TEST(OnnxCompounds, DetSwapsRowsAndSurvivesSingularMatrices) {
  const reals matrices{0, 2, 0, 3, 0, 0, 0, 0, 4, 0, 1, 2, 0, 3, 4, 0, 5, 6, 1e-12, 1, 1, 1, 1, 2, 1, 3, 1};
  EXPECT_THAT(result_of(single("Det", {{{3, 3, 3}, matrices}})), is_near({-24, 0, 3}));
  EXPECT_THROW(result_of(single("Det", {{{2, 3}, {1, 2, 3, 4, 5, 6}}})), invalid_input);
}

TEST(OnnxCompounds, DrawsFollowTheirProbabilities) {
  constexpr int draws = 4000;
  const auto share = [](const reals& results, double which) {
    return static_cast<double>(std::ranges::count(results, which)) / static_cast<double>(results.size());
  };
  const std::string seed = attribute("seed", 1.0F);
  EXPECT_THAT(result_of(single("Bernoulli", {{{2}, {0, 1}}}, {seed})), ElementsAre(0, 1));
  EXPECT_NEAR(share(result_of(single("Bernoulli", {{{draws}, reals(draws, 0.2)}}, {seed})), 1), 0.2, 0.03);

  const operand logits{{1, 4},
                       {100, -std::numeric_limits<double>::infinity(), 100 + std::log(3), 100 + std::log(6)}};
  const reals classes = result_of(single("Multinomial", {logits}, {seed, attribute("sample_size", draws)}));
  EXPECT_NEAR(share(classes, 0), 0.1, 0.03);
  EXPECT_EQ(share(classes, 1), 0);
  EXPECT_NEAR(share(classes, 2), 0.3, 0.03);
  EXPECT_NEAR(share(classes, 3), 0.6, 0.03);
}

TEST(OnnxCompounds, LinearAttentionCorrectsItsState) {
  // The state becomes 2, and then 2 + 2 * (10 - 2 * 2) / 2.
  const names rule{attribute("q_num_heads", 1), attribute("kv_num_heads", 1),
                   attribute("update_rule", "delta")};
  const integers shape{1, 2, 1};
  EXPECT_THAT(
      result_of(single("LinearAttention",
                       {{shape, {1, 3}}, {shape, {1, 2}}, {shape, {4, 10}}, {}, {}, {shape, {0.5, 0.5}}},
                       rule, 27)),
      is_near({2, 24}));
}

TEST(OnnxPacking, CodesCrossTheBoundsOfWords) {
  const reals codes{0, 1, 2, 3, 4, 5, 6, 7};
  const names three_bits{attribute("bits", 3)};
  const operand words{{3}, {136, 198, 250}, u8};
  EXPECT_EQ(result_of(single("Pack", {{{8}, codes, u8}}, three_bits, 29)), words.elements);
  EXPECT_EQ(result_of(single("Unpack", {words, whole(8)}, three_bits, 29)), codes);
  EXPECT_THROW(result_of(single("Unpack", {words, whole(2)}, three_bits, 29)), invalid_input);
  EXPECT_THAT(complaint<invalid_input>(
                  single("Pack", {words}, {attribute("radix", 256), attribute("group_size", 8)}, 29)),
              HasSubstr("do not fit"));
}

TEST(OnnxPacking, BlocksHaveTheirLowNibblesFirst) {
  operand block{{18}, reals(18, 0xf1), u8};
  block.elements[0] = 0;
  block.elements[1] = 0x38;  // A scale of 0.5.
  const auto decoding = [&](const std::string& format) {
    return single("DequantizePacked", {block},
                  {attribute("format", format), attribute("shape", integers{32})}, 29);
  };
  reals expected(16, -3.5);
  expected.resize(32, 3.5);
  EXPECT_EQ(result_of(decoding("gguf:q4_0")), expected);
  EXPECT_THROW(result_of(decoding("gguf:q4_1")), invalid_input);
  EXPECT_THAT(complaint<unsupported>(decoding("gguf:iq1_s")), HasSubstr("format = gguf:iq1_s"));
}

}  // namespace
}  // namespace clinfer::test::onnx::compounds
