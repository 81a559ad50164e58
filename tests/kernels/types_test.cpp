// The rarer element types, through the kernels that are not element-wise.
#include <array>

#include "core/throws.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

// Over the type's whole range, with all digits in use.
host_tensor any_bits(test_case& net, data_types type, const tensor& shape) {
  const auto width = static_cast<std::int64_t>(data_type_traits::size_of(type));
  host_tensor values(type, shape);
  std::ranges::copy(net.random(u8, {shape.count() * width}, 0, 255).bytes(), values.bytes().begin());
  return values;
}

using Types = testing::TestWithParam<data_types>;

TEST_P(Types, AreReducedSortedGatheredAndScattered) {
  const data_types type = GetParam();
  test_case net(type);
  const bool is_float = data_type_traits::is_floating_point(type);
  const auto data = is_float ? net.input({5, 300}) : net.input(any_bits(net, type, {5, 300}));
  const auto indices = net.input(net.random(i32, {5, 300}, -300, 299));
  net.add(reduce{reduce_mode::sum, {1}}, {data});
  net.add(reduce{reduce_mode::max, {0}}, {data});
  net.add(top_k{.k = 9}, {data});
  net.add(cumulative_sum{.axis = 1}, {data});
  net.add(gather_elements{1}, {data, indices});
  net.add(scatter{1, scatter_mode::min}, {data, indices, data});
  check(net, type == f64 ? both_ways : once);
}

INSTANTIATE_TEST_SUITE_P(, Types, testing::Values(bf16, i16, u32, u64, f64),
                         [](const auto& each) { return std::string(data_type_traits::name(each.param)); });

TEST(Doubles, KeepTheirDigitsInProductsAndNorms) {
  test_case net(f64);
  const auto sums = net.add(gemm{}, {net.input({7, 33}), net.constant({33, 5}), net.constant(tensor{5})});
  net.output(sums);
  net.output(net.add(softmax{}, {sums}));
  net.output(net.add(layer_norm{}, {sums}));
  check(net, both_ways);
}

TEST(Doubles, MayFollowAProductOfFloats) {
  test_case net;
  const auto whole = [&](const tensor& shape) { return net.random(i32, shape, -9, 9).converted(f32); };
  const auto sums = net.add(gemm{}, {net.input(whole({7, 33})), net.constant(whole({33, 5}))});
  net.add(eltwise_mode::div, {net.add(reorder{f64}, {sums}), net.constant(host_tensor::scalar(f64, 0.7))});
  check(net, once);
}

variant without_doubles() {
  device_caps device = plain_gpu();
  device.has_doubles = false;
  return {engines().front(), {}, {.device = device}};
}

TEST(Doubles, AreExactInConstantsOnADeviceWithoutThem) {
  if (!variant{engines().front()}.caps().is_cpu()) GTEST_SKIP() << "only a CPU device stands in for another";
  test_case net;
  const auto small = net.add(eltwise_mode::sub, {net.constant(of(f64, {3}, {1e15 + 1, 1e15 + 2, 1e15 + 3})),
                                                 net.constant(host_tensor::scalar(f64, 1e15))});
  net.add(reorder{f32}, {net.add(gather{}, {small, net.input(of(i32, {2}, {2, 0}))})});
  EXPECT_TRUE(runs_right(net, without_doubles()));
}

TEST(Doubles, AreOtherwiseRefusedThere) {
  test_case net(f64);
  net.add(activation_func::exp, net.input(tensor{3}));
  const testing::AssertionResult verdict = runs_right(net, without_doubles());
  EXPECT_FALSE(verdict);
  EXPECT_THAT(verdict.message(), testing::HasSubstr("f64, which this device lacks"));
}

TEST(Bfloats, GoThroughAProduct) {
  test_case net(bf16);
  net.add(activation_func::relu, net.add(gemm{}, {net.input({7, 32}), net.constant({32, 16})}));
  check(net, {.allowed = {2}});
}

TEST(Quantize, RoundsToSixteenBitsAndBack) {
  test_case net;
  const auto data = net.input(of(f32, {9}, {0.25, 0.75, -0.25, 1e9, -1e9, 16383.25, inf, -300, 40000}));
  const auto scale = net.constant(host_tensor::scalar(f32, 0.5));
  for (const data_types type : {i16, u16}) {
    const auto zero = net.constant(host_tensor::scalar(type, 1000));
    const auto levels = net.add(quantize{.data_type = type}, {data, scale, zero});
    net.output(levels);
    net.output(net.add(dequantize{}, {levels, scale, zero}));
  }
  check(net, once);
}

TEST(BitCast, KeepsEveryBitUnderBothPrecisions) {
  for (const auto& [integers, floats] : {std::pair{u16, f16}, {i16, bf16}, {i32, f32}, {u64, f64}}) {
    test_case net;
    const auto there = net.add(bit_cast{floats}, {net.input(any_bits(net, integers, {3, 700}))});
    net.add(bit_cast{integers}, {there});
    check(net, {.precisions = {f16}});
  }
  test_case net;
  net.add(bit_cast{u16}, {net.add(activation_func::negative, net.input(net.random(bf16, {40})))});
  check(net, once);
}

const check_options in_bfloats{.precisions = {bf16}, .also_as_gpu = true, .allowed = {.layers = 3}};

void expect_products_in_bfloats(const test_case& net) {
  for (const outcome& result : check(net, in_bfloats)) {
    EXPECT_THAT(result.plan.steps, testing::Contains(testing::Field(&step_info::compute_type, bf16)));
    EXPECT_THAT(result.plan.notes, testing::Not(testing::Contains(testing::HasSubstr("self-check"))));
  }
}

TEST(BfloatPrecision, ConvolvesValuesBeyondF16) {
  test_case net;
  const convolution padded{.pad = {1, 1}};
  const auto first =
      net.add(padded, {net.input(net.random(f32, {1, 3, 12, 12}, -1e7, 1e7)), net.weights({32, 3, 3, 3})});
  net.add(padded, {net.add(activation_func::relu, first), net.weights({16, 32, 3, 3})});
  expect_products_in_bfloats(net);
}

TEST(BfloatPrecision, ProjectsAndAttendsWithManyQueriesAndWithOne) {
  for (const std::int64_t queries : {40, 1}) {
    test_case net(bf16);
    const auto projected =
        net.add(gemm{.transpose_b = true}, {net.input({1, 2, queries, 48}), net.weights({32, 48})});
    net.add(attention{}, {projected, net.input({1, 2, 40, 32}), net.input({1, 2, 40, 32})});
    expect_products_in_bfloats(net);
  }
}

}  // namespace
}  // namespace clinfer::test
