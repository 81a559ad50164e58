#include <cmath>
#include <limits>
#include <numbers>

#include "backends/test_devices.hpp"
#include "runtime/network_state.hpp"
#include "support/any_shape.hpp"
#include "support/harness.hpp"
#include "support/profiles.hpp"

namespace clinfer::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Not;
using testing::SizeIs;
using testing::StartsWith;

constexpr tolerance two_products{.layers = 3};

primitive_id scalar(test_case& subject, double value) {
  return subject.constant(of(f32, {}, {value}));
}

// Q K^T for `batches` of heads, scaled on both sides as PyTorch's exporters do it.
primitive_id add_scores(test_case& subject, const tensor& queries, const tensor& keys) {
  const auto scaled = [&](const primitive_id& x) {
    return subject.add(eltwise_mode::prod, {x, scalar(subject, 0.7)});
  };
  const primitive_id transposed = subject.add(permute{{0, 1, 3, 2}}, {subject.input(keys)});
  return subject.add(gemm{}, {scaled(subject.input(queries)), scaled(transposed)});
}

// The launches other than the copies that bring inputs to the product's type.
std::vector<std::string> without_copies(const outcome& result) {
  std::vector<std::string> names = result.kernels();
  if (result.way.options.precision == f16)
    std::erase_if(names, [](const std::string& name) { return name.starts_with("map"); });
  return names;
}

// Few queries may need a second launch, to join their parts.
void expect_one_kernel(const test_case& subject, check_options options = {}) {
  options.allowed = two_products;
  for (const outcome& result : check(subject, options)) {
    std::vector<std::string> names = without_copies(result);
    std::erase(names, "attention join");
    EXPECT_THAT(names, ElementsAre(StartsWith("attention"))) << result.way.to_string();
  }
}

struct attention_sizes {
  std::int64_t queries, keys, depth, value_depth;
};

class AttentionSizes : public testing::TestWithParam<attention_sizes> {};

TEST_P(AttentionSizes, IsOneKernel) {
  const auto [queries, keys, depth, value_depth] = GetParam();
  test_case subject;
  const primitive_id scores = add_scores(subject, {2, 3, queries, depth}, {2, 3, keys, depth});
  const primitive_id biased = subject.add(eltwise_mode::sum, {scores, subject.input({3, queries, keys})});
  subject.add(gemm{}, {subject.add(softmax{}, {biased}), subject.input({2, 3, keys, value_depth})});
  expect_one_kernel(subject, {.also_as_gpu = depth < 16});
}

INSTANTIATE_TEST_SUITE_P(Ragged, AttentionSizes,
                         testing::Values(attention_sizes{70, 133, 64, 64}, attention_sizes{1, 40, 24, 40},
                                         attention_sizes{64, 64, 128, 128}, attention_sizes{19, 7, 5, 3},
                                         attention_sizes{33, 200, 80, 72},
                                         attention_sizes{20, 37, 160, 160}));

TEST(Attention, TakesLargerTilesForManyHeads) {
  test_case subject;
  const primitive_id scores = add_scores(subject, {20, 14, 37, 4}, {20, 14, 18, 4});
  subject.add(gemm{}, {subject.add(softmax{}, {scores}), subject.input({20, 14, 18, 4})});
  expect_one_kernel(subject, {.also_as_gpu = true});
}

TEST(Attention, SharesKeysAndValuesBetweenHeads) {
  test_case subject;
  const primitive_id scores = add_scores(subject, {2, 4, 9, 16}, {2, 1, 21, 16});
  subject.add(gemm{}, {subject.add(softmax{}, {scores}), subject.input({2, 1, 21, 8})});
  expect_one_kernel(subject);
}

// The first image has its first 70 keys masked, which is more than a tile, and the second all of them.
primitive_id add_masked_weights(test_case& subject, double masked) {
  host_tensor mask(f32, {2, 1, 1, 90});
  for (std::int64_t key = 0; key < mask.count(); ++key)
    mask.set_real(key, key < 70 || key >= 90 ? masked : 0);
  const primitive_id scores = add_scores(subject, {2, 2, 5, 8}, {2, 2, 90, 8});
  return subject.add(softmax{}, {subject.add(eltwise_mode::sum, {scores, subject.input(mask)})});
}

TEST(Attention, GivesNanForARowMaskedByInfinityAndTheMeanForOneMaskedByTheLowestFloat) {
  for (const double masked : {-inf, double{std::numeric_limits<float>::lowest()}}) {
    test_case subject;
    const primitive_id result =
        subject.add(gemm{}, {add_masked_weights(subject, masked), subject.input({2, 2, 90, 8})});
    EXPECT_EQ(std::isnan(subject.expected(result).reals().back()), masked == -inf);
    expect_one_kernel(subject, {.also_as_gpu = true});
  }
}

TEST(Attention, GivesZerosForAMaskedRowBehindAGuardAgainstNan) {
  test_case subject;
  const primitive_id weights = add_masked_weights(subject, -inf);
  const primitive_id guarded = subject.add(
      clinfer::select{}, {subject.add(activation_func::is_nan, weights), scalar(subject, 0), weights});
  const primitive_id result = subject.add(gemm{}, {guarded, subject.input({2, 2, 90, 8})});
  EXPECT_EQ(subject.expected(result).reals().back(), 0);
  expect_one_kernel(subject);
}

TEST(Attention, GivesZerosForAQueryThatSeesNoKeyAndKeepsAnyOtherNan) {
  test_case subject;
  host_tensor mask(f32, {1, 1, 3, 90});
  for (std::int64_t key = 0; key < 90; ++key) mask.set_real(key, -inf);
  mask.set_real(mask.count() - 1, std::numeric_limits<double>::quiet_NaN());
  const primitive_id result =
      subject.add(attention{}, {subject.input({1, 2, 3, 8}), subject.input({1, 2, 90, 8}),
                                subject.input({1, 2, 90, 8}), subject.input(mask)});
  EXPECT_EQ(subject.expected(result).reals().front(), 0);
  EXPECT_TRUE(std::isnan(subject.expected(result).reals().back()));
  expect_one_kernel(subject, {.also_as_gpu = true});
}

// Each head's scores climb along the keys from another level: slowly, by leaps, and far from zero.
TEST(Attention, FollowsScoresThatRise) {
  constexpr std::int64_t keys = 400;
  const std::vector<std::pair<double, double>> lines{{0, 0.03}, {-90, 0.7}, {-700, 0.02}, {170, 0.05}};
  host_tensor bias(f32, {4, 1, keys});
  for (std::int64_t place = 0; place < bias.count(); ++place) {
    const auto [level, slope] = lines[static_cast<std::size_t>(place / keys)];
    bias.set_real(place, level + slope * static_cast<double>(place % keys));
  }
  test_case subject;
  subject.add(attention{}, {subject.input({4, 20, 16}), subject.input({4, keys, 16}),
                            subject.input({4, keys, 16}), subject.input(bias)});
  expect_one_kernel(subject, {.precisions = {f16}});
}

// A window about the diagonal, and one far key for one query. Another query is all padding.
TEST(Attention, SkipsTheKeysThatALongStoredMaskHides) {
  constexpr std::int64_t length = 1030;
  host_tensor mask(f32, {length, length});
  for (std::int64_t place = 0; place < mask.count(); ++place) {
    const std::int64_t query = place / length;
    const std::int64_t key = place % length;
    const bool is_seen = query != 700 && (std::abs(query - key) <= 9 || (query == 300 && key == length - 1));
    mask.set_real(place, is_seen ? 0 : std::numeric_limits<float>::lowest());
  }
  test_case subject;
  subject.add(attention{}, {subject.input({4, length, 8}), subject.input({4, length, 8}),
                            subject.input({4, length, 8}), subject.input(mask)});
  for (const variant& way : variants_of(subject, {.precisions = {f16}})) {
    if (way.caps().is_cpu() || !way.options.matrix_core.empty()) continue;
    outcome result{way, {}};
    EXPECT_TRUE(runs_right(subject, way, two_products, &result.plan));
    if (result.kernels().back() != "attention portable") {
      EXPECT_THAT(result.kernels(), testing::Contains("attention survey"));
    }
  }
  const step work = schedule_of(subject, target_of(hopper(), f16)).steps.back();
  EXPECT_EQ(kernels::lower(work, selector_of(hopper(), f16)).launches.front().name, "attention survey");
}

TEST(Attention, IsNotFusedIfItsWeightsAreWanted) {
  test_case subject;
  const primitive_id weights = subject.add(softmax{}, {add_scores(subject, {1, 2, 9, 8}, {1, 2, 11, 8})});
  subject.output(weights);
  subject.output(subject.add(gemm{}, {weights, subject.input({1, 2, 11, 8})}));
  for (const outcome& result : check(subject, {.allowed = two_products})) {
    EXPECT_THAT(result.kernels(), Each(Not(StartsWith("attention"))));
  }
}

TEST(Attention, OclgrindSeesNoRaceInATeam) {
  test_case subject;
  const primitive_id scores = add_scores(subject, {1, 1, 17, 3}, {1, 1, 19, 3});
  subject.add(gemm{}, {subject.add(softmax{}, {scores}), subject.input({1, 1, 19, 2})});
  expect_one_kernel(subject, {.precisions = {f32}, .also_as_gpu = true});
}

constexpr float lowest = std::numeric_limits<float>::lowest();

// The primitive over a batch of two. Keys and values lie as state does, with their axis outermost.
struct decoding {
  std::string name{};
  attention rule{.causal = true, .follows_past = true};
  std::int64_t queries = 1;
  std::int64_t keys = 150;
  std::int64_t depth = 16;
  std::int64_t heads = 4;
  std::int64_t shared_heads = 2;
  std::vector<double> lengths{};
  std::int64_t padding = 0;  // The first item's first keys, which a mask hides.
  data_types mask_type = f32;
  data_types past_type = f16;

  test_case make() const {
    test_case subject;
    std::vector inputs{subject.input(subject.random(f32, {2, heads, queries, depth}, -2, 2)), past(subject),
                       past(subject)};
    if (!lengths.empty()) inputs.push_back(subject.input(of(i64, {2, 1}, lengths)));
    if (padding != 0) inputs.push_back(subject.input(mask()));
    attention given = rule;
    given.has_lengths = !lengths.empty();
    const primitive_id by_query = subject.add(permute{{0, 2, 1, 3}}, {subject.add(given, inputs)});
    subject.add(reshape{{0, 0, -1}}, {by_query});
    return subject;
  }

  primitive_id past(test_case& subject) const {
    host_tensor values = subject.random(past_type, {keys, 2, shared_heads, depth});
    for (std::int64_t place = 0; !lengths.empty() && place < values.count(); ++place) {
      const std::int64_t line = place / (shared_heads * depth);
      const std::int64_t key = line / 2;
      if (static_cast<double>(key) >= lengths[static_cast<std::size_t>(line % 2)])
        values.set_real(place, nan);
    }
    return subject.add(permute{{1, 2, 0, 3}}, {subject.input(values)});
  }

  host_tensor mask() const {
    host_tensor values(mask_type, {2, 1, 1, keys});
    for (std::int64_t key = 0; key < values.count(); ++key) {
      const double bias = key < padding ? lowest : 0;
      values.set_real(key, mask_type == boolean ? static_cast<double>(key >= padding) : bias);
    }
    return values;
  }
};

void PrintTo(const decoding& given, std::ostream* stream) {
  *stream << given.name;
}

const attention exported{.causal = true, .follows_past = true, .unseen_bias = lowest};
const attention capped_window{.scale = 3, .causal = true, .soft_cap = 4, .follows_past = true, .window = 40};

using Decoding = testing::TestWithParam<decoding>;

TEST_P(Decoding, IsOneStep) {
  expect_one_kernel(GetParam().make(), {.also_as_gpu = true});
}

INSTANTIATE_TEST_SUITE_P(
    Prompt, Decoding,
    testing::Values(
        decoding{.name = "AfterAPast", .queries = 140, .keys = 171, .depth = 24},
        decoding{
            .name = "CappedWindow", .rule = capped_window, .queries = 140, .keys = 200, .lengths = {200, 7}},
        decoding{.name = "Padded", .rule = exported, .queries = 150, .padding = 70},
        decoding{.name = "PaddedWindow",
                 .rule = {.causal = true, .window = 9, .unseen_bias = lowest},
                 .queries = 150,
                 .padding = 135},
        decoding{.name = "MildBias",
                 .rule = {.causal = true, .causal_offset = -3, .unseen_bias = -2},
                 .queries = 20},
        decoding{.name = "Wide",
                 .queries = 20,
                 .keys = 70,
                 .depth = 256,
                 .heads = 2,
                 .padding = 55,
                 .mask_type = boolean}),
    testing::PrintToStringParamName());

INSTANTIATE_TEST_SUITE_P(
    Token, Decoding,
    testing::Values(
        decoding{.name = "LongPast", .keys = 1300, .depth = 64, .heads = 3, .shared_heads = 1},
        decoding{
            .name = "CappedWindow", .rule = capped_window, .keys = 300, .depth = 128, .lengths = {290, 0}},
        decoding{.name = "PaddedFloats", .rule = exported, .depth = 40, .padding = 140, .past_type = f32},
        decoding{.name = "Several",
                 .queries = 11,
                 .heads = 6,
                 .lengths = {9, 133},
                 .padding = 4,
                 .mask_type = boolean},
        decoding{.name = "OddDepth", .rule = {}, .queries = 2, .depth = 7, .shared_heads = 4}),
    testing::PrintToStringParamName());

// On a CPU device only the last, as it builds slowly.
TEST(Decoder, RunsRightOnEveryCandidate) {
  for (const decoding& each :
       {decoding{.keys = 700, .depth = 64, .lengths = {650, 300}},
        decoding{.rule = exported, .queries = 270, .keys = 290, .depth = 128, .heads = 2, .padding = 30},
        decoding{.rule = capped_window,
                 .queries = 330,
                 .keys = 400,
                 .depth = 40,
                 .heads = 2,
                 .lengths = {400, 7}}}) {
    const test_case subject = each.make();
    for (variant way : variants_of(subject, {.precisions = {f16}})) {
      if (!way.options.matrix_core.empty()) continue;
      const bool takes_all = way.device.get_info().type != device_type::cpu;
      std::size_t count = 1;
      for (std::size_t from_end = 0; from_end < count; ++from_end) {
        way.hooks.choose = [&](const step& work, std::span<const kernels::candidate> all) -> std::size_t {
          if (!work.attention) return 0;
          if (takes_all) count = all.size();
          return all.size() - 1 - from_end;
        };
        EXPECT_TRUE(runs_right(subject, way, two_products)) << "candidate " << from_end << " from the end";
      }
    }
  }
}

// The simulated AMD GPU has twins of Intel's instructions too.
TEST(Decoder, PromptsUseTheMatrixUnitsOfAmdAndIntel) {
  const engine& device = engines().front();
  if (!is_simulated(device.get_info()) || device.get_info().id.starts_with("cuda"))
    GTEST_SKIP() << "it needs the simulated AMD GPU";
  const test_case subject =
      decoding{.rule = exported, .queries = 70, .keys = 90, .depth = 72, .heads = 2, .padding = 30}.make();
  for (const char* gpu : {"MI250", "RX7900", "RX9070", "ArcA770", "Max1100"}) {
    outcome result{{device, {.precision = f16}, {.skips_self_checks = true, .device = profile_named(gpu)}},
                   {}};
    EXPECT_TRUE(runs_right(subject, result.way, two_products, &result.plan)) << gpu;
    EXPECT_EQ(result.kernels().back(), "attention " + profile_named(gpu).info.matrix_cores.front());
  }
}

// One query over keys whose number alone is symbolic.
TEST(Decoder, OnePlanServesEveryPastInPlace) {
  topology model;
  model.input("queries", layout(f32, format::bfyx, {1, 4, 1, 16}));
  model.input("past", {f32, {"keys", 1, 2, 16}});
  model.add("keys", permute{{1, 2, 0, 3}}, {"past"});
  const attention rule{.causal = true, .follows_past = true};
  model.add("result", rule, {"queries", "keys", "keys"});
  for (const engine& device : engines()) {
    network run(program(device, model, {.precision = f16}));
    for (const std::int64_t keys : {2, 3, 129, 2100, 64}) {
      test_case subject;
      const primitive_id queries = subject.input({1, 4, 1, 16});
      const primitive_id past = subject.input({keys, 1, 2, 16});
      const primitive_id by_head = subject.add(permute{{1, 2, 0, 3}}, {past});
      const primitive_id result = subject.add(rule, {queries, by_head, by_head});
      run.set_input_data("queries", subject.input_memory().at(queries));
      run.set_input_data("past", subject.input_memory().at(past));
      EXPECT_TRUE(
          is_close(to_host_tensor(run.execute().at("result").get_memory()), subject.expected(result), f16));
      for (const step_info& launch : runner_of(run).present->info.steps)
        EXPECT_EQ(launch.shape.count(), 64) << launch.kernel;
    }
    EXPECT_THAT(runner_of(run).source.plans.all(), SizeIs(1));
  }
}

TEST(Decoder, PromptsRunRightAtAnyShape) {
  const test_case subject = decoding{.rule = exported, .queries = 30, .keys = 50, .padding = 25}.make();
  for (const variant& way : variants_of(subject, {}))
    EXPECT_TRUE(runs_right_at_any_shape(subject, way, two_products));
}

TEST(Attention, TakesInItsFactorsAndTheMakingOfItsMask) {
  test_case subject;
  const primitive_id queries =
      subject.add(eltwise_mode::prod, {subject.input({2, 4, 3, 8}), scalar(subject, 3)});
  const primitive_id mask =
      subject.add(eltwise_mode::sum, {subject.input({4, 3, 9}), subject.input({2, 1, 1, 9})});
  subject.add(attention{}, {queries, subject.input({2, 2, 9, 8}), subject.input({1, 9, 8}), mask});
  expect_one_kernel(subject);
}

// A transformer layer, spelled out as exporters write it.
class encoder_layer {
 public:
  static constexpr std::int64_t width = 32;

  explicit encoder_layer(test_case& subject) : subject_(subject) {}

  primitive_id operator()(const primitive_id& x) {
    const primitive_id attended = norm(binary(eltwise_mode::sum, attend(x), x));
    return norm(binary(eltwise_mode::sum, linear(gelu(linear(attended, width, 48)), 48, width), attended));
  }

 private:
  primitive_id binary(eltwise_mode mode, const primitive_id& left, const primitive_id& right) {
    return subject_.add(mode, {left, right});
  }

  primitive_id linear(const primitive_id& x, std::int64_t inputs, std::int64_t outputs) {
    const primitive_id weights = subject_.constant(subject_.random(f32, {inputs, outputs}, -0.3, 0.3));
    return binary(eltwise_mode::sum, subject_.constant({outputs}), subject_.add(gemm{}, {x, weights}));
  }

  primitive_id heads(const primitive_id& x, const permute& order) {
    return subject_.add(order, {subject_.add(reshape{{0, 0, 2, -1}}, {linear(x, width, width)})});
  }

  primitive_id attend(const primitive_id& x) {
    const primitive_id queries = binary(eltwise_mode::prod, heads(x, {{0, 2, 1, 3}}), scalar(subject_, 0.25));
    const primitive_id weights =
        subject_.add(softmax{}, {subject_.add(gemm{}, {queries, heads(x, {{0, 2, 3, 1}})})});
    const primitive_id sums = subject_.add(gemm{}, {weights, heads(x, {{0, 2, 1, 3}})});
    // The projection sees a matrix, so a reshape parts it from the residual.
    const primitive_id rows =
        subject_.add(reshape{{-1, width}}, {subject_.add(permute{{0, 2, 1, 3}}, {sums})});
    return subject_.add(reshape{{2, -1, width}}, {linear(rows, width, width)});
  }

  primitive_id gelu(const primitive_id& x) {
    const primitive_id curve = subject_.add(
        activation_func::erf, binary(eltwise_mode::div, x, scalar(subject_, std::numbers::sqrt2)));
    const primitive_id gate = binary(eltwise_mode::sum, curve, scalar(subject_, 1));
    return binary(eltwise_mode::prod, binary(eltwise_mode::prod, x, gate), scalar(subject_, 0.5));
  }

  primitive_id norm(const primitive_id& x) {
    const reduce mean{reduce_mode::mean, {-1}};
    const primitive_id centred = binary(eltwise_mode::sub, x, subject_.add(mean, {x}));
    const primitive_id variance =
        subject_.add(mean, {binary(eltwise_mode::pow, centred, scalar(subject_, 2))});
    const primitive_id deviation =
        subject_.add(activation_func::sqrt, binary(eltwise_mode::sum, variance, scalar(subject_, 1e-12)));
    const primitive_id scaled =
        binary(eltwise_mode::prod, binary(eltwise_mode::div, centred, deviation), subject_.constant({width}));
    return binary(eltwise_mode::sum, scaled, subject_.constant({width}));
  }

  test_case& subject_;
};

TEST(Transformer, ALayerTakesSevenLaunches) {
  test_case subject;
  encoder_layer{subject}(subject.input({2, 13, encoder_layer::width}));
  for (const outcome& result : check(subject, {.allowed = {.layers = 7}})) {
    const std::vector<std::string> names = without_copies(result);
    const bool has_pair = std::ranges::any_of(
        names, [](const std::string& name) { return name.find(" + ") != std::string::npos; });
    EXPECT_THAT(names, SizeIs(has_pair ? 6 : 7)) << result.way.to_string();
  }
}

// A sum with a bias in f32 widens halves, and a product without one does not.
TEST(Transformer, ProjectionsWithAndWithoutABiasAreOneProduct) {
  for (const data_types type : {f32, f16}) {
    test_case subject;
    const primitive_id tokens = subject.input(subject.random(type, {5, 16}));
    const primitive_id plain = subject.add(gemm{}, {tokens, subject.weights({16, 8})});
    const primitive_id biased =
        subject.add(eltwise_mode::sum,
                    {subject.add(gemm{}, {tokens, subject.weights({16, 8})}), subject.constant(tensor{8})});
    for (const primitive_id& heads : {plain, biased}) subject.add(reshape{{5, 2, 4}}, {heads});
    const std::vector<step> steps = schedule_of(subject, target_of(plain_gpu(), f32)).steps;
    EXPECT_EQ(std::ranges::count_if(steps, [](const step& each) { return each.anchor.has_value(); }), 1);
    EXPECT_EQ(steps.end()[-2].result.type, type);
    EXPECT_EQ(steps.back().result.type, f32);
    if (type == f32) check(subject, {.precisions = {f32}});
  }
}

TEST(Transformer, ViewsDoNotPartAProductFromItsEpilogue) {
  test_case subject;
  const primitive_id product = subject.add(gemm{}, {subject.input({15, 8}), subject.constant({8, 6})});
  const primitive_id image = subject.add(permute{{2, 0, 1}}, {subject.add(reshape{{3, 5, 6}}, {product})});
  const primitive_id shifted = subject.add(eltwise_mode::sub, {subject.constant({6, 1, 1}), image});
  const primitive_id gated =
      subject.add(eltwise_mode::prod, {shifted, subject.add(activation_func::tanh, shifted)});
  subject.add(eltwise_mode::sum, {gated, subject.input({6, 3, 5})});
  for (const outcome& result : check(subject, {.precisions = {f32}}))
    EXPECT_THAT(result.kernels(), SizeIs(1));
}

}  // namespace
}  // namespace clinfer::test
