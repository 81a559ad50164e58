// Linux often wakes two of PoCL's threads on one core, where they take turns while another core idles.
#pragma once

#include <span>
#include <vector>

#include "backends/opencl/api.hpp"

namespace clinfer::backend::opencl {

// The cores of one of `count` threads. Threads share a core only if they outnumber the cores, and every
// allowed core goes to some thread, so processes with few threads each do not crowd the first cores.
std::vector<int> share_of_cores(std::span<const int> allowed, int thread, int count);

// Confines each thread of PoCL's CPU device to its share of the cores that it may use, unless
// `$POCL_AFFINITY` is set. The threads serve the whole process, so only the first call does anything.
// Tells whether all `count` threads of this device can run native kernels side by side.
bool spread_pocl_threads(cl_context context, cl_device_id device, int count);

}  // namespace clinfer::backend::opencl
