// Planning one buffer for all intermediate tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/launch.hpp"

namespace clinfer {

// Memory that is needed from step `first` through step `last`.
struct arena_block {
  std::int64_t bytes = 0;
  std::size_t first = 0;
  std::size_t last = 0;
};

struct arena_plan {
  std::vector<std::int64_t> offsets;
  std::int64_t bytes = 0;
};

// Kernels count on this alignment for their vectors, and the user's for their pointers.
inline constexpr std::int64_t arena_alignment = pointer_alignment;

// Blocks whose lifetimes do not meet may share memory.
arena_plan plan_arena(std::span<const arena_block> blocks);

}  // namespace clinfer
