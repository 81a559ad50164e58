// What the recurrent primitives share with their kernels.
#pragma once

#include <cstdint>
#include <vector>

#include "clinfer/primitives/recurrent.hpp"

namespace clinfer::ops {

constexpr std::int64_t gates_of(recurrent_cell cell) {
  return cell == recurrent_cell::lstm ? 4 : cell == recurrent_cell::gru ? 3 : 1;
}

constexpr std::int64_t directions_of(recurrent_direction direction) {
  return direction == recurrent_direction::bidirectional ? 2 : 1;
}

// Those of one direction, with the defaults filled in.
std::vector<activation> activations_of(const recurrence& operation, std::int64_t direction);

// Kernels read the recurrent weights in blocks of so many gates' rows.
inline constexpr std::int64_t recurrent_block = 16;

}  // namespace clinfer::ops
