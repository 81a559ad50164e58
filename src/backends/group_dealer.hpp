// Deals out the work-groups of a run's launches to threads of the host. A thread waits only for groups that
// another has begun, so a run ends however few threads come to it, and whenever they leave.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

namespace clinfer::backend {

class group_dealer {
 public:
  using clock = std::chrono::steady_clock;

  struct range {
    std::int64_t first = 0;
    std::int64_t end = 0;

    std::int64_t size() const { return end - first; }
  };

  // `counts` has the groups of each launch. Each thread that takes part has one of the seats.
  group_dealer(std::span<const std::int64_t> counts, int seats);

  // The first launch that has not ended, or else the number of launches.
  std::size_t current_launch() const;

  // Calls `run` with ranges of a launch's groups until none is left, and then waits for the other threads.
  // Tells whether the launch has ended by the deadline. All earlier launches must have ended.
  template <class Run>
  bool serve(std::size_t launch, int seat, clock::time_point deadline, Run run) {
    std::int64_t done = 0;
    // A seat has the same share of every launch, so that it mostly reads what its own core has written.
    for (int turn = 0; turn < seats(); ++turn) {
      for (range part; (part = take(launch, (seat + turn) % seats())).size() != 0; done += part.size())
        run(part);
    }
    if (done != 0) count_as_done(launch, done);
    return await(launch, deadline);
  }

  int seats() const { return static_cast<int>(shares_.size()); }

 private:
  // Groups are numbered through all launches, so a count never has to be reset.
  struct alignas(64) counter {
    std::atomic<std::int64_t> groups = 0;
  };

  range take(std::size_t launch, int share);
  void count_as_done(std::size_t launch, std::int64_t groups);
  bool await(std::size_t launch, clock::time_point deadline);

  counter done_;
  std::vector<counter> shares_;       // How far each has been dealt out.
  std::vector<std::int64_t> starts_;  // Of each launch, and then the end of the last.
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable launch_ended_;
};

}  // namespace clinfer::backend
