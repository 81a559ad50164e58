// What OpenCL drivers answer, and what follows from it.
#include "backends/opencl/capabilities.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "backends/opencl/api.hpp"
#include "backends/opencl/pocl.hpp"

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
  for (const char* version : {"3.1+debian", "7.1"}) EXPECT_TRUE(pocl_takes_assembly(version)) << version;
  for (const char* version : {"5.0+debian", "6.0"}) EXPECT_FALSE(pocl_takes_assembly(version)) << version;
}

TEST(Capabilities, OnlyACpuHasTheHostsVnni) {
  device_report report{.info = {}, .host_has_vnni = true};
  report.info.type = device_type::cpu;
  report.info.driver = "7.1";
  EXPECT_TRUE(caps_of(report).has_vnni);
  report.info.type = device_type::gpu;
  EXPECT_FALSE(caps_of(report).has_vnni);
}

}  // namespace
}  // namespace clinfer::backend::opencl
