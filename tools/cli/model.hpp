// From the options that the commands share to a network.
#pragma once

#include <map>
#include <vector>

#include "clinfer/network.hpp"
#include "clinfer/saved_model.hpp"
#include "inputs.hpp"
#include "options.hpp"

namespace clinfer::cli {

// With the build options that the file and the command line give, and a progress bar.
model_package open_model(const options& given);
engine open_device(const options& given, const model_package& model);

// State that is not among them starts anew.
void set_inputs(network& runner, const std::vector<named_input>& inputs);
// Takes back what the run has appended to any state, so that the next one has the same shapes.
std::map<primitive_id, network_output> execute_at_one_length(network& runner);
// A sequence among them is `unsupported`.
std::map<primitive_id, memory> by_name(const std::vector<named_input>& inputs);

// For the commands whose report does not hold the plan.
void notify_of_notes(const std::vector<std::string>& notes);

}  // namespace clinfer::cli
