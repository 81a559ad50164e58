// What stands behind the public `network` and `event` handles.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "clinfer/network.hpp"
#include "runtime/capacity.hpp"
#include "runtime/program_state.hpp"
#include "runtime/run_outcome.hpp"
#include "runtime/state_keeper.hpp"

namespace clinfer {

class conductor;

struct profiled_plan {
  std::shared_ptr<const plan> source;
  std::vector<std::shared_ptr<backend::event>> runs;
};

struct detail::event_state {
  engine device;
  std::shared_ptr<backend::event> done;
  std::optional<std::vector<profiled_plan>> profiled{};
  std::shared_ptr<run_outcome> outcome{};  // Null if nothing can go wrong in it.
};

struct input_port {
  std::optional<memory> data;  // Always on the device.
  std::vector<memory> copies;  // The network's own, for data from elsewhere.
  capacity_rule rule{};
};

struct output_port {
  std::optional<memory> destination;  // The user's.
  std::vector<memory> spares;         // The network's own; those that the user holds are left alone.
  std::optional<eltwise_mode> saver{};
  capacity_rule rule{};
};

// What one network keeps for one segment.
struct segment_runner {
  struct recorded_plan {
    std::shared_ptr<const plan> source;
    std::vector<launch> launches;  // Of a general plan, with the numbers that the recording holds now.
    std::unique_ptr<backend::recording> recording;
  };

  detail::network_state& owner;
  segment& source;
  std::vector<input_port> inputs = std::vector<input_port>(source.input_ids.size());
  std::vector<output_port> outputs = std::vector<output_port>(source.outputs.size());
  input_port seed{};    // Of the last run, if the plan reads one.
  input_port tables{};  // Of the present sizes, if the plan has any.

  // What to plan for, if the ports do not tell. Only the inputs that the plan reads then need data.
  std::optional<plan_key> described{};
  // As in `plan_key`. Such kernels may be wrong, so what they report does not count.
  std::optional<kernel_choices> trial{};

  // What `bind` made. The recording is null until it has succeeded.
  plan_key key{};
  std::uint64_t plans_version = 0;  // Of the segment's cache, when the plan was chosen.
  std::shared_ptr<const plan> present{};
  std::shared_ptr<const size_values> sizes{};
  std::vector<layout> output_layouts{};
  std::list<recorded_plan> recordings{};  // The most recently used first.
  backend::recording* recording = nullptr;
  std::vector<backend::binding> bindings{};
  std::vector<std::shared_ptr<backend::buffer>> arena{};  // Its parts.
  std::shared_ptr<backend::buffer> workspace{};
  std::shared_ptr<backend::buffer> zeros{};
  std::size_t needed_scratch_bytes = 0;  // Of those three kinds.
  capacity_rule scratch_rule{};
  bool may_need_planning = true;
};

struct detail::network_state {
  // The application may reuse a buffer of its own as soon as it is let go, so a run holds it.
  struct loan {
    std::shared_ptr<backend::buffer> buffer;
    std::shared_ptr<backend::event> until;
  };

  network_state(const program& source, const network_options& options);
  network_state(const network_state&) = delete;
  network_state& operator=(const network_state&) = delete;
  ~network_state();

  engine_state& device() const;
  // Apart from `queue`, so that copies overlap runs.
  backend::queue& transfers();
  // The program's ports.
  std::vector<input_port>& inputs();
  std::vector<output_port>& outputs();
  void note_changed_ports();

  program compiled;
  bool profiling;
  std::unique_ptr<backend::queue> queue;
  std::unique_ptr<backend::queue> transfer_queue;
  std::deque<loan> loans;                              // The oldest first.
  std::deque<std::shared_ptr<run_outcome>> unsettled;  // The same.
  const char* obstacle = nullptr;                      // Why none of its runs can be repeated, if so.
  bool ignores_overflow = false;                       // For those who look at a plan as it is.
  bool is_short_of_memory;                             // If so, no buffer is larger than it must be.

  std::deque<segment_runner> runners;  // For each of the program's segments.
  std::unique_ptr<conductor> host;     // Null unless the program is cut.
  state_keeper states{*this};
};

// The only one, unless the program is cut.
inline segment_runner& runner_of(const network& run) {
  return detail::access::state(run)->runners.front();
}

}  // namespace clinfer
