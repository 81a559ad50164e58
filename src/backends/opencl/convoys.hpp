// NVIDIA's OpenCL has no graphs, and spends more time on a launch than a small kernel takes. So a recording
// makes one launch, a convoy, of several small ones. This decides of which; `ptx_convoy.hpp` joins them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/launch.hpp"

namespace clinfer::backend::opencl {

// Longer ones gain no more, as each member takes the registers and local memory of the largest.
inline constexpr std::size_t longest_convoy = 4;

struct launch_size {
  const void* code = nullptr;  // The same for launches of one kernel. Null if it can join no convoy.
  std::int64_t groups = 0;
  std::int64_t group_size = 0;
  std::int64_t local_bytes = 0;
};

// Cuts the launches into convoys, and gives their lengths in order. A launch that stays alone has length 1.
std::vector<std::size_t> convoy_lengths(std::span<const launch_size> launches, const device_caps& device);

}  // namespace clinfer::backend::opencl
