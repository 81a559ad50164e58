#include "runtime/arena.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/utility.hpp"

namespace clinfer {
namespace {

// Each block in turn, at the lowest offset that is free for its whole life. That takes time in proportion to
// the blocks that are alive together, so it stops at a limit and gives those that are left.
std::span<std::size_t> fill_gaps(std::span<const arena_block> blocks, std::span<std::size_t> order,
                                 arena_plan& plan) {
  constexpr std::size_t most_visits = 1'000'000;
  std::size_t visits_left = most_visits + 64 * order.size();
  std::vector<std::vector<std::size_t>> placed_at_step;
  for (; !order.empty() && visits_left > 0; order = order.subspan(1)) {
    const std::size_t index = order.front();
    const arena_block& block = blocks[index];
    placed_at_step.resize(std::max(placed_at_step.size(), block.last + 1));
    std::vector<std::size_t> neighbours;
    for (std::size_t step = block.first; step <= block.last; ++step) {
      for (const std::size_t other : placed_at_step[step]) {
        if (step == std::max(block.first, blocks[other].first)) neighbours.push_back(other);
      }
      placed_at_step[step].push_back(index);
      visits_left -= std::min(visits_left, placed_at_step[step].size());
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
  return order;
}

// Above all others. A block takes the place of one of its own size that has died, or else a new one.
void stack_up(std::span<const arena_block> blocks, std::span<std::size_t> order, arena_plan& plan) {
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return blocks[index].first; });
  std::map<std::int64_t, std::multimap<std::size_t, std::int64_t>> offsets_by_size_and_death;
  for (const std::size_t index : order) {
    const arena_block& block = blocks[index];
    auto& places = offsets_by_size_and_death[round_up(block.bytes, arena_alignment)];
    const bool reuses = !places.empty() && places.begin()->first < block.first;
    plan.offsets[index] =
        reuses ? places.extract(places.begin()).mapped() : round_up(plan.bytes, arena_alignment);
    places.emplace(block.last, plan.offsets[index]);
    plan.bytes = std::max(plan.bytes, plan.offsets[index] + block.bytes);
  }
}

}  // namespace

arena_plan plan_arena(std::span<const arena_block> blocks) {
  std::vector<std::size_t> by_size(blocks.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::erase_if(by_size, [&](std::size_t index) { return blocks[index].bytes == 0; });
  std::ranges::stable_sort(by_size, std::greater(), [&](std::size_t index) { return blocks[index].bytes; });

  arena_plan plan{std::vector<std::int64_t>(blocks.size())};
  stack_up(blocks, fill_gaps(blocks, by_size, plan), plan);
  return plan;
}

}  // namespace clinfer
