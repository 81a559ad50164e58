// The work that one run of a program that is cut has given the device so far.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "runtime/network_state.hpp"

namespace clinfer {

class run_log {
 public:
  // Gives its number, from 1 on. If the host is far ahead of the device, it waits as `settle` does.
  std::uint64_t add(detail::event_state started);
  void note_plan(const std::shared_ptr<const plan>& followed, const detail::event_state& started);
  // Waits for the work up to this number, and throws its first failure.
  void settle(std::uint64_t number);
  // The same up to the last that can fail.
  void settle_doubtful();

  // In the order of their first use. They have runs only if those were profiled.
  const std::vector<profiled_plan>& plans() const { return plans_; }

 private:
  std::deque<detail::event_state> pending_;
  std::uint64_t settled_ = 0;
  std::uint64_t last_doubtful_ = 0;
  std::vector<profiled_plan> plans_;
  std::map<const plan*, std::size_t> places_;
};

// The steps of those plans as one list, whose inputs and outputs are the program's. It lacks their layouts.
plan_info combined_info(const detail::program_state& program, std::span<const profiled_plan> plans);

}  // namespace clinfer
