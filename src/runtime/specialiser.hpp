// Makes specialised plans for the keys that come again and again, on a thread of its own.
#pragma once

#include <atomic>
#include <future>
#include <mutex>
#include <vector>

#include "runtime/plan_cache.hpp"

namespace clinfer {

// Any thread may use it.
class specialiser {
 public:
  // Of the last few hundred runs. So fewer keys are in demand at once than the cache has room for.
  static constexpr int runs_in_demand = 16;
  // A process that wants only one answer starts nothing.
  static constexpr int runs_of_an_interim_plan = 2;

  explicit specialiser(plan_cache& plans) : plans_(plans) {}
  specialiser(const specialiser&) = delete;
  specialiser& operator=(const specialiser&) = delete;
  // It waits only for the kernels that are being built at that moment.
  ~specialiser();

  // Counts a run that a general or an interim plan serves. After so many, it makes the fastest.
  void note_run(const plan_key& key, int runs_needed);
  // Waits for the plan that is under way, if there is one.
  void wait();
  // The same, after giving it up. No other is begun.
  void stop();

 private:
  struct demand {
    plan_key key;
    int runs = 0;
    bool is_taken = false;
  };

  void start(const plan_key& key);

  plan_cache& plans_;
  std::atomic<bool> is_stopped_ = false;
  std::mutex mutex_;
  std::vector<demand> demands_;
  int runs_ = 0;
  std::shared_future<void> work_;
};

}  // namespace clinfer
