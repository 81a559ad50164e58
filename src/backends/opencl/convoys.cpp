#include "backends/opencl/convoys.hpp"

#include <algorithm>
#include <map>

namespace clinfer::backend::opencl {
namespace {

// Those that a processor's registers hold, at 128 each.
constexpr std::int64_t resident_work_items = 512;

using kernel_list = std::vector<const void*>;

// Every work-group takes the room of the largest member's, and each member must still run in one wave.
std::size_t longest_at_start(std::span<const launch_size> launches, const device_caps& device) {
  launch_size most{.local_bytes = 1};
  std::size_t length = 0;
  for (const launch_size& next : launches.first(std::min(launches.size(), longest_convoy))) {
    if (next.code == nullptr) break;
    most.groups = std::max(most.groups, next.groups);
    most.group_size = std::max(most.group_size, next.group_size);
    most.local_bytes = std::max(most.local_bytes, next.local_bytes);
    const std::int64_t resident =
        std::min(device.kernel_local_bytes / most.local_bytes, resident_work_items / most.group_size);
    if (most.groups > resident * device.processors()) break;
    ++length;
  }
  return length;
}

// The kernels of each convoy that could start here, the shortest first.
std::vector<kernel_list> convoys_at_start(std::span<const launch_size> launches, const device_caps& device) {
  std::vector<kernel_list> convoys;
  kernel_list kernels;
  for (const launch_size& next : launches.first(longest_at_start(launches, device))) {
    kernels.push_back(next.code);
    if (kernels.size() > 1) convoys.push_back(kernels);
  }
  return convoys;
}

}  // namespace

std::vector<std::size_t> convoy_lengths(std::span<const launch_size> launches, const device_caps& device) {
  std::map<kernel_list, std::size_t> repeats;
  for (std::size_t start = 0; start < launches.size(); ++start) {
    for (const kernel_list& kernels : convoys_at_start(launches.subspan(start), device)) ++repeats[kernels];
  }
  // The launches that a run saves, for each kernel that must be assembled anew.
  const auto yield_of = [&](const kernel_list& kernels) {
    return static_cast<double>(repeats.at(kernels) * (kernels.size() - 1)) /
           static_cast<double>(kernels.size());
  };

  std::vector<std::size_t> lengths;
  for (std::size_t start = 0; start < launches.size(); start += lengths.back()) {
    const std::vector<kernel_list> convoys = convoys_at_start(launches.subspan(start), device);
    const auto best = std::ranges::max_element(convoys, {}, yield_of);
    lengths.push_back(best == convoys.end() ? 1 : best->size());
  }
  return lengths;
}

}  // namespace clinfer::backend::opencl
