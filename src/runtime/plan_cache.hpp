// The plans that a segment keeps: of each sort, the most recently used.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/plan.hpp"

namespace clinfer {

// Any thread may use it, and none waits for another's compiler.
class plan_cache {
 public:
  static constexpr std::size_t most_general_plans = 16;
  static constexpr std::size_t most_plans_for_one_key = 32;

  explicit plan_cache(segment& owner) : owner_(owner) {}

  // The fastest that exists, or else a new general or interim one.
  sized_plan any_for(const plan_key& key, bool allows_interim = false);
  // These two make it if need be. As for `make_plan`, the result may be `fixed`, and the second may have to
  // be general.
  sized_plan general_for(const plan_key& key);
  sized_plan specialised_for(const plan_key& key, const std::function<bool()>& goes_on = {});

  std::vector<std::shared_ptr<const plan>> all();
  // It changes whenever a key may have gained a faster plan.
  std::uint64_t version() const { return version_; }

 private:
  struct entry {
    plan_key key;  // For a general plan, its pattern.
    std::shared_ptr<const plan> kept;
  };

  std::shared_ptr<const plan> make_and_keep(const plan_key& key, plan_kind wanted, plan_urgency urgency);
  std::shared_ptr<const plan> find_for_one_key(const plan_key& key, bool allows_interim = false);
  std::optional<sized_plan> find_general(const symbolic_key& key);
  void keep(plan_key key, const std::shared_ptr<const plan>& made);

  segment& owner_;
  std::mutex mutex_;
  std::list<entry> general_;  // The most recently used first.
  std::list<entry> for_one_key_;
  std::atomic<std::uint64_t> version_ = 0;
};

}  // namespace clinfer
