// What OpenCL drivers answer, and what follows from it.
#include "backends/opencl/capabilities.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "backends/opencl/api.hpp"
#include "backends/opencl/pocl.hpp"
#include "core/throws.hpp"

namespace clinfer::backend::opencl {
namespace {

// PoCL 7 has thousands of sub-group sizes.
TEST(Query, GivesAListOfAnyLength) {
  std::vector<std::size_t> sizes(4096);
  std::iota(sizes.begin(), sizes.end(), 1);
  const auto driver = [&](std::size_t room, void* answer, std::size_t* needed) {
    const std::size_t bytes = std::span(sizes).size_bytes();
    if (needed != nullptr) *needed = bytes;
    if (answer == nullptr) return CL_SUCCESS;
    if (room < bytes) return CL_INVALID_VALUE;
    std::ranges::copy(sizes, static_cast<std::size_t*>(answer));
    return CL_SUCCESS;
  };
  EXPECT_EQ(query<std::vector<std::size_t>>(driver), sizes);
}

TEST(Capabilities, InlineAssemblyIsKeptFromThePoclsThatCrashOnIt) {
  for (const char* version : {"3.1+debian", "7.1"}) EXPECT_EQ(pocl_assembly_option(version), "");
  for (const char* version : {"5.0+debian", "6.0"})
    EXPECT_EQ(pocl_assembly_option(version), " -DKEEPS_ASSEMBLY_APART");
  EXPECT_EQ(pocl_assembly_option("4.0"), " -DREFUSES_ASSEMBLY");
}

TEST(Capabilities, OnlyACpuHasTheHostsVnni) {
  device_report report{.info = {}, .host_has_vnni = true};
  report.info.type = device_type::cpu;
  report.info.driver = "7.1";
  EXPECT_TRUE(caps_of(report).has_vnni);
  report.info.type = device_type::gpu;
  EXPECT_FALSE(caps_of(report).has_vnni);
}

device_report report_named(const std::string& name, const std::string& driver) {
  device_report report;
  report.info.name = name;
  report.info.driver = driver;
  return report;
}

TEST(Capabilities, AnEmbeddedDeviceNeedsLongIntegers) {
  device_report report = report_named("Mali-G52", "25.0.7");
  report.is_embedded = true;
  EXPECT_THAT([&] { require_fit_for_kernels(report); },
              throws<device_error>("Mali-G52 has OpenCL's embedded profile without 64-bit integers"));
  report.extensions = "cl_khr_fp16 cles_khr_int64";
  EXPECT_NO_THROW(require_fit_for_kernels(report));
}

TEST(Capabilities, OtherFloatsAndOtherOrdersOfBytesAreRefused) {
  device_report report = report_named("Odd", "1");
  report.is_little_endian = false;
  EXPECT_THAT([&] { require_fit_for_kernels(report); }, throws<device_error>("Odd is big-endian"));
  report.has_ieee_floats = false;
  EXPECT_THAT([&] { require_fit_for_kernels(report); }, throws<device_error>("Odd lacks infinities"));
}

TEST(Capabilities, PoclHasBlockReadsFromRelease7) {
  device_report report = report_named("cpu-haswell", "6.0");
  report.info.type = device_type::cpu;
  report.extensions = "cl_intel_subgroups cl_intel_subgroups_short";
  report.sub_group_sizes = {8, 16};
  EXPECT_TRUE(caps_of(report).has_block_reads);
  report.platform = pocl_platform;
  EXPECT_FALSE(caps_of(report).has_block_reads);
  report.info.driver = "7.1";
  EXPECT_TRUE(caps_of(report).has_block_reads);
}

TEST(Capabilities, AnOldMesaIsRefused) {
  device_report report = report_named("Mesa Intel(R) UHD Graphics 620", "25.0.7-2");
  EXPECT_NO_THROW(require_fit_for_kernels(report));
  report.platform = "rusticl";
  EXPECT_THAT([&] { require_fit_for_kernels(report); },
              throws<device_error>("of Mesa 25.0.7-2 can give wrong results"));
  report.info.driver = "26.1.6-1";
  EXPECT_NO_THROW(require_fit_for_kernels(report));
}

}  // namespace
}  // namespace clinfer::backend::opencl
