// Graphs of the kinds that an optimiser gets wrong.
#include <locale>

#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using enum activation_func;
using enum eltwise_mode;

const check_options exact{.precisions = {f32}};

primitive_id convolve(test_case& net, const primitive_id& input, std::int64_t outputs) {
  return net.add(convolution{.pad = {1, 1}},
                 {input, net.weights({outputs, net.expected(input).shape()[1], 3, 3})});
}

TEST(Harness, TellsWrongValuesFromRoundedOnes) {
  const auto floats = [](double last) { return of(f32, {3}, {nan, 1, last}); };
  EXPECT_TRUE(is_close(floats(1.001), floats(1), f16));
  EXPECT_FALSE(is_close(floats(1.001), floats(1), f32));
  EXPECT_FALSE(is_close(floats(1.00003), floats(1), f32));
  EXPECT_FALSE(is_close(floats(nan), floats(1)));
  EXPECT_FALSE(is_close(floats(1e38), floats(inf)));
  EXPECT_FALSE(is_close(of(i32, {2}, {1, 1000001}), of(i32, {2}, {1, 1000000})));
}

TEST(Graph, AnIntermediateIsAlsoAnOutput) {
  test_case net;
  const auto sums = convolve(net, net.input({1, 3, 5, 7}), 16);
  const auto active = net.add(relu, sums);
  for (const auto& id : {sums, active, convolve(net, active, 5)}) net.output(id);
  check(net, {.allowed = {.layers = 2}});
}

TEST(Graph, InputsConstantsAndTwinsAreOutputs) {
  test_case net;
  const auto values = net.input({1, 3, 5, 7}, format::byxf);
  for (const auto& id : {values, net.constant({2, 3}), net.add(exp, values), net.add(exp, values)})
    net.output(id);
  check(net, exact);
}

TEST(Graph, AnOperandHasASecondConsumer) {
  test_case net;
  const auto shared = convolve(net, net.input({1, 3, 5, 7}), 16);
  const auto residual = net.add(relu, net.add(sum, {convolve(net, shared, 16), shared}));
  net.add(prod, {convolve(net, residual, 16), shared});
  check(net, {.also_unoptimised = true, .allowed = {.layers = 3}});
}

// The convolution's padding must be zeros, not the neighbouring parts.
TEST(Graph, APartOfAConcatenationFeedsAPaddedConvolution) {
  for (const std::int64_t axis : {1, 3}) {
    test_case net;
    const auto part = convolve(net, net.input({2, 3, 5, 7}), 8);
    const auto joined =
        net.add(concatenation{axis}, {net.input({2, 8, 5, 7}), part, convolve(net, part, 8), part});
    convolve(net, joined, 4);
    check(net, {.also_as_gpu = axis == 1, .allowed = {.layers = 3}});
  }
}

TEST(Graph, FoldedScalesGiveTheSameResult) {
  test_case net;
  const auto features = [&] { return net.constant(net.random(f32, {6}, 0.5, 2)); };
  const auto sums =
      net.add(convolution{.groups = 2}, {net.input({2, 4, 5, 3}), net.weights({6, 2, 2, 2}), features()});
  const auto normal = net.add(batch_norm{0.1F}, {sums, features(), features(), features(), features()});
  net.add(prod, {net.constant({6, 1, 1}), normal});
  check(net, {.allowed = {.layers = 2}});
}

TEST(Graph, MasksSurviveHalfPrecision) {
  for (const double masked : {-inf, double{std::numeric_limits<float>::lowest()}}) {
    test_case net;
    const auto scores = net.add(gemm{}, {net.input({3, 8}), net.constant({8, 4})});
    // In f16 the lowest f32 would be -infinity, and the row that is masked whole would be NaN.
    const host_tensor mask =
        of(f32, {3, 4}, {0, masked, 0, masked, masked, masked, masked, masked, 0, 0, 0, 0});
    for (const auto& added : {net.constant(mask), net.input(mask)})
      net.add(softmax{}, {net.add(sum, {scores, added})});
    check(net, {.precisions = {f16}, .allowed = {.layers = 2}});
  }
}

TEST(Graph, TensorsMayHaveNoElements) {
  test_case net;
  const auto empty = net.input({3, 0});
  net.add(relu, empty);
  net.add(reduce{reduce_mode::max, {1}}, {empty});
  net.add(concatenation{1}, {empty, net.input({3, 2}), empty});
  net.add(gemm{}, {empty, net.constant({0, 4}), net.input(tensor{4})});
  net.add(reorder{.output_padding = padding({0, 1}, 5)}, {empty});
  convolve(net, net.input({0, 3, 4, 4}), 8);
  check(net, exact);
}

TEST(Graph, KernelsIgnoreTheLocale) {
  struct decimal_comma : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  test_case net;
  net.add(activation{linear, 1234.5F, -0.125F},
          {net.add(gemm{}, {net.input({2, 1500}), net.constant({1500, 3})})});
  const std::locale before = std::locale::global({std::locale(), new decimal_comma});
  check(net, exact);
  std::locale::global(before);
}

}  // namespace
}  // namespace clinfer::test
