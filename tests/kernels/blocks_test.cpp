// Weights in blocks, which kernels decode.
#include "support/blocks.hpp"

#include <array>

#include "support/any_shape.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using testing::Contains;

constexpr gemm by_rows{.transpose_b = true};

TEST(Blocks, ProductsDecodeEveryFormat) {
  test_case net;
  const auto multiply = [&](std::int64_t columns, std::int64_t depth, const block_format& form) {
    net.add(by_rows, {net.input({37, depth}), weights_in_blocks(net, columns, depth, form)});
  };
  multiply(96, 128, {});
  multiply(70, 75, {.bits = 2, .block = 16, .zero_points = u8});
  multiply(33, 200, {.bits = 8, .block = 64, .zero_points = f32});
  multiply(40, 43, {.block = 44, .zero_points = u8});
  check(net, {.also_as_gpu = true});
}

TEST(Blocks, ProductsOfFewRowsDecodeToo) {
  test_case net;
  const auto data = net.input({1, 1, 192});
  net.add(activation_func::relu,
          net.add(by_rows, {data, weights_in_blocks(net, 50, 192), net.constant({50})}));
  net.add(by_rows, {net.input({3, 75}), weights_in_blocks(net, 70, 75, {.bits = 2, .zero_points = f32})});
  check(net, {.also_as_gpu = true});
}

TEST(Blocks, ScalesMayBeHalvesOrTooSmallForThem) {
  test_case net;
  const auto data = net.input({40, 64});
  const auto halves = weights_in_blocks(net, 64, 64, {.scales = f16, .zero_points = f16});
  net.add(by_rows, {net.input(net.random(f16, {40, 64})), halves});
  const auto tiny = net.add(by_rows, {data, weights_in_blocks(net, 64, 64, {.bits = 8, .size = 0.01})});
  net.add(eltwise_mode::prod, {tiny, net.constant(of(f32, {}, {100}))});
  for (const outcome& result : check(net, {.precisions = {f16}})) {
    for (const step_info& launch : result.plan.steps) EXPECT_EQ(launch.compute_type, f16);
  }
}

TEST(Blocks, ATiedTableIsStoredOnceAndAsSmallAsItIs) {
  constexpr std::int64_t rows = 300;
  constexpr std::int64_t depth = 576;
  test_case net;
  const auto table = weights_in_blocks(net, rows, depth);
  const auto found = net.add(gather{}, {table, net.input(net.random(i64, {2, 10}, -rows, rows - 1))});
  net.output(found);
  net.output(net.add(gemm{}, {found, net.add(permute{{1, 0}}, {table})}));
  for (const outcome& result : check(net, {.also_as_gpu = true, .also_unoptimised = true, .allowed = {2}}))
    EXPECT_LT(result.plan.weight_bytes, 1.1 * rows * (depth / 2.0 + depth / 32.0 * 4));
}

TEST(Blocks, ATiedTableOfFloatsIsStoredOnce) {
  test_case net;
  const auto table = net.weights({520, 128});
  const auto found = net.add(embedding{}, {net.input(net.random(i32, {7}, 0, 519)), table});
  net.output(found);
  net.output(net.add(gemm{}, {found, net.add(permute{{1, 0}}, {table})}));
  for (const outcome& result : check(net, {.also_as_gpu = true, .allowed = {2}}))
    EXPECT_LT(result.plan.weight_bytes, 1.2 * 520 * 128 * (result.way.options.precision == f16 ? 2 : 4));
}

TEST(Blocks, OtherReadersGetFloats) {
  test_case net;
  const auto matrix = weights_in_blocks(net, 24, 64, {.zero_points = u8});
  const auto row = net.add(gather{}, {matrix, net.constant(of(i64, {}, {5}))});
  net.add(gemm{}, {net.input({3, 64}), row});
  net.add(gemm{}, {net.input({3, 24}), matrix});
  const auto scores = net.add(by_rows, {net.input({5, 64}), matrix});
  net.add(gemm{}, {net.add(softmax{}, {scores}), net.input({24, 16})});
  net.add(block_dequantize{4, 6, 10}, {net.input(net.random(u8, {2, 3, 6}, 0, 255)), net.input({2, 3, 2})});
  check(net, {.precisions = {f32}, .allowed = {2}});
}

// A vocabulary, with an epilogue whose operands must be cut alike.
test_case wide_product(std::int64_t columns) {
  constexpr std::int64_t rows = 20;
  test_case net;
  const auto product = net.add(by_rows, {net.input({rows, 256}), weights_in_blocks(net, columns, 256)});
  const auto found =
      net.add(gather{}, {weights_in_blocks(net, 3, columns), net.input(net.random(i64, {rows}, 0, 2))});
  net.add(eltwise_mode::sum, {product, found});
  return net;
}

TEST(Blocks, ManyColumnsAreDecodedInPieces) {
  for (const engine& device : engines()) {
    const variant native{device, {.precision = f16}};
    const bool is_cpu = native.caps().is_cpu();
    if (!is_cpu && native.caps().ptx_architecture < 75) continue;
    const variant way{device, native.options, {.choose = choosing({{"weights", "decoded"}})}};
    plan_info plan;
    const std::int64_t columns = is_cpu ? 2100 : 4096;
    EXPECT_TRUE(runs_right(wide_product(columns), way, {}, &plan));
    EXPECT_THAT(outcome(way, plan).kernels(), Contains("decode").Times(is_cpu ? 3 : 2));
  }
}

TEST(Blocks, AnyNumberOfRowsKeepsItsBitsWhenSpecialised) {
  test_case net;
  net.add(by_rows, {net.input({20, 128}), weights_in_blocks(net, 96, 128)});
  const auto with_rows = [&](std::int64_t rows) {
    return resized(net, [&](std::int64_t size) { return size == 20 ? rows : size; });
  };
  for (const engine& device : engines())
    EXPECT_TRUE(runs_right_in_turn(std::array{with_rows(20), with_rows(150)}, {device, {.precision = f16}},
                                   {}, true));
}

TEST(Blocks, ProjectionsIntoHeadsAreOneProduct) {
  test_case net;
  const auto data = net.input({5, 64});
  for (const std::int64_t heads : {4, 2, 2}) {
    const auto weights = weights_in_blocks(net, heads * 8, 64, {.zero_points = u8});
    net.add(reshape{{5, heads, 8}}, {net.add(by_rows, {data, weights})});
  }
  const schedule work = schedule_of(net, target_of(hopper(), f16));
  const auto multiplies = [](const step& each) { return each.anchor.has_value(); };
  ASSERT_EQ(std::ranges::count_if(work.steps, multiplies), 1);
  const step& product = *std::ranges::find_if(work.steps, multiplies);
  EXPECT_TRUE(product.anchor_inputs[1].encoding.has_value());
  EXPECT_EQ(product.anchor_inputs[1].type, f16);
  check(net, once);
}

}  // namespace
}  // namespace clinfer::test
