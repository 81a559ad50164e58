// Lookups, scatters, the definitions over them, and generated tensors.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/harness.hpp"
#include "ops/philox.hpp"

namespace clinfer::ops {
namespace {

TEST(Take, BroadcastsIndicesAgainstTheOtherAxes) {
  const host_tensor data = counting({2, 3});
  EXPECT_TRUE(gives(take{{-1}}, {data, longs({2, -3})}, floats({2, 2}, {3, 1, 6, 4})));
  EXPECT_TRUE(gives(take{{1}}, {data, of(i32, {2, 1}, {2, 0})}, floats({2, 1}, {3, 4})));
  EXPECT_TRUE(gives(take{{1, 0}}, {data, longs({0, 2}), of(i32, {2, 1, 1}, {1, 0})},
                    floats({2, 1, 2}, {4, 6, 1, 3})));
  EXPECT_THAT([&] { expand_fully(take{{1}}, {data, longs({3})}, 1); }, throws("index 3 is out of range"));
  EXPECT_THAT(inferring(take{{0, 1}}, {{f32, {2, 3}}, {i32, {}}}), throws("2 axes, but 1 index"));
}

TEST(Gather, ReshapesNothingAfterTheLookup) {
  EXPECT_EQ(expand_fully(gather{1}, {counting({2, 3, 2}), counting({2, 1}, i32)}).steps,
            "reshape reshape take");
}

TEST(GatherElements, TakesOneForEachIndex) {
  EXPECT_TRUE(gives(gather_elements{0}, {counting({3, 3}), of(i64, {2, 2}, {1, 2, -1, 0})},
                    floats({2, 2}, {4, 8, 7, 2})));
  EXPECT_TRUE(gives(gather_elements{1}, {counting({3, 3}), of(i64, {1, 2}, {2, 0})}, floats({1, 2}, {3, 1})));
  EXPECT_THAT(inferring(gather_elements{0}, {{f32, {2, 1}}, {i32, {2, 2}}}), throws("reach beyond"));
}

TEST(GatherNd, TakesSlices) {
  const host_tensor data = counting({2, 2, 2});
  EXPECT_TRUE(gives(gather_nd{}, {data, of(i64, {2, 2}, {0, 1, 1, 0})}, floats({2, 2}, {3, 4, 5, 6})));
  EXPECT_TRUE(gives(gather_nd{}, {data, longs({1, 0, -1})}, floats({}, {6})));
  EXPECT_TRUE(gives(gather_nd{1}, {data, of(i64, {2, 1}, {1, 0})}, floats({2, 2}, {3, 4, 5, 6})));
  EXPECT_TRUE(gives(gather_nd{1}, {data, of(i64, {2, 1, 2, 1}, {1, 0, 0, 0})},
                    floats({2, 1, 2, 2}, {3, 4, 1, 2, 5, 6, 5, 6})));
}

TEST(Embedding, AddsItsBias) {
  EXPECT_TRUE(gives(embedding{}, {longs({2, 0}), counting({3, 2}), floats({2}, {10, 20})},
                    floats({2, 2}, {15, 26, 11, 22})));
}

TEST(Scatter, AppliesUpdatesInOrder) {
  using enum scatter_mode;
  const std::vector<std::pair<scatter_mode, double>> cases{
      {assign, 5}, {sum, 14}, {product, 70}, {max, 7}, {min, 2}};
  for (const data_types type : {f32, i32}) {
    for (const auto& [mode, expected] : cases) {
      EXPECT_TRUE(gives(scatter{-1, mode},
                        {counting({2, 3}, type), of(i64, {1, 2}, {1, -2}), of(type, {1, 2}, {7, 5})},
                        of(type, {2, 3}, {1, expected, 3, 4, 5, 6})));
    }
  }
  EXPECT_TRUE(gives(scatter{0, sum}, {booleans({1, 0}), longs({0, 1}), booleans({1, 1})}, booleans({1, 1})));
  EXPECT_TRUE(gives(scatter{}, {counting({2}), longs({}), floats({0}, {})}, counting({2})));
}

TEST(ScatterNd, UpdatesSlices) {
  const host_tensor data = counting({2, 2, 2});
  EXPECT_TRUE(gives(scatter_nd{scatter_mode::sum}, {data, of(i32, {2, 2}, {1, -2, -1, 0}), counting({2, 2})},
                    floats({2, 2, 2}, {1, 2, 3, 4, 9, 12, 7, 8})));
  const std::vector beyond{data, longs({0, 2}), counting({2})};
  EXPECT_THAT([&] { evaluate(scatter_nd{}, beyond); }, throws("index 2 is out of range"));
}

TEST(Border, ExtendsInEachMode) {
  using enum border_mode;
  const std::vector<std::pair<border_mode, std::vector<double>>> cases{{constant, {9, 9, 9, 9, 1, 2, 3, 9}},
                                                                       {edge, {1, 1, 1, 1, 1, 2, 3, 3}},
                                                                       {mirror, {3, 3, 2, 1, 1, 2, 3, 3}},
                                                                       {mirror_101, {1, 2, 3, 2, 1, 2, 3, 2}},
                                                                       {wrap, {3, 1, 2, 3, 1, 2, 3, 1}}};
  for (const auto& [mode, expected] : cases)
    EXPECT_TRUE(gives(border{mode, {4, 1}, 9}, {counting({3})}, floats({8}, expected)));
  EXPECT_TRUE(gives(border{wrap, {-1, 2}, 0, {-1}}, {counting({1, 3})}, floats({1, 4}, {2, 3, 2, 3})));
  EXPECT_TRUE(gives(border{constant, {1, 0, 0, -1}}, {counting({1, 3})}, floats({2, 2}, {0, 0, 1, 2})));
  EXPECT_TRUE(gives(border{constant, {1, 1}, 7}, {floats({0}, {})}, floats({2}, {7, 7})));
  EXPECT_THAT(inferring(border{edge, {1, 1}}, {{f32, {0}}}), throws("no elements"));
  EXPECT_THAT(inferring(border{edge, {-2, -2}}, {{f32, {3}}}), throws("remove more"));
}

TEST(Bind, TakesNumbersAndSkipsEmptyInputs) {
  const std::vector pads{longs({1, 2}), floats({}, {0.5}), longs({})};
  EXPECT_EQ(ops::bind(border{.axes = {1}}, pads),
            primitive(border{.pads = {1, 2}, .value = 0.5, .axes = {1}}));
  const std::vector bounds{of(i32, {}, {10}), of(i32, {}, {4}), of(i32, {}, {-3})};
  EXPECT_EQ(ops::bind(range{}, bounds), primitive(range{10, 4, -3, i32}));
  const std::vector inexact{longs({highest})};
  EXPECT_THAT([&] { ops::bind(range{}, inexact); }, throws<unsupported>("magnitudes up to"));
}

TEST(Tile, RepeatsTheWhole) {
  EXPECT_TRUE(gives(tile{{2, 2}}, {counting({1, 2})}, floats({2, 4}, {1, 2, 1, 2, 1, 2, 1, 2})));
  EXPECT_TRUE(gives(tile{{0}}, {counting({2})}, floats({0}, {})));
  EXPECT_THAT(inferring(tile{{std::int64_t{1} << 40}}, {{f32, {2}}}), throws<unsupported>("a table of"));
}

TEST(Split, GivesOnePart) {
  EXPECT_TRUE(gives(split{0, 2, 3}, {counting({7})}, floats({1}, {7})));
  EXPECT_TRUE(gives(split{.axis = 0, .part = 1, .sizes = {1, 2, 4}}, {counting({7})}, floats({2}, {2, 3})));
  EXPECT_THAT(inferring(split{.axis = 0, .sizes = {1, 2}}, {{f32, {7}}}), throws("add up to 3"));
}

TEST(DepthToSpace, IsUndoneBySpaceToDepth) {
  const host_tensor deep = counting({1, 8, 1, 1});
  const std::vector<std::pair<block_order, std::vector<double>>> cases{
      {block_order::blocks_first, {1, 3, 5, 7, 2, 4, 6, 8}},
      {block_order::features_first, {1, 2, 3, 4, 5, 6, 7, 8}}};
  for (const auto& [order, expected] : cases) {
    EXPECT_TRUE(gives(depth_to_space{2, order}, {deep}, floats({1, 2, 2, 2}, expected)));
    const host_tensor volume = counting({2, 16, 1, 2, 3});
    EXPECT_TRUE(gives(space_to_depth{2, order}, {evaluate(depth_to_space{2, order}, {&volume, 1})}, volume));
  }
  EXPECT_TRUE(
      gives(depth_to_space{}, {counting({1, 4, 1, 2})}, floats({1, 1, 2, 4}, {1, 3, 2, 4, 5, 7, 6, 8})));
}

TEST(Triangle, KeepsOneSideOfADiagonal) {
  EXPECT_TRUE(gives(triangle{true, 1}, {counting({2, 3})}, floats({2, 3}, {0, 2, 3, 0, 0, 6})));
  EXPECT_TRUE(gives(triangle{false}, {counting({2, 3}, i64)}, of(i64, {2, 3}, {1, 0, 0, 4, 5, 0})));
  EXPECT_TRUE(gives(triangle{false, highest}, {counting({2, 3})}, counting({2, 3})));
}

TEST(OneHot, MarksEachIndex) {
  EXPECT_TRUE(gives(one_hot{3}, {longs({1, -1, 3})}, floats({3, 3}, {0, 1, 0, 0, 0, 1, 0, 0, 0})));
  EXPECT_TRUE(
      gives(one_hot{2, 0, boolean}, {floats({3}, {1.9, 0, -3})}, of(boolean, {2, 3}, {0, 1, 0, 1, 0, 0})));
}

TEST(Range, StopsBeforeItsLimit) {
  EXPECT_TRUE(gives(range{10, 4, -3}, {}, longs({10, 7})));
  EXPECT_TRUE(gives(range{3, 1}, {}, longs({})));
  EXPECT_EQ(infer(range{0, 1, 0.1F, f32}, {}).shape, tensor{10});
  EXPECT_THAT(inferring(range{0, 1, 0}, {}), throws("there is no range"));
}

// The known answers that Random123 publishes.
TEST(Philox, GivesTheKnownAnswers) {
  EXPECT_EQ(philox({}, 0), (philox_block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0a4093822),
            (philox_block{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(RandomTensor, HasItsDistribution) {
  constexpr std::int64_t count = 20000;
  for (const auto& [kind, mean, variance] :
       {std::tuple{distribution::uniform, 2.0, 1.0 / 3}, {distribution::normal, 1.0, 4.0}}) {
    const std::vector<double> x = evaluate(random_tensor{kind, {count}, 7, 1, 2}, {}).reals();
    const double found = std::reduce(x.begin(), x.end()) / count;
    EXPECT_NEAR(found, mean, 4 * std::sqrt(variance / count));
    EXPECT_NEAR(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / count - found * found, variance,
                0.04 * variance);
    EXPECT_TRUE(gives(random_tensor{kind, {3}, 7, 1, 2}, {}, floats({3}, {x[0], x[1], x[2]}), 0));
    EXPECT_NE(evaluate(random_tensor{kind, {}, 8, 1, 2}, {}).real(0), x[0]);
  }
  EXPECT_LT(std::ranges::max(evaluate(random_tensor{.dimensions = {count}, .data_type = f16}, {}).reals()),
            1);
}

TEST(Custom, HasAShapeButNoReference) {
  const custom kernel{.source = "kernel void run() {}", .entry_point = "run", .data_type = i32};
  const host_tensor x = counting({6});
  EXPECT_EQ(infer(kernel, std::array{x.description()}), (value_type{i32, {6}}));
  EXPECT_FALSE(has_reference(kernel));
  EXPECT_THAT([&] { evaluate(kernel, {&x, 1}); }, throws<unsupported>("only on a device"));
  custom uneven = kernel;
  uneven.local_size = {4};
  EXPECT_THAT(inferring(uneven, {x.description()}), throws("should divide the global size [6]"));
}

}  // namespace
}  // namespace clinfer::ops
