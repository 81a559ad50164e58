#include "runtime/arena.hpp"

#include <algorithm>
#include <numeric>

#include "core/utility.hpp"

namespace clinfer {

// The largest first, each at the lowest offset that is free for its whole life.
arena_plan plan_arena(std::span<const arena_block> blocks) {
  std::vector<std::size_t> by_size(blocks.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater(), [&](std::size_t index) { return blocks[index].bytes; });

  arena_plan plan{std::vector<std::int64_t>(blocks.size())};
  std::vector<std::vector<std::size_t>> placed_at_step;
  for (const std::size_t index : by_size) {
    const arena_block& block = blocks[index];
    if (block.bytes == 0) break;
    placed_at_step.resize(std::max(placed_at_step.size(), block.last + 1));
    std::vector<std::size_t> neighbours;
    for (std::size_t step = block.first; step <= block.last; ++step) {
      for (const std::size_t other : placed_at_step[step]) {
        if (step == std::max(block.first, blocks[other].first)) neighbours.push_back(other);
      }
      placed_at_step[step].push_back(index);
    }
    std::ranges::sort(neighbours, {}, [&](std::size_t other) { return plan.offsets[other]; });

    std::int64_t offset = 0;
    for (const std::size_t other : neighbours) {
      if (offset + block.bytes <= plan.offsets[other]) break;
      offset = std::max(offset, round_up(plan.offsets[other] + blocks[other].bytes, arena_alignment));
    }
    plan.offsets[index] = offset;
    plan.bytes = std::max(plan.bytes, offset + block.bytes);
  }
  return plan;
}

}  // namespace clinfer
