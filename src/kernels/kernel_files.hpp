// The files of kernels_cl/, which are embedded in the library. A generated source only names those that it
// needs, so that it is short enough to be its kernel's key.
#pragma once

#include <string>
#include <string_view>

#include "core/launch.hpp"

namespace clinfer::kernels {

// A line that stands for a file.
std::string inclusion_of(std::string_view file);
// A comment that changes whenever a file does.
std::string files_version();
// What a compiler needs: the source with the text of the files that it names.
kernel_source with_files(const kernel_source& source);

}  // namespace clinfer::kernels
