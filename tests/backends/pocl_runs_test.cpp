// What is particular to runs that PoCL takes as one command. The suite of all back ends has the rest.
#include <gmock/gmock.h>

#include <limits>
#include <thread>

#include "backends/backend_fixture.hpp"
#include "backends/opencl/objects.hpp"
#include "backends/opencl/pocl_code.hpp"

namespace clinfer::backend {
namespace {

class PoclRun : public Backend {
 protected:
  static cl_command_type command_of(const event& done) {
    return opencl::query<cl_command_type>(opencl::clGetEventInfo, std::get<cl_event>(done.native()),
                                          CL_EVENT_COMMAND_TYPE);
  }
};

std::vector<std::string> known_pocl_devices() {
  std::vector<std::string> ids = test_devices();
  std::erase_if(ids, [](const std::string& id) {
    const device_caps caps = open_device(id)->caps();
    return !caps.is_cpu() || !caps.recompiles_long_grids || !opencl::has_known_pocl_code(caps.info.driver);
  });
  return ids;
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(PoclRun);
INSTANTIATE_TEST_SUITE_P(Devices, PoclRun, testing::ValuesIn(known_pocl_devices()));

TEST_P(PoclRun, IsOneNativeKernelUnlessALaunchIsTheUsers) {
  const auto values = holding({1, 2});
  const launch own = addition({0}, 5, {0});
  launch users = own;
  std::get<kernel_launch>(users).users_range = {{2}, {2}};
  EXPECT_EQ(command_of(*replay(*record({own, own}), {{values}})), CL_COMMAND_NATIVE_KERNEL);
  EXPECT_EQ(command_of(*replay(*record({own, users}), {{values}})), CL_COMMAND_NDRANGE_KERNEL);
  add_ = device_->load("add", add_->binary());
  EXPECT_EQ(command_of(*replay(*record({own}), {{values}})), CL_COMMAND_NATIVE_KERNEL);
  EXPECT_THAT(contents(*values), testing::ElementsAre(26, 27));
}

TEST_P(PoclRun, GivesEachGroupItsLocalArraysAndEveryKindOfNumber) {
  const kernel_source source{"mirror", R"(
    __attribute__((reqd_work_group_size(4, 1, 1)))
    kernel void mirror(int step, float tiny, long large, global char* to, long offset) {
      local char odd[5];
      local int16 wide[4];
      const int own = get_local_id(0);
      odd[own] = own * step;
      wide[own] = get_global_id(0);
      barrier(CLK_LOCAL_MEM_FENCE);
      ((global int*)(to + offset))[get_global_id(0)] =
          100 * wide[3 - own].sf + odd[3 - own] + as_int(tiny + tiny) + (large >> 40);
    })"};
  constexpr std::int64_t groups = 5000;
  add_ = device_->compile(source);
  const auto result = holding(std::vector(4 * groups, 0));
  const kernel_launch work{
      .source = source,
      .arguments = {-3, std::numeric_limits<float>::denorm_min(), std::int64_t{7} << 40, buffer_reference{}},
      .groups = {groups, 1, 1},
      .group_size = 4};
  EXPECT_EQ(command_of(*replay(*record({work}), {{result}})), CL_COMMAND_NATIVE_KERNEL);
  std::vector<int> expected(4 * groups);
  for (int item = 0; int& value : expected) {
    const int mirrored = item++ ^ 3;
    value = 100 * mirrored - 3 * (mirrored % 4) + 2 + 7;
  }
  EXPECT_EQ(contents(*result), expected);
}

TEST_P(PoclRun, KeepsWhatItNeedsOnceItHasStartedAndNoLonger) {
  add_ = device_->load("add", add_->binary());
  const std::weak_ptr code = dynamic_cast<const opencl::opencl_kernel&>(*add_).code_on_host();
  constexpr std::int64_t groups = 1 << 14;
  const auto result = holding(std::vector(2 * groups, 0));
  std::vector<launch> launches(100, addition({1}, 1, {1}, {groups, 1, 1}));
  launches.push_back(addition({0}, 0, {1}, {groups, 1, 1}));
  replay(*record(launches), {{result}, {holding(std::vector(2 * groups, 7))}});
  add_.reset();
  EXPECT_THAT(contents(*result), testing::Each(107));
  EXPECT_FALSE(code.expired());

  queue_.reset();
  // The last helper may be yet to leave.
  for (int turn = 0; turn < 1000 && !code.expired(); ++turn)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_TRUE(code.expired());
}

TEST_P(PoclRun, SharesTheThreadsWithMoreRunsThanThereAreThreads) {
  constexpr std::int64_t groups = 2000;
  const launch count = addition({0}, 1, {0}, {groups, 1, 1});
  // Each launch reads what another thread may have written.
  const std::vector<launch> launches{count, addition({1}, 1, {0, 4 * groups}, {groups / 2, 1, 1}),
                                     addition({0, 4 * groups}, 1, {1}, {groups / 2, 1, 1})};
  std::vector<command> commands;
  commands.reserve(launches.size());
  for (const launch& work : launches) commands.push_back({&work, add_});
  constexpr int runs = 200;
  std::vector<int> expected(2 * groups, runs);
  std::fill(expected.begin() + groups, expected.end(), 3 * runs);

  std::vector<std::vector<binding>> slots(static_cast<std::size_t>(device_->caps().info.compute_units) + 2);
  std::vector<std::jthread> callers;
  for (std::vector<binding>& own : slots) {
    own = {{holding(std::vector(2 * groups, 0))}, {holding(std::vector(groups, 0))}};
    callers.emplace_back([&] {
      const auto recorded = device_->make_queue(false)->record(commands, {});
      for (int run = 0; run < runs; ++run) {
        const auto done = recorded->replay(own);
        if (run % 3 == 0) done->wait();
      }
    });
  }
  callers.clear();
  for (const std::vector<binding>& own : slots) EXPECT_EQ(contents(*own.front().storage), expected);
}

}  // namespace
}  // namespace clinfer::backend
