// From what a driver reports to what the compiler may count on.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/device_caps.hpp"

namespace clinfer::backend::opencl {

constexpr std::string_view pocl_platform = "Portable Computing Language";

struct device_report {
  device_info info;
  std::string extensions{};
  std::string platform{};
  // The embedded profile lets a device do without things that the full one promises.
  bool is_embedded = false;
  bool has_ieee_floats = true;  // With infinities and NaN, and rounded to the nearest.
  bool is_little_endian = true;
  int base_alignment_bits = 8;
  bool shares_host_memory = false;
  int native_vector_width = 1;
  bool host_has_vnni = false;
  // These are known only with a vendor's extension.
  int compute_capability = 0;
  std::vector<int> sub_group_sizes{};
  int units_per_sub_slice = 8;

  bool has_extension(std::string_view name) const;
};

// Mesa's stand-in for a GPU, which runs on the CPU.
bool is_llvmpipe(const device_info& device);

// Throws if the kernels could not run there, or could give wrong results.
void require_fit_for_kernels(const device_report& report);

device_caps caps_of(const device_report& report);

}  // namespace clinfer::backend::opencl
