#include "core/host_tensor.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "core/errors.hpp"
#include "core/throws.hpp"

namespace clinfer {
namespace {

using testing::ElementsAre;

constexpr std::uint16_t half_infinity = 0x7c00;
constexpr std::uint16_t half_sign = 0x8000;

// By IEEE 754's definition, for bits without the sign. Infinity comes out as the next power of two.
double value_of(int bits) {
  const int exponent = bits >> 10;
  const int fraction = bits & 0x3ff;
  return exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
}

host_tensor row_of(data_types type, const std::vector<double>& values) {
  return host_tensor::from_reals(type, {std::ssize(values)}, values);
}

TEST(Half, WidensEveryFiniteValueExactly) {
  for (std::uint16_t bits = 0; bits < half_infinity; ++bits) {
    ASSERT_EQ(float{half_t::from_bits(bits)}, value_of(bits));
    ASSERT_EQ(float{half_t::from_bits(bits | half_sign)}, -value_of(bits));
  }
}

template <class Real>
void expect_nearest_even() {
  for (int below = 0; below < half_infinity; ++below) {
    const auto exact = static_cast<Real>(value_of(below));
    const auto tie = static_cast<Real>((value_of(below) + value_of(below + 1)) / 2);
    ASSERT_EQ(half_t(exact).bits(), below);
    ASSERT_EQ(half_t(-exact).bits(), below | half_sign);
    ASSERT_EQ(half_t(std::nextafter(tie, Real{0})).bits(), below);
    ASSERT_EQ(half_t(tie).bits(), below + below % 2);
    ASSERT_EQ(half_t(std::nextafter(tie, 2 * tie)).bits(), below + 1);
  }
}

TEST(Half, RoundsFloatsToNearestEven) {
  expect_nearest_even<float>();
}

TEST(Half, RoundsDoublesOnce) {
  expect_nearest_even<double>();
}

TEST(Half, KeepsSpecialValues) {
  EXPECT_EQ(half_t(1e30F).bits(), half_infinity);
  EXPECT_EQ(half_t(-1e300).bits(), half_infinity | half_sign);
  EXPECT_EQ(half_t(-1e-300).bits(), half_sign);
  EXPECT_EQ(float{half_t(INFINITY)}, INFINITY);
  EXPECT_TRUE(std::isnan(float{half_t(std::numeric_limits<float>::signaling_NaN())}));
  EXPECT_TRUE(std::isnan(float{half_t(std::nan(""))}));
}

TEST(HostTensor, FloatsBecomeIntegersByTruncatingAndSaturating) {
  using limits = std::numeric_limits<std::int64_t>;
  const host_tensor reals = row_of(data_types::f32, {-1e30, -2.9, 2.9, 300, INFINITY, NAN});
  EXPECT_THAT(reals.converted(data_types::i8).integers(), ElementsAre(-128, -2, 2, 127, 127, 0));
  EXPECT_THAT(reals.converted(data_types::u8).integers(), ElementsAre(0, 0, 2, 255, 255, 0));
  EXPECT_THAT(reals.converted(data_types::i64).integers(),
              ElementsAre(limits::min(), -2, 2, 300, limits::max(), 0));
}

TEST(HostTensor, IntegersWrapAndKeepAllTheirBits) {
  const std::vector<std::int64_t> values{-1, 300, (std::int64_t{1} << 60) + 1};
  const host_tensor wide = host_tensor::from_integers(data_types::i64, {3}, values);
  EXPECT_EQ(wide.integers(), values);
  EXPECT_THAT(wide.converted(data_types::u8).integers(), ElementsAre(255, 44, 1));
  EXPECT_THAT(wide.converted(data_types::f16).reals(), ElementsAre(-1, 300, INFINITY));
}

TEST(HostTensor, AllButZeroIsTrue) {
  const host_tensor flags = row_of(data_types::f32, {0, -0.0, 0.25, 256, NAN}).converted(data_types::boolean);
  EXPECT_THAT(flags.integers(), ElementsAre(0, 0, 1, 1, 1));
  flags.bytes()[0] = std::byte{7};
  EXPECT_EQ(flags.real(0), 1);
}

TEST(HostTensor, SetsSingleElements) {
  host_tensor values(data_types::f16, {3});
  values.set_real(0, 1 + 0x1p-11 + 0x1p-40);
  values.set_integer(2, -7);
  EXPECT_THAT(values.reals(), ElementsAre(1 + 0x1p-10, 0, -7));
  EXPECT_EQ(values.integer(2), -7);
}

TEST(HostTensor, SharesItsElementsWhereItCan) {
  const host_tensor values = row_of(data_types::f32, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(values.with_shape({2, 3}).bytes().data(), values.bytes().data());
  EXPECT_EQ(values.converted(data_types::f32).bytes().data(), values.bytes().data());
  EXPECT_THAT([&] { return values.with_shape({4}); }, throws("4 has 4 elements, but 6 has 6"));
  EXPECT_THAT([] { return host_tensor::from_reals(data_types::f32, {2}, {}); }, throws("0 values"));
}

TEST(HostTensor, MayHaveNoElements) {
  const host_tensor empty(data_types::f32, {2, 0});
  const view elements = dense_view({2, 0}, row_major(2));
  write_view(nullptr, elements, empty);
  EXPECT_EQ(read_view(nullptr, data_types::f32, elements).description(), empty.description());
  EXPECT_TRUE(empty.converted(data_types::f16).bytes().empty());
}

template <class Error>
void fail_in_context() {
  try {
    fail<Error>("{} of shape {}", data_types::f16, tensor{2, 3});
  } catch (const error&) {
    rethrow_in("conv");
  }
}

TEST(Errors, KeepTheirKindWhenGivenAContext) {
  EXPECT_THAT(fail_in_context<invalid_input>, throws<invalid_input>("conv: f16 of shape 2x3"));
  EXPECT_THAT(fail_in_context<unsupported>, throws<unsupported>("conv: f16 of shape 2x3"));
  EXPECT_THAT(fail_in_context<device_error>, throws<device_error>("conv: f16 of shape 2x3"));
  EXPECT_THAT(fail_in_context<internal_error>, throws<internal_error>("conv: f16 of shape 2x3"));
}

}  // namespace
}  // namespace clinfer
