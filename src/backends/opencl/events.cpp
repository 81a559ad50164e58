#include "backends/opencl/events.hpp"

namespace clinfer::backend::opencl {
namespace {

class opencl_event final : public event {
 public:
  opencl_event(std::vector<step_events> steps, bool timed) : steps_(std::move(steps)), timed_(timed) {}

  native_event native() const override { return steps_.back().done.get(); }

  void wait() override {
    cl_event last = steps_.back().done.get();
    const cl_int status = clWaitForEvents(1, &last);
    // The event knows the cause of a failure better than the wait does.
    if (!is_complete()) fail_to("wait for a run", status);
  }

  bool is_complete() override {
    const auto status =
        query<cl_int>(clGetEventInfo, steps_.back().done.get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
    if (status < 0) fail_to("complete a run", status);
    return status == CL_COMPLETE;
  }

  std::vector<interval> intervals() override {
    wait();
    std::vector<interval> result;
    if (!timed_) return result;
    for (const auto& [before, done] : steps_) {
      result.push_back(
          {before ? time(before, CL_PROFILING_COMMAND_END) : time(done, CL_PROFILING_COMMAND_START),
           time(done, CL_PROFILING_COMMAND_END)});
    }
    return result;
  }

 private:
  static std::chrono::nanoseconds time(const owned<cl_event>& timed, cl_profiling_info moment) {
    return std::chrono::nanoseconds(query<cl_ulong>(clGetEventProfilingInfo, timed.get(), moment));
  }

  std::vector<step_events> steps_;
  bool timed_;
};

}  // namespace

std::shared_ptr<event> make_event(std::vector<step_events> steps, bool timed) {
  return std::make_shared<opencl_event>(std::move(steps), timed);
}

std::shared_ptr<event> adopt_event(const connection& owner, native_event given) {
  auto* const handle = owner.member<cl_event>(given, "a cl_event", clGetEventInfo, CL_EVENT_CONTEXT);
  // Work that has not been flushed need never start.
  if (auto* const source = query<cl_command_queue>(clGetEventInfo, handle, CL_EVENT_COMMAND_QUEUE)) {
    check(clFlush(source), "start the work of an event");
  }
  std::vector<step_events> only(1);
  only.front().done = retained(clRetainEvent, handle);
  return make_event(std::move(only), false);
}

}  // namespace clinfer::backend::opencl
