#include "clinfer/tuning.hpp"

#include <fmt/core.h>

namespace clinfer {
namespace {

const double* time_of_choice(const tuning_entry& entry) {
  const auto found = entry.tried.find(to_string(entry.options));
  return found == entry.tried.end() ? nullptr : std::get_if<double>(&found->second);
}

// A search that never tried the older choice has not beaten it, unless its own time says so.
bool keeps_choice(const tuning_entry& older, const tuning_entry& newer) {
  if (older.options.empty() || newer.tried.contains(to_string(older.options))) return false;
  const double* const older_time = time_of_choice(older);
  const double* const newer_time = time_of_choice(newer);
  return newer.options.empty() ||
         (older_time != nullptr && newer_time != nullptr && *older_time < *newer_time);
}

}  // namespace

std::string to_string(const kernel_options& options) {
  std::string text;
  for (const auto& [name, value] : options)
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value);
  return text;
}

void tuning::merge(const tuning& newer) {
  for (const auto& [device, entries] : newer.devices) {
    for (const auto& [problem, entry] : entries) {
      tuning_entry& own = devices[device][problem];
      if (!keeps_choice(own, entry)) own.options = entry.options;
      for (const auto& [candidate, outcome] : entry.tried) own.tried[candidate] = outcome;
    }
  }
}

}  // namespace clinfer
