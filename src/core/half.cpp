#include "clinfer/half.hpp"

#include <bit>
#include <cmath>

#include "core/half_bits.hpp"

namespace clinfer {

half_t::half_t(float value) : bits_(half_bits::from_float(value)) {}

half_t::operator float() const {
  return half_bits::to_float(bits_);
}

// Narrows to the odd one of the two neighbouring floats, which cannot be taken for a tie between halves.
half_t half_t::from_double(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return half_t(nearest);
  auto truncated = std::bit_cast<std::uint32_t>(nearest);
  if (std::abs(nearest) > std::abs(value)) --truncated;
  return half_t(std::bit_cast<float>(truncated | 1U));
}

}  // namespace clinfer
