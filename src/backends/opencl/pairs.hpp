// NVIDIA's OpenCL has no graphs, and spends more time on a launch than a small kernel takes. So a recording
// makes one launch of two where it can.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backends/opencl/objects.hpp"

namespace clinfer::backend::opencl {

struct launch_pair {
  // It lacks the last three arguments; see `pair_in_ptx`.
  kernel_launch work;
  std::int64_t leaders;
  std::shared_ptr<const opencl_kernel> code;
};

// For each command, the pair that it leads, if any. No two pairs overlap.
std::vector<std::optional<launch_pair>> find_pairs(std::span<const command> commands,
                                                   const device_caps& device);

}  // namespace clinfer::backend::opencl
