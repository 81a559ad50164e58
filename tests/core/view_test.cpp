#include "core/view.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <random>

#include "core/host_tensor.hpp"
#include "core/throws.hpp"
#include "core/utility.hpp"

namespace clinfer {
namespace {

constexpr int trials = 400;

// The coordinate of the element that is `index`th in row-major order.
tensor coordinate_of(std::int64_t index, const tensor& shape) {
  tensor coordinate = shape;
  for (std::size_t axis = shape.rank(); axis-- > 0;) {
    coordinate[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return coordinate;
}

std::int64_t place_of(const view& elements, const tensor& coordinate) {
  std::int64_t place = elements.offset;
  for (std::size_t axis = 0; axis < coordinate.rank(); ++axis)
    place += elements.axes[axis].at(coordinate[axis]);
  return place;
}

template <class Function>
std::vector<std::int64_t> tabulate(const tensor& shape, Function function) {
  std::vector<std::int64_t> values;
  const std::int64_t count = shape.count();
  values.reserve(static_cast<std::size_t>(count));
  for (std::int64_t index = 0; index < count; ++index)
    values.push_back(function(coordinate_of(index, shape)));
  return values;
}

std::vector<std::int64_t> places_of(const view& elements) {
  return tabulate(elements.shape(), [&](const tensor& coordinate) { return place_of(elements, coordinate); });
}

// Reads the format as a number whose digits are the letters and then the blocks.
std::int64_t place_by_digits(const layout& description, const tensor& coordinate) {
  const format_traits& traits = description.format.traits();
  const tensor position = coordinate + description.data_padding.lower_size();
  const tensor extent = description.get_buffer_size();
  tensor block = tensor::filled(extent.rank(), 1);
  for (const auto& [axis, size] : traits.blocks) block[axis] = size;

  std::int64_t place = 0;
  for (std::size_t digit = 0; digit < extent.rank(); ++digit) {
    const std::size_t axis = traits.order.empty() ? digit : traits.internal_order.find(traits.order[digit]);
    place = place * divide_up(extent[axis], block[axis]) + position[axis] / block[axis];
  }
  for (const auto& [axis, size] : traits.blocks) place = place * size + position[axis] % size;
  return place;
}

void expect_normalised(const view& elements) {
  for (const view_axis& axis : elements.axes) {
    if (axis.block == 0) continue;
    EXPECT_LT(axis.phase, axis.block);
    EXPECT_GT(axis.phase + axis.size, axis.block);
    EXPECT_NE(axis.block_stride, axis.block * axis.stride);
  }
}

// Whether any view without blocks puts `shape` at these places.
bool has_strides(const std::vector<std::int64_t>& places, const tensor& shape) {
  view candidate = dense_view(shape, row_major(shape.rank()));
  candidate.offset = places.front();
  for (view_axis& axis : candidate.axes) {
    if (axis.size > 1) axis.stride = places[static_cast<std::size_t>(axis.stride)] - places.front();
  }
  return places_of(candidate) == places;
}

class RandomViews : public testing::Test {
 protected:
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
  }

  std::size_t below(std::size_t count) { return random_() % count; }

  tensor any_tensor(std::size_t rank, std::int64_t low, std::int64_t high) {
    tensor result = tensor::filled(rank, 0);
    for (std::size_t axis = 0; axis < rank; ++axis) result[axis] = between(low, high);
    return result;
  }

  layout any_layout(data_types type = data_types::f32) {
    const format which = below(3) == 0 ? format::plain : format::all()[below(format::all().size())].value;
    const std::size_t rank = which == format::plain ? 1 + below(4) : which.dimension();
    tensor shape = any_tensor(rank, 1, 4);
    for (const auto& [axis, size] : which.traits().blocks) shape[axis] = between(1, size + size / 2);
    const std::int64_t margin = between(0, 2);
    return {type, which, shape, padding(any_tensor(rank, 0, margin), any_tensor(rank, 0, margin))};
  }

  std::vector<std::size_t> any_order(std::size_t rank) {
    std::vector<std::size_t> order = row_major(rank).order;
    std::ranges::shuffle(order, random_);
    return order;
  }

  // A view of the layout's buffer that may be permuted, reversed and broadcast.
  view any_view(const layout& description) {
    view result = view_of(description);
    if (below(2) == 0) result = permuted(result, any_order(result.axes.size()));
    const std::size_t axis = below(result.axes.size());
    const std::int64_t size = result.axes[axis].size;
    if (below(3) == 0) result = cropped(result, axis, size - 1, size, -1).value_or(result);
    tensor shape = result.shape();
    for (std::size_t index = 0; index < shape.rank(); ++index) {
      if (shape[index] == 1 && below(3) == 0) shape[index] = 2;
    }
    return broadcast_to(result, shape);
  }

  tensor any_shape_of(std::int64_t count) {
    tensor shape = tensor::filled(1 + below(5), 1);
    for (std::int64_t factor = 2; count > 1; ++factor) {
      for (; count % factor == 0; count /= factor) shape[below(shape.rank())] *= factor;
    }
    return shape;
  }

 private:
  std::mt19937_64 random_{1};
};

TEST_F(RandomViews, LayoutsAndTheirViewsAgreeWithTheFormatsDigits) {
  for (int trial = 0; trial < trials; ++trial) {
    const layout description = any_layout();
    SCOPED_TRACE(description.to_string());
    const auto expected = tabulate(
        description.size, [&](const tensor& coordinate) { return place_by_digits(description, coordinate); });
    ASSERT_EQ(places_of(view_of(description)), expected);
    ASSERT_EQ(description.get_linear_offset(), expected.front());
    ASSERT_EQ(description.get_linear_offset(coordinate_of(description.count() - 1, description.size)),
              expected.back());
    ASSERT_LT(std::ranges::max(expected), description.get_linear_size());
    expect_normalised(view_of(description));
  }
}

TEST_F(RandomViews, PermutingMovesCoordinates) {
  for (int trial = 0; trial < trials; ++trial) {
    const view source = any_view(any_layout());
    const std::vector<std::size_t> order = any_order(source.axes.size());
    const view result = permuted(source, order);
    ASSERT_EQ(places_of(result), tabulate(result.shape(), [&](const tensor& coordinate) {
                tensor original = coordinate;
                for (std::size_t axis = 0; axis < order.size(); ++axis)
                  original[order[axis]] = coordinate[axis];
                return place_of(source, original);
              }));
  }
}

TEST_F(RandomViews, CroppingKeepsTheChosenCoordinates) {
  for (int trial = 0; trial < 2 * trials; ++trial) {
    const view source = any_view(any_layout());
    const std::size_t axis = below(source.axes.size());
    const std::int64_t size = source.axes[axis].size;
    const std::int64_t step = std::array{1, 1, 2, -1, -3}[below(5)];
    const std::int64_t start = between(0, size - 1);
    tensor shape = source.shape();
    shape[axis] = between(0, 1 + (step > 0 ? size - 1 - start : -start) / step);

    const std::optional<view> result = cropped(source, axis, start, shape[axis], step);
    if (!result) {
      ASSERT_TRUE(step != 1 && source.axes[axis].block != 0);
      continue;
    }
    ASSERT_EQ(result->shape(), shape);
    ASSERT_EQ(places_of(*result), tabulate(shape, [&](tensor coordinate) {
                coordinate[axis] = start + coordinate[axis] * step;
                return place_of(source, coordinate);
              }));
    expect_normalised(*result);
  }
}

TEST_F(RandomViews, ReshapingSucceedsWhereverStridesCanDescribeIt) {
  int described = 0;
  for (int trial = 0; trial < 2 * trials; ++trial) {
    const view source = any_view(any_layout());
    const tensor shape = any_shape_of(source.shape().count());
    const std::vector<std::int64_t> places = places_of(source);
    if (const std::optional<view> result = reshaped(source, shape)) {
      ++described;
      ASSERT_EQ(result->shape(), shape);
      ASSERT_EQ(places_of(*result), places);
    } else if (arrangement_of(source).blocks.empty()) {
      ASSERT_FALSE(has_strides(places, shape)) << source.shape() << " to " << shape;
    }
  }
  EXPECT_GT(described, trials / 2);
}

TEST_F(RandomViews, CopiesTouchExactlyTheViewsElements) {
  for (int trial = 0; trial < trials; ++trial) {
    const data_types type =
        std::array{data_types::u8, data_types::f16, data_types::i32, data_types::i64}[below(4)];
    const layout description = any_layout(type);
    const view elements = any_view(description);
    const std::vector<std::int64_t> places = places_of(elements);
    const auto value_at = [](std::int64_t place) { return 1 + place % 251; };
    std::vector<std::int64_t> values(places.size());
    std::ranges::transform(places, values.begin(), value_at);

    const host_tensor buffer(type, {description.get_linear_size()});
    write_view(buffer.bytes().data(), elements, host_tensor::from_integers(type, elements.shape(), values));
    host_tensor expected(type, buffer.shape());
    for (const std::int64_t place : places) expected.set_integer(place, value_at(place));
    ASSERT_TRUE(std::ranges::equal(buffer.bytes(), expected.bytes())) << description;
    ASSERT_EQ(read_view(buffer.bytes().data(), type, elements).integers(), values) << description;
  }
}

view dense(const tensor& shape, format which = format::plain) {
  return dense_view(shape, arrangement_of(which, shape.rank()));
}

TEST(View, BroadcastingRepeatsElements) {
  EXPECT_THAT(places_of(broadcast_to(dense({2, 1}), {2, 2, 3})),
              testing::ElementsAre(0, 0, 0, 1, 1, 1, 0, 0, 0, 1, 1, 1));
  EXPECT_EQ(broadcast_to(dense({1}), {0}).shape(), tensor{0});
  EXPECT_THAT([] { return broadcast_to(dense({2}), {3}); },
              throws<internal_error>("cannot broadcast 2 to 3"));
}

TEST(View, CroppingStaysInsideTheAxis) {
  EXPECT_THAT([] { return cropped(dense({4}), 0, 1, 3, 2); }, throws<internal_error>("coordinates 1 to 5"));
  EXPECT_THAT(places_of(*cropped(dense({4, 1}), 0, 2, 1, INT64_MAX)), testing::ElementsAre(2));
}

TEST(View, ReshapingRowMajorOrderGivesRowMajorOrder) {
  EXPECT_EQ(reshaped(dense({2, 3, 4}), {1, 4, 1, 6, 1}), dense({1, 4, 1, 6, 1}));
  EXPECT_EQ(reshaped(dense({1, 1}), tensor()), dense(tensor()));
  EXPECT_EQ(reshaped(dense({2, 0, 3, 4}, format::byxf), {0, 7}), dense({0, 7}));
}

TEST(View, ReshapingKeepsABlockedAxisThatStaysWhole) {
  const view blocked = dense({2, 40, 3, 5}, format::b_fs_yx_fsv16);
  EXPECT_EQ(places_of(reshaped(blocked, {2, 1, 40, 15}).value()), places_of(blocked));
  EXPECT_EQ(reshaped(blocked, {2, 600}), std::nullopt);
  EXPECT_EQ(reshaped(dense({2, 32, 1, 1}, format::b_fs_yx_fsv16), {2, 32}), dense({2, 32}));
}

TEST(Arrangement, IsRecoveredFromAView) {
  for (const format which : format::all()) {
    const std::size_t rank = which == format::plain ? 6 : which.dimension();
    const arrangement order = arrangement_of(which, rank);
    EXPECT_EQ(arrangement_of(view{0, dense_axes(tensor::filled(rank, 130), order)}), order) << which.name();
  }
}

TEST(Arrangement, BlocksThatFollowEachOtherAreNone) {
  EXPECT_EQ(name_of(arrangement_of(dense({40, 40}, format::bs_xs_xsv8_bsv16))), "bs_x_bsv16");
}

TEST(Arrangement, PlacesAxesThatDoNotMoveAsAFormatWould) {
  const auto name = [](const view& elements) { return name_of(arrangement_of(elements)); };
  EXPECT_EQ(name(dense({1, 8, 5, 4}, format::byxf)), "byxf");
  EXPECT_EQ(name(dense({1, 8, 1, 1}, format::byxf)), "byxf");
  EXPECT_EQ(name(dense({1, 8, 5, 4}, format::yxfb)), "yxfb");
  EXPECT_EQ(name(dense({1, 8, 5, 4})), "bfyx");
  EXPECT_EQ(name(dense({1, 8, 1, 1})), "bfyx");
  EXPECT_EQ(name(dense({1, 40, 5, 4}, format::b_fs_yx_fsv16)), "b_fs_yx_fsv16");
  EXPECT_EQ(name(broadcast_to(dense({8, 1, 1}), {2, 8, 5, 4})), "bfyx");
  EXPECT_EQ(name(*cropped(dense({2, 8, 5, 4}, format::byxf), 2, 4, 5, -1)), "byxf");
  EXPECT_EQ(name(*reshaped(dense({1, 8, 20}, format::bxf), {1, 8, 5, 4})), "byxf");
  EXPECT_EQ(name(permuted(dense({1, 8, 5, 4}), std::array<std::size_t, 4>{0, 1, 3, 2})), "bfxy");
}

TEST(Arrangement, HasANameInAnyOrder) {
  EXPECT_EQ(name_of(row_major(0)), "plain");
  EXPECT_EQ(name_of(row_major(2)), "plain");
  EXPECT_EQ(name_of({.order = {1, 0}}), "xb");
  EXPECT_EQ(name_of({.order = {0, 1, 2}, .blocks = {{1, 8}}}), "b_fs_x_fsv8");
  EXPECT_EQ(name_of({.order = {0, 1, 2, 3, 5, 4}}), "012354");
}

}  // namespace
}  // namespace clinfer
