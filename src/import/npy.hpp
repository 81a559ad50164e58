// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "core/host_tensor.hpp"

namespace clinfer::npy {

host_tensor read(std::string_view bytes);
// NumPy has no bf16, so that becomes f32.
host_tensor storable(const host_tensor& values);
// What precedes the row-major elements in a file of version 1.
std::string header_for(const value_type& description);

}  // namespace clinfer::npy
