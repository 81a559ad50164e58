/// @file
/// Floats as integer *levels*: value = (level - zero point) * scale.
///
/// Write a quantised layer as ONNX does, with `dequantize` before each operand of a convolution or a matrix
/// product and `quantize` after it. Where scales and zero points are constants, 8-bit levels run in integers.
#pragma once

#include <cstdint>

#include "clinfer/data_types.hpp"
#include "clinfer/primitives/sliding.hpp"

namespace clinfer {

/// round(x / scale) + zero point, saturated. Halves go to the even level. As in ONNX, NaN has no set level.
/// Inputs: data, [scale, [zero point, of the result's type]]. Those two each hold one value, are a vector
/// along `axis`, or broadcast to the data.
struct quantize {
  data_types data_type = data_types::u8;  ///< i8, u8, i16 or u16.
  std::int64_t axis = 1;
  /// Unless 0, scale and zero point have the data's rank, and one entry for so many positions of `axis`.
  std::int64_t block_size = 0;
  bool operator==(const quantize&) const = default;
};

/// (x - zero point) * scale, in the scale's type.
/// Inputs: data (integers of up to 32 bits), scale, [zero point, of the data's type], shaped as for
/// `quantize`.
struct dequantize {
  std::int64_t axis = 1;
  std::int64_t block_size = 0;
  bool operator==(const dequantize&) const = default;
};

/// (code - zero point) * scale, in the scales' type, for rows of unsigned codes that are packed into bytes,
/// low bits first. The result is (..., depth). A matrix of constants stays as small as this on the device if
/// it is the transposed B of a `gemm`, or the table of a lookup by rows. Inputs: codes in u8 (..., blocks *
/// block_size * bits / 8), scales (..., blocks), [zero points (..., blocks), in u8 or the scales' type;
/// without them 2^(bits - 1)].
struct block_dequantize {
  std::int64_t bits = 4;  ///< 2, 4 or 8.
  std::int64_t block_size = 32;
  std::int64_t depth = 0;  ///< It ends within the last block.
  bool operator==(const block_dequantize&) const = default;
};

/// Rounds to one of `levels` even steps from the input's low to its high end, and gives the same step of the
/// output's range, in that range's type.
/// Inputs: data, input low, input high, output low, output high; the last four broadcast to the data.
struct fake_quantize {
  std::int64_t levels = 256;
  bool operator==(const fake_quantize&) const = default;
};

enum class quantization_result : std::uint8_t { levels, scale, zero_point };

/// Quantises to u8 over the range of all the data and 0. The scale is an f32. Inputs: data.
struct dynamic_quantize {
  quantization_result result = quantization_result::levels;
  bool operator==(const dynamic_quantize&) const = default;
};

/// The convolution of (data - zero point) by (weights - zero point), exactly, in i32.
/// Inputs: data and weights in i8 or u8, [the data's zero point, [the weights', one or one an output]].
struct integer_convolution {
  convolution window{};  ///< Its `pad_value` must be 0.
  bool operator==(const integer_convolution&) const = default;
};

/// The `gemm` of (A - zero point) and (B - zero point), exactly, in i32.
/// Inputs: A and B in i8 or u8, [A's zero point, one or one a row, [B's, one or one a column]].
struct integer_gemm {
  bool transpose_a = false;
  bool transpose_b = false;
  bool operator==(const integer_gemm&) const = default;
};

}  // namespace clinfer
