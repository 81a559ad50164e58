/// @file
/// The library's release.
#pragma once

#include <string_view>

#include "clinfer/export.hpp"

namespace clinfer {

/// As in "0.1.0".
CLINFER_API std::string_view version();

}  // namespace clinfer
