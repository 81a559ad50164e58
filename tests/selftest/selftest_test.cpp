#include "selftest/selftest.hpp"

#include <algorithm>
#include <set>

#include "kernels/families/families.hpp"
#include "support/faults.hpp"
#include "support/harness.hpp"
#include "support/profiles.hpp"

namespace clinfer::test {
namespace {

using selftesting::trial;
using enum selftest_outcome;

std::vector<trial> runnable_trials(const engine& device, const program_hooks& hooks) {
  std::vector<trial> trials = selftesting::trials_for(device, hooks);
  std::erase_if(trials, [](const trial& each) { return each.wanted.empty(); });
  return trials;
}

std::string name_of(const selftest_check& check) {
  return fmt::format("{}, {}, {}, {}", check.family, check.core, check.layer, check.data_type);
}

// A CPU device can also run the kernels for GPUs of no vendor.
std::vector<program_hooks> guises_of(const engine& device) {
  if (device.get_info().type != device_type::cpu) return {{}};
  return {{}, {.device = plain_gpu()}};
}

TEST(Selftest, HasACaseForEveryFamilyAndCore) {
  device_caps many_cores = wide_cpu();
  many_cores.info.compute_units = 64;
  device_caps with_libraries = hopper();
  with_libraries.info.matrix_cores.insert(with_libraries.info.matrix_cores.end(),
                                          {"cublas", "cudnn", "clblast"});
  std::vector devices{many_cores, with_libraries};
  if (runs_full_tests()) {
    for (const profile& gpu : profiles()) devices.push_back(gpu.caps);
  }

  std::set<const kernels::family*> families;
  for (const device_caps& device : devices) {
    std::set<std::string> cores;
    for (const trial& each : runnable_trials(engines().front(), {.device = device})) {
      families.insert(each.family);
      cores.insert(each.check.core);
    }
    EXPECT_THAT(cores, testing::IsSupersetOf(device.info.matrix_cores)) << device.info.name;
  }
  for (const kernels::family* each : kernels::families)
    EXPECT_TRUE(families.contains(each)) << "src/selftest/cases.cpp has no case for " << each->name;
}

TEST(Selftest, PassesOnEveryDevice) {
  if (!runs_full_tests()) GTEST_SKIP() << "it builds dozens of kernels";
  for (const engine& device : engines()) {
    for (const selftest_check& check : selftest(device)) {
      if (!check.layer.empty()) {
        EXPECT_EQ(check.outcome, passed) << name_of(check) << ": " << check.finding;
      }
    }
  }
}

// One work-group leaves, or else all: the others of a cluster would reach into its memory, and PoCL
// miscompiles a conditional return before the barriers of a GPU's kernel into stray stores.
void expect_failure_with_planted_fault(const engine& device, const trial& tried, program_hooks hooks) {
  SCOPED_TRACE(name_of(tried.check));
  const selftest_check honest = selftesting::run_trials(device, {tried}, hooks).front();
  ASSERT_EQ(honest.outcome, passed) << honest.finding;
  hooks.tamper = [&](const step_info& launch, kernel_launch& kernel) {
    if (std::ranges::count(tried.wanted, launch.options) == 0) return;
    const bool has_clusters = launch.options.contains("cluster") && launch.options.at("cluster") != "1";
    plant(kernel, has_clusters || hooks.device ? "return;" : "if (GROUP_INDEX == 0) return;");
  };
  const selftest_check spoilt = selftesting::run_trials(device, {tried}, hooks).front();
  EXPECT_EQ(spoilt.outcome, failed);
  EXPECT_EQ(spoilt.family, tried.family->name);
  EXPECT_THAT(spoilt.finding, testing::HasSubstr(fmt::format("in \"{}\", ", honest.kernel)));
  testing::Test::RecordProperty(spoilt.family, spoilt.finding);
}

// Outside the full tests, in the first family.
TEST(Selftest, FailsWithAWrongKernelInEachFamily) {
  for (const engine& device : engines()) {
    std::set<const kernels::family*> done;
    for (const program_hooks& hooks : guises_of(device)) {
      for (const trial& each : runnable_trials(device, hooks)) {
        if (done.insert(each.family).second) expect_failure_with_planted_fault(device, each, hooks);
        if (!runs_full_tests()) return;
      }
    }
  }
}

TEST(Selftest, ReportsAKernelThatDoesNotBuildWithoutItsPath) {
  const engine& device = engines().front();
  const auto spoil = [](const step_info& /*launch*/, kernel_launch& kernel) {
    plant(kernel, "\n#line 1 \"/home/ann/kernel.cl\"\nno_such_name;");
  };
  selftesting::trial tried{.check = {"map"}, .family = &kernels::map_family, .wanted = {{}}};
  tried.subject = selftesting::layer_cases().front().in(f32);
  const selftest_check found = selftesting::run_trials(device, {tried}, {.tamper = spoil}).front();
  EXPECT_EQ(found.outcome, failed);
  EXPECT_THAT(found.finding, testing::HasSubstr("no_such_name"));
  EXPECT_THAT(found.finding, testing::Not(testing::HasSubstr("/")));
}

TEST(Selftest, LeavesPathsOutOfMessages) {
  EXPECT_EQ(without_paths("it failed:\nerror: /home/ann/.cache/k.cl:3:1: no type"),
            "it failed:\nerror: [path]:3:1: no type");
  EXPECT_EQ(without_paths(R"(cannot open "C:\Users\Ann B. O'Neill": denied)"),
            R"(cannot open "[path]": denied)");
  EXPECT_EQ(without_paths(R"(\\host\ann lee\k.cl(3): no type)"), "[path]: no type");
  EXPECT_EQ(without_paths("no path\n"), "no path\n");
}

}  // namespace
}  // namespace clinfer::test
