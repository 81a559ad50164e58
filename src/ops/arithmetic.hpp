// What the host functions in the tables of functions.hpp share.
#pragma once

#include <cstdint>

namespace clinfer::ops::arithmetic {

using integer = std::int64_t;

// Signed overflow is undefined, so integers wrap through their unsigned twins.
constexpr std::uint64_t bits(integer x) {
  return static_cast<std::uint64_t>(x);
}
constexpr integer add(integer x, integer y) {
  return static_cast<integer>(bits(x) + bits(y));
}
constexpr integer subtract(integer x, integer y) {
  return static_cast<integer>(bits(x) - bits(y));
}
constexpr integer multiply(integer x, integer y) {
  return static_cast<integer>(bits(x) * bits(y));
}

constexpr double truth(bool condition) {
  return condition ? 1 : 0;
}
// A factor of 0 wins over an infinite x.
constexpr double gated(double x, double factor) {
  return factor == 0 ? 0 : x * factor;
}

}  // namespace clinfer::ops::arithmetic
