// Runs a work-group on one thread, with a fibre for each work-item.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "simulator/instructions.hpp"

namespace simulator {

// Ends the process with this message otherwise.
void insist(bool condition, const char* message);

// Each team runs as far ahead of the others as the barriers let it, so that a missing one shows.
void run_work_group(triple index, triple counts, int size, const std::function<void()>& kernel);

// Waits for the others among the same `lanes` neighbours, and has one of them act on what all have brought.
void meet_untyped(int lanes, void* brought, const std::function<void(std::span<void* const>)>& act);

template <class Brought, class Act>
void meet(int lanes, Brought brought, const Act& act) {
  meet_untyped(lanes, static_cast<void*>(&brought), [&](std::span<void* const> all) {
    std::array<Brought*, 64> typed{};
    for (std::size_t lane = 0; lane < all.size(); ++lane) typed.at(lane) = static_cast<Brought*>(all[lane]);
    act(std::span<Brought* const>(typed.data(), all.size()));
  });
}

// The calling work-item's asynchronous copies, oldest first. There is always a last group.
using copy_groups = std::vector<std::vector<std::pair<void*, std::array<char, 16>>>>;
copy_groups& own_copies();

}  // namespace simulator
