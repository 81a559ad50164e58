#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "clinfer/network.hpp"
#include "reports.hpp"

namespace clinfer::cli {

using run_results = std::map<primitive_id, network_output>;

// A safe file name for each output. No two are the same.
std::vector<std::string> file_names(const std::vector<primitive_id>& outputs);

// Describes the results in the model's order, and writes them into `folder` unless that is empty.
std::vector<output_report> collect_outputs(const program& compiled, const run_results& results,
                                           const std::filesystem::path& folder);

}  // namespace clinfer::cli
