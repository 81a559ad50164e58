#include "backends/opencl/events.hpp"

#include <algorithm>

#include "backends/opencl/native_kernel.hpp"

namespace clinfer::backend::opencl {
namespace {

bool has_completed(cl_event done) {
  const auto status = query<cl_int>(clGetEventInfo, done, CL_EVENT_COMMAND_EXECUTION_STATUS);
  if (status < 0) fail_to("complete a run", status);
  return status == CL_COMPLETE;
}

class opencl_event final : public event {
 public:
  opencl_event(std::vector<step_events> steps, bool timed, std::shared_ptr<const report_copy> report)
      : steps_(std::move(steps)),
        timed_(timed),
        report_(std::move(report)),
        last_(report_ ? report_->arrival() : steps_.back().done.get()) {}

  native_event native() const override { return last_; }

  void wait() override {
    const cl_int status = clWaitForEvents(1, &last_);
    // The event knows the cause of a failure better than the wait does.
    if (!is_complete()) fail_to("wait for a run", status);
  }

  bool is_complete() override { return has_completed(last_); }

  std::span<const std::int64_t> report() override {
    return report_ ? report_->words() : std::span<const std::int64_t>();
  }

  std::vector<interval> intervals() override {
    wait();
    std::vector<interval> result;
    if (!timed_) return result;
    for (const auto& [before, done, times] : steps_) {
      if (times) {
        pass_through_driver();
        result.insert(result.end(), times->begin(), times->end());
        continue;
      }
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
  std::shared_ptr<const report_copy> report_;
  cl_event last_;
};

}  // namespace

report_copy::report_copy(cl_command_queue queue, cl_mem source, std::size_t byte_offset, std::size_t words)
    : words_(words) {
  cl_event done = nullptr;
  check(clEnqueueReadBuffer(queue, source, CL_FALSE, byte_offset, std::span(words_).size_bytes(),
                            words_.data(), 0, nullptr, &done),
        "copy from the device");
  arrival_.reset(done);
}

report_copy::~report_copy() {
  cl_event done = arrival();
  clWaitForEvents(1, &done);
}

bool report_copy::has_arrived_blank() const {
  return has_completed(arrival()) && std::ranges::all_of(words_, [](std::int64_t word) { return word == 0; });
}

std::shared_ptr<event> make_event(std::vector<step_events> steps, bool timed,
                                  std::shared_ptr<const report_copy> report) {
  return std::make_shared<opencl_event>(std::move(steps), timed, std::move(report));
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
