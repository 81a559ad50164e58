// Makes one kernel of two, in the PTX that NVIDIA's driver gives as a program's binary.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace clinfer::backend::opencl {

inline constexpr const char* pair_entry = "pair";

struct ptx_module {
  std::string_view text;
  int group_size;
};

// The pair's first work-groups run `leader`. The others wait until those are done, and then run `follower`.
// That cannot deadlock on a device that starts work-groups in their order, as NVIDIA's do, if no work-item
// of the leader returns before a barrier, which OpenCL forbids.
//
// It takes the leader's parameters, the follower's, and then a counter in global memory that holds 0 between
// launches, the number of the leader's work-groups, and the number of all. Its work-groups have the larger
// size. Nothing if either module holds more than one plain kernel, or asks how large its launch is.
std::optional<std::string> pair_in_ptx(const ptx_module& leader, const ptx_module& follower);

}  // namespace clinfer::backend::opencl
