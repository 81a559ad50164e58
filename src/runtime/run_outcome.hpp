// What becomes of a run whose kernels make checks: it succeeds, fails, or is repeated with more nodes in f32.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "device/device_memory.hpp"
#include "runtime/program_state.hpp"

namespace clinfer {

inline constexpr const char* shares_buffers = "it shares a buffer with the application's own code";

// It outlives its network for as long as a result or an event needs it, and any thread may settle it. So it
// repeats a run on a network of its own.
class run_outcome final : public checked_run, public std::enable_shared_from_this<run_outcome> {
 public:
  // Not a memory, which holds its writer in turn.
  struct used_tensor {
    layout description;
    std::shared_ptr<backend::buffer> buffer;  // Null for an output that has been given up.
  };

  struct started_run {
    program compiled;
    sized_plan followed;
    std::shared_ptr<backend::event> done;
    std::vector<used_tensor> tensors;  // The inputs, then the outputs.
    // The doubtful runs whose results it reads or awaits.
    std::vector<std::shared_ptr<run_outcome>> sources;
    const char* obstacle = nullptr;  // Why it cannot be repeated, if so.
    bool ignores_overflow = false;
    bool changes_state = false;
  };

  explicit run_outcome(started_run run) : done_(run.done), run_(std::move(run)) {}

  // Whether `settle` would not have to wait for it.
  bool has_ended() const { return is_settled_ || done_->is_complete(); }

  void settle() override;
  bool is_settled() const override { return is_settled_; }
  bool is_doubtful() const override { return !is_settled_ || (failure_ && !is_reported_); }
  void require_success() override;
  void give_up(const backend::buffer& used) override;
  void expose() override { forbid_repetition(shares_buffers); }
  // Settles it instead if it has ended.
  void forbid_repetition(const char* obstacle);

 private:
  std::shared_ptr<run_outcome> unsettled_source();
  void conclude();
  void judge(const started_run& run);

  const std::shared_ptr<backend::event> done_;
  std::mutex mutex_;
  std::optional<started_run> run_;  // Until it is settled, after which the next two never change.
  std::exception_ptr failure_;
  std::string overflow_;  // The node whose overflow spoilt its first results, if one did.
  std::atomic<bool> is_settled_ = false;
  std::atomic<bool> is_reported_ = false;
};

}  // namespace clinfer
