// What can be shown of a GPU without one: that plans fit it, and that its compiler takes their kernels.
#include <algorithm>
#include <ostream>
#include <set>
#include <tuple>

#include "kernels/families/families.hpp"
#include "kernels/kernel_files.hpp"
#include "kernels/records.hpp"
#include "selftest/trials.hpp"
#include "support/harness.hpp"
#include "support/profiles.hpp"
#include "targets/compilers.hpp"
#include "targets/networks.hpp"

namespace clinfer::test {
namespace {

struct planned_kernel {
  std::string name;
  kernel_launch launch;
  double operations;
};

std::vector<planned_kernel> kernels_of(const test_case& net, const device_caps& device,
                                       data_types precision) {
  std::vector<planned_kernel> found;
  for (const step& work : schedule_of(net, target_of(device, precision)).steps) {
    const kernels::lowered_step lowered = kernels::lower(work, selector_of(device, precision));
    for (const kernels::named_launch& each : lowered.launches) {
      const bool is_first = &each == &lowered.launches.front();
      found.push_back({each.name, std::get<kernel_launch>(each.work), is_first ? lowered.operations : 0});
    }
  }
  return found;
}

std::string_view best_core_of(const device_caps& device) {
  return name_of(selector_of(device, f16).cores.front());
}

std::int64_t large_local_bytes(const kernel_launch& launch) {
  const std::string definition = "#define LARGE_LOCAL_BYTES ";
  const std::size_t place = launch.source.text.find(definition);
  return place == std::string::npos ? 0 : std::stol(launch.source.text.substr(place + definition.size(), 10));
}

// Also gives the share of the operations that the device's best core does.
double expect_fit(const profile& gpu, const test_case& net, data_types precision) {
  double all = 0;
  double best = 0;
  for (const auto& [name, launch, operations] : kernels_of(net, gpu.caps, precision)) {
    EXPECT_LE(launch.group_size, gpu.caps.info.max_work_group_size) << name;
    EXPECT_LT(large_local_bytes(launch), gpu.caps.kernel_local_bytes) << name;
    // OpenCL promises 1024 bytes of arguments.
    EXPECT_LE(launch.arguments.size() * 16, 1024U) << name;
    all += operations;
    if (name.starts_with(gpu.best_core)) best += operations;
  }
  return best / all;
}

using Profile = testing::TestWithParam<std::size_t>;

TEST_P(Profile, EveryPlanFitsAndUsesTheBestCore) {
  const profile& gpu = profiles().at(GetParam());
  EXPECT_EQ(best_core_of(gpu.caps), gpu.best_core);
  for (const auto make : {resnet50, bert_base}) {
    EXPECT_GT(expect_fit(gpu, make(16), f16), 0.75);
    expect_fit(gpu, make(1), f16);
    if (runs_full_tests()) expect_fit(gpu, make(1), f32);
  }
}

INSTANTIATE_TEST_SUITE_P(, Profile, testing::Range(std::size_t{0}, profiles().size()),
                         [](const auto& given) { return profiles().at(given.param).name; });

struct target {
  std::string gpu;
  dialect language;
  std::optional<std::string> (*compile)(const kernel_source&, const std::string&);
  std::string architecture;
  std::string instruction;  // That the kernels of its best core must have.
  std::string integer_instruction;
};

void PrintTo(const target& given, std::ostream* stream) {  // NOLINT(readability-identifier-naming)
  *stream << given.gpu
          << (given.language == dialect::opencl ? "OpenCL"
              : given.language == dialect::hip  ? "Hip"
                                                : "Cuda");
}

using Compiler = testing::TestWithParam<target>;

// Outside the full tests, one product and the attention.
TEST_P(Compiler, BuildsResNet50AndBert) {
  const target& given = GetParam();
  const device_caps device = speaking(given.language, profile_named(given.gpu));
  std::vector<planned_kernel> all = kernels_of(bert_base(1), device, f16);
  if (runs_full_tests()) std::ranges::copy(kernels_of(resnet50(1), device, f16), std::back_inserter(all));
  std::set<std::string> built;
  int with_instruction = 0;
  for (const auto& [name, launch, operations] : all) {
    const bool is_best = name.starts_with(best_core_of(device));
    const bool is_wanted =
        runs_full_tests() || name.starts_with("attention") || (is_best && with_instruction == 0);
    if (!is_wanted || !built.insert(launch.source.text).second) continue;
    const std::optional<std::string> assembly =
        given.compile(kernels::with_files(launch.source), given.architecture);
    if (!assembly) GTEST_SKIP() << "the compiler is not installed";
    const bool uses_units = is_best || name == fmt::format("attention {}", best_core_of(device));
    const bool has_it =
        assembly->find(uses_units ? given.instruction : launch.source.entry) != std::string::npos;
    EXPECT_TRUE(has_it) << name;
    with_instruction += is_best ? 1 : 0;
  }
  EXPECT_GT(with_instruction, 0);
}

TEST_P(Compiler, BuildsModelsAndRareKernelsInF32) {
  if (!runs_full_tests()) GTEST_SKIP() << "it is among the full tests";
  const target& given = GetParam();
  const device_caps device = speaking(given.language, profile_named(given.gpu));
  std::set<std::string> built;
  for (const test_case& net : {resnet50(1), bert_base(1), other_kernels()}) {
    for (const auto& [name, launch, operations] : kernels_of(net, device, f32)) {
      if (!built.insert(name).second) continue;
      const std::optional<std::string> assembly =
          given.compile(kernels::with_files(launch.source), given.architecture);
      if (!assembly) GTEST_SKIP() << "the compiler is not installed";
      EXPECT_TRUE(assembly->find(launch.source.entry) != std::string::npos) << name;
    }
  }
}

// The step of a trial, and the kernels that its family wants for it.
std::pair<step, kernels::lowered_step> lower_trial(const selftesting::trial& tried,
                                                   const device_caps& device) {
  const program sketch =
      make_program(engines().front(), tried.subject.description, tried.options,
                   {.skips_self_checks = true, .uploads_weights = false, .device = device});
  const detail::program_state& state = *detail::access::state(sketch);
  const plan steps = selftesting::sketch_of(state);
  const step& work = steps.stages.at(tried.stage).work;
  const auto offered = kernels::offer_of(*tried.family, work, state.selector).candidates;
  return {
      work,
      std::ranges::find(offered, tried.wanted.front(), &kernels::candidate::options)->lower(work, device)};
}

// The cases are those of selftest, whose own test shows that they leave no family out.
TEST_P(Compiler, BuildsEveryFamilyOnEachCore) {
  if (!runs_full_tests()) GTEST_SKIP() << "it is among the full tests";
  const target& given = GetParam();
  const device_caps device = speaking(given.language, profile_named(given.gpu));
  std::set<std::tuple<const kernels::family*, std::string, bool>> built;
  for (const selftesting::trial& each : selftesting::trials_for(engines().front(), {.device = device})) {
    if (each.wanted.empty()) continue;
    const auto [work, lowered] = lower_trial(each, device);
    if (!built.emplace(each.family, each.check.core, kernels::multiplies_records(work)).second) continue;
    for (const kernels::named_launch& launch : lowered.launches) {
      const kernel_source& source = std::get<kernel_launch>(launch.work).source;
      const std::optional<std::string> assembly =
          given.compile(kernels::with_files(source), given.architecture);
      if (!assembly) GTEST_SKIP() << "the compiler is not installed";
      EXPECT_TRUE(assembly->find(source.entry) != std::string::npos) << launch.name;
    }
  }
  // Weights in blocks are decoded on the way to the matrix units too.
  EXPECT_TRUE(built.contains({&kernels::tiled_family, std::string(best_core_of(device)), true}) ||
              best_core_of(device) == "sub_group");
}

TEST_P(Compiler, BuildsARecurrenceSuppressionAndDoubles) {
  const target& given = GetParam();
  device_caps device = speaking(given.language, profile_named(given.gpu));
  test_case net;
  net.add(recurrence{}, {net.input({2, 1, 2, 128}), net.constant({1, 128, 32}), net.constant({1, 96}),
                         net.input(host_tensor(i32, {2})), net.input({1, 2, 32}), net.input({1, 2, 32})});
  net.add(box_suppression{}, {net.input({2, 9, 4}), net.input(host_tensor(boolean, {2, 9}))});
  // Most of Intel's GPUs have none.
  device.has_doubles = given.compile != by_ocloc;
  if (device.has_doubles)
    net.add(reorder{bf16}, {net.add(softmax{}, {net.input(host_tensor(f64, {3, 40}))})});
  for (const auto& [name, launch, operations] : kernels_of(net, device, f16)) {
    const std::optional<std::string> assembly =
        given.compile(kernels::with_files(launch.source), given.architecture);
    if (!assembly) GTEST_SKIP() << "the compiler is not installed";
    EXPECT_TRUE(assembly->find(launch.source.entry) != std::string::npos) << name;
  }
}

TEST_P(Compiler, BuildsAnIntegerConvolution) {
  const target& given = GetParam();
  const auto all = kernels_of(quantised_block(), speaking(given.language, profile_named(given.gpu)), f16);
  const std::optional<std::string> assembly =
      given.compile(kernels::with_files(all.front().launch.source), given.architecture);
  if (!assembly) GTEST_SKIP() << "the compiler is not installed";
  EXPECT_TRUE(assembly->find(given.integer_instruction) != std::string::npos) << all.front().name;
}

// 0 if the assembly lacks the label.
int number_after(const std::string& assembly, const std::string& label) {
  const std::size_t place = assembly.find(label);
  return place == std::string::npos ? 0 : std::stoi(assembly.substr(place + label.size(), 10));
}

// Intel's compiler spills a few addresses where a loader gathers single elements. With more than a
// kilobyte it would start again, and unroll nothing.
TEST_P(Compiler, KeepsTheDefaultTilesInRegisters) {
  const target& given = GetParam();
  if (!runs_full_tests() || (given.compile != by_clang && given.compile != by_ocloc))
    GTEST_SKIP() << "it is among the full tests, for the compilers that report their spills";
  std::set<std::string> built;
  for (const data_types precision : {f16, f32}) {
    for (const auto& [name, launch, operations] :
         kernels_of(resnet50(8), profile_named(given.gpu), precision)) {
      const bool has_tiles =
          name.find(" stages ") != std::string::npos || name.find("first layer") != std::string::npos;
      if (!has_tiles || !built.insert(name).second) continue;
      const auto assembly = given.compile(kernels::with_files(launch.source), given.architecture);
      if (!assembly) GTEST_SKIP() << "the compiler is not installed";
      if (given.compile == by_clang) {
        EXPECT_EQ(number_after(*assembly, "; ScratchSize:"), 0) << name;
        // A processor that gets one work-group needs no room for another.
        const bool is_shared = launch.groups[0] > profile_named(given.gpu).processors();
        EXPECT_GE(number_after(*assembly, "; Occupancy:"), is_shared ? 2 : 1) << name;
      } else {
        const bool gathers = launch.source.text.find("#define LEFT_RUN 1\n") != std::string::npos;
        EXPECT_LE(number_after(*assembly, "//.spill size"), gathers ? 1024 : 0) << name;
      }
    }
  }
}

std::vector<target> targets() {
  std::vector<target> all{
      {"MI250", dialect::hip, by_hiprtc, "gfx90a:sramecc+:xnack-", "v_mfma_f32_16x16x4f32",
       "v_mfma_i32_16x16x16i8"},
      {"RX6800", dialect::hip, by_hiprtc, "gfx1030", "v_dot2", "v_dot4"},
      {"MI250", dialect::opencl, by_clang, "gfx90a", "v_mfma_f32_16x16x4f32", "v_mfma_i32_16x16x16i8"},
      {"MI300", dialect::opencl, by_clang, "gfx942", "v_mfma_f32_16x16x16_f16", "v_mfma_i32_16x16x32_i8"},
      {"RX7900", dialect::opencl, by_clang, "gfx1100", "v_wmma_f32_16x16x16_f16", "v_wmma_i32_16x16x16_iu8"},
      {"RX9070", dialect::opencl, by_clang, "gfx1201", "v_wmma_f32_16x16x16_f16", "v_wmma_i32_16x16x16_iu8"},
      {"ArcA770", dialect::opencl, by_ocloc, "dg2", "dpas.8x8", "dpas.8x8"},
      {"Max1100", dialect::opencl, by_ocloc, "pvc", "dpas.8x8", "dpas.8x8"},
      {"IrisXe", dialect::opencl, by_ocloc, "tgllp", "block read", "dp4a"},
      {"RTX2080", dialect::cuda, by_nvrtc, "75", ".text.", ".text."},
      {"RTX3090", dialect::cuda, by_nvrtc, "86", ".text.", ".text."},
      {"H100", dialect::cuda, by_nvrtc, "90", ".text.", ".text."},
  };
  if (!runs_full_tests()) return all;
  all.insert(all.end(), {
                            {"RX580", dialect::opencl, by_clang, "gfx803", "v_mac_f32", "i32_i24"},
                            {"Vega56", dialect::opencl, by_clang, "gfx900", "v_fma_f32", "i32_i24"},
                            {"Ryzen5700U", dialect::opencl, by_clang, "gfx90c", "v_fma_f32", "i32_i24"},
                            {"RX6600", dialect::opencl, by_clang, "gfx1032", "v_dot2", "v_dot4"},
                            {"Radeon780M", dialect::opencl, by_clang, "gfx1103", "v_wmma_f32_16x16x16_f16",
                             "v_wmma_i32_16x16x16_iu8"},
                            {"Radeon890M", dialect::opencl, by_clang, "gfx1150", "v_wmma_f32_16x16x16_f16",
                             "v_wmma_i32_16x16x16_iu8"},
                            {"UHD620", dialect::opencl, by_ocloc, "kbl", "block read", "mul"},
                        });
  return all;
}

INSTANTIATE_TEST_SUITE_P(, Compiler, testing::ValuesIn(targets()), testing::PrintToStringParamName());

}  // namespace
}  // namespace clinfer::test
