// Which launches form convoys, and their PTX. On a Hopper every test of several steps runs some.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "backends/opencl/convoys.hpp"
#include "backends/opencl/ptx_convoy.hpp"
#include "backends/test_devices.hpp"
#include "core/errors.hpp"

namespace clinfer::backend::opencl {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// A letter for each launch names its kernel, and a dash one that cannot join.
std::vector<launch_size> launches_of(std::string_view letters) {
  static const std::array<char, 128> kernels{};
  std::vector<launch_size> launches;
  for (const char letter : letters)
    launches.push_back({letter == '-' ? nullptr : &kernels.at(letter), 20, 128, 1024});
  return launches;
}

std::vector<std::size_t> lengths_of(const std::vector<launch_size>& launches) {
  device_caps device;
  device.info.compute_units = 10;
  device.kernel_local_bytes = 200 << 10;
  return convoy_lengths(launches, device);
}

TEST(Convoys, AreAsLongAsTheyMayBe) {
  EXPECT_THAT(lengths_of(launches_of("abcdef-g-hi")), ElementsAre(4, 2, 1, 1, 1, 2));
  EXPECT_THAT(lengths_of({}), testing::IsEmpty());
}

TEST(Convoys, FollowAModelsRepeatedBlocks) {
  EXPECT_THAT(lengths_of(launches_of("abcabcabcabc")), ElementsAre(3, 3, 3, 3));
}

TEST(Convoys, AreFewEnoughToAssemble) {
  std::string letters;
  for (char letter = 'A'; letter <= 'z'; ++letter) letters += {'0', letter, '-'};
  const std::vector<std::size_t> lengths = lengths_of(launches_of(letters + "12-12"));
  EXPECT_EQ(std::ranges::count(lengths, 2), 33);
  EXPECT_EQ(lengths.front(), 2);
  EXPECT_EQ(lengths.back(), 2);
}

TEST(Convoys, LeaveEveryMemberOneWave) {
  std::vector<launch_size> launches = launches_of("abcd");
  launches[2].local_bytes = 150 << 10;
  launches[2].groups = launches[3].groups = 10;
  EXPECT_THAT(lengths_of(launches), ElementsAre(2, 2));
  launches[1].groups = 41;
  EXPECT_THAT(lengths_of(launches), ElementsAre(1, 1, 2));
}

std::string small_ptx(const std::string& name, int parameters, const std::string& body,
                      const std::string& target = "sm_90") {
  std::string list;
  for (int index = 0; index < parameters; ++index)
    list += fmt::format("{}.param .u64 {}_param_{}", index == 0 ? "" : ",\n", name, index);
  return fmt::format(".target {}\n.entry {}({})\n{{ {} ret; }}\n.metadata_section {{}}", target, name, list,
                     body);
}

TEST(PtxConvoy, RenumbersParametersAndWorkGroups) {
  const std::string ptx = convoy_in_ptx(std::vector<ptx_module>{
      {small_ptx("first", 2, "use [first_param_1], %ctaid.x;"), 64},
      {small_ptx("second", 11, "ld.global.nc.u32 [second_param_1], [second_param_10];", "sm_90a"), 128},
      {small_ptx("first", 2, "use [first_param_1];"), 64}});
  EXPECT_THAT(ptx, testing::StartsWith(".target sm_90a\n"));
  EXPECT_THAT(ptx, HasSubstr("{ use [convoy_param_1], %convoy_group; bra convoy_done_0; }"));
  EXPECT_THAT(ptx, HasSubstr("{ ld.global.u32 [convoy_param_3], [convoy_param_12]; bra convoy_done_1; }"));
  EXPECT_THAT(ptx, HasSubstr("{ use [convoy_param_14]; bra convoy_done_2; }"));
  EXPECT_THAT(ptx, HasSubstr("convoy_param_18)\n.reqntid 128,"));
}

TEST(PtxConvoy, GivesItsMembersLargestArraysOnePlace) {
  const std::string ptx = convoy_in_ptx(std::vector<ptx_module>{
      {small_ptx(
           "a", 1,
           ".shared .align 4 .b8 a_$_sums[8]; .shared .align 4 .b8 a_$_sum[512]; use a_$_sums, [a_$_sum+4];"),
       32},
      {small_ptx("b", 1, ".shared .align 16 .b8 b_$_tile[256]; use b_$_tile;"), 32}});
  EXPECT_THAT(ptx, HasSubstr(".shared .align 16 .b8 convoy_local[512];"));
  EXPECT_THAT(ptx, HasSubstr("{ .shared .align 4 .b8 a_$_sums[8];  use a_$_sums, [convoy_local+4];"));
  EXPECT_THAT(ptx, Not(HasSubstr("b_$_tile")));
}

TEST(PtxConvoy, RefusesWhatItCannotKeepApart) {
  const std::string plain =
      small_ptx("plain", 1, "ld.global.nc.u32 %envreg0; bar.sync \t0; bar.warp.sync -1;");
  EXPECT_TRUE(can_join_convoy({plain, 32}));
  EXPECT_FALSE(can_join_convoy({plain, 48}));
  for (const std::string& other :
       {small_ptx("sized", 1, "use %nctaid.x;"), small_ptx("uniform", 1, "ldu.global.u32;"),
        small_ptx("counted", 1, "use %envreg6;"), small_ptx("numbered", 1, "bar.sync \t1, 64;"),
        ".const .b8 table[4];\n" + plain, plain + plain, std::string("no PTX")}) {
    EXPECT_FALSE(can_join_convoy({other, 32})) << other;
  }
}

constexpr int count = 1 << 15;

// It reads what other work-groups wrote, at places that the launch before the last one had cached. A
// processor has room for only four of its work-groups, so some of a convoy's start after others have ended.
kernel_launch passing_on(std::size_t to, std::size_t from, int group_size) {
  constexpr int groups = 256;
  const std::string sizes =
      fmt::format("#define ITEMS {}\n#define SHARE {}\n#define COUNT {}", group_size, count / groups, count);
  const kernel_source source{"pass_on", sizes + R"(
    __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
    kernel void pass_on(global int* restrict to, long to_start, global const int* restrict from, long from_start) {
      local int spread[SHARE * 93];
      const int first = get_group_id(0) * SHARE;
      for (int i = get_local_id(0); i < SHARE; i += ITEMS) spread[i * 93] = from[COUNT - SHARE - first + i];
      barrier(CLK_LOCAL_MEM_FENCE);
      for (int i = get_local_id(0); i < SHARE; i += ITEMS) to[first + i] = spread[(SHARE - 1 - i) * 93] + 1;
    })"};
  return {.source = source,
          .arguments = {buffer_reference{to, 0}, buffer_reference{from, 0}},
          .groups = {groups, 1, 1},
          .group_size = group_size,
          .may_join_convoy = true};
}

void check_convoy_on(device& target) {
  const std::array<launch, 2> launches{passing_on(1, 0, 64), passing_on(0, 1, 128)};
  const auto command_for = [&](const launch& work) {
    return command{&work, target.compile(std::get<kernel_launch>(work).source)};
  };
  std::vector<command> commands{command_for(launches[0]), command_for(launches[1])};
  while (commands.size() < 10) commands.push_back(commands[commands.size() - 2]);

  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  const std::span bytes = std::as_writable_bytes(std::span(values));
  const std::vector<binding> slots{{target.allocate(bytes.size())}, {target.allocate(bytes.size())}};
  const auto stream = target.make_queue(false);
  stream->write(*slots[0].storage, 0, bytes);
  const auto recorded = stream->record(commands);
  EXPECT_EQ(recorded->launch_count(), 3);
  for (int run = 0; run < 1000; ++run) recorded->replay(slots);
  stream->read(*slots[0].storage, 0, bytes);
  for (int index = 0; index < count; ++index) ASSERT_EQ(values[index], index + 10000);
}

TEST(Convoys, AreBuiltAndKeepTheirOrderOnAHopper) {
  bool has_run = false;
  for (const std::string& id : test_devices()) {
    const std::shared_ptr<device> target = open_device(id);
    if (!target->caps().has_convoys) continue;
    check_convoy_on(*target);
    has_run = true;
  }
  if (!has_run) GTEST_SKIP() << "no device has convoys";
}

}  // namespace
}  // namespace clinfer::backend::opencl
