// Makes one kernel of several, in the PTX that NVIDIA's driver gives as a program's binary.
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace clinfer::backend::opencl {

inline constexpr const char* convoy_entry = "convoy";
// Each has a line of the cache, so that those who wait for one do not slow another.
inline constexpr std::size_t convoy_counter_bytes = 128;

struct ptx_module {
  std::string text;
  int group_size;
};

// Not if it holds more than one plain kernel, asks how large its launch is, or numbers its barriers.
bool can_join_convoy(const ptx_module& member);

// The convoy's first work-groups run its first member. The next wait until those are done, then run the
// second, and so on. That cannot deadlock on a device that starts work-groups in their order, as NVIDIA's do,
// if no work-item returns before a barrier or an exchange within its warp.
//
// It takes the members' parameters; a counter for each member in global memory, which holds 0 between
// launches; and for each member the number of work-groups up to its last. Work-groups have the largest size.
std::string convoy_in_ptx(std::span<const ptx_module> members);

}  // namespace clinfer::backend::opencl
