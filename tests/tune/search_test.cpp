// The search and its statistics, on a simulated device whose true times are known.
#include "tune/search.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "tune/statistics.hpp"

namespace clinfer::tuner {
namespace {

// Times that vary by 3%, and now and then take twice as long.
class noise {
 public:
  double operator()(double time) {
    return time * std::exp(spread_(generator_)) * (generator_() % 20 == 0 ? 2 : 1);
  }

 private:
  std::mt19937 generator_;
  std::normal_distribution<double> spread_{0, 0.03};
};

int wins_in_200_races(double challenger) {
  noise noisy;
  int wins = 0;
  for (int number = 0; number < 200; ++number)
    wins += race([&] { return noisy(100); }, [&] { return noisy(challenger); }).is_faster ? 1 : 0;
  return wins;
}

TEST(Race, TellsAGainFromNoise) {
  EXPECT_LE(wins_in_200_races(100), 1);
  EXPECT_EQ(wins_in_200_races(103), 0);
  EXPECT_GE(wins_in_200_races(90), 190);
}

TEST(Race, IsFairWhileTheClockSpeedsUp) {
  double time = 100;
  const auto run = [&] { return time *= 0.97; };
  EXPECT_FALSE(race(run, run).is_faster);
}

// Two problems of 432 candidates each, with the slowest ranked first.
class simulation final : public lab {
 public:
  simulation() {
    for (const char* core : {"slow", "fast"}) {
      for (const int rows : {16, 32, 64, 128, 256, 512}) {
        for (const int stages : {1, 2, 3, 4, 6, 8}) {
          for (const int split : {1, 2, 3, 4, 8, 16}) {
            ranked.push_back({{"core", core},
                              {"tile", std::to_string(rows) + "x64"},
                              {"stages", std::to_string(stages)},
                              {"split", std::to_string(split)}});
          }
        }
      }
    }
    std::ranges::stable_sort(ranked, std::greater{}, slowdown_of);
  }

  static double slowdown_of(const kernel_options& options) {
    const auto octaves = [&](const char* name, double best) {
      return std::abs(std::log2(std::stod(options.at(name)) / best));
    };
    return (options.at("core") == "slow" ? 4 : 1) * (1 + 0.3 * octaves("tile", 64)) *
           (1 + 0.2 * octaves("stages", 3)) * (1 + 0.2 * octaves("split", 2));
  }

  std::size_t width() const override { return 4; }
  std::vector<problem> survey(const kernel_choices& choices) override {
    return {{"cheap", 1, time_of("cheap", choices), ranked, ranked.front()},
            {"costly", 1, time_of("costly", choices), ranked, ranked.front()}};
  }
  void try_out(std::span<const trial> trials,
               const std::function<void(const trial&, const outcome&)>& report) override {
    for (const trial& each : trials) {
      tried.push_back(each.problem + ": " + to_string(each.candidate));
      report(each, race([&] { return noisy_(time_of(each.problem, each.incumbent)); },
                        [&] { return noisy_(time_of(each.problem, {{each.problem, each.candidate}})); }));
    }
  }
  comparison compare_with_defaults(const kernel_choices& choices) override {
    return {.is_slower = kernels_harm_each_other && !choices.at("costly").empty()};
  }

  std::vector<kernel_options> ranked;
  std::vector<std::string> tried;
  bool kernels_harm_each_other = false;

 private:
  double time_of(const std::string& name, const kernel_choices& choices) const {
    const bool is_chosen = choices.contains(name) && std::ranges::count(ranked, choices.at(name)) != 0;
    return (name == "costly" ? 100 : 10) * slowdown_of(is_chosen ? choices.at(name) : ranked.front());
  }

  noise noisy_;
};

search after_rounds(int count, simulation& device, const entry_map& known = {}) {
  search running(device, known);
  for (int round = 0; round < count; ++round) running.run_round();
  return running;
}

TEST(Search, FindsTheBestInSpiteOfTheWorstCostModel) {
  simulation device;
  const search done = after_rounds(25, device);
  EXPECT_LT(simulation::slowdown_of(done.entries().at("costly").options), 1.1);
  EXPECT_THAT(device.tried.front(), testing::StartsWith("costly"));
  const std::vector<tuned_problem> rows = done.summary();
  EXPECT_GT(rows.at(0).tried, 2 * rows.at(1).tried);
}

TEST(Search, ResumesWithoutRepeatingItselfAndEnds) {
  simulation device;
  search resumed(device, after_rounds(10, device).entries());
  while (resumed.run_round()) {
  }
  EXPECT_EQ(device.tried.size(), 2 * (device.ranked.size() - 1));
  EXPECT_EQ(std::set(device.tried.begin(), device.tried.end()).size(), device.tried.size());
}

TEST(Search, ForgetsCandidatesThatAreNoLongerOffered) {
  simulation device;
  const entry_map stale{{"cheap", {{{"core", "gone"}}, {{"core=gone", 0.1}}}}, {"of another model", {}}};
  const entry_map found = after_rounds(1, device, stale).entries();
  EXPECT_EQ(found.size(), 2U);
  EXPECT_NE(to_string(found.at("cheap").options), "core=gone");
  EXPECT_FALSE(found.at("cheap").tried.contains("core=gone"));
}

TEST(Search, TakesItsChoicesBackIfTheWholeIsSlower) {
  simulation device;
  device.kernels_harm_each_other = true;
  search done = after_rounds(5, device);
  ASSERT_FALSE(done.entries().at("costly").options.empty());
  EXPECT_FALSE(done.conclude().is_slower);
  EXPECT_TRUE(done.entries().at("costly").options.empty());
}

TEST(Search, TakesAnEarlierSearchsChoicesBackToo) {
  simulation device;
  const entry_map earlier = after_rounds(5, device).entries();
  device.kernels_harm_each_other = true;
  search resumed = after_rounds(3, device, earlier);
  EXPECT_FALSE(resumed.conclude().is_slower);
  tuning file{{{{}, earlier}}};
  file.merge({{{{}, resumed.entries()}}});
  EXPECT_TRUE(file.devices.at({}).at("costly").options.empty());
}

TEST(Search, TwoAtOnceLoseNothingOfEachOthers) {
  simulation device;
  const tuning longer{{{{}, after_rounds(25, device).entries()}}};
  const tuning shorter{{{{}, after_rounds(1, device).entries()}}};
  tuning file = longer;
  file.merge(shorter);
  const tuning_entry& best = longer.devices.at({}).at("costly");
  EXPECT_EQ(file.devices.at({}).at("costly").options, best.options);
  EXPECT_GE(file.devices.at({}).at("costly").tried.size(), best.tried.size());
}

}  // namespace
}  // namespace clinfer::tuner
