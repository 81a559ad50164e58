// What makes the first answer come soon: builders, interim plans, and weights that stay in their file.
#include <fstream>

#include "clinfer/saved_model.hpp"
#include "core/memory_state.hpp"
#include "core/throws.hpp"
#include "ops/functions.hpp"
#include "runtime/network_state.hpp"
#include "support/faults.hpp"
#include "support/harness.hpp"
#include "support/scoped_variable.hpp"
#include "support/scratch_folder.hpp"

namespace clinfer::test {
namespace {

using detail::access;

engine engine_with_builders() {
  const scoped_variable builder("CLINFER_BUILDER", std::getenv("CLINFER_BUILDER") != nullptr
                                                       ? std::getenv("CLINFER_BUILDER")
                                                       : CLINFER_BUILT_BUILDER);
  return fresh_engine();
}

host_tensor only_result(network& run, const test_case& net) {
  for (const auto& [id, values] : net.input_memory()) run.set_input_data(id, values);
  return to_host_tensor(run.execute().begin()->second.get_memory()).clone();
}

const host_tensor& only_expectation(const test_case& net) {
  return net.expected(net.description().get_output_ids().front());
}

test_case growing_layers() {
  test_case net;
  primitive_id x = net.input({1, 32, 9, 11});
  std::int64_t features = 32;
  for (const std::int64_t outputs : {64, 128, 192, 64}) {
    const primitive_id weights = net.weights({outputs, std::exchange(features, outputs), 3, 3});
    x = net.add(activation_func::relu, net.add(convolution{.pad = {1, 1}}, {x, weights}));
  }
  return net;
}

TEST(Start, AnInterimPlanHasFewerKernelsAndTheSameBitsAndGivesWayInTheBackground) {
  const test_case net = growing_layers();
  const bool is_cpu = engines().front().get_info().type == device_type::cpu;
  for (const data_types precision : is_cpu ? std::vector{f32} : std::vector{f32, f16}) {
    const engine device = engine_with_builders();
    if (!access::state(device)->kernels().has_builders()) GTEST_SKIP() << "this device has no builders";
    const program compiled = make_program(device, net.description(), {.precision = precision},
                                          {.device = is_cpu ? std::optional(plain_gpu()) : std::nullopt});
    network run(compiled);
    const host_tensor first = only_result(run, net);
    EXPECT_TRUE(is_close(first, only_expectation(net), precision, {.layers = 4}));
    const std::shared_ptr<const plan> interim = runner_of(run).present;
    EXPECT_TRUE(interim->is_interim);

    only_result(run, net);
    access::state(compiled)->segments.front().background.wait();
    EXPECT_EQ(only_result(run, net).reals(), first.reals());
    EXPECT_FALSE(runner_of(run).present->is_interim);
    EXPECT_LT(interim->kernels.size(), runner_of(run).present->kernels.size());
    EXPECT_THAT(access::state(compiled)->segments.front().plans.all(), testing::SizeIs(1));
    // It never had to fall back on its own compiler.
    EXPECT_TRUE(access::state(device)->kernels().has_builders());
  }
}

TEST(Start, ARefusedKernelGivesWayWhetherItIsInterimOrFinal) {
  test_case net;
  net.add(gemm{}, {net.input({40, 256}), net.weights({256, 96})});
  for (const bool spoils_interim : {true, false}) {
    const engine device = engine_with_builders();
    if (!access::state(device)->kernels().has_builders()) GTEST_SKIP() << "this device has no builders";
    std::optional<kernel_options> first;
    const auto spoil = [&](const step_info& info, kernel_launch& launch) {
      const bool is_interim = launch.source.text.find("args->split") != std::string::npos;
      if (!first) first = info.options;
      if (spoils_interim ? is_interim : !is_interim && info.options == first)
        plant(launch, "no such statement;");
    };
    network run(make_program(device, net.description(), {}, {.device = plain_gpu(), .tamper = spoil}));
    const host_tensor early = only_result(run, net);
    EXPECT_TRUE(is_close(early, only_expectation(net)));
    EXPECT_NE(runner_of(run).present->is_interim, spoils_interim);
    run.prepare();
    EXPECT_FALSE(runner_of(run).present->is_interim);
    EXPECT_EQ(run.get_notes().empty(), spoils_interim);
    EXPECT_EQ(only_result(run, net).reals(), early.reals());
  }
}

bool builds_through_pocl(const engine& device) {
  return device.get_info().type == device_type::cpu && access::state(device)->kernels().has_builders();
}

TEST(Start, KernelsNeedNoneOfPoclsOwnDeclarations) {
  const engine device = engine_with_builders();
  if (!builds_through_pocl(device)) GTEST_SKIP() << "this device is not PoCL's";
  test_case net;
  primitive_id x = net.add(convolution{}, {net.input({1, 16, 8, 8}), net.weights({16, 16, 3, 3})});
  for (const activation_func function : ops::all_activation_funcs()) {
    const ops::function_row& row = ops::row_of(function);
    if (row.accepts(f32) && !row.gives_boolean) x = net.add(function, {x});
  }
  const auto insist = [](const step_info& /*info*/, kernel_launch& launch) {
    plant(launch, "\n#ifndef DECLARES_BUILTINS\n#error\n#endif\n");
  };
  network run(make_program(device, net.description(), {}, {.tamper = insist}));
  EXPECT_NO_THROW(run.prepare());
  EXPECT_THAT(run.get_notes(), testing::IsEmpty());
}

TEST(Start, AKernelMayCallAnyOtherBuiltInFunction) {
  const engine device = engine_with_builders();
  if (!builds_through_pocl(device)) GTEST_SKIP() << "this device is not PoCL's";
  test_case net;
  net.add(activation_func::relu, {net.input({3, 20})});
  const auto call = [](const step_info& /*info*/, kernel_launch& launch) {
    plant(launch, "if (popcount(GROUP_INDEX) > 32) return;");
  };
  network run(make_program(device, net.description(), {}, {.tamper = call}));
  EXPECT_TRUE(is_close(only_result(run, net), only_expectation(net)));
}

// Its weights fill more than 64 MiB. They are transposed, joined and cut into pieces on their way.
test_case large_projections() {
  constexpr std::int64_t width = 2900;
  test_case net;
  const primitive_id x = net.input({2, width});
  const auto heads = [&](const primitive_id& weights) {
    return net.add(reshape{{2, 100, -1}}, {net.add(gemm{}, {x, weights})});
  };
  net.add(eltwise_mode::sum,
          {heads(net.add(permute{}, {net.weights({width, width})})), heads(net.weights({width, width}))});
  return net;
}

class LargeFile : public testing::Test {
 protected:
  static const test_case& net() {
    static const test_case large = large_projections();
    return large;
  }

  LargeFile() { save(file_, net().description()); }

  static std::ptrdiff_t count_deferred(const topology& loaded) {
    return std::ranges::count_if(loaded.get_nodes(), [](const topology::node& each) {
      const auto* values = std::get_if<memory>(&each.definition);
      return values != nullptr && to_host_tensor(*values).is_deferred();
    });
  }

  scratch_folder folder_;
  std::filesystem::path file_ = folder_ / "large.clinfer";
};

TEST_F(LargeFile, ItsWeightsReachTheDeviceWithoutACopyEvenOnceItIsReplaced) {
  const topology loaded = load_clinfer(file_).description;
  save(file_, growing_layers().description());
  for (const data_types precision : {f32, f16}) {
    network run(engines().front(), loaded, {.precision = precision});
    EXPECT_TRUE(is_close(only_result(run, net()), only_expectation(net()), precision, {.layers = 2}));
  }
  EXPECT_EQ(count_deferred(loaded), 2);
  EXPECT_TRUE(serialize({loaded}) == serialize({net().description()}));
}

TEST_F(LargeFile, WritingOverItIsAnErrorUntilTheProgramIsMade) {
  const topology loaded = load_clinfer(file_).description;
  network run(engines().front(), loaded);
  std::ofstream(file_) << "something else";
  EXPECT_TRUE(is_close(only_result(run, net()), only_expectation(net()), f32, {.layers = 2}));
  EXPECT_THAT([&] { program(engines().front(), loaded); },
              throws<invalid_input>("large.clinfer has changed"));
}

TEST(Start, TheUploadReportsItsBytesAndCanBeCancelled) {
  const topology layers = growing_layers().description();
  std::vector<build_progress> heard;
  bool goes_on = true;
  const build_options options{.on_weights = [&](const build_progress& now) {
    heard.push_back(now);
    return goes_on;
  }};
  const engine device = fresh_engine();
  program(device, layers, options).get_engine();
  EXPECT_TRUE(std::ranges::is_sorted(heard, {}, &build_progress::done));
  EXPECT_EQ(heard.back().total, (32U * 64 + 64 * 128 + 128 * 192 + 192 * 64) * 9 * 4);
  EXPECT_EQ(std::ranges::count(heard, heard.back().total, &build_progress::done), 1);

  goes_on = false;
  EXPECT_THAT([&] { program(device, layers, options); }, throws<cancelled>("bytes of weights"));
  EXPECT_EQ(device.get_statistics().device_bytes, 0U);
}

}  // namespace
}  // namespace clinfer::test
