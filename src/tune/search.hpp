// The search for one model's kernels, round by round.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "clinfer/tune.hpp"
#include "tune/candidate_order.hpp"
#include "tune/lab.hpp"

namespace clinfer::tuner {

using entry_map = std::map<std::string, tuning_entry>;

// An exception from the lab leaves it whole, with what was found until then.
class search {
 public:
  // `known` is what earlier searches found on this device.
  search(lab& device, entry_map known) : lab_(device), entries_(std::move(known)) {}

  // False if no candidate was left to try.
  bool run_round();
  // Times whole runs. If they are slower than with the defaults, it takes choices back.
  comparison conclude();

  // Those of this model.
  entry_map entries() const;
  std::vector<tuned_problem> summary() const;
  std::size_t trials() const { return trials_; }
  std::size_t improved() const { return before_.size(); }

 private:
  struct open_problem : problem {
    candidate_order order{candidates};
  };

  void survey();
  void resume(open_problem& open);
  std::vector<trial> next_trials();
  void record(const trial& done, const outcome& result);
  kernel_choices choices() const;
  const kernel_options& choice_for(const problem& which) const;
  std::optional<double> time_of(const problem& which, const kernel_options& options) const;

  lab& lab_;
  entry_map entries_;
  std::vector<open_problem> problems_;
  bool needs_survey_ = true;
  std::size_t trials_ = 0;
  kernel_choices before_;  // For the problems that this search has improved, the choices that it found.
};

}  // namespace clinfer::tuner
