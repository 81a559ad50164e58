/// @file
/// Kernel choices that were measured on a device, and the file that keeps them. tune.hpp finds them.
#pragma once

#include <compare>
#include <filesystem>
#include <map>
#include <string>
#include <variant>

#include "clinfer/export.hpp"

namespace clinfer {

/// One way to run a step, as in {{"core", "wgmma"}, {"stages", "4"}, {"tile", "128x64x64"}}.
using kernel_options = std::map<std::string, std::string>;

/// As in "core=wgmma stages=4 tile=128x64x64".
CLINFER_API std::string to_string(const kernel_options& options);

struct tuning_entry {
  kernel_options options{};  ///< If empty, nothing has beaten the default.
  /// Each candidate so far, as `to_string` spells it, with its microseconds or the reason it was dropped.
  std::map<std::string, std::variant<double, std::string>> tried{};

  bool operator==(const tuning_entry&) const = default;
};

/// Times hold only where they were taken, so entries apply only if all of this is the same.
struct tuned_device {
  std::string name;
  std::string driver;
  int compute_units = 0;

  auto operator<=>(const tuned_device&) const = default;
};

struct CLINFER_API tuning {
  /// For each device, the entries by their `step_info::problem`. Models share the problems they have in
  /// common.
  std::map<tuned_device, std::map<std::string, tuning_entry>> devices{};

  /// Adds the entries of `newer`. Its choice for a problem replaces the present one, unless it has not tried
  /// that and has nothing faster.
  void merge(const tuning& newer);

  bool operator==(const tuning&) const = default;
};

/// @throws invalid_input if the file is missing or is no tuning file.
CLINFER_API tuning load_tuning(const std::filesystem::path& file);

/// Merges into the file, or creates it. Many processes may do so at once, and a crash leaves it as it was.
CLINFER_API void save_tuning(const std::filesystem::path& file, const tuning& found);

}  // namespace clinfer
