// From what a driver reports to what the compiler may count on.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/device_caps.hpp"

namespace clinfer::backend::opencl {

struct device_report {
  device_info info;
  std::string extensions{};
  bool shares_host_memory = false;
  int native_vector_width = 1;
  bool host_has_vnni = false;
  // These are known only with a vendor's extension.
  int compute_capability = 0;
  std::vector<int> sub_group_sizes{};
  int units_per_sub_slice = 8;

  bool has_extension(std::string_view name) const;
};

device_caps caps_of(const device_report& report);

}  // namespace clinfer::backend::opencl
