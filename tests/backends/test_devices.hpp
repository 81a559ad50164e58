// Running a suite once on each device.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "backends/device.hpp"

namespace clinfer {

// `$CLINFER_DEVICE`, or else every device.
inline std::vector<std::string> test_devices() {
  if (const char* chosen = std::getenv("CLINFER_DEVICE"); chosen != nullptr && *chosen != '\0')
    return {chosen};
  std::vector<std::string> ids;
  for (const device_caps& device : backend::discover_devices().devices) ids.push_back(device.info.id);
  return ids;
}

// Whether it is one of tests/simulator.
inline bool is_simulated(const device_info& device) {
  return device.name.starts_with("Simulated");
}

// Adds `amount` to each of `from` and writes the sums to `to`.
inline kernel_source add_kernel(dialect language = dialect::opencl) {
  if (language == dialect::cuda || language == dialect::hip) {
    return {"add", R"(
      extern "C" __global__ void add(char* to, long to_offset, int amount, char* from, long from_offset) {
        const long index = ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * 2 + threadIdx.x;
        ((int*)(to + to_offset))[index] = ((int*)(from + from_offset))[index] + amount;
      })"};
  }
  return {"add", R"(
    __attribute__((reqd_work_group_size(2, 1, 1)))
    kernel void add(global char* to, long to_offset, int amount, global char* from, long from_offset) {
      const size_t index =
          (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
      ((global int*)(to + to_offset))[index] = ((global int*)(from + from_offset))[index] + amount;
    })"};
}

}  // namespace clinfer
