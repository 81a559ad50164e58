// All that the search asks of a device.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "runtime/choices.hpp"

namespace clinfer::tuner {

using clock = std::chrono::steady_clock;
using seconds = std::chrono::duration<double>;

struct problem {
  std::string name;
  std::size_t steps = 1;
  double microseconds = 0;                 // Of one step, as it runs now.
  std::vector<kernel_options> candidates;  // In the cost model's order.
  kernel_options by_default;
  bool is_whole_plan = false;  // It decides what the other problems are.
};

// One candidate, against the choices so far.
struct trial {
  kernel_choices incumbent;
  std::string problem;
  kernel_options candidate;
  bool is_whole_plan = false;
};

struct comparison {
  double microseconds = 0;  // Of the incumbent.
  double ratio = 1;         // The challenger's time over that.
  // By more than the noise.
  bool is_faster = false;
  bool is_slower = false;
};

// Or why the candidate was dropped.
using outcome = std::variant<comparison, std::string>;

class lab {
 public:
  lab() = default;
  lab(const lab&) = delete;
  lab& operator=(const lab&) = delete;
  virtual ~lab() = default;

  // How many trials are worth doing at once.
  virtual std::size_t width() const = 0;
  virtual std::vector<problem> survey(const kernel_choices& choices) = 0;
  // Reports each trial as it ends.
  virtual void try_out(std::span<const trial> trials,
                       const std::function<void(const trial&, const outcome&)>& report) = 0;
  // Whole runs with these choices against those with none.
  virtual comparison compare_with_defaults(const kernel_choices& choices) = 0;
};

}  // namespace clinfer::tuner
