#include "backends/group_dealer.hpp"

#include <gmock/gmock.h>

#include <array>
#include <future>
#include <thread>

namespace clinfer::backend {
namespace {

using namespace std::chrono_literals;

group_dealer::clock::time_point in_a_minute() {
  return group_dealer::clock::now() + 1min;
}

TEST(GroupDealer, GivesEachGroupOutOnceAndOnlyAfterTheLaunchBefore) {
  std::vector<std::int64_t> counts(300);
  for (std::int64_t launch = 0; std::int64_t& count : counts) {
    count = launch * 7 % 23 * (launch % 3);
    ++launch;
  }
  // Threads may be fewer than the seats.
  for (const int threads : {1, 2, 5}) {
    group_dealer dealer(counts, 5);
    std::vector<std::vector<int>> visits;
    visits.reserve(counts.size());
    for (const std::int64_t count : counts) visits.emplace_back(static_cast<std::size_t>(count));
    const auto take_part = [&](int seat) {
      for (std::size_t launch = 0; (launch = dealer.current_launch()) < counts.size();) {
        dealer.serve(launch, seat, in_a_minute(), [&](group_dealer::range part) {
          if (launch > 0) {
            EXPECT_THAT(visits[launch - 1], testing::Each(1));
          }
          for (auto group = part.first; group < part.end; ++group)
            ++visits[launch].at(static_cast<std::size_t>(group));
        });
      }
    };
    std::vector<std::jthread> team;
    team.reserve(static_cast<std::size_t>(threads));
    for (int seat = 0; seat < threads; ++seat) team.emplace_back(take_part, seat);
    team.clear();
    EXPECT_THAT(visits, testing::Each(testing::Each(1)));
  }
}

TEST(GroupDealer, LetsAThreadLeaveOrSleepWhileAnotherHoldsAGroup) {
  group_dealer dealer(std::array<std::int64_t, 1>{1}, 2);
  std::promise<void> holds;
  std::promise<void> may_end;
  const std::jthread slow([&] {
    dealer.serve(0, 0, in_a_minute(), [&](group_dealer::range) {
      holds.set_value();
      may_end.get_future().wait();
      std::this_thread::sleep_for(5ms);
    });
  });
  holds.get_future().wait();
  const auto gets_nothing = [](group_dealer::range) { ADD_FAILURE() << "the only group was dealt twice"; };
  EXPECT_FALSE(dealer.serve(0, 1, group_dealer::clock::now() + 1ms, gets_nothing));
  EXPECT_EQ(dealer.current_launch(), 0U);
  may_end.set_value();
  EXPECT_TRUE(dealer.serve(0, 1, in_a_minute(), gets_nothing));
  EXPECT_EQ(dealer.current_launch(), 1U);
}

}  // namespace
}  // namespace clinfer::backend
