#include "backends/opencl/convoys.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

namespace clinfer::backend::opencl {
namespace {

// Those that a processor's registers hold, at 128 each.
constexpr std::int64_t resident_work_items = 512;

// Each takes a tenth of a second or more to assemble.
constexpr std::size_t most_convoys = 32;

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

// At each place it takes the convoy that saves the most launches in a run for each kernel that it assembles.
std::vector<kernel_list> cut_up(std::span<const launch_size> launches, const device_caps& device) {
  std::map<kernel_list, std::size_t> repeats;
  for (std::size_t start = 0; start < launches.size(); ++start) {
    for (const kernel_list& kernels : convoys_at_start(launches.subspan(start), device)) ++repeats[kernels];
  }
  const auto yield_of = [&](const kernel_list& kernels) {
    return static_cast<double>(repeats.at(kernels) * (kernels.size() - 1)) /
           static_cast<double>(kernels.size());
  };
  std::vector<kernel_list> pieces;
  for (std::size_t start = 0; start < launches.size(); start += pieces.back().size()) {
    const std::vector<kernel_list> convoys = convoys_at_start(launches.subspan(start), device);
    pieces.push_back(convoys.empty() ? kernel_list{launches[start].code}
                                     : *std::ranges::max_element(convoys, {}, yield_of));
  }
  return pieces;
}

// Those that save the most launches, and of equal ones the earlier.
std::set<kernel_list> worth_assembling(const std::vector<kernel_list>& pieces) {
  std::map<kernel_list, std::size_t> savings;
  std::vector<kernel_list> distinct;
  for (const kernel_list& kernels : pieces) {
    if (!savings.contains(kernels)) distinct.push_back(kernels);
    savings[kernels] += kernels.size() - 1;
  }
  std::ranges::stable_sort(distinct, std::greater(),
                           [&](const kernel_list& each) { return savings.at(each); });
  distinct.resize(std::min(distinct.size(), most_convoys));
  return {distinct.begin(), distinct.end()};
}

}  // namespace

std::vector<std::size_t> convoy_lengths(std::span<const launch_size> launches, const device_caps& device) {
  const std::vector<kernel_list> pieces = cut_up(launches, device);
  const std::set<kernel_list> kept = worth_assembling(pieces);
  std::vector<std::size_t> lengths;
  for (const kernel_list& kernels : pieces) {
    if (kept.contains(kernels)) {
      lengths.push_back(kernels.size());
    } else {
      lengths.insert(lengths.end(), kernels.size(), 1);
    }
  }
  return lengths;
}

}  // namespace clinfer::backend::opencl
