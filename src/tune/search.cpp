#include "tune/search.hpp"

#include <algorithm>
#include <cmath>

namespace clinfer::tuner {
namespace {

// The file is for people to read.
double to_nanoseconds(double microseconds) {
  return std::round(microseconds * 1e3) / 1e3;
}

}  // namespace

bool search::run_round() {
  if (needs_survey_) survey();
  const std::vector<trial> trials = next_trials();
  lab_.try_out(trials, [&](const trial& done, const outcome& result) { record(done, result); });
  return !trials.empty();
}

comparison search::conclude() {
  if (needs_survey_) survey();
  comparison whole = lab_.compare_with_defaults(choices());
  // First what this search has chosen, and then what earlier ones have.
  for (const bool takes_all : {false, true}) {
    if (!whole.is_slower) break;
    bool has_changed = false;
    for (const problem& each : problems_) {
      tuning_entry& entry = entries_.at(each.name);
      const auto before = before_.find(each.name);
      if (entry.options.empty() || (!takes_all && before == before_.end())) continue;
      entry.tried[to_string(entry.options)] = "the model as a whole was slower";
      entry.options = takes_all ? kernel_options{} : before->second;
      has_changed = true;
    }
    before_.clear();
    if (!has_changed) continue;
    survey();
    whole = lab_.compare_with_defaults(choices());
  }
  return whole;
}

entry_map search::entries() const {
  entry_map own;
  for (const problem& each : problems_) own[each.name] = entries_.at(each.name);
  return own;
}

std::vector<tuned_problem> search::summary() const {
  std::vector<tuned_problem> rows;
  for (const open_problem& each : problems_) {
    const auto& tried = entries_.at(each.name).tried;
    const auto dropped = std::ranges::count_if(
        tried, [](const auto& entry) { return std::holds_alternative<std::string>(entry.second); });
    rows.push_back({each.name, each.steps, each.by_default, choice_for(each), time_of(each, each.by_default),
                    time_of(each, choice_for(each)).value_or(each.microseconds), each.candidates.size(),
                    tried.size(), static_cast<std::size_t>(dropped)});
  }
  std::ranges::stable_sort(rows, std::greater{}, [](const tuned_problem& row) {
    return row.microseconds * static_cast<double>(row.steps);
  });
  return rows;
}

void search::survey() {
  const std::vector<problem> found = lab_.survey(choices());
  problems_.clear();
  for (const problem& each : found) resume(problems_.emplace_back(open_problem{each}));
  needs_survey_ = false;
}

// An entry may come from a release with other candidates, and what it says of those is left out.
void search::resume(open_problem& open) {
  tuning_entry& entry = entries_[open.name];
  if (std::ranges::count(open.candidates, entry.options) == 0) entry.options.clear();
  if (!time_of(open, choice_for(open)))
    entry.tried[to_string(choice_for(open))] = to_nanoseconds(open.microseconds);
  decltype(entry.tried) current;
  for (const kernel_options& candidate : open.candidates) {
    const auto found = entry.tried.find(to_string(candidate));
    if (found == entry.tried.end()) continue;
    current.insert(*found);
    open.order.note(candidate, time_of(open, candidate));
  }
  entry.tried = std::move(current);
}

// A problem's share of the trials follows its share of the time.
std::vector<trial> search::next_trials() {
  const auto urgency = [&](const open_problem& each) {
    if (each.order.is_exhausted()) return -1.0;
    const double cost =
        time_of(each, choice_for(each)).value_or(each.microseconds) * static_cast<double>(each.steps);
    return cost / static_cast<double>(each.order.taken()) * (each.order.has_prospects() ? 1 : 0.02);
  };
  std::vector<trial> trials;
  while (trials.size() < lab_.width() && !problems_.empty()) {
    auto next = std::ranges::find_if(
        problems_, [](const open_problem& each) { return each.is_whole_plan && !each.order.is_exhausted(); });
    if (next == problems_.end()) next = std::ranges::max_element(problems_, {}, urgency);
    if (next->order.is_exhausted()) break;
    trials.push_back({choices(), next->name, next->order.take(choice_for(*next)), next->is_whole_plan});
    if (next->is_whole_plan) break;
  }
  return trials;
}

// A time is noted in proportion to the incumbent's, so that those from a busy and an idle minute compare.
void search::record(const trial& done, const outcome& result) {
  ++trials_;
  open_problem& open = *std::ranges::find(problems_, done.problem, &problem::name);
  tuning_entry& entry = entries_.at(open.name);
  const auto* timed = std::get_if<comparison>(&result);
  if (timed == nullptr) {
    entry.tried[to_string(done.candidate)] = std::get<std::string>(result);
    return;
  }
  const kernel_options& rival = done.incumbent.at(open.name);
  const double microseconds = timed->ratio * time_of(open, rival.empty() ? open.by_default : rival).value();
  entry.tried[to_string(done.candidate)] = to_nanoseconds(microseconds);
  open.order.note(done.candidate, microseconds);
  // Another trial of this round may have done better.
  if (!timed->is_faster || microseconds >= time_of(open, choice_for(open))) return;
  before_.emplace(open.name, entry.options);
  entry.options = done.candidate == open.by_default ? kernel_options{} : done.candidate;
  needs_survey_ |= open.is_whole_plan;
}

kernel_choices search::choices() const {
  kernel_choices chosen;
  for (const auto& [name, entry] : entries_) chosen[name] = entry.options;
  return chosen;
}

const kernel_options& search::choice_for(const problem& which) const {
  const kernel_options& chosen = entries_.at(which.name).options;
  return chosen.empty() ? which.by_default : chosen;
}

std::optional<double> search::time_of(const problem& which, const kernel_options& options) const {
  const auto& tried = entries_.at(which.name).tried;
  const auto found = tried.find(to_string(options));
  if (found == tried.end() || !std::holds_alternative<double>(found->second)) return std::nullopt;
  return std::get<double>(found->second);
}

}  // namespace clinfer::tuner
