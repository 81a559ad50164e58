#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "backends/backend_fixture.hpp"
#include "backends/host_copies.hpp"
#include "core/errors.hpp"
#include "core/throws.hpp"

namespace clinfer::backend {
namespace {

using testing::ElementsAre;

std::vector<std::string> ways_to_launch() {
  std::vector<std::string> ways = test_devices();
  for (const std::string& id : test_devices()) {
    if (open_device(id)->caps().recompiles_long_grids) ways.push_back(id + std::string(plain_launches));
  }
  return ways;
}

INSTANTIATE_TEST_SUITE_P(Devices, Backend, testing::ValuesIn(ways_to_launch()));

TEST_P(Backend, DescribesItself) {
  const device_caps& caps = device_->caps();
  EXPECT_THAT(device_->identity(), testing::HasSubstr(caps.info.driver));
  EXPECT_THAT(caps.info.matrix_cores, testing::Contains("portable"));
  EXPECT_EQ(caps.info.matrix_cores.front() == "cpu", caps.is_cpu());
  EXPECT_GE(caps.kernel_local_bytes, caps.info.local_memory_bytes);
  EXPECT_GE(add_->max_group_size(), 2);
}

TEST_P(Backend, CopiesAndFills) {
  const auto storage = device_->allocate(3 * sizeof(int));
  const std::array middle{7};
  queue_->fill(*storage, std::byte{0xff});
  queue_->write(*storage, sizeof(int), std::as_bytes(std::span(middle)));
  EXPECT_THAT(contents(*storage), ElementsAre(-1, 7, -1));
  EXPECT_THAT([&] { queue_->write(*storage, 9, std::as_bytes(std::span(middle))); },
              throws<internal_error>("4 bytes at 9 leave a buffer of 12"));
}

TEST_P(Backend, CopiesMegabytesInBothDirections) {
  // In one lane, in several, and beyond what a borrowed mirror holds.
  for (const std::size_t count : {1'200'001, 3'000'001, 17'000'001}) {
    std::vector<int> values(count);
    std::iota(values.begin(), values.end(), 0);
    const auto storage = holding(values);
    EXPECT_TRUE(contents(*storage) == values);
    static_cast<int*>(storage->map(storage->size(), true).get())[values.size() - 1] = values.back() = -1;
    EXPECT_TRUE(contents(*storage) == values);
  }
}

TEST_P(Backend, LendsOneMirrorToMappingsThatTakeTurns) {
  const auto first = holding(std::vector(100'000, 1));
  const auto second = holding(std::vector(90'000, 2));
  const void* const address = first->map(first->size(), false).get();
  const std::shared_ptr<void> later = second->map(second->size(), false);
  const std::shared_ptr<void> beside = first->map(first->size(), false);
  EXPECT_EQ(later.get(), address);
  EXPECT_EQ(static_cast<int*>(later.get())[89'999], 2);
  EXPECT_EQ(static_cast<int*>(beside.get())[89'999], 1);
}

TEST(MirrorPool, NeverHoldsMoreThanItsLimit) {
  mirror_pool pool;
  std::size_t allocated = 0;
  const auto borrow = [&](std::size_t bytes) {
    return pool.borrow(bytes, [&](std::size_t size) {
      allocated += size;
      return std::make_shared<std::byte>();
    });
  };
  EXPECT_EQ(borrow(mirror_pool::largest_block + 1), nullptr);
  mirror_pool::block first = borrow(mirror_pool::largest_block);
  const mirror_pool::block second = borrow(mirror_pool::largest_block / 2 + 1);
  EXPECT_EQ(borrow(mirror_pool::smallest_block), nullptr);
  const std::byte* const address = first.get();
  first.reset();
  EXPECT_EQ(borrow(mirror_pool::smallest_block).get(), address);
  EXPECT_EQ(allocated, mirror_pool::most_bytes);
}

TEST_P(Backend, MapsOnlyTheBytesThatAreWanted) {
  const auto storage = holding({1, 2, 3});
  std::shared_ptr<void> start = storage->map(2 * sizeof(int), true);
  static_cast<int*>(start.get())[1] += 10;
  const std::array last{7};
  queue_->write(*storage, 2 * sizeof(int), std::as_bytes(std::span(last)));
  EXPECT_THAT([&] { storage->map(12, false); }, throws<internal_error>("while 8 are mapped"));
  start.reset();
  EXPECT_THAT(contents(*storage), ElementsAre(1, 12, 7));
  EXPECT_THAT([&] { storage->map(13, false); }, throws<internal_error>("leave a buffer of 12"));
}

TEST_P(Backend, AllowsEmptyBuffersAndRefusesHugeOnes) {
  const auto empty = holding({});
  queue_->fill(*empty, std::byte{1});
  empty->map(0, true).reset();
  EXPECT_THAT(contents(*empty), testing::IsEmpty());
  EXPECT_THAT([&] { return device_->allocate(std::size_t{1} << 60U); },
              throws<device_error>("allocate 1152921504606846976 bytes"));
}

TEST_P(Backend, RunsLaunchesInOrderOverThreeDimensions) {
  const auto source = holding({1, 2, 3, 4, 5, 6, 7, 8});
  const auto result = holding(std::vector(8, 0));
  const auto launches = record({addition({2}, 10, {0}, {1, 2, 2}), addition({2}, 100, {2}, {2, 1, 1})});
  const auto done = replay(*launches, {{source}, {}, {result}});
  done->wait();
  EXPECT_TRUE(done->is_complete());
  EXPECT_THAT(done->intervals(), testing::IsEmpty());
  EXPECT_THAT(contents(*result), ElementsAre(111, 112, 113, 114, 15, 16, 17, 18));
}

TEST_P(Backend, AddsTheOffsetsOfBindingAndReference) {
  const auto source = holding({1, 2, 3, 4, 5});
  const auto result = holding({0, 0});
  const auto launches = record({addition({0}, 0, {1, 4})});
  replay(*launches, {{result}, {source, 8}});
  EXPECT_THAT(contents(*result), ElementsAre(4, 5));
  replay(*launches, {{result}, {source, 0}});
  EXPECT_THAT(contents(*result), ElementsAre(2, 3));
}

TEST_P(Backend, RebindsABufferThatTakesAFreedOnesAddress) {
  const auto result = holding({0, 0});
  const auto launches = record({addition({0}, 0, {1})});
  for (int round = 0; round < 8; ++round) {
    const auto source = holding({round, -round});
    replay(*launches, {{result}, {source}});
    EXPECT_THAT(contents(*result), ElementsAre(round, -round));
    EXPECT_EQ(source.use_count(), 1);
  }
}

TEST_P(Backend, GoesRoundMoreBuffersThanItKeepsGraphsFor) {
  const auto launches = record({addition({0}, 1, {0}), addition({0}, 10, {0})});
  std::vector<std::shared_ptr<buffer>> counters(12);
  std::ranges::generate(counters, [&] { return holding({0, 100}); });
  for (int round = 0; round < 2; ++round) {
    for (const auto& each : counters) {
      for (int run = 0; run < 3; ++run) replay(*launches, {{each}});
    }
  }
  for (const auto& each : counters) EXPECT_THAT(contents(*each), ElementsAre(66, 166));
}

TEST_P(Backend, UpdatesGroupsScalarsAndOffsets) {
  const auto counter = holding({0, 0});
  const auto values = holding({1, 2, 3, 4, 0, 0, 0, 0});
  const auto launches = record_with_counter();
  for (int run = 0; run < 2; ++run) replay(*launches, {{values}, {counter}})->wait();
  update(*launches, 0, addition({0, 16}, 10, {0}, {2, 1, 1}));
  replay(*launches, {{values}, {counter}});
  EXPECT_THAT(contents(*values), ElementsAre(1, 2, 3, 4, 11, 12, 13, 14));
  update(*launches, 0, addition({0, 16}, 20, {0, 8}));
  replay(*launches, {{values}, {counter}});
  EXPECT_THAT(contents(*values), ElementsAre(1, 2, 3, 4, 23, 24, 13, 14));
  EXPECT_THAT(contents(*counter), ElementsAre(12, 12));

  launch other_kinds = addition({0}, 1, {0});
  std::get<kernel_launch>(other_kinds).arguments[1] = 1.0F;
  EXPECT_THAT([&] { update(*launches, 0, other_kinds); }, throws<internal_error>("other kinds"));
  EXPECT_THAT([&] { update(*launches, 4, other_kinds); }, throws<internal_error>("without a kernel"));
}

TEST_P(Backend, AnUpdateLeavesEarlierRunsAlone) {
  const auto counter = holding({0, 0});
  const auto values = holding(std::vector(12, 0));
  const auto launches = record_with_counter();
  for (int run = 0; run < 6; ++run) {
    update(*launches, 0, addition({0, 8L * run}, run + 1, {0, 8L * run}));
    replay(*launches, {{values}, {counter}});
  }
  EXPECT_THAT(contents(*values), ElementsAre(1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6));
}

TEST_P(Backend, ALaunchMayCeaseToBeEmptyAndBecomeSoAgain) {
  const auto counter = holding({0, 0});
  const auto values = holding({0, 0});
  const launch count = addition({1}, 1, {1});
  const auto launches = record({count, count, count, addition({0}, 1, {0}, {0, 1, 1})});
  for (int round = 1; round <= 3; ++round) {
    // Its slot needs no buffer meanwhile.
    for (int run = 0; run < 3; ++run) replay(*launches, {{}, {counter}})->wait();
    update(*launches, 3, addition({0}, round, {0}));
    for (int run = 0; run < 3; ++run) replay(*launches, {{values}, {counter}})->wait();
    update(*launches, 3, addition({0}, 100, {0}, {1, 1, 0}));
  }
  EXPECT_THAT(contents(*values), ElementsAre(18, 18));
  EXPECT_THAT(contents(*counter), ElementsAre(54, 54));
}

TEST_P(Backend, FollowsAnyMixtureOfNumbersAndBuffers) {
  const auto counter = holding({0, 0});
  const std::array buffers{holding({0, 0}), holding({0, 0}), holding({0, 0})};
  std::array<int, 3> sums{};
  const auto launches = record_with_counter();
  std::minstd_rand random;
  for (int run = 0; run < 300; ++run) {
    const std::size_t chosen = random() % buffers.size();
    const auto amount = static_cast<int>(random() % 6);
    update(*launches, 0, addition({0}, amount, {0}, {amount == 5 ? 0 : 1, 1, 1}));
    const auto done = replay(*launches, {{buffers.at(chosen)}, {counter}});
    if (random() % 2 == 0) done->wait();
    sums.at(chosen) += amount % 5;
  }
  for (std::size_t index = 0; index < sums.size(); ++index)
    EXPECT_THAT(contents(*buffers.at(index)), testing::Each(sums.at(index)));
  EXPECT_THAT(contents(*counter), ElementsAre(900, 900));
}

TEST_P(Backend, ClearsAReportThatMayHoldSomethingElse) {
  const auto values = holding({0, 0});
  const auto first = holding({7, 7, 7, 7});
  const auto launches = record({addition({0}, 1, {0})}, {.slot = 1, .words = 1});
  const auto report_in = [&](const binding& place) {
    const auto done = replay(*launches, {{values}, place});
    done->wait();
    return done->report()[0];
  };
  EXPECT_EQ(report_in({first}), 0);
  queue_->fill(*first, std::byte{1});
  launches->forget_contents();
  EXPECT_EQ(report_in({first}), 0);
  EXPECT_EQ(report_in({first, 8}), 0);
  EXPECT_EQ(report_in({holding({7, 7, 7, 7}), 8}), 0);
}

TEST_P(Backend, TimesEveryLaunchWhenProfiling) {
  queue_ = device_->make_queue(true);
  const auto values = holding({1, 2});
  const auto launches =
      record({addition({0}, 1, {0}), addition({0}, 50, {0}, {1, 0, 1}), addition({0}, 1, {0})});
  const std::vector<event::interval> times = replay(*launches, {{values}})->intervals();
  ASSERT_EQ(times.size(), 3U);
  EXPECT_LE(times[0].start, times[0].end);
  EXPECT_LE(times[0].end, times[2].end);
  EXPECT_THAT(contents(*values), ElementsAre(3, 4));
  EXPECT_THAT(replay(*record({}), {})->intervals(), testing::IsEmpty());
}

TEST_P(Backend, LoadsTheBinaryOfAKernel) {
  add_ = device_->load("add", add_->binary());
  const auto values = holding({1, 2});
  replay(*record({addition({0}, 5, {0})}), {{values}});
  EXPECT_THAT(contents(*values), ElementsAre(6, 7));
  EXPECT_THROW(device_->load("add", ""), device_error);
}

TEST_P(Backend, ARecordingOutlivesItsQueue) {
  const auto values = holding({1, 2});
  const auto launches = record({addition({0}, 5, {0})});
  queue_ = device_->make_queue(false);
  replay(*launches, {{values}})->wait();
  EXPECT_THAT(contents(*values), ElementsAre(6, 7));
}

TEST_P(Backend, ReportsTheCompilersLog) {
  EXPECT_THAT([&] { return device_->compile({"broken", "void broken() { no_such_name; }"}); },
              throws<device_error>("no_such_name"));
}

TEST_P(Backend, RefusesLaunchesThatDoNotFit) {
  launch too_few = addition({0}, 1, {0});
  std::get<kernel_launch>(too_few).arguments.pop_back();
  // Only OpenCL tells a kernel's parameters.
  if (device_->caps().language == dialect::opencl) {
    EXPECT_THAT([&] { return record({too_few}); },
                throws<internal_error>("has 5 parameters, but its launch sets 3"));
  }

  const auto launches = record({addition({0}, 1, {1})});
  const auto own = holding({1, 2});
  const auto foreign = open_another()->allocate(8);
  EXPECT_THAT([&] { replay(*launches, {{own}}); }, throws<internal_error>("slot 1 has no buffer"));
  EXPECT_THAT([&] { replay(*launches, {{own}, {foreign}}); }, throws<internal_error>("another device"));
}

}  // namespace
}  // namespace clinfer::backend
