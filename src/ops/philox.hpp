// Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011).
#pragma once

#include <array>
#include <cstdint>

namespace clinfer::ops {

using philox_block = std::array<std::uint32_t, 4>;

constexpr philox_block philox(philox_block counter, std::uint64_t key) {
  const auto low = [](std::uint64_t word) { return static_cast<std::uint32_t>(word); };
  const auto high = [](std::uint64_t word) { return static_cast<std::uint32_t>(word >> 32); };
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * counter[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * counter[2];
    counter = {high(second) ^ counter[1] ^ (low(key) + round * 0x9E3779B9), low(second),
               high(first) ^ counter[3] ^ (high(key) + round * 0xBB67AE85), low(first)};
  }
  return counter;
}

}  // namespace clinfer::ops
