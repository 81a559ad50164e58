#include "runtime/run_outcome.hpp"

#include <algorithm>
#include <set>

#include "core/errors.hpp"
#include "ops/ops.hpp"
#include "runtime/network_state.hpp"

namespace clinfer {
namespace {

using detail::access;

std::string node_of(const fault_check& check) {
  return check.labels.empty() ? "" : check.labels.back();
}

// Throws the first fault unless it is an overflow, which may be the cause of any fault after it. Gives the
// checks that found one.
std::vector<const fault_check*> read_report(const sized_plan& followed, std::span<const std::int64_t> words) {
  std::vector<const fault_check*> overflows;
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (words[index] == 0) continue;
    const fault_check& check = followed.source->checks[index];
    const size_values& sizes = *followed.sizes;
    if (check.fault == fault_check::kind::overflow) {
      overflows.push_back(&check);
    } else if (overflows.empty()) {
      fail("\"{}\": {}", node_of(check),
           check.fault == fault_check::kind::index
               ? ops::index_out_of_range(words[index], sizes[check.axis_size], sizes[check.lowest_index])
               : std::string(ops::division_by_zero));
    }
  }
  return overflows;
}

void repeat(const run_outcome::started_run& run) {
  const detail::program_state& owner = *access::state(run.compiled);
  const auto outputs = std::span(run.tensors).subspan(owner.inputs.size());
  if (std::ranges::none_of(outputs, [](const auto& each) { return each.buffer != nullptr; })) return;

  network again(run.compiled);
  // Each further overflow comes back here, in place of taking another arena.
  access::state(again)->obstacle = "it is a repetition";
  for (std::size_t index = 0; index < run.tensors.size(); ++index) {
    const auto& [description, buffer] = run.tensors[index];
    if (!buffer) continue;
    const memory tensor = memory_on(owner.device, description, buffer);
    if (index < owner.inputs.size()) {
      again.set_input_data(owner.input_ids[index], tensor);
    } else {
      again.set_output_memory(owner.output_ids[index - owner.inputs.size()], tensor);
    }
  }
  for (;;) {
    try {
      return again.execute().begin()->second.get_event().wait();
    } catch (const f16_overflow&) {
      continue;  // More nodes are in f32 each time, and at last all.
    }
  }
}

}  // namespace

// With a stack of its own, since any number of runs may feed each other.
void run_outcome::settle() {
  if (is_settled_) return;
  for (std::vector pending{shared_from_this()}; !pending.empty();) {
    if (std::shared_ptr<run_outcome> source = pending.back()->unsettled_source()) {
      pending.push_back(std::move(source));
    } else {
      pending.back()->conclude();
      pending.pop_back();
    }
  }
}

void run_outcome::require_success() {
  settle();
  if (!failure_) return;
  is_reported_ = true;
  std::rethrow_exception(failure_);
}

void run_outcome::give_up(const backend::buffer& used) {
  if (has_ended()) return settle();
  const std::scoped_lock lock(mutex_);
  if (!run_) return;
  for (std::size_t index = 0; index < run_->tensors.size(); ++index) {
    if (run_->tensors[index].buffer.get() != &used) continue;
    run_->tensors[index].buffer.reset();
    if (index < run_->compiled.get_input_ids().size()) run_->obstacle = "an input has changed since";
  }
}

void run_outcome::expose() {
  if (has_ended()) return settle();
  const std::scoped_lock lock(mutex_);
  if (run_) run_->obstacle = shares_buffers;
}

std::shared_ptr<run_outcome> run_outcome::unsettled_source() {
  const std::scoped_lock lock(mutex_);
  if (!run_) return nullptr;
  const auto found = std::ranges::find_if_not(run_->sources, &run_outcome::is_settled);
  return found != run_->sources.end() ? *found : nullptr;
}

void run_outcome::conclude() {
  std::unique_lock lock(mutex_);
  if (!run_) return;
  const engine device = run_->compiled.get_engine();
  // Another thread that only wants to start a run must not have to wait for this one.
  lock.unlock();
  access::state(device)->wait(*done_);
  lock.lock();
  if (!run_) return;
  try {
    judge(*run_);
  } catch (const error&) {
    failure_ = std::current_exception();
  }
  run_.reset();
  is_settled_ = true;
}

void run_outcome::judge(const started_run& run) {
  const std::span<const std::int64_t> words = done_->report();
  // After spoilt inputs, its own report says nothing.
  for (const std::shared_ptr<run_outcome>& source : run.sources) {
    if (source->failure_) std::rethrow_exception(source->failure_);
    if (overflow_.empty()) overflow_ = source->overflow_;
  }
  if (overflow_.empty()) {
    const std::vector<const fault_check*> overflows = read_report(run.followed, words);
    if (overflows.empty() || run.ignores_overflow) return;
    std::set<std::string> labels;
    for (const fault_check* check : overflows) labels.insert(check->labels.begin(), check->labels.end());
    access::state(run.compiled)->widen(labels, run.followed.source->widened.get());
    overflow_ = fmt::format("\"{}\" overflowed f16, which ends at 65504, and has moved to f32",
                            node_of(*overflows[0]));
  }
  const auto refuse = [&](std::string_view cause) {
    fail<f16_overflow>("{}; start the run again, as clinfer cannot: {}", overflow_, cause);
  };
  if (run.obstacle != nullptr) refuse(run.obstacle);
  try {
    repeat(run);
  } catch (const out_of_memory& failure) {
    refuse(failure.what());
  }
}

}  // namespace clinfer
