// The vendors' compilers, none of which needs a GPU.
#pragma once

#include <optional>
#include <string>

#include "core/launch.hpp"

namespace clinfer::test {

// These give a kernel's assembly, or nothing if the compiler is not installed. They throw its log if it
// fails.
std::optional<std::string> by_hiprtc(const kernel_source& source, const std::string& target);
std::optional<std::string> by_clang(const kernel_source& source, const std::string& target);
std::optional<std::string> by_ocloc(const kernel_source& source, const std::string& target);
// This one gives machine code. tests/kernels/nvrtc_test.cpp looks into the PTX.
std::optional<std::string> by_nvrtc(const kernel_source& source, const std::string& target);

}  // namespace clinfer::test
