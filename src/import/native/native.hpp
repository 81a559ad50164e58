// Reading clinfer's own model file.
#pragma once

#include <string_view>

#include "clinfer/saved_model.hpp"
#include "import/files.hpp"

namespace clinfer::native {

// `mapping` is that of `file`, or null.
model_package read_model(std::string_view file, const mapped_file* mapping, const load_options& options);

}  // namespace clinfer::native
