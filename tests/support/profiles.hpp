// GPUs that are not at hand, as their OpenCL drivers describe them.
#pragma once

#include <string>
#include <vector>

#include "core/device_caps.hpp"

namespace clinfer::test {

struct profile {
  std::string name;
  device_caps caps;
  std::string best_core;  // For products in f16.
};

const std::vector<profile>& profiles();
const device_caps& profile_named(const std::string& name);

// The same GPU through another back end.
device_caps speaking(dialect language, device_caps device);

}  // namespace clinfer::test
