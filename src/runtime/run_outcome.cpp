#include "runtime/run_outcome.hpp"

#include <algorithm>
#include <set>

#include "core/errors.hpp"
#include "ops/ops.hpp"
#include "runtime/runner.hpp"

namespace clinfer {
namespace {

using detail::access;

std::string node_of(const fault_check& check) {
  return check.labels.empty() ? "" : check.labels.back();
}

std::string text_of(const fault_check& check, std::int64_t word, const size_values& sizes) {
  if (check.fault == fault_check::kind::index)
    return ops::index_out_of_range(word, sizes[check.axis_size], sizes[check.lowest_index]);
  if (check.fault == fault_check::kind::start)
    return ops::start_out_of_range(word, sizes[check.axis_size] - 1);
  return std::string(ops::division_by_zero);
}

// Throws the first fault unless it is an overflow, which may be the cause of any fault after it. Gives the
// checks that found one.
std::vector<const fault_check*> read_report(const sized_plan& followed, std::span<const std::int64_t> words) {
  std::vector<const fault_check*> overflows;
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (words[index] == 0) continue;
    const fault_check& check = followed.source->checks[index];
    if (check.fault == fault_check::kind::overflow) {
      overflows.push_back(&check);
    } else if (overflows.empty()) {
      fail("\"{}\": {}", node_of(check), text_of(check, words[index], *followed.sizes));
    }
  }
  return overflows;
}

// Whether the present plan would write the states as the one that overflowed did.
bool suits_states(segment_runner& again, const plan& overflowed) {
  const std::vector<state_step> now = again.source.plans.any_for(present_key(again)).source->states;
  return std::ranges::equal(now, overflowed.states, [](const state_step& left, const state_step& right) {
    return left.change == right.change && left.type == right.type;
  });
}

// Gives the obstacle, if it meets one.
const char* repeat(const run_outcome::started_run& run) {
  const detail::program_state& owner = *access::state(run.compiled);
  const auto outputs = std::span(run.tensors).subspan(owner.inputs.size());
  if (std::ranges::none_of(outputs, [](const auto& each) { return each.buffer != nullptr; })) return nullptr;

  detail::network_state repeater(run.compiled, {});
  // Each further overflow comes back here, in place of taking another arena.
  repeater.obstacle = "it is a repetition";
  segment_runner& again = repeater.runners.front();
  std::vector<memory> inputs;
  for (std::size_t index = 0; index < run.tensors.size(); ++index) {
    const auto& [description, buffer] = run.tensors[index];
    if (!buffer) continue;
    const memory tensor = memory_on(owner.device, description, buffer);
    if (index < owner.inputs.size()) {
      again.inputs[index].data = inputs.emplace_back(tensor);
    } else {
      again.outputs[index - owner.inputs.size()].destination = tensor;
    }
  }
  for (;;) {
    if (!owner.states.empty() && !suits_states(again, *run.followed.source))
      return "its state moves to f32 too";
    std::vector<memory> tensors = inputs;
    for (memory& result : ready_next_run(again)) tensors.push_back(std::move(result));
    try {
      access::make<event>(std::make_shared<detail::event_state>(start_run(again, tensors, {}))).wait();
      return nullptr;
    } catch (const f16_overflow&) {
      continue;  // More nodes are in f32 each time, and at last all.
    }
  }
}

// Call it inside a handler. All later runs that read the state fail with the same words.
std::exception_ptr as_spoilt_state(const error& failure) try {
  constexpr std::string_view advice = "the state must be reset, as a run failed";
  if (std::string_view(failure.what()).starts_with(advice)) return std::current_exception();
  rethrow_in(advice);
} catch (const error&) {
  return std::current_exception();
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
    if (index < access::state(run_->compiled)->inputs.size()) run_->obstacle = "an input has changed since";
  }
}

void run_outcome::forbid_repetition(const char* obstacle) {
  if (has_ended()) return settle();
  const std::scoped_lock lock(mutex_);
  if (run_) run_->obstacle = obstacle;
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
  } catch (const error& failure) {
    failure_ = run_->changes_state ? as_spoilt_state(failure) : std::current_exception();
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
    if (const char* obstacle = repeat(run)) refuse(obstacle);
  } catch (const out_of_memory& failure) {
    refuse(failure.what());
  }
}

}  // namespace clinfer
