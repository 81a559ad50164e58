// What the commands that measure time share.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace clinfer::cli {

using clock = std::chrono::steady_clock;

inline double milliseconds(std::chrono::nanoseconds duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace clinfer::cli
