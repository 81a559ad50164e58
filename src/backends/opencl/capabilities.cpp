#include "backends/opencl/capabilities.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/errors.hpp"

namespace clinfer::backend::opencl {
namespace {

// The driver reports 48 KB, but static arrays of this size run.
constexpr std::int64_t hopper_local_bytes = std::int64_t{225} * 1024;

int driver_release_of(const device_report& report) {
  return std::atoi(report.info.driver.c_str());
}

void add_intels(const device_report& report, device_caps& caps) {
  const auto has_size = [&](int size) { return std::ranges::count(report.sub_group_sizes, size) != 0; };
  // PoCL 6 names the extensions, but has only some of their functions.
  const bool lacks_reads = report.platform == pocl_platform && driver_release_of(report) < 7;
  caps.has_block_reads = has_size(16) && report.has_extension("cl_intel_subgroups") &&
                         report.has_extension("cl_intel_subgroups_short") && !lacks_reads;
  if (caps.is_cpu()) return;
  caps.units_per_processor = std::max(std::min(report.units_per_sub_slice, caps.info.compute_units), 1);
  // The instructions are defined only for the smallest size that the device has.
  if (report.has_extension("cl_intel_subgroup_matrix_multiply_accumulate"))
    caps.xmx_width = has_size(8) ? 8 : 16;
}

}  // namespace

bool device_report::has_extension(std::string_view name) const {
  return fmt::format(" {} ", extensions).find(fmt::format(" {} ", name)) != std::string::npos;
}

void require_fit_for_kernels(const device_report& report) {
  const device_info& info = report.info;
  require<device_error>(!report.is_embedded || report.has_extension("cles_khr_int64"),
                        "{} has OpenCL's embedded profile without 64-bit integers (cles_khr_int64), which "
                        "clinfer's kernels need",
                        info.name);
  require<device_error>(
      report.has_ieee_floats,
      "{} lacks infinities, NaN or rounding to the nearest float, which clinfer's kernels need", info.name);
  require<device_error>(report.is_little_endian, "{} is big-endian, but clinfer's kernels are not",
                        info.name);
  // On llvmpipe, Mesa 25.0 gets the tiled products wrong. Its GPUs share most of that compiler.
  require<device_error>(report.platform != "rusticl" || driver_release_of(report) >= 26,
                        "{} of Mesa {} can give wrong results; use Mesa 26 or later, or PoCL", info.name,
                        info.driver);
}

bool is_llvmpipe(const device_info& device) {
  return device.name.starts_with("llvmpipe");
}

device_caps caps_of(const device_report& report) {
  device_caps caps{.info = report.info, .shares_host_memory = report.shares_host_memory};
  caps.pointer_alignment = std::max(report.base_alignment_bits / 8, 1);
  caps.ptx_architecture = report.compute_capability;
  caps.kernel_local_bytes = caps.ptx_architecture == 90
                                ? hopper_local_bytes
                                : static_cast<std::int64_t>(report.info.local_memory_bytes);
  // Drivers before 555 took a map's strides in other units.
  caps.has_tensor_maps = caps.ptx_architecture == 90 && driver_release_of(report) >= 555;
  // AMD's own driver names a device after its architecture. Mesa's does not, and lacks the built-in
  // functions.
  if (report.has_extension("cl_amd_device_attribute_query"))
    caps.gfx_architecture = gfx_architecture_named(report.info.name);
  if (!report.sub_group_sizes.empty()) add_intels(report, caps);
  caps.has_doubles = report.has_extension("cl_khr_fp64");
  if (caps.is_cpu()) caps.vector_width = report.native_vector_width;
  caps.has_vnni = caps.is_cpu() && report.host_has_vnni;
  // PoCL compiles under one lock, and Oclgrind 21.10 crashes for want of one.
  caps.builds_in_parallel = !caps.is_cpu() && report.info.vendor != "Oclgrind";
  caps.info.matrix_cores = matrix_cores_of(caps);
  return caps;
}

}  // namespace clinfer::backend::opencl
