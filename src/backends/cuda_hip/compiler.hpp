// NVRTC or hipRTC, set up for one device.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/cuda_hip/calls.hpp"
#include "backends/cuda_hip/shared_library.hpp"
#include "core/launch.hpp"

namespace clinfer::backend::cuda_hip {

// The functions' names start with `prefix`, and those that give a binary call it `binary`.
compiler_calls find_compiler_calls(const shared_library& library, const std::string& prefix,
                                   const std::string& binary);

struct runtime_compiler {
  std::string name;
  shared_library library;
  compiler_calls calls;
  std::vector<std::string> options;

  std::pair<int, int> version() const;
  // All that a binary depends on besides its source.
  std::string identity() const;
  // The error's message holds the log.
  std::string compile(const kernel_source& source) const;
};

}  // namespace clinfer::backend::cuda_hip
