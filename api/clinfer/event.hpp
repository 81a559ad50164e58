/// @file
/// Waiting for a run, and timing it.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "clinfer/export.hpp"

namespace clinfer {

namespace detail {
struct access;
struct event_state;
}  // namespace detail

/// When one launch ran, by the device's clock.
struct profiling_interval {
  std::string name;                ///< The last node that the launch computes.
  std::chrono::nanoseconds start;  ///< Counted from the start of the run's first launch.
  std::chrono::nanoseconds duration;
  std::string kernel{};  ///< As in `step_info`.
};

/// The completion of one run of a network. Copies share it, and any thread may use it.
class CLINFER_API event {
 public:
  /// These two throw `device_error` if the run has failed, and `invalid_input` if it met an index outside its
  /// axis or an integer division by zero. If it overflowed f16 they first repeat it, or throw `f16_overflow`.
  void wait() const;
  bool is_complete() const;
  /// Waits, then gives one interval for each of the plan's steps, in their order.
  /// @throws invalid_input unless the network was made with `network_options::profiling`.
  std::vector<profiling_interval> get_profiling_info() const;

 private:
  friend struct detail::access;
  explicit event(std::shared_ptr<detail::event_state> state) : state_(std::move(state)) {}
  std::shared_ptr<detail::event_state> state_;
};

}  // namespace clinfer
