#include "clinfer/layout.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "core/throws.hpp"
#include "core/view.hpp"

namespace clinfer {
namespace {

using testing::ElementsAre;

constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();

// Two images of three features, five high and four wide.
tensor images() {
  return tensor(batch(2), feature(3), spatial(4, 5));
}

TEST(DataTypes, CorrespondToCppTypes) {
  static_assert(std::is_same_v<data_type_to_type<data_types::u8>::type, std::uint8_t>);
  static_assert(type_to_data_type<const half_t>::value == data_types::f16);
  static_assert(data_type_match<float>(data_types::f32) && !data_type_match<double>(data_types::f32));
  static_assert(fuse(data_types::f32, format::bfyx) != fuse(data_types::f16, format::bfyx));
  EXPECT_EQ(data_type_traits::size_of(data_types::i64), 8U);
  EXPECT_EQ(data_type_traits::name(data_types::u8), "u8");
}

TEST(Tensor, IsBuiltInThreeWays) {
  EXPECT_EQ(images(), (tensor{2, 3, 5, 4}));
  EXPECT_EQ(tensor(format::yxfb, {5, 4, 3, 2}), images());
  EXPECT_EQ(tensor(spatial(5, 6), batch(2)), (tensor{2, 1, 6, 5}));
  EXPECT_EQ(tensor(feature(3), spatial(7)), (tensor{1, 3, 7}));
  EXPECT_EQ(tensor(spatial(4, 5, 6)), (tensor{1, 1, 6, 5, 4}));
  EXPECT_EQ(images().spatial(0), 4);
  EXPECT_EQ(images().spatial(2), 1);
  EXPECT_THAT([] { return tensor(format::bfyx, {1, 2, 3}); },
              throws("bfyx has 4 axes, but the tensor has 3"));
  EXPECT_THAT([] { return tensor::filled(9, 1); }, throws("9 axes"));
}

TEST(Tensor, ListsSizesInAFormatsOrder) {
  EXPECT_THAT(images().sizes(format::bfyx), ElementsAre(2, 3, 5, 4));
  EXPECT_THAT(images().sizes(format::yxfb), ElementsAre(5, 4, 3, 2));
  EXPECT_EQ(images().to_string(), "2x3x5x4");
  EXPECT_EQ(tensor().to_string(), "scalar");
}

TEST(Tensor, TransformsToAFormatsRank) {
  EXPECT_EQ(images().transform(format::byxf), images());
  EXPECT_EQ(images().transform(format::bs_xs_xsv8_bsv8), (tensor{2, 60}));
  EXPECT_EQ(images().transform(format::bfzyx, 7), (tensor{2, 3, 7, 5, 4}));
  EXPECT_EQ(tensor{9}.transform(format::bfyx), (tensor{9, 1, 1, 1}));
}

TEST(Tensor, ComputesAxisByAxis) {
  EXPECT_EQ(images() + images(), (tensor{4, 6, 10, 8}));
  EXPECT_EQ((images() + images()).count(), 1920);
  EXPECT_EQ((images() - tensor::filled(4, 1)).count(), 24);
  EXPECT_EQ(-images() * 3 / 2, (tensor{-3, -4, -7, -6}));
  EXPECT_EQ(tensor::max({1, 5}, {2, 3}), (tensor{2, 5}));
  EXPECT_EQ(tensor::min({1, 5}, {2, 3}), (tensor{1, 3}));
  EXPECT_LT((tensor{1, 2, 1, 1}), (tensor{2, 1, 1, 1}));
  EXPECT_THAT([] { return images() + tensor{1}; }, throws("same rank"));
  EXPECT_THAT([] { return images() / 0; }, throws("divided by 0"));
  EXPECT_THAT([] { return images() * largest; }, throws("overflows"));
  EXPECT_THAT([] { return tensor{-largest - 1} / -1; }, throws("overflows"));
}

TEST(Tensor, CountsItsElements) {
  EXPECT_EQ(tensor().count(), 1);
  EXPECT_EQ((tensor{3, 0, 2}).count(), 0);
  EXPECT_THAT([] { return tensor({-2, -3}).count(); }, throws("negative"));
  EXPECT_THAT([] { return tensor({0, largest, 2}).count(); }, throws("overflows"));
}

TEST(Tensor, OffsetsFollowTheFormat) {
  EXPECT_EQ(images().get_linear_offset({1, 2, 4, 3}, format::bfyx), 119);
  EXPECT_EQ(images().get_linear_offset({1, 0, 2, 1}, format::bfyx), 69);
  EXPECT_EQ(images().get_linear_offset({1, 0, 2, 1}, format::yxfb), 55);
}

TEST(Format, TheTableFollowsTheEnumeration) {
#define ROW(name) std::pair<format, std::string_view>(format::name, #name)
  const std::vector rows{ROW(plain),
                         ROW(bfyx),
                         ROW(byxf),
                         ROW(yxfb),
                         ROW(fyxb),
                         ROW(bfx),
                         ROW(bxf),
                         ROW(bfzyx),
                         ROW(bzyxf),
                         ROW(b_fs_yx_fsv4),
                         ROW(b_fs_yx_fsv16),
                         ROW(b_fs_yx_fsv32),
                         ROW(b_fs_zyx_fsv16),
                         ROW(fs_b_yx_fsv32),
                         ROW(bs_fs_yx_bsv16_fsv16),
                         ROW(oiyx),
                         ROW(oyxi),
                         ROW(yxio),
                         ROW(os_iyx_osv16),
                         ROW(os_iyx_osv32),
                         ROW(os_iyx_osv64),
                         ROW(os_yxi_osv16),
                         ROW(os_yxi_osv32),
                         ROW(os_yxi_osv64),
                         ROW(os_is_yx_isv16_osv16),
                         ROW(os_is_yx_osv16_isv4),
                         ROW(bs_x_bsv16),
                         ROW(bs_xs_xsv8_bsv8),
                         ROW(bs_xs_xsv8_bsv16)};
#undef ROW
  EXPECT_EQ(format::all().size(), rows.size());
  for (const auto& [which, name] : rows) EXPECT_EQ(which.name(), name);
}

TEST(Format, EachNameSpellsItsRow) {
  for (const format which : format::all()) {
    if (which == format::plain) continue;
    std::string row(which.order());
    for (const auto& [axis, size] : which.traits().blocks)
      row += which.internal_order()[axis] + std::to_string(size);
    std::string name(which.name());
    std::erase_if(name, [](char letter) { return letter == '_' || letter == 's' || letter == 'v'; });
    EXPECT_EQ(row, name);
    EXPECT_EQ(which.batch_num() + which.feature_num() + which.spatial_num(), which.dimension()) << name;
  }
}

TEST(Padding, ComparesByMeaning) {
  EXPECT_EQ(padding(), padding(tensor::filled(4, 0)));
  EXPECT_EQ(padding({1, 0}, NAN), padding({1, 0}, -NAN));
  EXPECT_NE(padding({1, 0}, 1.0F), padding({1, 0}, 2.0F));
  EXPECT_NE(padding({1, 0}, {0, 1}), padding({0, 1}, {1, 0}));
  EXPECT_EQ(padding::max(padding({1, 0}, {0, 3}), padding({0, 2}, {1, 1}), 5), padding({1, 2}, {1, 3}, 5));
  EXPECT_EQ(padding::max(padding(), padding({1, 0}, {0, 3})), padding({1, 0}, {0, 3}));
  EXPECT_THAT([] { return padding(tensor{0, -1}); }, throws("negative"));
  EXPECT_THAT([] { return padding(tensor{0, 1}, tensor{1}); }, throws("same rank"));
}

TEST(Layout, HasThePitchesOfItsFormat) {
  const auto pitches = [](format which) { return layout(data_types::f32, which, images()).get_pitches(); };
  EXPECT_EQ(pitches(format::bfyx), (tensor{60, 20, 4, 1}));
  EXPECT_EQ(pitches(format::plain), (tensor{60, 20, 4, 1}));
  EXPECT_EQ(pitches(format::yxfb), (tensor{1, 2, 24, 6}));
  EXPECT_EQ(pitches(format::byxf), (tensor{60, 1, 12, 3}));
  EXPECT_EQ(pitches(format::fyxb), (tensor{1, 40, 8, 2}));
}

TEST(Layout, CountsItsMargins) {
  const layout padded(data_types::f16, format::bfyx, images(), padding({0, 0, 2, 1}, {0, 0, 4, 3}));
  EXPECT_EQ(padded.count(), 120);
  EXPECT_EQ(padded.get_buffer_size(), (tensor{2, 3, 11, 8}));
  EXPECT_EQ(padded.get_pitches(), (tensor{264, 88, 8, 1}));
  EXPECT_EQ(padded.get_linear_size(), 528);
  EXPECT_EQ(padded.bytes_count(), 1056U);
  EXPECT_EQ(padded.get_linear_offset(), 17);
  EXPECT_EQ(padded.get_linear_offset({0, 0, -2, -1}), 0);
  EXPECT_EQ(padded.get_linear_offset({1, 2, 8, 6}), 527);
  EXPECT_EQ(padded.to_string(), "f16 bfyx 2x3x5x4, margins 0x0x2x1 and 0x0x4x3 of 0");
  EXPECT_THAT([&] { return padded.get_linear_offset({0, 0, 0, 7}); }, throws("outside the buffer"));
  EXPECT_THAT([&] { return padded.get_linear_offset({0, 0, -3, 0}); }, throws("outside the buffer"));
  EXPECT_THAT([&] { return padded.get_linear_offset({0, 0}); }, throws("has 2 axes"));
}

TEST(Layout, KnowsItsBlocks) {
  EXPECT_EQ(layout(data_types::f32, format::os_iyx_osv16, images()).get_linear_size(), 960);
  EXPECT_EQ(layout(data_types::f32, format::bs_xs_xsv8_bsv16, {2, 60}).get_linear_size(), 16 * 64);
  const layout blocked(data_types::f32, format::b_fs_yx_fsv16, {2, 20, 5, 4});
  EXPECT_EQ(blocked.get_linear_size(), 1280);
  EXPECT_EQ(blocked.get_pitches(), (tensor{640, 1, 64, 16}));
  EXPECT_EQ(blocked.get_block_pitches(), (tensor{640, 320, 64, 16}));
  EXPECT_EQ(blocked.get_linear_offset({1, 18, 2, 3}), 640 + 320 + 2 + 128 + 48);
}

TEST(Layout, MayHaveNoElements) {
  for (const format which : format::all()) {
    tensor shape = tensor::filled(std::max<std::size_t>(which.dimension(), 1), 3);
    shape[0] = 0;
    const layout empty(data_types::f32, which, shape);
    EXPECT_EQ(empty.bytes_count(), 0U);
    EXPECT_EQ(empty.get_linear_offset(), 0);
    EXPECT_EQ(view_of(empty).shape(), shape);
  }
}

TEST(Layout, RefusesWhatDoesNotFit) {
  const auto make = [](format which, const tensor& shape, const padding& margins = {}) {
    return [=] { return layout(data_types::f32, which, shape, margins); };
  };
  EXPECT_THAT(make(format::bfyx, {2, 3}), throws("bfyx has 4 axes, but the tensor has 2"));
  EXPECT_THAT(make(format::plain, {2, 3}, padding(tensor{1})), throws("padding has 1 axes"));
  EXPECT_THAT(make(format::plain, {-1}, padding(tensor{1})), throws("negative"));
  EXPECT_THAT(make(format::plain, {largest / 2}), throws("overflows"));
  EXPECT_THAT(make(format::plain, {1}, padding(tensor{largest})), throws("overflows"));
  EXPECT_THAT(make(format::b_fs_yx_fsv32, {1, 1, largest / 16, 1}), throws("overflows"));
}

TEST(Layout, IsOrdered) {
  const layout base(data_types::f32, format::bfyx, images());
  const std::set<layout> distinct{base,
                                  base,
                                  layout(data_types::f16, format::bfyx, images()),
                                  layout(data_types::f32, format::byxf, images()),
                                  layout(data_types::f32, format::bfyx, images() * 2),
                                  base.with_padding(padding(tensor::filled(4, 1)))};
  EXPECT_EQ(distinct.size(), 5U);
}

TEST(Layout, PadsOnlyLongRows) {
  const auto pitch = [](std::int64_t width, std::int64_t ratio) {
    return layout(data_types::f32, {3, width}).with_padded_rows(ratio).get_pitches()[0];
  };
  EXPECT_EQ(pitch(63, 2), 63);
  EXPECT_EQ(pitch(64, 2), 64);
  EXPECT_EQ(pitch(65, 2), 96);
  EXPECT_EQ(pitch(5, 0), 32);

  const layout pixels(data_types::f16, format::byxf, {1, 90, 2, 70}, padding({0, 4, 0, 1}));
  EXPECT_EQ(pixels.with_padded_rows().get_buffer_size(), tensor({1, 128, 2, 72}));
  const layout blocked(data_types::f32, format::b_fs_yx_fsv16, images());
  EXPECT_THAT([&] { blocked.with_padded_rows(); }, throws("no rows to pad"));
}

}  // namespace
}  // namespace clinfer
