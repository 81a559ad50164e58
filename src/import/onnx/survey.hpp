// Measures ONNX's messages against the limits. It allocates nothing, so it runs before they are parsed.
#pragma once

#include <string_view>

#include "import/tally.hpp"

namespace clinfer::onnx {

// These throw `invalid_input` past a limit, and protozero's exceptions for malformed bytes.
tally survey_model(std::string_view message);
tally survey_function(std::string_view message);
tally survey_tensor(std::string_view message);

}  // namespace clinfer::onnx
