// Many threads, and many engines.
#include <gmock/gmock.h>

#include <future>
#include <latch>

#include "application/models.hpp"

namespace clinfer::test {
namespace {

constexpr int thread_count = 8;

// Starts them together, and gives their results.
template <class Work>
auto on_threads(Work work) {
  std::latch start(thread_count);
  std::vector<std::future<decltype(work(0))>> threads;
  threads.reserve(thread_count);
  for (int number = 0; number < thread_count; ++number) {
    threads.push_back(std::async(std::launch::async, [&, number] {
      start.arrive_and_wait();
      return work(number);
    }));
  }
  std::vector<decltype(work(0))> results;
  std::ranges::transform(threads, std::back_inserter(results), [](auto& thread) { return thread.get(); });
  return results;
}

TEST(Threads, EightOnOneProgramGiveTheBitsOfOne) {
  const engine device = fresh_engine();
  for (const data_types precision : {f32, f16}) {
    // The threads meet unplanned shapes together, and all read one buffer on the device.
    const program shared(device, small_classifier(), {.precision = precision});
    const memory common = memory::allocate(device, {f32, {2, 8, 12, 12}});
    fill(common, values_of(noise({2, 8, 12, 12})));
    const auto work = [&](const program& compiled, int number) {
      network run(compiled);
      std::vector<floats> results;
      for (int round = 0; round < 12; ++round) {
        results.push_back(result_of(run, noise({1 + (number + round) % 3, 8, 12, 12}, 12 * number + round)));
        results.push_back(result_of(run, common));
      }
      return results;
    };
    const auto together = on_threads([&](int number) { return work(shared, number); });

    const program alone(device, small_classifier(), {.precision = precision});
    for (int number = 0; number < thread_count; ++number) EXPECT_EQ(together[number], work(alone, number));
  }
}

TEST(Threads, ShareAResultAndItsEvent) {
  network run(fresh_engine(), two_layers());
  run.set_input_data("x", on_host({1, 2}, {1, 1}));
  const network_output result = run.execute().at("y");
  EXPECT_THAT(on_threads([&](int) { return values_of(result.get_memory()); }), testing::Each(floats{22, 32}));
}

TEST(Threads, EachMayHaveAnEngine) {
  const topology model = two_layers();
  const auto results = on_threads([&](int) {
    network run(fresh_engine(), model);
    return result_of(run, on_host({1, 2}, {1, 1}));
  });
  EXPECT_THAT(results, testing::Each(floats{22, 32}));
}

TEST(Engines, PassResultsToEachOther) {
  network first(fresh_engine(), two_layers());
  network second(fresh_engine(), two_layers());
  first.set_input_data("x", on_host({1, 2}, {1, 1}));
  const network_output between = first.execute().at("y");
  second.set_input_data("x", between.get_pending_memory());
  EXPECT_EQ(values_of(second.execute({between.get_event()}).at("y").get_memory()), (floats{634, 924}));
}

}  // namespace
}  // namespace clinfer::test
