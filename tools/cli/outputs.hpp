#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "clinfer/network.hpp"
#include "options.hpp"
#include "reports.hpp"

namespace clinfer::cli {

using run_results = std::map<primitive_id, network_output>;

// A safe file name for each output. No two are the same.
std::vector<std::string> file_names(const std::vector<primitive_id>& outputs);

// Throws if `output`, which `option` gave, is one of the `inputs` under any name. It may be empty.
void spare_inputs(std::string_view option, const std::filesystem::path& output,
                  const std::vector<std::filesystem::path>& inputs);
// The same for the files of the outputs, as far as they are known before a run.
void check_destination(const program& compiled, const output_options& destination,
                       const std::vector<std::filesystem::path>& inputs);

// Waits for it. There are none if it is absent.
std::vector<memory> tensors_of(const network_output& output);

// Describes the results in the model's order, and writes them to the destination. It spares the `inputs`.
std::vector<output_report> collect_outputs(const program& compiled, const run_results& results,
                                           const output_options& destination,
                                           const std::vector<std::filesystem::path>& inputs);

}  // namespace clinfer::cli
