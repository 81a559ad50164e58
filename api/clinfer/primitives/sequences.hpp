/// @file
/// Lists of tensors, whose shapes may differ. A position is an integer that counts from the end if it is
/// negative. No primitive but `sequence_join` copies a tensor.
#pragma once

#include <cstdint>

namespace clinfer {

/// Inputs: any number of tensors.
struct sequence_of {
  bool operator==(const sequence_of&) const = default;
};

/// Inputs: a sequence, a tensor, [the position before which it goes; by default the end].
struct sequence_insert {
  bool operator==(const sequence_insert&) const = default;
};

/// Inputs: a sequence, [the position of the tensor to leave out; by default the last].
struct sequence_erase {
  bool operator==(const sequence_erase&) const = default;
};

/// Inputs: a sequence, a position.
struct sequence_at {
  bool operator==(const sequence_at&) const = default;
};

/// As an i64 scalar. Inputs: a sequence.
struct sequence_length {
  bool operator==(const sequence_length&) const = default;
};

/// Concatenates a sequence's tensors. Inputs: a sequence, [the result if it is empty].
struct sequence_join {
  std::int64_t axis = 0;
  bool stacks = false;  ///< Whether the axis is a new one.
  bool operator==(const sequence_join&) const = default;
};

}  // namespace clinfer
