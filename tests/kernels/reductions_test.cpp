// Pooling, reductions and what is composed of them.
#include <array>

#include "support/any_shape.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using enum pooling_mode;
using testing::Contains;
using testing::SizeIs;
using testing::StartsWith;

// Precision changes nothing where no product is.
const check_options one_way{.precisions = {f32}};

TEST(Pooling, EveryModeWithPaddingAndCeilMode) {
  test_case net;
  const auto image = net.input({2, 19, 10, 7}, format::byxf);
  for (const pooling_mode mode : {max, average, average_no_padding}) {
    net.add(pooling{.mode = mode,
                    .size = {3, 3},
                    .stride = {2, 2},
                    .pad = {1, 0},
                    .pad_end = {1, 1},
                    .ceil_mode = true},
            {image});
  }
  check(net, both_ways);
}

TEST(Pooling, DilatedOverBlocks) {
  test_case net(f16);
  net.add(pooling{.size = {2, 3}, .dilation = {3, 2}, .auto_pad = auto_pad_mode::same_lower},
          {net.input({1, 32, 7, 9}, format::b_fs_yx_fsv16)});
  check(net, {.precisions = {f16}});
}

TEST(Pooling, WideWindowsTakeSeveralRunsOfTaps) {
  test_case net;
  net.add(pooling{.size = {3, 13}, .pad = {1, 6}}, {net.input({1, 8, 4, 15}, format::byxf)});
  check(net, {.precisions = {f32}, .also_as_gpu = true});
}

TEST(Pooling, OneAndThreeAxes) {
  test_case net;
  net.add(pooling{.mode = average, .size = {4}, .pad = {2}}, {net.input({2, 3, 23})});
  net.add(pooling{.size = {2, 3, 2}, .stride = {1, 2, 2}, .pad = {1, 1, 0}}, {net.input({1, 4, 3, 6, 5})});
  check(net, one_way);
}

TEST(Pooling, KeepsNanAndKnowsWindowsOfNothingButPadding) {
  test_case net;
  host_tensor values = net.random(f32, {1, 3, 4, 5});
  values.set_real(7, nan);
  values.set_real(31, -inf);
  const auto image = net.input(values);
  for (const pooling_mode mode : {max, average_no_padding}) {
    net.add(pooling{.mode = mode, .size = {2, 2}, .pad = {2, 1}}, {image});
  }
  check(net, one_way);
}

TEST(Pooling, GlobalIsOneLaunch) {
  test_case net;
  net.add(pooling{.mode = average}, {net.input({2, 40, 7, 5}, format::byxf)});
  for (const outcome& each : check(net, both_ways)) EXPECT_THAT(each.kernels(), SizeIs(1));
}

TEST(Reduce, EachArrangementOfAxes) {
  test_case net;
  const auto values = net.input({5, 7, 19});
  for (const std::vector<std::int64_t>& axes : {std::vector<std::int64_t>{0}, {1}, {2}, {0, 2}, {0, 1}, {}}) {
    net.add(reduce{reduce_mode::sum, axes, false}, {values});
  }
  check(net, both_ways);
}

TEST(Reduce, EachModeKeepsNan) {
  test_case net;
  host_tensor values = net.random(f32, {6, 21}, 0.5, 1.5);
  values.set_real(20, nan);
  values.set_real(21, inf);
  values.set_real(50, -inf);
  const auto rows = net.input(values);
  for (const reduce_mode mode :
       {reduce_mode::product, reduce_mode::max, reduce_mode::min, reduce_mode::mean}) {
    net.add(reduce{mode, {1}}, {rows});
  }
  check(net, one_way);
}

TEST(Reduce, OverPartOfABlock) {
  test_case net;
  const auto image = net.input({2, 21, 3, 5}, format::b_fs_yx_fsv16);
  net.add(reduce{reduce_mode::max, {1}}, {image});
  net.add(reduce{reduce_mode::mean, {0, 3}}, {image});
  check(net, one_way);
}

TEST(Reduce, CutsLongLinesIntoParts) {
  test_case net;
  net.add(reduce{reduce_mode::sum, {1}}, {net.input(net.random(f32, {2, 300007}, 0, 1))});
  net.add(reduce{reduce_mode::max, {0}}, {net.input({20011, 3})});
  for (const outcome& each : check(net, both_ways))
    EXPECT_THAT(each.kernels(), Contains(StartsWith("reduce join")));
}

TEST(Reduce, IntegersAreExact) {
  test_case net;
  net.add(reduce{reduce_mode::sum, {1}}, {net.input(net.random(i64, {3, 37}, -1e17, 1e17))});
  net.add(reduce{reduce_mode::mean, {0}}, {net.input(net.random(i32, {37, 3}, -1e6, 1e6))});
  net.add(reduce{reduce_mode::product, {1}}, {net.input(net.random(i8, {3, 5}, -9, 9))});
  net.add(reduce{reduce_mode::min, {1}}, {net.input(net.random(boolean, {9, 2}, 0.2, 1))});
  check(net, one_way);
}

TEST(Reduce, SumsHalvesPastTheirRange) {
  test_case net;
  net.add(reduce{reduce_mode::mean, {1}}, {net.input(net.random(f16, {3, 1001}, 100, 1000))});
  check(net, {.precisions = {f16}, .also_as_gpu = true, .also_unoptimised = true});
}

TEST(Reduce, SumsSquaresOfAProductThatHalvesCouldNotHold) {
  test_case net;
  const primitive_id product = net.add(
      gemm{}, {net.input(net.random(f32, {5, 16}, 20, 40)), net.constant(net.random(f32, {16, 24}, 1, 2))});
  net.add(reduce{reduce_mode::sum, {1}}, {net.add(activation_func::square, product)});
  check(net, {.precisions = {f16}});
}

TEST(Softmax, OfShortAndLongRowsIsOneLaunchEach) {
  test_case net;
  net.add(softmax{}, {net.input(net.random(f32, {7, 37}, -5, 5))});
  net.add(softmax{}, {net.input(net.random(f32, {2, 20011}, 995, 1000))});
  for (const outcome& each : check(net, both_ways)) EXPECT_THAT(each.kernels(), SizeIs(2));
}

TEST(Softmax, AcrossRowsAndAsALogarithm) {
  test_case net;
  host_tensor values = net.random(f32, {2, 11, 3, 5}, -50, 50);
  values.set_real(4, -inf);
  net.add(softmax{.axis = 1, .logarithm = true}, {net.input(values)});
  check(net, both_ways);
}

TEST(Oclgrind, TeamsOfAReduction) {
  test_case net;
  net.add(softmax{}, {net.input({3, 150})});
  net.add(reduce{reduce_mode::max, {0}}, {net.input({2100, 3})});
  net.add(pooling{.size = {3, 3}, .pad = {1, 1}}, {net.input({1, 5, 4, 3}, format::byxf)});
  check(net, both_ways);
}

// 41 * (1 / 41) is just under 1.
TEST(Reductions, ANormDividesExactlyWhereThatShows) {
  test_case net(f16);
  const auto rows = net.input(of(f16, {2, 3}, {41, 0, 0, 0, 47, 0}));
  const auto squares = net.add(reduce{reduce_mode::sum, {1}}, {net.add(activation_func::square, rows)});
  net.add(activation_func::floor,
          net.add(eltwise_mode::div, {rows, net.add(activation_func::sqrt, squares)}));
  check(net, once);
}

TEST(Reductions, ASumOfSquaresKeepsItsBitsOnceItsLinesAreKnownToBeWholePacks) {
  test_case net;
  net.add(reduce{reduce_mode::sum_square, {1}}, {net.input({64, 1401})});
  const auto with_length = [&](std::int64_t length) {
    return resized(net, [&](std::int64_t size) { return size == 1401 ? length : size; });
  };
  for (const variant& way : variants_of(net, one_way))
    EXPECT_TRUE(runs_right_in_turn(std::array{with_length(1405), with_length(2800)}, way, {}, true));
}

}  // namespace
}  // namespace clinfer::test
