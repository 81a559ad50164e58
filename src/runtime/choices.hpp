// Applying a tuning to a plan.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "clinfer/engine.hpp"
#include "clinfer/tuning.hpp"
#include "graph/schedule.hpp"
#include "kernels/selector.hpp"

namespace clinfer {

// By problem. Empty options stand for the default.
using kernel_choices = std::map<std::string, kernel_options>;

tuned_device tuned_device_of(const device_info& device);

// Those of this device. If there are none, `notes` gains the reason for each other device's.
kernel_choices choices_for(const device_info& device, const tuning& known, std::vector<std::string>& notes);

// The shapes of the results of their problems, as `tensor::to_string` spells them.
std::set<std::string> result_shapes_of(const kernel_choices& choices);

// The step's name in a tuning, if the program has asked for this core or for none.
std::string problem_on_core(const step& work, const std::string& core);

// The place among `offered` of the choice for `problem`, if there is one. One that is not offered gets a
// note.
std::optional<std::size_t> find_choice(const kernel_choices& choices, const std::string& problem,
                                       std::span<const kernel_options> offered,
                                       std::vector<std::string>& notes);

// What is chosen once for a whole plan, since it decides what the steps are: whether features lie in blocks,
// and whether steps are chained.
struct plan_problem {
  std::string name;
  std::vector<kernel_options> candidates;  // The default first.
};
// None if the default schedule has neither blocks nor chains.
std::optional<plan_problem> problem_of_plan(const schedule& by_default, bool blocks_features);

// Whether the choices are for the two steps of one of the schedule's chains, and not for that chain.
bool are_for_steps_apart(const kernel_choices& choices, const schedule& work, const std::string& core);

struct plan_choice {
  bool blocks_features;
  bool chains;
};
plan_choice choice_of(const kernel_options& candidate, bool optimize);

}  // namespace clinfer
