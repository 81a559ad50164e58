// Conversions between binary16 and binary32. They are inline and choose by masks, so loops over them
// vectorise.
#pragma once

#include <bit>
#include <cstdint>

namespace clinfer::half_bits {

inline constexpr std::uint32_t extra_fraction_bits = 13;
inline constexpr std::uint32_t bias_difference = (127U - 15U) << 23U;
// Magnitudes, as the bits of a float.
inline constexpr std::uint32_t smallest_normal = std::bit_cast<std::uint32_t>(0x1p-14F);
inline constexpr std::uint32_t first_overflow = std::bit_cast<std::uint32_t>(65520.0F);
inline constexpr std::uint32_t infinity = 0x7f800000U;

constexpr std::uint32_t choose(bool condition, std::uint32_t if_true, std::uint32_t if_false) {
  const std::uint32_t mask = 0U - static_cast<std::uint32_t>(condition);
  return (if_true & mask) | (if_false & ~mask);
}

constexpr std::uint16_t from_float(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7fffffffU;
  const std::uint32_t kept = magnitude >> extra_fraction_bits;

  // Just under half a unit, plus the last kept bit, rounds ties to even. A carry moves into the exponent.
  std::uint32_t result = (magnitude - bias_difference + 0xfffU + (kept & 1U)) >> extra_fraction_bits;
  // Floats just above 0.5 are spaced as subnormal halves are, so the addition does the rounding.
  const std::uint32_t subnormal = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
                                  std::bit_cast<std::uint32_t>(0.5F);
  result = choose(magnitude < smallest_normal, subnormal, result);
  result = choose(magnitude >= first_overflow, 0x7c00U, result);
  result = choose(magnitude > infinity, 0x7e00U | (kept & 0x3ffU), result);
  return static_cast<std::uint16_t>((bits >> 16U & 0x8000U) | result);
}

constexpr float to_float(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & 0x7fffU;
  const std::uint32_t widened = magnitude << extra_fraction_bits;
  const float subnormal = static_cast<float>(static_cast<std::int32_t>(magnitude)) * 0x1p-24F;

  std::uint32_t result = widened + bias_difference;
  result = choose(magnitude < 0x400U, std::bit_cast<std::uint32_t>(subnormal), result);
  result = choose(magnitude >= 0x7c00U, infinity | widened, result);
  return std::bit_cast<float>((bits & 0x8000U) << 16U | result);
}

}  // namespace clinfer::half_bits
