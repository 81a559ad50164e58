// Reading clinfer's own model file.
#pragma once

#include <string>
#include <string_view>

#include "clinfer/saved_model.hpp"
#include "import/files.hpp"

namespace clinfer::native {

// `mapping` is that of `file`, or null.
model_package read_model(std::string_view file, const mapped_file* mapping, const load_options& options);

// Tells whether a topology or its weights have changed. It does not withstand forgery.
std::string fingerprint_of(const topology& network);

}  // namespace clinfer::native
