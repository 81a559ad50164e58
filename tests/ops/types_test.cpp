// The edges of the rarer element types. Expected integers come from C++'s own arithmetic.
#include <array>
#include <cmath>
#include <functional>

#include "ops/harness.hpp"

namespace clinfer::ops {
namespace {

using unsigned_list = std::vector<std::uint64_t>;
constexpr std::uint64_t top = std::uint64_t{1} << 63U;
constexpr std::uint64_t odd = (std::uint64_t{1} << 53U) + 1;

host_tensor unsigned_longs(const unsigned_list& values) {
  host_tensor result(u64, {std::ssize(values)});
  std::ranges::copy(values, result.elements<std::uint64_t>().begin());
  return result;
}

TEST(UnsignedLongs, ComputeAsInCpp) {
  const unsigned_list edges{1, 2, 3, 63, odd, top - 1, top, top + 1, UINT64_MAX - 1, UINT64_MAX};
  unsigned_list left;
  unsigned_list right;
  for (const std::uint64_t each : edges) {
    left.insert(left.end(), edges.size(), each);
    right.insert(right.end(), edges.begin(), edges.end());
  }
  const auto expect = [&](eltwise_mode mode, auto function, data_types type = u64) {
    unsigned_list results(left.size());
    std::ranges::transform(left, right, results.begin(), function);
    EXPECT_TRUE(gives(eltwise{mode}, {unsigned_longs(left), unsigned_longs(right)},
                      unsigned_longs(results).converted(type)))
        << static_cast<int>(mode);
  };
  expect(eltwise_mode::sum, std::plus());
  expect(eltwise_mode::sub, std::minus());
  expect(eltwise_mode::prod, std::multiplies());
  expect(eltwise_mode::div, std::divides());
  expect(eltwise_mode::mod, std::modulus());
  expect(eltwise_mode::max, std::ranges::max);
  expect(eltwise_mode::min, std::ranges::min);
  expect(eltwise_mode::less, std::less(), boolean);
  expect(eltwise_mode::greater_equal, std::greater_equal(), boolean);
  expect(eltwise_mode::shift_right, [](std::uint64_t x, std::uint64_t y) { return y < 64 ? x >> y : 0; });
  expect(eltwise_mode::shift_left, [](std::uint64_t x, std::uint64_t y) { return y < 64 ? x << y : 0; });
}

TEST(UnsignedLongs, AreOrderedBeyondTheSignBit) {
  const host_tensor data = unsigned_longs({5, UINT64_MAX, top, 0, top - 1});
  EXPECT_TRUE(gives(top_k{.k = 5}, {data}, longs({1, 2, 4, 0, 3})));
  EXPECT_TRUE(gives(reduce{reduce_mode::max, {0}}, {data}, unsigned_longs({UINT64_MAX})));
  EXPECT_TRUE(gives(reduce{reduce_mode::min, {0}}, {data}, unsigned_longs({0})));
  EXPECT_TRUE(gives(arg_reduce{.mode = reduce_mode::max, .axes = {0}}, {data}, longs({1})));
  EXPECT_TRUE(
      gives(reduce{reduce_mode::mean, {0}}, {unsigned_longs({top, 2})}, unsigned_longs({top / 2 + 1})));
  EXPECT_TRUE(gives(activation{activation_func::abs}, {data}, data));
}

TEST(UnsignedLongs, ConvertToAndFromFloats) {
  EXPECT_TRUE(gives(reorder{f64}, {unsigned_longs({odd, top + 1025, UINT64_MAX})},
                    of(f64, {3}, {0x1p53, 0x1p63 + 2048, 0x1p64}), 0));
  EXPECT_TRUE(gives(reorder{u64}, {of(f64, {6}, {-1, 2.9, 0x1p63, 0x1.8p63, 1e30, nan})},
                    unsigned_longs({0, 2, top, top + top / 2, UINT64_MAX, 0})));
}

TEST(NarrowIntegers, WrapAround) {
  const auto twice = [](data_types type, double value, double expected) {
    return gives(eltwise{eltwise_mode::sum}, {of(type, {1}, {value}), of(type, {1}, {value})},
                 of(type, {1}, {expected}));
  };
  EXPECT_TRUE(twice(i16, 20000, -25536));
  EXPECT_TRUE(twice(u16, 40000, 14464));
  EXPECT_TRUE(twice(u32, 3e9, 1705032704));
  EXPECT_TRUE(gives(reorder{u32}, {longs({-1, (1LL << 32) + 5})}, of(u32, {2}, {4294967295, 5})));
  EXPECT_TRUE(gives(gemm{}, {of(u32, {2}, {4e9, 1}), of(u32, {2}, {2, 7})}, of(u32, {}, {3705032711})));
}

TEST(Bfloats, RoundToTheNearestAndTiesToEven) {
  const host_tensor rounded = evaluate(
      reorder{bf16}, std::array{floats({6}, {1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1.1p-8, 3.4e38, -1e30, nan})});
  EXPECT_TRUE(
      same(rounded.converted(f32), floats({6}, {1, 1 + 0x1p-6, 1 + 0x1p-7, inf, -0x1.94p99, nan}), 0));
}

TEST(Doubles, KeepTheirDigits) {
  const host_tensor close = of(f64, {2}, {1 + 0x1p-50, -1});
  EXPECT_TRUE(gives(gemm{}, {close, of(f64, {2}, {1, 1})}, of(f64, {}, {0x1p-50}), 0));
  EXPECT_TRUE(gives(reduce{reduce_mode::mean, {0}}, {close}, of(f64, {1}, {0x1p-51}), 0));
  EXPECT_TRUE(gives(activation{activation_func::softplus}, {of(f64, {2}, {0.3, -40})},
                    of(f64, {2}, {std::log1p(std::exp(0.3)), std::exp(-40)}), 1e-15));
  EXPECT_THAT(inferring(convolution{}, {{f64, {1, 1, 2}}, {f64, {1, 1, 2}}}),
              throws<unsupported>("convolution does not compute in f64"));
}

TEST(Quantize, HasSixteenBitLevels) {
  const host_tensor scale = floats({}, {0.5});
  EXPECT_TRUE(gives(quantize{.data_type = u16},
                    {floats({4}, {0.25, 0.75, -600, 1e9}), scale, of(u16, {}, {1000})},
                    of(u16, {4}, {1000, 1002, 0, 65535})));
  EXPECT_TRUE(gives(dequantize{}, {of(i16, {2}, {-32768, 32767}), scale, of(i16, {}, {1000})},
                    floats({2}, {-16884, 15883.5})));
}

TEST(BitCast, ReadsTheSameBits) {
  EXPECT_TRUE(gives(bit_cast{u32}, {floats({2}, {1, -0.0})}, of(u32, {2}, {0x3f800000, 0x80000000})));
  EXPECT_TRUE(gives(bit_cast{bf16}, {of(i16, {1}, {0x4040})}, of(bf16, {1}, {3})));
  EXPECT_THAT(inferring(bit_cast{i64}, {{f32, {2}}}), throws("differ in size"));
}

}  // namespace
}  // namespace clinfer::ops
