// Between two launches PoCL's threads sleep and wake, which takes as long as a small layer. So on its CPU
// device a whole run is one native kernel, which calls the kernels' code for each work-group, and has PoCL's
// other threads join in.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backends/opencl/events.hpp"
#include "backends/opencl/kernel_step.hpp"

namespace clinfer::backend::opencl {

class pocl_run;

// The runs of one queue that may not have ended. It must outlive the queue's work.
class pocl_runs_in_flight {
 public:
  // Gives the place for the event of the run's last command.
  owned<cl_event>& add(std::shared_ptr<pocl_run> run);

 private:
  struct entry {
    std::shared_ptr<pocl_run> run;
    owned<cl_event> done;
  };
  std::deque<entry> entries_;
};

class pocl_recording {
 public:
  // It never changes, so runs that have started keep theirs.
  struct recorded_launch {
    std::shared_ptr<const pocl_code> code;  // Null if it never has work.
    std::vector<kernel_argument> arguments;
    std::array<std::int64_t, 3> groups;
  };

  // Nothing unless the device can run all the commands in this way.
  static std::optional<pocl_recording> of(const connection& owner, std::span<const command> commands);

  void update(std::size_t index, const kernel_launch& work);
  step_events enqueue(cl_command_queue queue, std::span<const bound_slot> slots, bool is_timed,
                      pocl_runs_in_flight& runs) const;

 private:
  const connection* owner_ = nullptr;
  std::vector<std::shared_ptr<const recorded_launch>> launches_;
  // Each thread has `local_bytes_` of it. One run at a time uses it, as the queue works in order.
  std::shared_ptr<std::byte> local_memory_;
  std::size_t local_bytes_ = 0;
};

}  // namespace clinfer::backend::opencl
