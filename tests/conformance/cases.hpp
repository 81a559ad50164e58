// ONNX's backend test cases: a folder with a model and sets of inputs and expected outputs.
#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "clinfer/topology.hpp"
#include "core/host_tensor.hpp"

namespace clinfer::test {

using tensors = std::vector<host_tensor>;
using runner = std::function<tensors(const topology&, const tensors& inputs)>;

// Sorted. Empty if the folder is missing.
std::vector<std::filesystem::path> cases_in(const std::filesystem::path& suite);

// Whether the expected outputs do not follow from the specification. Such a case never counts as passed.
bool is_disputed(const std::filesystem::path& folder);

// Fails the test where the outputs differ from the expected ones. Errors pass through.
void check_case(const std::filesystem::path& folder, const runner& run);

}  // namespace clinfer::test
