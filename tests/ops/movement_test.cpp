// The primitives that compute nothing, and bound inputs.
#include "ops/harness.hpp"

namespace clinfer::ops {
namespace {

testing::AssertionResult reshapes(const primitive& operation, const tensor& from, const tensor& to) {
  return gives(operation, {counting(from)}, counting(to));
}

std::optional<view> view_after(const primitive& operation, const view& input) {
  return apply_view(operation, std::array{value_type{f32, input.shape()}}, input);
}

TEST(Reshape, CopiesAndInfersDimensions) {
  EXPECT_TRUE(reshapes(reshape{{0, -1}}, {2, 3, 4}, {2, 12}));
  EXPECT_TRUE(reshapes(reshape{{-1, 0, 2}}, {2, 3, 4}, {4, 3, 2}));
  EXPECT_TRUE(reshapes(reshape{}, {1, 1}, {}));
  EXPECT_TRUE(reshapes(reshape{{0, -1}}, {0, 3, 4}, {0, 12}));
  EXPECT_TRUE(reshapes(reshape{{-1, 6}}, {0, 3, 4}, {0, 6}));
  EXPECT_TRUE(reshapes(reshape{{3, 0}, false}, {0, 5}, {3, 0}));
}

TEST(Reshape, SharesItsElements) {
  const std::vector inputs{counting({2, 3})};
  EXPECT_EQ(evaluate(reshape{{6}}, inputs).bytes().data(), inputs[0].bytes().data());
}

TEST(Reshape, RefusesWhatDoesNotFit) {
  const value_type x{f32, {2, 3}};
  EXPECT_THAT(inferring(reshape{{7}}, {x}), throws("the shape 7 holds 7 elements, but the input 2x3 has 6"));
  EXPECT_THAT(inferring(reshape{{4, -1}}, {x}), throws("no single size for -1"));
  EXPECT_THAT(inferring(reshape{{0, -1}, false}, {{f32, {0}}}), throws("no single size for -1"));
  EXPECT_THAT(inferring(reshape{{-1, -1}}, {x}), throws("only one may be negative"));
  EXPECT_THAT(inferring(reshape{{-2, 3}}, {x}), throws("and only -1"));
  EXPECT_THAT(inferring(reshape{{2, 3, 0}}, {x}), throws("copy axis 2, which the input 2x3 lacks"));
  EXPECT_THAT(inferring(reshape{{highest, highest, -1}}, {x}), throws("overflow"));
  EXPECT_THAT(inferring(reshape{std::vector<std::int64_t>(9, 1)}, {x}), throws<unsupported>("9 axes"));
}

TEST(Squeeze, RemovesAxesOfSizeOne) {
  EXPECT_TRUE(reshapes(squeeze{}, {1, 2, 1}, {2}));
  EXPECT_TRUE(reshapes(squeeze{{-1}}, {1, 2, 1}, {1, 2}));
  EXPECT_THAT(inferring(squeeze{{1}}, {{f32, {1, 2}}}), throws("axis 1 of 1x2 has size 2"));
}

TEST(Unsqueeze, CountsAxesInTheResult) {
  EXPECT_TRUE(reshapes(unsqueeze{{-1, 1}}, {2, 3}, {2, 1, 3, 1}));
  EXPECT_THAT(inferring(unsqueeze{{0, -3}}, {{f32, {2}}}), throws("axis 0 is repeated"));
  EXPECT_THAT(inferring(unsqueeze{{0}}, {{f32, tensor::filled(8, 1)}}), throws<unsupported>("9 axes"));
}

TEST(Permute, ReordersAxes) {
  EXPECT_TRUE(gives(permute{}, {counting({2, 3})}, floats({3, 2}, {1, 4, 2, 5, 3, 6})));
  EXPECT_TRUE(gives(permute{{-1, 0, 1}}, {counting({2, 2, 3})},
                    floats({3, 2, 2}, {1, 4, 7, 10, 2, 5, 8, 11, 3, 6, 9, 12})));
  EXPECT_THAT(inferring(permute{{0}}, {{f32, {2, 3}}}),
              throws("the order is [0], but should name each of 2"));
  EXPECT_THAT(inferring(permute{{0, 0}}, {{f32, {2, 3}}}), throws("axis 0 is repeated"));
}

TEST(Crop, SlicesAsPythonDoes) {
  const auto slices = [](std::int64_t start, std::int64_t end, std::int64_t step,
                         const std::vector<std::int64_t>& expected) {
    return gives(crop{.starts = {start}, .ends = {end}, .steps = {step}}, {longs({0, 1, 2, 3, 4})},
                 longs(expected));
  };
  EXPECT_TRUE(slices(1, -1, 1, {1, 2, 3}));
  EXPECT_TRUE(slices(lowest, highest, 2, {0, 2, 4}));
  EXPECT_TRUE(slices(highest, lowest, -1, {4, 3, 2, 1, 0}));
  EXPECT_TRUE(slices(-1, 0, -2, {4, 2}));
  EXPECT_TRUE(slices(1, 5, highest, {1}));
  EXPECT_TRUE(slices(3, lowest, lowest, {3}));
  EXPECT_TRUE(slices(3, 2, 1, {}));
  EXPECT_TRUE(slices(-9, lowest, -1, {}));
  EXPECT_TRUE(gives(crop{.starts = {1, 1}, .ends = {3, 2}, .axes = {-1, 0}}, {counting({2, 3})},
                    floats({1, 2}, {5, 6})));
}

TEST(Crop, RefusesWhatDoesNotFit) {
  const value_type x{f32, {2, 3}};
  EXPECT_THAT(inferring(crop{{0}, {1, 1}}, {x}),
              throws("the ends are [1, 1], but should be as many as the starts [0]"));
  EXPECT_THAT(inferring(crop{{0}, {1}, {1}, {0}}, {x}), throws("the step along axis 1 is 0"));
  EXPECT_THAT(inferring(crop{{0, 0, 0}, {1, 1, 1}}, {x}), throws("axis 2 is out of range"));
}

TEST(Broadcast, StretchesBothWays) {
  EXPECT_TRUE(gives(broadcast{{1, 1, 3}}, {counting({2, 1})}, floats({1, 2, 3}, {1, 1, 1, 2, 2, 2})));
  EXPECT_TRUE(gives(broadcast{{0}}, {counting({2, 1})}, counting({2, 0})));
  EXPECT_THAT(inferring(broadcast{{3}}, {{f32, {2}}}), throws("2 meets 3"));
  EXPECT_THAT(inferring(broadcast{{-1}}, {{f32, {1}}}), throws("the negative size -1"));
}

TEST(Views, ThatChangeNothingDisappear) {
  for (const primitive& operation :
       std::vector<primitive>{reshape{{0, -1}}, squeeze{}, unsqueeze{}, permute{{0, -1}},
                              crop{{0}, {highest}}, broadcast{{3}}}) {
    EXPECT_EQ(expand_fully(operation, {counting({2, 3})}).steps, "") << name_of(operation);
  }
}

TEST(Views, EditTheViewOfTheirInput) {
  const view rows{.offset = 10, .axes = {{2, 8}, {3, 1}}};
  EXPECT_EQ(view_after(permute{}, rows), (view{10, {{3, 1}, {2, 8}}}));
  EXPECT_EQ(view_after(crop{{2}, {lowest}, {1}, {-2}}, rows), (view{12, {{2, 8}, {2, -2}}}));
  EXPECT_EQ(view_after(broadcast{{4, 1, 1}}, rows), (view{10, {{4, 0}, {2, 8}, {3, 1}}}));
  EXPECT_EQ(view_after(reshape{{6}}, rows), std::nullopt);
  EXPECT_THAT([&] { view_after(softmax{}, rows); }, throws<internal_error>("softmax is not a view"));
}

TEST(Concatenation, JoinsAlongItsAxis) {
  EXPECT_TRUE(gives(concatenation{-1}, {counting({2, 2}), counting({2, 0}), of(f16, {2, 1}, {8, 9})},
                    floats({2, 3}, {1, 2, 8, 3, 4, 9})));
  EXPECT_TRUE(gives(concatenation{0}, {longs({highest - 1}), longs({1, 2})}, longs({highest - 1, 1, 2})));
  EXPECT_TRUE(gives(concatenation{0}, {counting({0}), counting({2}, f16)}, counting({2})));
  EXPECT_EQ(expand_fully(concatenation{0}, {counting({0}), counting({2})}).steps, "");
}

TEST(Concatenation, RefusesWhatDoesNotFit) {
  const value_type x{f32, {2, 3}};
  EXPECT_THAT(inferring(concatenation{}, {}), throws("1 or more inputs, but has 0"));
  EXPECT_THAT(inferring(concatenation{}, {x, {f32, {3, 3}}}),
              throws("the shapes 2x3 and 3x3 should differ only along axis 1"));
  EXPECT_THAT(inferring(concatenation{}, {x, {f32, {2}}}), throws("should differ only along axis 1"));
  EXPECT_THAT(inferring(concatenation{}, {x, {i32, {2, 3}}}), throws("f32 and i32"));
  EXPECT_THAT(inferring(concatenation{0}, {{u8, {highest}}, {u8, {1}}}), throws("overflow"));
}

TEST(Gather, TakesSlices) {
  const host_tensor x = counting({2, 3});
  EXPECT_TRUE(gives(gather{}, {x, longs({1, -2})}, floats({2, 3}, {4, 5, 6, 1, 2, 3})));
  EXPECT_TRUE(gives(gather{-1}, {x, of(i32, {2, 1}, {2, 0})}, floats({2, 2, 1}, {3, 1, 6, 4})));
  EXPECT_TRUE(gives(gather{}, {x, longs({})}, counting({0, 3})));
}

TEST(Gather, OfOneKnownIndexIsAView) {
  const std::vector inputs{counting({2, 3}), of(i64, {}, {-1})};
  EXPECT_TRUE(gives(gather{1}, inputs, floats({2}, {3, 6})));
  EXPECT_EQ(expand_fully(gather{1}, inputs, 1).steps, "crop reshape");
  EXPECT_EQ(expand_fully(gather{1}, inputs).steps, "take reshape");
}

TEST(Gather, RefusesIndicesThatItCanSeeAreOutOfRange) {
  const std::vector inputs{counting({3}), longs({0, 3})};
  const auto out_of_range = throws("index 3 is out of range: an axis of size 3 allows -3 to 2");
  EXPECT_THAT([&] { evaluate(gather{}, inputs); }, out_of_range);
  EXPECT_THAT([&] { expand_fully(gather{}, inputs, 1); }, out_of_range);
  EXPECT_THAT(inferring(gather{}, {{f32, {0}}, {i64, {1}}}), throws("every index is out of range"));
  EXPECT_THAT(inferring(gather{}, {{f32, {3}}, {f32, {1}}}), throws("the indices are f32"));
}

TEST(ShapeOf, IsAConstant) {
  EXPECT_TRUE(gives(shape_of{}, {counting({2, 0, 3})}, longs({2, 0, 3})));
  EXPECT_TRUE(gives(shape_of{}, {counting({})}, longs({})));
  EXPECT_EQ(expand_fully(shape_of{}, {counting({2})}).steps, "");
}

primitive bound(const primitive& operation, const std::vector<host_tensor>& inputs) {
  return ops::bind(operation, inputs);
}

TEST(Bind, MovesInputsIntoAttributes) {
  EXPECT_EQ(bound(reshape{{9}, false}, {longs({2, -1})}), primitive(reshape{{2, -1}, false}));
  EXPECT_EQ(bound(reduce{.axes = {1}}, {}), primitive(reduce{.axes = {1}}));
  EXPECT_EQ(bound(reduce{}, {longs({2})}), primitive(reduce{.axes = {2}}));
  EXPECT_EQ(bound(squeeze{}, {of(i32, {}, {1})}), primitive(squeeze{{1}}));
  EXPECT_EQ(bound(unsqueeze{}, {longs({0})}), primitive(unsqueeze{{0}}));
  EXPECT_EQ(bound(broadcast{}, {longs({4})}), primitive(broadcast{{4}}));
  EXPECT_EQ(bound(crop{.steps = {4}}, {longs({1}), longs({highest}), longs({3})}),
            primitive(crop{{1}, {highest}, {3}, {4}}));
  EXPECT_EQ(operand_limit(crop{}), 1U);
  EXPECT_EQ(operand_limit(gather{}), SIZE_MAX);
}

TEST(Bind, RefusesWhatIsNoListOfIntegers) {
  EXPECT_THAT([] { bound(reshape{}, {counting({2})}); },
              throws("the dimensions should be a vector of integers, but are f32 2"));
  EXPECT_THAT([] { bound(squeeze{}, {counting({1, 2}, i64)}); }, throws("but are i64 1x2"));
  EXPECT_THAT([] { bound(reshape{}, {longs({}), longs({})}); },
              throws("got 2 bound inputs, but expected at most 1"));
  EXPECT_THAT([] { bound(softmax{}, {longs({1})}); }, throws("softmax takes no bound inputs"));
}

}  // namespace
}  // namespace clinfer::ops
