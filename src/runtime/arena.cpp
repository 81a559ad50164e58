#include "runtime/arena.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/utility.hpp"

namespace clinfer {
namespace {

// The parts, laid end to end at their greatest size.
struct address_space {
  std::int64_t part_bytes;
  std::vector<std::int64_t> offsets;
  std::int64_t end = 0;

  // The first place from `offset` on where a block lies within one part.
  std::int64_t next_fit(std::int64_t offset, std::int64_t bytes) const {
    const std::int64_t aligned = round_up(offset, arena_alignment);
    return aligned % part_bytes + bytes <= part_bytes ? aligned : round_up(aligned, part_bytes);
  }
};

// Each block in turn, at the lowest offset that is free for its whole life. That takes time in proportion to
// the blocks that are alive together, so it stops at a limit and gives those that are left.
std::span<std::size_t> fill_gaps(std::span<const arena_block> blocks, std::span<std::size_t> order,
                                 address_space& space) {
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
    std::ranges::sort(neighbours, {}, [&](std::size_t other) { return space.offsets[other]; });

    std::int64_t offset = 0;
    for (const std::size_t other : neighbours) {
      if (offset + block.bytes <= space.offsets[other]) break;
      offset = std::max(offset, space.next_fit(space.offsets[other] + blocks[other].bytes, block.bytes));
    }
    space.offsets[index] = offset;
    space.end = std::max(space.end, offset + block.bytes);
  }
  return order;
}

// Above all others. A block takes the place of one of its own size that has died, or else a new one.
void stack_up(std::span<const arena_block> blocks, std::span<std::size_t> order, address_space& space) {
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return blocks[index].first; });
  std::map<std::int64_t, std::multimap<std::size_t, std::int64_t>> offsets_by_size_and_death;
  for (const std::size_t index : order) {
    const arena_block& block = blocks[index];
    auto& places = offsets_by_size_and_death[round_up(block.bytes, arena_alignment)];
    const bool reuses = !places.empty() && places.begin()->first < block.first;
    space.offsets[index] =
        reuses ? places.extract(places.begin()).mapped() : space.next_fit(space.end, block.bytes);
    places.emplace(block.last, space.offsets[index]);
    space.end = std::max(space.end, space.offsets[index] + block.bytes);
  }
}

}  // namespace

arena_plan plan_arena(std::span<const arena_block> blocks, std::uint64_t largest_part) {
  std::vector<std::size_t> by_size(blocks.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::erase_if(by_size, [&](std::size_t index) { return blocks[index].bytes == 0; });
  std::ranges::stable_sort(by_size, std::greater(), [&](std::size_t index) { return blocks[index].bytes; });

  const auto allowed =
      static_cast<std::int64_t>(std::clamp<std::uint64_t>(largest_part, arena_alignment, 1ULL << 56U));
  const std::int64_t largest_block = by_size.empty() ? 0 : blocks[by_size.front()].bytes;
  address_space space{
      std::max(allowed / arena_alignment * arena_alignment, round_up(largest_block, arena_alignment)),
      std::vector<std::int64_t>(blocks.size())};
  stack_up(blocks, fill_gaps(blocks, by_size, space), space);

  arena_plan plan{.places = {}, .parts = {0}};
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    const auto part = static_cast<std::size_t>(space.offsets[index] / space.part_bytes);
    const std::int64_t offset = space.offsets[index] % space.part_bytes;
    plan.places.push_back({part, offset});
    plan.parts.resize(std::max(plan.parts.size(), part + 1));
    plan.parts[part] = std::max(plan.parts[part], offset + blocks[index].bytes);
  }
  return plan;
}

}  // namespace clinfer
