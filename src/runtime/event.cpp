#include "clinfer/interop.hpp"
#include "core/errors.hpp"
#include "runtime/network_state.hpp"

namespace clinfer {
namespace {

// A step in a loop gets the start of its first launch and the sum of all their times.
void add_intervals(const profiled_plan& followed, std::vector<profiling_interval>& intervals) {
  const std::vector<step_info>& steps = followed.source->info.steps;
  const std::size_t first = intervals.size();
  const std::chrono::nanoseconds origin =
      first == 0 ? std::chrono::nanoseconds() : intervals.back().start + intervals.back().duration;
  for (const std::shared_ptr<backend::event>& run : followed.runs) {
    const std::vector<backend::event::interval> times = run->intervals();
    for (std::size_t index = 0; index < steps.size(); ++index) {
      const backend::event::interval& time = times.at(index);
      if (first + index == intervals.size())
        intervals.push_back({steps[index].nodes.empty() ? steps[index].kernel : steps[index].nodes.back(),
                             origin + time.start - times.front().start,
                             {},
                             steps[index].kernel});
      intervals[first + index].duration += time.end - time.start;
    }
  }
}

}  // namespace

void event::wait() const {
  detail::access::state(state_->device)->wait(*state_->done);
  if (state_->outcome) state_->outcome->require_success();
}

bool event::is_complete() const {
  if (!state_->done->is_complete()) return false;
  if (state_->outcome) state_->outcome->require_success();
  return true;
}

std::vector<profiling_interval> event::get_profiling_info() const {
  require(state_->profiled.has_value(), "the network was made without network_options::profiling");
  wait();
  std::vector<profiling_interval> intervals;
  for (const profiled_plan& each : *state_->profiled) add_intervals(each, intervals);
  return intervals;
}

event adopt_event(const engine& device, native_event handle) {
  return detail::access::make<event>(std::make_shared<detail::event_state>(
      detail::event_state{device, detail::access::state(device)->device().adopt(handle)}));
}

native_event get_native(const event& done) {
  return detail::access::state(done)->done->native();
}

memory network_output::get_memory() const {
  event_.wait();
  return get_pending_memory();
}

std::vector<memory> network_output::get_sequence() const {
  event_.wait();
  require(is_sequence(), "the output is {}", is_absent() ? "absent" : "a tensor, and no sequence");
  return std::get<std::vector<memory>>(value_);
}

memory network_output::get_pending_memory() const {
  require(std::holds_alternative<memory>(value_), "the output is {}",
          is_absent() ? "absent" : "a sequence, and no tensor");
  return std::get<memory>(value_);
}

}  // namespace clinfer
