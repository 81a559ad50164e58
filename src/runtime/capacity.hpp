// When a buffer that serves changing sizes is replaced, and by how large a one.
#pragma once

#include <cstddef>
#include <memory>

#include "device/engine_state.hpp"

namespace clinfer {

// Device memory of up to this size is not worth a new allocation.
inline constexpr std::size_t negligible_bytes = 1 << 16;

// One for each use of a buffer, such as one output. Buffers grow with room to spare, and are given back once
// they have been far too large for a while.
class capacity_rule {
 public:
  static constexpr int most_wasteful_runs = 64;

  // Call it once a run. Says whether buffers of that capacity should be given back.
  bool has_wasted_long(std::size_t capacity, std::size_t needed);

 private:
  int wasteful_runs_ = 0;
};

// With room to spare if `has_grown` and the device has it.
std::shared_ptr<backend::buffer> allocate_for_growth(detail::engine_state& device, std::size_t bytes,
                                                     bool has_grown);

}  // namespace clinfer
