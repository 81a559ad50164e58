// The Fourier transform against the sum that defines it, running totals, and the search for true elements.
#include <cmath>
#include <complex>
#include <numbers>

#include "ops/harness.hpp"

namespace clinfer::ops {
namespace {

// Of a signal (length, 1 or 2).
host_tensor spectrum_of(const host_tensor& signal, std::int64_t length, std::int64_t bins) {
  const std::int64_t parts = signal.shape()[1];
  std::vector<double> values;
  for (std::int64_t bin = 0; bin < bins; ++bin) {
    std::complex<double> sum;
    for (std::int64_t time = 0; time < std::min(length, signal.shape()[0]); ++time) {
      const double turns = static_cast<double>(bin * time % length) / static_cast<double>(length);
      sum += std::complex(signal.real(time * parts), parts == 2 ? signal.real(2 * time + 1) : 0) *
             std::polar(1.0, -2 * std::numbers::pi * turns);
    }
    values.insert(values.end(), {sum.real(), sum.imag()});
  }
  return of(f64, {bins, 2}, values);
}

// These go by one matrix, by factors, and by chirps.
TEST(FourierTransform, IsItsDefiningSumAndHasAnInverse) {
  for (const std::int64_t length : {1, 12, 15, 600, 521}) {
    SCOPED_TRACE(length);
    const host_tensor complex = wave({length, 2}).converted(f64);
    const host_tensor spectrum = spectrum_of(complex, length, length);
    EXPECT_TRUE(gives(fourier_transform{}, {complex}, spectrum, 1e-10));
    EXPECT_TRUE(gives(fourier_transform{.inverse = true}, {spectrum}, complex, 1e-10));

    const host_tensor real = wave({length, 1}).converted(f64);
    const host_tensor half = spectrum_of(real, length, length / 2 + 1);
    EXPECT_TRUE(gives(fourier_transform{.one_sided = true}, {real}, half, 1e-10));
    EXPECT_TRUE(
        gives(fourier_transform{.length = length, .inverse = true, .one_sided = true}, {half}, real, 1e-10));
  }
}

TEST(FourierTransform, CutsOrFillsUpAlongAnyAxis) {
  const host_tensor signal = wave({7, 2});
  for (const std::int64_t length : {4, 10}) {
    EXPECT_TRUE(gives(fourier_transform{.axis = 0, .length = length}, {signal.with_shape({7, 1, 2})},
                      spectrum_of(signal, length, length).converted(f32).with_shape({length, 1, 2}), 1e-5));
  }
  EXPECT_THAT(inferring(fourier_transform{}, {{f32, {4, 3}}}), throws("size 1 or 2"));
  EXPECT_THAT(inferring(fourier_transform{.axis = -1}, {{f32, {4, 2}}}), throws("cannot be transformed"));
}

TEST(CumulativeSum, HasOtherModes) {
  EXPECT_TRUE(gives(cumulative_sum{.axis = -1, .exclusive = true, .mode = cumulative_mode::product},
                    {counting({5}, i32)}, of(i32, {5}, {1, 1, 2, 6, 24})));
  EXPECT_TRUE(gives(cumulative_sum{.axis = 0, .mode = cumulative_mode::log_sum_exp},
                    {floats({4}, {-inf, -inf, 1000, 1000})},
                    floats({4}, {-inf, -inf, 1000, 1000 + std::numbers::ln2})));
}

TEST(NonZero, ListsPlacesAndThenTheirNumber) {
  EXPECT_TRUE(gives(non_zero{}, {of(i32, {2, 2}, {0, -3, 0, 7})}, longs({1, 3, -1, -1, 2})));
  EXPECT_TRUE(gives(non_zero{}, {booleans({0, 0})}, longs({-1, -1, 0})));
  EXPECT_TRUE(gives(non_zero{}, {floats({}, {2})}, longs({0, 1})));
  EXPECT_TRUE(gives(non_zero{}, {floats({3, 0}, {})}, longs({0})));
}

}  // namespace
}  // namespace clinfer::ops
