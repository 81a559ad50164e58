#include "backends/opencl/pairs.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "backends/opencl/ptx_pair.hpp"

namespace clinfer::backend::opencl {
namespace {

// To assemble a pair takes as long as thousands of launches, so it is for the blocks that a model repeats.
constexpr int least_repeats = 2;
// A kernel with more is a large product, which would take its leader's room.
constexpr std::int64_t most_follower_bytes = std::int64_t{48} << 10;
// Those that a processor's registers hold, at 128 each.
constexpr std::int64_t resident_work_items = 512;

const kernel_launch* plain_launch(const command& given) {
  const auto* work = std::get_if<kernel_launch>(given.work);
  const bool is_plain = work != nullptr && !work->users_range && work->groups[0] > 0 &&
                        work->groups[1] == 1 && work->groups[2] == 1;
  return is_plain ? work : nullptr;
}

std::shared_ptr<const opencl_kernel> code_of(const command& given) {
  return std::dynamic_pointer_cast<const opencl_kernel>(given.code);
}

// Every work-group of a pair takes the room of both kernels, and each kernel must still run in one wave.
bool gains_as_pair(const command& leader, const command& follower, const device_caps& device) {
  const kernel_launch* first = plain_launch(leader);
  const kernel_launch* second = plain_launch(follower);
  if (first == nullptr || second == nullptr || !code_of(leader) || !code_of(follower)) return false;
  const std::int64_t follower_bytes = code_of(follower)->local_bytes();
  const std::int64_t bytes = std::max<std::int64_t>(code_of(leader)->local_bytes() + follower_bytes, 1);
  const std::int64_t resident =
      std::min(device.kernel_local_bytes / bytes,
               resident_work_items / std::max(first->group_size, second->group_size));
  return follower_bytes <= most_follower_bytes &&
         std::max(first->groups[0], second->groups[0]) <= resident * device.processors();
}

launch_pair make_launch_pair(const kernel_launch& leader, const kernel_launch& follower,
                             std::shared_ptr<const opencl_kernel> code) {
  kernel_launch both{.source = {pair_entry, {}},
                     .arguments = leader.arguments,
                     .groups = {leader.groups[0] + follower.groups[0], 1, 1},
                     .group_size = std::max(leader.group_size, follower.group_size)};
  both.arguments.insert(both.arguments.end(), follower.arguments.begin(), follower.arguments.end());
  return {std::move(both), leader.groups[0], std::move(code)};
}

}  // namespace

std::vector<std::optional<launch_pair>> find_pairs(std::span<const command> commands,
                                                   const device_caps& device) {
  std::vector<std::optional<launch_pair>> pairs(commands.size());
  // It rests on more than NVIDIA documents, and has run on no other generation.
  if (device.ptx_architecture != 90) return pairs;
  std::map<std::pair<const kernel*, const kernel*>, int> repeats;
  const auto kernels_at = [&](std::size_t index) {
    return std::pair(commands[index].code.get(), commands[index + 1].code.get());
  };
  for (std::size_t index = 0; index + 1 < commands.size(); ++index) ++repeats[kernels_at(index)];

  for (std::size_t index = 0; index + 1 < commands.size(); ++index) {
    const command& leader = commands[index];
    const command& follower = commands[index + 1];
    if (repeats[kernels_at(index)] < least_repeats || !gains_as_pair(leader, follower, device)) continue;
    if (auto code = code_of(leader)->followed_by(code_of(follower)))
      pairs[index++] = make_launch_pair(*plain_launch(leader), *plain_launch(follower), std::move(code));
  }
  return pairs;
}

}  // namespace clinfer::backend::opencl
