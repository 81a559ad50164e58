// Edits to the PTX that NVIDIA's OpenCL compiler gives.
#pragma once

#include <string>
#include <string_view>

namespace clinfer::backend::nvidia {

// That compiler cannot be given the target sm_90a, so a kernel writes such instructions as comments that
// start with this.
inline constexpr std::string_view sm90a_marker = "//sm_90a ";

// Uncovers them, and changes the target. PTX without any is returned as it is.
std::string retarget_to_sm90a(std::string ptx);

// Nor has it an attribute for clusters, so a kernel gives their size in a comment, which this puts in force.
std::string with_clusters(std::string ptx);

// Leaves the size of the array `large_local` to the launch. CUDA allows no static one beyond 48 KB.
std::string with_dynamic_local_memory(std::string ptx);

}  // namespace clinfer::backend::nvidia
