/// @file
/// The offline tuner. docs/tuning.md has the method.
#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "clinfer/export.hpp"
#include "clinfer/program.hpp"
#include "clinfer/tuning.hpp"

namespace clinfer {

struct tune_progress {
  std::chrono::duration<double> elapsed;
  std::chrono::duration<double> remaining;  ///< Of the budget. The candidates may run out sooner.
  std::size_t trials;                       ///< The candidates tried so far.
  std::size_t improved;                     ///< The problems for which one of them was faster.
};

struct tune_options {
  /// No round of trials is started that would usually end after this. A candidate that hangs, and the closing
  /// comparison of whole runs, can take longer.
  std::chrono::duration<double> budget{120};
  /// If not empty, the search goes on from this file, and adds to it after each round.
  std::filesystem::path file{};
  /// The command line of a program that calls `serve_tuner`, as in {"clinfer", "tune-worker"}. Without one,
  /// candidates run in this process, and one that hangs or crashes takes it along.
  std::vector<std::string> worker_command{};
  /// The workers, which build candidates side by side. If 0, as many as cores and device memory allow, up
  /// to 8.
  std::size_t workers = 0;
  /// A worker is killed when a candidate has taken this long, beyond what the model's own runs take.
  std::chrono::duration<double> candidate_timeout{30};
  /// Called often, by the calling thread. If it returns false, `tune` returns what it has.
  std::function<bool(const tune_progress&)> on_progress{};
};

struct tuned_problem {
  std::string problem;
  std::size_t steps;  ///< How many of the plan's steps it is. The times are those of one.
  kernel_options default_options;
  kernel_options options;
  std::optional<double> default_microseconds;
  double microseconds;
  std::size_t candidates;
  std::size_t tried;    ///< Earlier searches count too.
  std::size_t dropped;  ///< Of those, the ones that hung, crashed, did not build or answered wrongly.
};

struct tune_result {
  tuning found;                           ///< For `build_options::tuning`.
  std::vector<tuned_problem> problems{};  ///< The costliest first.
  std::vector<std::string> notes{};       ///< Why an earlier tuning was passed over.
  std::size_t trials = 0;
  bool was_interrupted = false;
  /// The median wall-clock time of a run without and with the tuning, taken in turns. 0 after an
  /// interruption.
  double default_milliseconds = 0;
  double tuned_milliseconds = 0;
};

/// Searches for faster kernels for the plan that a `network` would have for these options and inputs. It goes
/// on from `build.tuning`.
/// @throws invalid_input if an output is mostly NaN for these inputs.
CLINFER_API tune_result tune(const engine& device, const topology& description,
                             const std::map<primitive_id, memory>& inputs, const build_options& build = {},
                             const tune_options& options = {});

/// All that a worker does: it serves the `tune` that started it, and ends the process when that is over.
/// @throws invalid_input if no `tune` has started this process.
[[noreturn]] CLINFER_API void serve_tuner();

}  // namespace clinfer
