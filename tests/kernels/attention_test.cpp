#include <cmath>
#include <limits>
#include <numbers>

#include "support/harness.hpp"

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
  if (result.way.options.precision == f16) std::erase(names, "map");
  return names;
}

void expect_one_kernel(const test_case& subject, check_options options = {}) {
  options.allowed = two_products;
  for (const outcome& result : check(subject, options)) {
    EXPECT_THAT(without_copies(result), ElementsAre(StartsWith("attention"))) << result.way.to_string();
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
                                         attention_sizes{33, 200, 80, 72}));

TEST(Attention, NeedsNoTeamsForManyHeads) {
  test_case subject;
  const primitive_id scores = add_scores(subject, {10, 14, 3, 4}, {10, 14, 18, 4});
  subject.add(gemm{}, {subject.add(softmax{}, {scores}), subject.input({10, 14, 18, 4})});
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
  const primitive_id scores = add_scores(subject, {1, 1, 5, 3}, {1, 1, 19, 3});
  subject.add(gemm{}, {subject.add(softmax{}, {scores}), subject.input({1, 1, 19, 2})});
  expect_one_kernel(subject, {.precisions = {f32}, .also_as_gpu = true});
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
    EXPECT_THAT(without_copies(result), SizeIs(7)) << result.way.to_string();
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
