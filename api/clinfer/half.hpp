/// @file
/// The C++ type of f16 elements.
#pragma once

#include <concepts>
#include <cstdint>

#include "clinfer/export.hpp"

namespace clinfer {

/// An IEEE 754 binary16 number. It only stores: arithmetic goes through `float`.
class CLINFER_API half_t {
 public:
  half_t() = default;
  /// Rounds to the nearest value, ties to even.
  explicit half_t(float value);
  /// Rounds once, where going through `float` would round twice.
  template <std::same_as<double> Double>
  explicit half_t(Double value) : half_t(from_double(value)) {}
  operator float() const;

  static constexpr half_t from_bits(std::uint16_t bits) {
    half_t result{};
    result.bits_ = bits;
    return result;
  }
  constexpr std::uint16_t bits() const { return bits_; }

 private:
  static half_t from_double(double value);

  std::uint16_t bits_;
};

}  // namespace clinfer
