// Applying a tuning to a plan.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clinfer/engine.hpp"
#include "clinfer/tuning.hpp"
#include "graph/schedule.hpp"
#include "kernels/lower.hpp"

namespace clinfer {

// By problem. Empty options stand for the default.
using kernel_choices = std::map<std::string, kernel_options>;

tuned_device tuned_device_of(const device_info& device);

// Those of this device. If there are none, `notes` gains the reason for each other device's.
kernel_choices choices_for(const device_info& device, const tuning& known, std::vector<std::string>& notes);

// The place among `offered` of the choice for `problem`, if there is one. One that is not offered gets a
// note.
std::optional<std::size_t> find_choice(const kernel_choices& choices, const std::string& problem,
                                       std::span<const kernel_options> offered,
                                       std::vector<std::string>& notes);

// Whether features lie in blocks is one choice for a whole plan, since neighbouring steps must agree.
// It is a problem only where the default schedule has blocks.
std::optional<std::string> formats_problem(const schedule& by_default);
// With blocks, and without.
std::vector<kernel_options> format_candidates();

}  // namespace clinfer
