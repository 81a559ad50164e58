#include "runtime/run_log.hpp"

#include <algorithm>
#include <utility>

namespace clinfer {

std::uint64_t run_log::add(detail::event_state started) {
  constexpr std::size_t most_pending = 256;
  const std::uint64_t number = settled_ + pending_.size() + 1;
  if (started.outcome) last_doubtful_ = number;
  pending_.push_back(std::move(started));
  if (pending_.size() > most_pending) settle(number - most_pending / 2);
  return number;
}

void run_log::note_plan(const std::shared_ptr<const plan>& followed, const detail::event_state& started) {
  // A loop whose shapes never repeat might otherwise keep plans without end.
  constexpr std::size_t most_plans = 4096;
  if (plans_.size() == most_plans && !places_.contains(followed.get())) return;
  const auto [entry, is_new] = places_.try_emplace(followed.get(), plans_.size());
  if (is_new) plans_.push_back({followed, {}});
  if (started.profiled) plans_[entry->second].runs.push_back(started.done);
}

void run_log::settle(std::uint64_t number) {
  if (number <= settled_) return;
  const detail::event_state& last = pending_[number - settled_ - 1];
  detail::access::state(last.device)->wait(*last.done);
  for (; settled_ < number; ++settled_) {
    if (pending_.front().outcome) pending_.front().outcome->require_success();
    pending_.pop_front();
  }
}

void run_log::settle_doubtful() {
  settle(last_doubtful_);
}

plan_info combined_info(const detail::program_state& program, std::span<const profiled_plan> plans) {
  plan_info whole{.inputs = {}, .outputs = {}, .steps = {}, .notes = {}};
  for (const std::uint64_t bytes : program.weight_sizes) whole.weight_bytes += bytes;
  std::map<primitive_id, std::size_t> writers;
  for (const profiled_plan& each : plans) {
    const plan_info& part = each.source->info;
    const std::size_t first = whole.steps.size();
    for (step_info step : part.steps) {
      for (std::size_t& source : step.sources) source += first;
      for (const primitive_id& id : step.inputs) {
        if (writers.contains(id)) step.sources.push_back(writers[id]);
      }
      for (const primitive_id& id : step.outputs) writers[id] = whole.steps.size();
      std::erase_if(step.inputs,
                    [&](const primitive_id& id) { return std::ranges::count(program.input_ids, id) == 0; });
      std::erase_if(step.outputs,
                    [&](const primitive_id& id) { return std::ranges::count(program.output_ids, id) == 0; });
      whole.steps.push_back(std::move(step));
    }
    whole.weight_bytes += each.source->constant_bytes;
    whole.arena_bytes += part.arena_bytes;
    whole.workspace_bytes += part.workspace_bytes;
    for (const std::string& note : part.notes) {
      if (std::ranges::count(whole.notes, note) == 0) whole.notes.push_back(note);
    }
  }
  return whole;
}

}  // namespace clinfer
