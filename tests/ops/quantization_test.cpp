#include "ops/harness.hpp"

namespace clinfer::ops {
namespace {

TEST(Quantize, RoundsHalvesToEvenBeforeItAddsTheZeroPoint) {
  EXPECT_TRUE(gives(quantize{}, {floats({6}, {1, 3, 5, -7, -inf, 600}), floats({}, {2}), of(u8, {}, {3})},
                    of(u8, {6}, {3, 5, 5, 0, 0, 255})));
  EXPECT_TRUE(gives(quantize{i8}, {floats({3}, {-128.6, -0.5, 127.5})}, of(i8, {3}, {-128, 0, 127})));
}

TEST(Dequantize, TakesScalesAlongAnAxisOrInBlocks) {
  const host_tensor levels = counting({2, 3}, i8);
  EXPECT_TRUE(gives(dequantize{0}, {levels, floats({2}, {1, 10}), of(i8, {2}, {1, -1})},
                    floats({2, 3}, {0, 1, 2, 50, 60, 70})));
  EXPECT_TRUE(gives(dequantize{1, 2}, {levels, of(f16, {2, 2}, {1, 2, 3, 4})},
                    of(f16, {2, 3}, {1, 2, 6, 12, 15, 24})));
}

TEST(BlockDequantize, ReadsTheLowBitsFirstAndEndsWithinItsLastBlock) {
  const host_tensor codes = of(u8, {2, 2}, {0x21, 0xf3, 0x80, 0x0a});
  EXPECT_TRUE(gives(block_dequantize{4, 2, 3}, {codes, floats({2, 2}, {1, 2, 3, 4})},
                    floats({2, 3}, {-7, -6, -10, -24, 0, 8})));
  EXPECT_TRUE(gives(block_dequantize{2, 8, 8}, {codes, of(f16, {2, 1}, {1, 0.5}), of(u8, {2, 1}, {0, 1})},
                    of(f16, {2, 8}, {1, 0, 2, 0, 3, 0, 3, 3, -0.5, -0.5, -0.5, 0.5, 0.5, 0.5, -0.5, -0.5})));
  EXPECT_TRUE(gives(block_dequantize{8, 2, 2}, {of(u8, {2}, {0, 255}), floats({1}, {2}), floats({1}, {0.25})},
                    floats({2}, {-0.5, 509.5})));
}

TEST(BlockDequantize, RefusesWhatDoesNotFit) {
  const value_type codes{u8, {3, 32}};
  const value_type scales{f32, {3, 2}};
  EXPECT_THAT(inferring(block_dequantize{3, 32, 64}, {codes, scales}), throws("2, 4 or 8"));
  EXPECT_THAT(inferring(block_dequantize{4, 0, 64}, {codes, scales}), throws("block_size"));
  EXPECT_THAT(inferring(block_dequantize{4, 33, 64}, {codes, scales}), throws("whole bytes"));
  EXPECT_THAT(inferring(block_dequantize{4, 32, 65}, {codes, scales}), throws("codes"));
  EXPECT_THAT(inferring(block_dequantize{4, 32, 64}, {{i8, {3, 32}}, scales}), throws("packed in u8"));
  EXPECT_THAT(inferring(block_dequantize{4, 32, 64}, {codes, {f32, {6}}}), throws("scales"));
  EXPECT_THAT(inferring(block_dequantize{4, 32, 64}, {codes, scales, {f16, {3, 2}}}), throws("zero points"));
  EXPECT_THAT(inferring(block_dequantize{4, 32, 64}, {codes, scales, {u8, {3, 1}}}), throws("zero points"));
}

TEST(FakeQuantize, MapsTheStepsOfOneRangeToThoseOfAnother) {
  const auto number = [](double value) { return floats({}, {value}); };
  EXPECT_TRUE(gives(fake_quantize{5},
                    {floats({5}, {-9, 0.4, 1.6, 2.5, 9}), number(0), number(4), number(10), number(50)},
                    floats({5}, {10, 10, 30, 30, 50})));
}

TEST(DynamicQuantize, ItsRangeHoldsZero) {
  using enum quantization_result;
  const host_tensor data = floats({3}, {-10, 4, 500});
  EXPECT_TRUE(gives(dynamic_quantize{scale}, {data}, floats({}, {2})));
  EXPECT_TRUE(gives(dynamic_quantize{zero_point}, {data}, of(u8, {}, {5})));
  EXPECT_TRUE(gives(dynamic_quantize{levels}, {data}, of(u8, {3}, {0, 7, 255})));
  EXPECT_TRUE(gives(dynamic_quantize{levels}, {floats({2}, {51, 255})}, of(u8, {2}, {51, 255})));
  EXPECT_TRUE(gives(dynamic_quantize{levels}, {floats({2}, {0, 0})}, of(u8, {2}, {0, 0})));
}

TEST(IntegerConvolution, PadsWithTheZeroPoint) {
  EXPECT_TRUE(
      gives(integer_convolution{{.pad = {1}}},
            {of(u8, {1, 1, 2}, {201, 202}), of(i8, {1, 1, 2}, {4, 13}), of(u8, {}, {200}), of(i8, {}, {3})},
            of(i32, {1, 1, 3}, {10, 21, 2})));
}

TEST(IntegerGemm, HasZeroPointsForRowsAndColumns) {
  EXPECT_TRUE(gives(integer_gemm{},
                    {counting({2, 2}, u8), counting({2, 2}, i8), of(u8, {2}, {0, 3}), of(i8, {2}, {1, -1})},
                    of(i32, {2, 2}, {4, 13, 2, 5})));
}

TEST(Quantization, RefusesWhatDoesNotFit) {
  EXPECT_THAT(inferring(quantize{i32}, {{f32, {2}}}), throws("i8, u8, i16 or u16"));
  EXPECT_THAT(inferring(quantize{i8}, {{f32, {2}}, {f32, {}}, {u8, {}}}), throws("the zero point is u8"));
  EXPECT_THAT(inferring(dequantize{}, {{u8, {2, 3}}, {f32, {2}}}), throws("scale"));
  EXPECT_THAT(inferring(dequantize{}, {{f32, {2}}, {f32, {}}}), throws("takes integers of up to 32 bits"));
  EXPECT_THAT(inferring(integer_gemm{}, {{f32, {2, 2}}, {u8, {2, 2}}}), throws("f32"));
}

}  // namespace
}  // namespace clinfer::ops
