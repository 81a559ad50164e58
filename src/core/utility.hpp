#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace clinfer {

// Joins lambdas into one visitor for std::visit.
template <class... Cases>
struct overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
overloaded(Cases...) -> overloaded<Cases...>;

constexpr std::int64_t divide_up(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

// Rounds up, so that few values remain.
constexpr std::int64_t round_to_leading_bits(std::int64_t value, int bits) {
  const auto unit =
      static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(value)) >> (bits - 1));
  return round_up(value, std::max<std::int64_t>(unit, 1));
}

}  // namespace clinfer
