#include "simulator/work_group.hpp"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <cstdio>
#include <cstdlib>

namespace simulator {
namespace {

using boost::context::fiber;

struct work_item {
  fiber own;
  fiber scheduler;
  copy_groups copies{1};
};

struct work_group {
  work_group(triple place, triple all, int size)
      : index(place), counts(all), items(size), brought(size), arrivals(size), alive(size) {}

  void pause() {
    work_item& item = items[running];
    item.scheduler = std::move(item.scheduler).resume();
  }

  // As on a GPU, those that have returned count as arrived.
  void open_barrier_if_full() {
    if (std::ssize(at_barrier) < alive) return;
    ready.insert(ready.end(), at_barrier.begin(), at_barrier.end());
    at_barrier.clear();
  }

  triple index;
  triple counts;
  std::vector<work_item> items;
  std::vector<void*> brought;
  std::vector<int> arrivals;  // By a team's first lane.
  std::vector<int> at_barrier;
  std::vector<int> ready;  // The last runs next.
  int alive;
  int running = 0;
};

// The machine runs one at a time.
work_group* present = nullptr;

}  // namespace

void insist(bool condition, const char* message) {
  if (condition) return;
  std::fprintf(stderr, "simulator: %s\n", message);
  std::abort();
}

void run_work_group(triple index, triple counts, int size, const std::function<void()>& kernel) {
  static const boost::context::pooled_fixedsize_stack stacks(std::size_t{64} << 10U);
  work_group group(index, counts, size);
  present = &group;
  for (int number = size; number-- > 0;) {
    work_item& item = group.items[number];
    item.own =
        fiber(std::allocator_arg, boost::context::pooled_fixedsize_stack(stacks), [&](fiber&& scheduler) {
          item.scheduler = std::move(scheduler);
          kernel();
          --group.alive;
          group.open_barrier_if_full();
          return std::move(item.scheduler);
        });
    group.ready.push_back(number);
  }
  while (!group.ready.empty()) {
    group.running = group.ready.back();
    group.ready.pop_back();
    fiber& next = group.items[group.running].own;
    next = std::move(next).resume();
  }
  insist(group.alive == 0, "work-items wait for others that never come");
  present = nullptr;
}

void meet_untyped(int lanes, void* brought, const std::function<void(std::span<void* const>)>& act) {
  work_group& group = *present;
  const int first = group.running / lanes * lanes;
  const int count = std::min(lanes, static_cast<int>(group.items.size()) - first);
  group.brought[group.running] = brought;
  if (++group.arrivals[first] == count) {
    act(std::span(group.brought).subspan(first, count));
    group.arrivals[first] = 0;
    for (int lane = count; lane-- > 0;) group.ready.push_back(first + lane);
  }
  group.pause();
}

void barrier() {
  present->at_barrier.push_back(present->running);
  present->open_barrier_if_full();
  present->pause();
}

copy_groups& own_copies() {
  return present->items[present->running].copies;
}

triple local_index() {
  return {static_cast<unsigned>(present->running), 0, 0};
}

triple group_index() {
  return present->index;
}

triple group_counts() {
  return present->counts;
}

}  // namespace simulator
