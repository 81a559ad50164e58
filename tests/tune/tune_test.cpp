// The tuner on a device. Which kernel wins is a matter of time, so nothing here depends on that.
#include "tune/tune.hpp"

#include "core/throws.hpp"
#include "support/faults.hpp"
#include "support/harness.hpp"
#include "support/quantised.hpp"
#include "support/scratch_folder.hpp"
#include "tune/bench.hpp"

namespace clinfer::test {
namespace {

namespace fs = std::filesystem;
using testing::_;
using testing::HasSubstr;
using testing::VariantWith;

// One step, which has at least four candidates on any device.
class Tuner : public testing::Test {
 protected:
  Tuner() {
    net.add(activation_func::tanh, net.input({64, 1000}));
    const auto note = [&](const step&, std::span<const kernels::candidate> all) {
      for (const kernels::candidate& each : all) candidates.push_back(to_string(each.options));
      return std::size_t{0};
    };
    problem = network(make_program(device, net.description(), {}, {.choose = note}))
                  .get_plan_info()
                  .steps.at(0)
                  .problem;
  }

  // As if an earlier search had dropped all but the first few.
  build_options leaving(std::size_t count) const {
    tuning_entry entry;
    for (const std::string& each : std::span(candidates).subspan(count)) entry.tried[each] = "earlier";
    return {.tuning = {{{tuned_device_of(device.get_info()), {{problem, entry}}}}}};
  }

  tune_result run(const build_options& build, tune_options options, const program_hooks& hooks = {}) {
    options.file = folder / "tuning.json";
    return tuner::tune_with(hooks, device, net.description(), net.input_memory(), build, options);
  }

  tuning_entry saved() const {
    return load_tuning(folder / "tuning.json").devices.begin()->second.at(problem);
  }

  static std::vector<std::string> worker(std::vector<std::string> faults) {
    faults.insert(faults.begin(), fs::canonical("/proc/self/exe").replace_filename("faulty_worker"));
    return faults;
  }

  const engine& device = engines().front();
  const scratch_folder folder;
  test_case net;
  std::string problem;
  std::vector<std::string> candidates;
};

TEST_F(Tuner, DropsCandidatesThatCrashOrAnswerWronglyAndGoesOn) {
  const tune_result result = run(
      leaving(4), {.worker_command = worker({"crash", candidates[1], "wrong", candidates[2]}), .workers = 2});
  EXPECT_THAT(saved().tried.at(candidates[1]), VariantWith<std::string>("crashed: Aborted"));
  EXPECT_THAT(saved().tried.at(candidates[2]), VariantWith<std::string>(HasSubstr("wrong answer")));
  EXPECT_THAT(saved().tried.at(candidates[3]), VariantWith<double>(_));
  EXPECT_THAT(to_string(saved().options), testing::AnyOf("", candidates[3]));
  EXPECT_EQ(result.trials, 3U);
  EXPECT_GT(result.tuned_milliseconds, 0);
  EXPECT_TRUE(runs_right(net, {device, {.tuning = result.found}}));
}

TEST_F(Tuner, DropsACandidateThatHangs) {
  const tune_result result = run(leaving(2), {.worker_command = worker({"hang", candidates[1]}),
                                              .candidate_timeout = std::chrono::seconds(8)});
  EXPECT_THAT(saved().tried.at(candidates[1]), VariantWith<std::string>(HasSubstr("hung")));
  EXPECT_FALSE(result.was_interrupted);
}

TEST_F(Tuner, WorksInItsOwnProcess) {
  const auto tamper = [&](const step_info& step, kernel_launch& launch) {
    if (to_string(step.options) == candidates[1]) plant(launch, "no such statement;");
    if (to_string(step.options) == candidates[2]) skip_first_group(launch);
  };
  const tune_result result = run(leaving(4), {}, {.tamper = tamper});
  EXPECT_THAT(saved().tried.at(candidates[1]), VariantWith<std::string>(HasSubstr("failed")));
  EXPECT_THAT(saved().tried.at(candidates[2]), VariantWith<std::string>(HasSubstr("wrong answer")));
  EXPECT_EQ(result.problems.at(0).dropped, candidates.size() - 2);
}

TEST_F(Tuner, KeepsWhatItHasWhenInterruptedAndResumes) {
  const tune_result first =
      run(leaving(4), {.on_progress = [](const tune_progress& now) { return now.trials == 0; }});
  EXPECT_TRUE(first.was_interrupted);
  EXPECT_EQ(first.trials, 1U);
  EXPECT_EQ(run({}, {}).trials, 2U);
  EXPECT_EQ(run({}, {}).trials, 0U);
}

TEST_F(Tuner, RefusesInputsThatGiveNan) {
  net.add(activation_func::log, net.input(net.random(f32, {64}, -2, -1)));
  EXPECT_THAT([&] { run({}, {}); }, throws("is NaN, so no candidate's answer could be checked"));
}

TEST_F(Tuner, SaysWhyItStartsAnew) {
  build_options stale = leaving(1);
  stale.tuning.devices = {{{"another", "1", 1}, stale.tuning.devices.begin()->second}};
  EXPECT_THAT(run(stale, {.budget = {}}).notes, testing::ElementsAre(HasSubstr("another device")));
}

TEST_F(Tuner, NamesAWorkerThatIsNone) {
  EXPECT_THAT([&] { run({}, {.worker_command = {"/no/such/program"}}); },
              throws("cannot start the worker /no/such/program"));
  EXPECT_THAT([&] { run({}, {.worker_command = {"false"}}); },
              throws<device_error>("false did not start: crashed: exit status 1"));
}

TEST(TunersBench, OffersOtherPlansForACpu) {
  const engine& device = engines().front();
  if (device.get_info().type != device_type::cpu) GTEST_SKIP() << "only a CPU has all these choices";
  test_case net;
  const auto expanded = net.add(convolution{}, {net.input({1, 4, 8, 8}), net.weights({32, 4, 1, 1})});
  const auto filtered = net.add(convolution{.groups = 32}, {expanded, net.weights({32, 1, 3, 3})});
  net.add(convolution{}, {filtered, net.weights({4, 32, 1, 1})});
  tuner::bench bench(make_program(device, net.description(), {}, {}), net.input_memory());
  const tuner::problem whole = bench.survey({}).back();
  ASSERT_TRUE(whole.is_whole_plan);

  std::map<std::string, std::size_t> launches;
  for (const kernel_options& each : whole.candidates) {
    EXPECT_EQ(bench.prepare({{}, whole.name, each, true}), std::nullopt);
    const tuning chosen{{{tuned_device_of(device.get_info()), {{whole.name, {each}}}}}};
    launches[to_string(each)] =
        network(device, net.description(), {.tuning = chosen}).get_plan_info().steps.size();
  }
  EXPECT_EQ(launches,
            (decltype(launches){
                {"features=blocked", 2}, {"features=innermost", 2}, {"chains=none features=blocked", 3}}));
}

TEST(TunersBench, KeepsACandidateThatRoundsAFewLevelsOtherwise) {
  test_case net;
  const auto sums = net.add(convolution{}, {net.input({1, 64, 50, 50}), net.weights({64, 64, 3, 3})});
  to_quantised(net, sums, {i8, 0.01});
  tuner::bench bench(make_program(engines().front(), net.description(), {}, {}), net.input_memory());
  const tuner::problem product = bench.survey({}).front();
  const auto sums_otherwise = [&](const kernel_options& each) {
    return each.contains("loader") != product.by_default.contains("loader") ||
           (each.contains("split") && each.at("split") != product.by_default.at("split"));
  };
  const auto other = std::ranges::find_if(product.candidates, sums_otherwise);
  if (other == product.candidates.end()) GTEST_SKIP() << "all kernels of this device sum in one order";
  EXPECT_EQ(bench.prepare({{}, product.name, *other}), std::nullopt);
}

}  // namespace
}  // namespace clinfer::test
