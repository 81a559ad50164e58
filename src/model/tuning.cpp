#include "clinfer/tuning.hpp"

#include <fmt/core.h>

namespace clinfer {

std::string to_string(const kernel_options& options) {
  std::string text;
  for (const auto& [name, value] : options)
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value);
  return text;
}

void tuning::merge(const tuning& newer) {
  for (const auto& [device, entries] : newer.devices) {
    for (const auto& [problem, entry] : entries) devices[device][problem] = entry;
  }
}

}  // namespace clinfer
