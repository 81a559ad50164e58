#include "backends/cuda_hip/events.hpp"

#include <utility>

#include "core/errors.hpp"

namespace clinfer::backend::cuda_hip {
namespace {

class stream_event final : public event {
 public:
  stream_event(std::vector<owned<event_handle>> marks, report_loan report)
      : marks_(std::move(marks)), owner_(*marks_.back().get_deleter().owner), loan_(std::move(report)) {}

  // Kernels must not outlive the memory that they report in.
  ~stream_event() override {
    if (!loan_.lender) return;
    const current_device current(owner_);
    if (owner_.calls.wait_for_event(marks_.back().get()) == success)
      loan_.lender->give_back(std::move(loan_.block));
  }

  native_event native() const override { return as_native<native_event>(owner_, marks_.back().get()); }

  void wait() override {
    const current_device current(owner_);
    owner_.check(owner_.calls.wait_for_event(marks_.back().get()), "complete a run");
  }

  bool is_complete() override {
    const current_device current(owner_);
    const status result = owner_.calls.query_event(marks_.back().get());
    if (result != not_ready) owner_.check(result, "complete a run");
    return result == success;
  }

  std::vector<interval> intervals() override {
    wait();
    const current_device current(owner_);
    std::vector<interval> result;
    std::chrono::nanoseconds start{};
    for (std::size_t index = 1; index < marks_.size(); ++index) {
      float milliseconds = 0;
      owner_.check(
          owner_.calls.milliseconds_between(&milliseconds, marks_[index - 1].get(), marks_[index].get()),
          "time a launch");
      result.push_back(
          {start, start + std::chrono::nanoseconds(static_cast<std::int64_t>(1e6 * milliseconds))});
      start = result.back().end;
    }
    return result;
  }

  std::span<const std::int64_t> report() override {
    if (const std::shared_ptr<report_pool> lender = std::exchange(loan_.lender, nullptr)) {
      const std::span<const std::int64_t> used = loan_.block.words.first(loan_.words);
      report_.assign(used.begin(), used.end());
      lender->give_back(std::move(loan_.block));
    }
    return report_;
  }

 private:
  std::vector<owned<event_handle>> marks_;
  const connection& owner_;
  report_loan loan_;  // Until the report has been read.
  std::vector<std::int64_t> report_;
};

}  // namespace

owned<event_handle> make_mark(const connection& owner, bool is_timed) {
  return create(owner, "create an event", owner.calls.create_event, owner.calls.destroy_event,
                is_timed ? 0 : untimed_event);
}

std::shared_ptr<event> make_event(std::vector<owned<event_handle>> marks, report_loan report) {
  return std::make_shared<stream_event>(std::move(marks), std::move(report));
}

std::shared_ptr<event> adopt_event(const connection& owner, native_event given) {
  std::vector<owned<event_handle>> only;
  require(only.emplace_back(borrow<event_handle>(owner, given)) != nullptr, "the event is null");
  return make_event(std::move(only));
}

}  // namespace clinfer::backend::cuda_hip
