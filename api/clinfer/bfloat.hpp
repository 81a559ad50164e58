/// @file
/// The C++ type of bf16 elements.
#pragma once

#include <bit>
#include <cstdint>

namespace clinfer {

/// The upper 16 bits of a `float`. It only stores: arithmetic goes through `float`.
class bfloat_t {
 public:
  bfloat_t() = default;
  /// Rounds to the nearest value, ties to even.
  constexpr explicit bfloat_t(float value) : bits_(rounded(std::bit_cast<std::uint32_t>(value))) {}
  constexpr operator float() const { return std::bit_cast<float>(std::uint32_t{bits_} << 16U); }

  static constexpr bfloat_t from_bits(std::uint16_t bits) { return std::bit_cast<bfloat_t>(bits); }
  constexpr std::uint16_t bits() const { return bits_; }

 private:
  static constexpr std::uint16_t rounded(std::uint32_t bits) {
    const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
    return static_cast<std::uint16_t>((is_nan ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16U & 1U)) >>
                                      16U);
  }

  std::uint16_t bits_;
};

}  // namespace clinfer
