// Which of a problem's candidates to try next. There can be hundreds, and time for a few dozen.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <vector>

#include "clinfer/tuning.hpp"

namespace clinfer::tuner {

// It takes turns between the cost model's favourite, the neighbours of the fastest so far, and the candidate
// that is least like any that was tried. So it finds its way even where the cost model is wrong.
class candidate_order {
 public:
  explicit candidate_order(const std::vector<kernel_options>& ranked);

  // Without a time, the candidate was dropped. One that is not among them is ignored.
  void note(const kernel_options& tried, std::optional<double> microseconds);
  // Gives each candidate at most once. There must be one left.
  kernel_options take(const kernel_options& fastest);

  std::size_t taken() const;
  bool is_exhausted() const { return taken() == entries_.size(); }
  // Whether one is left whose nearest tried neighbour was not far slower than the fastest.
  bool has_prospects() const;

 private:
  struct entry {
    kernel_options options;
    bool is_taken = false;
    // Of the nearest candidate that has a time.
    double distance = std::numeric_limits<double>::infinity();
    double neighbours_microseconds = 0;
  };

  bool is_prospect(const entry& candidate) const;

  std::vector<entry> entries_;
  double fastest_microseconds_ = std::numeric_limits<double>::infinity();
};

}  // namespace clinfer::tuner
