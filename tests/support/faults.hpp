// Faults to plant in a kernel.
#pragma once

#include <string>

#include "core/launch.hpp"

namespace clinfer::test {

// Puts a statement at the start of the kernel's body.
inline void plant(kernel_launch& launch, const std::string& statement) {
  std::string& text = launch.source.text;
  text.insert(text.find('{', text.rfind("void " + launch.source.entry + "(")) + 1, statement);
}

inline void skip_first_group(kernel_launch& launch) {
  plant(launch, "if (GROUP_INDEX == 0) return;");
}

}  // namespace clinfer::test
