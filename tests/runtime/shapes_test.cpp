// One program for many shapes.
#include <future>
#include <set>
#include <thread>

#include "clinfer/memory_needs.hpp"
#include "core/memory_state.hpp"
#include "runtime/input_checks.hpp"
#include "runtime/network_state.hpp"
#include "support/any_shape.hpp"
#include "support/faults.hpp"

namespace clinfer::test {
namespace {

using detail::access;

// A layer of MiniLM's sizes after its embedding, with a mask.
test_case encoder() {
  constexpr std::int64_t width = 384;
  test_case net;
  const auto zeros = [&](const tensor& shape) { return net.constant(host_tensor(f32, shape)); };
  const auto linear = [&](const primitive_id& x, std::int64_t inputs, std::int64_t outputs) {
    return net.add(eltwise_mode::sum, {net.add(gemm{}, {x, zeros({inputs, outputs})}), zeros({outputs})});
  };
  const auto norm = [&](const primitive_id& x, const primitive_id& residual) {
    return net.add(layer_norm{}, {net.add(eltwise_mode::sum, {x, residual}), zeros({width}), zeros({width})});
  };
  const auto tokens = net.input(host_tensor(i64, {1, 1}));
  const auto mask = net.input(host_tensor(boolean, {1, 1, 1, 1}));
  const auto x = net.add(layer_norm{}, {net.add(gather{}, {zeros({10, width}), tokens})});
  const auto heads = [&] {
    return net.add(permute{{0, 2, 1, 3}}, {net.add(reshape{{0, 0, 12, -1}}, {linear(x, width, width)})});
  };
  const auto sums = net.add(attention{}, {heads(), heads(), heads(), mask});
  const auto rows = net.add(reshape{{0, 0, -1}}, {net.add(permute{{0, 2, 1, 3}}, {sums})});
  const auto attended = norm(linear(rows, width, width), x);
  norm(linear(net.add(activation_func::gelu, linear(attended, width, 4 * width)), 4 * width, width),
       attended);
  return net;
}

// What the compiler makes of a case for shapes like its own, without building anything.
plan sketch_of(const test_case& net, device_caps device, data_types precision) {
  device.info.max_allocation_bytes = std::uint64_t{16} << 30U;
  const program compiled =
      make_program(engines().front(), net.description(), {.precision = precision},
                   {.skips_self_checks = true, .uploads_weights = false, .device = device});
  detail::program_state& state = *access::state(compiled);
  plan_key key{{}, state.outputs};
  for (const primitive_id& id : state.input_ids)
    key.inputs.push_back(
        plan_input_of(state.segments.front(), key.inputs.size(), to_memory(net.inputs().at(id))));
  return sketch_plan(state.segments.front(), key, plan_kind::general);
}

test_case encoder_of(std::int64_t batch, std::int64_t length) {
  return encoder().with_symbolic_inputs({{"input0", host_tensor(i64, {batch, length})},
                                         {"input1", host_tensor(boolean, {batch, 1, 1, length})}});
}

std::set<std::string> sources_of(const plan& made) {
  return {made.source_keys.begin(), made.source_keys.end()};
}

TEST(AnyShape, OnePlanServesAnEncoderAtEveryBatchAndLength) {
  for (const auto& [device, precision] : {std::pair{wide_cpu(), f32}, {plain_gpu(), f32}, {hopper(), f16}}) {
    const plan made = sketch_of(encoder_of(3, 17), device, precision);
    for (const std::int64_t batch : {2, 3, 8, 64}) {
      for (std::int64_t length = 2; length <= 512; ++length)
        ASSERT_THAT(made.symbols->guards(std::array{batch, length, batch, length}), testing::IsEmpty());
    }
    // Else results would depend on which shape came first.
    EXPECT_EQ(sources_of(sketch_of(encoder_of(16, 384), device, precision)), sources_of(made));
  }
}

TEST(AnyShape, AClassTokenForEachItemLeavesTheRestInF16) {
  test_case net;
  const auto patches = net.add(gemm{}, {net.input({2, 5, 8}), net.weights({8, 8})});
  const auto firsts = net.add(crop{{0}, {1}, {1}}, {patches});
  const auto token = net.add(broadcast{}, {net.constant({1, 1, 8}), net.add(shape_of{}, {firsts})});
  const auto rows = net.add(concatenation{1}, {token, patches});
  net.add(reduce{reduce_mode::sum, {1}}, {rows});
  const plan made = sketch_of(net.with_symbolic_inputs(net.inputs()), hopper(), f16);
  EXPECT_EQ(made.stages.back().work.main_input()->type, f16);
}

// Each row has its place added, which the model computes from its input's shape.
topology numbered_rows() {
  topology net;
  const auto x = net.input("x", {f32, {"length", 16}});
  const auto zero = net.data("zero", to_memory(of(i64, {}, {0})));
  const auto length = net.add("length", gather{}, {net.add("shape", shape_of{}, {x}), zero});
  const auto places =
      net.add("places", range{}, {zero, length, net.data("one", to_memory(of(i64, {}, {1})))});
  const auto column = net.add("column", reshape{{-1, 1}}, {net.add("reals", reorder{f32}, {places})});
  net.add("y", eltwise{}, {x, column});
  return net;
}

void expect_numbered_rows(network& run, std::int64_t length) {
  run.set_input_data("x", to_memory(host_tensor(f32, {length, 16})));
  const host_tensor found = to_host_tensor(run.execute().at("y").get_memory());
  ASSERT_EQ(found.shape(), (tensor{length, 16}));
  for (std::int64_t row = 0; row < length; ++row) ASSERT_EQ(found.real(row * 16 + 15), row);
}

std::size_t kernels_of(const engine& device) {
  return device.get_statistics().kernels_built + device.get_statistics().kernels_cached;
}

plan_kind kind_of(const network& run) {
  return runner_of(run).present->kind;
}

TEST(AnyShape, NewShapesBuildNothing) {
  const engine device = fresh_engine();
  network run(device, numbered_rows());
  expect_numbered_rows(run, 5);
  const std::size_t kernels = kernels_of(device);
  for (std::int64_t length = 2; length < 300; length += 7) expect_numbered_rows(run, length);
  EXPECT_EQ(kernels_of(device), kernels);
  EXPECT_THAT(runner_of(run).source.plans.all(), testing::SizeIs(1));
  for (const std::int64_t length : {0, 1, 9}) expect_numbered_rows(run, length);
}

TEST(AnyShape, AGridOfMillionsLeavesNoElementOut) {
  network run(engines().front(), numbered_rows());
  for (const std::int64_t length : {3, 600'001, 5}) expect_numbered_rows(run, length);
}

TEST(AnyShape, ASavedProgramServesShapesThatItHasNotSeen) {
  network first(fresh_engine(), numbered_rows());
  expect_numbered_rows(first, 1);
  first.prepare_for_any_shape();
  const engine device = fresh_engine();
  network run(device, numbered_rows(), first.get_program().get_prebuilt_options());
  for (const std::int64_t length : {1, 2, 77}) expect_numbered_rows(run, length);
  EXPECT_EQ(device.get_statistics().kernels_built, 0U);
}

TEST(AnyShape, AShapeInDemandIsSpecialisedInTheBackground) {
  const program compiled = make_program(engines().front(), numbered_rows(), {}, {.device = plain_gpu()});
  network run(compiled);
  for (int count = 0; count < specialiser::runs_in_demand; ++count) {
    expect_numbered_rows(run, 5);
    EXPECT_EQ(kind_of(run), plan_kind::general);
  }
  access::state(compiled)->segments.front().background.wait();
  expect_numbered_rows(run, 5);
  EXPECT_EQ(kind_of(run), plan_kind::specialised);
  expect_numbered_rows(run, 6);
  EXPECT_EQ(kind_of(run), plan_kind::general);
}

TEST(AnyShape, APlanWithAFallbackKernelIsNotSpecialised) {
  std::optional<kernel_options> first;
  const auto spoil_first = [&](const step_info& info, kernel_launch& launch) {
    if (!first) first = info.options;
    if (info.options == first) plant(launch, "no such statement;");
  };
  network run(make_program(engines().front(), numbered_rows(), {}, {.tamper = spoil_first}));
  for (const std::int64_t length : {5, 6}) expect_numbered_rows(run, length);
  EXPECT_EQ(run.get_plan_info().outputs.at(0).second.size, (tensor{6, 16}));
  EXPECT_EQ(kind_of(run), plan_kind::general);
}

TEST(AnyShape, TheLowestStepSlicesAnAxisThatVaries) {
  test_case net;
  net.add(crop{{-1}, {INT64_MIN}, {0}, {INT64_MIN}}, {net.input({7})});
  EXPECT_EQ(sketch_of(net.with_symbolic_inputs(net.inputs()), plain_gpu(), f32).outputs.at(0).shape.example(),
            tensor{1});
}

TEST(AnyShape, ACallDoesNotWaitForAnotherThreadsPlan) {
  std::promise<void> has_begun;
  std::promise<void> may_go_on;
  std::atomic<bool> holds = false;
  const auto hold = [&](const step_info&, kernel_launch&) {
    if (!holds.exchange(false)) return;
    has_begun.set_value();
    may_go_on.get_future().wait();
  };
  const program compiled = make_program(engines().front(), numbered_rows(), {}, {.tamper = hold});
  network run(compiled);
  expect_numbered_rows(run, 5);
  holds = true;
  const std::jthread other([&] {
    network own(compiled);
    expect_numbered_rows(own, 1);
  });
  has_begun.get_future().wait();
  expect_numbered_rows(run, 6);
  may_go_on.set_value();
}

TEST(AnyShape, BuffersThatALargeShapeNeededAreGivenBack) {
  const engine device = fresh_engine();
  network run(device, numbered_rows());
  expect_numbered_rows(run, 20'000);
  EXPECT_GT(device.get_statistics().device_bytes, 2'000'000U);
  for (int count = 0; count <= capacity_rule::most_wasteful_runs; ++count)
    expect_numbered_rows(run, 2 + count);
  EXPECT_LT(device.get_statistics().device_bytes, 100'000U);
}

TEST(AnyShape, TheMemoryThatAShapeNeedsSufficesAfterASmallerOne) {
  // For few rows, the two tensors that grow lie below and above one that does not. Many rows can share a
  // place.
  test_case net;
  const auto x = net.input({2, 16});
  const auto sums = net.add(cumulative_sum{}, {x});
  const auto square = net.add(gemm{}, {net.add(permute{{1, 0}}, {sums}), sums});
  const auto wide = net.add(gemm{}, {square, net.weights({16, 32})});
  const auto result = net.add(gemm{}, {net.add(gemm{}, {x, square}), wide});
  const topology model = net.with_symbolic_inputs(net.inputs()).description();
  const memory_needs needs = get_memory_needs(engines().front(), model, {{x, {4096, 16}}});
  network run(fresh_engine({.use_cache = false, .memory_limit = needs.total_bytes()}), model);
  for (const std::int64_t rows : {2, 4096}) {
    run.set_input_data(x, to_memory(host_tensor(f32, {rows, 16})));
    EXPECT_TRUE(
        is_close(to_host_tensor(run.execute().at(result).get_memory()), host_tensor(f32, {rows, 32})));
  }
  EXPECT_EQ(kind_of(run), plan_kind::specialised);
}

TEST(AnyShape, OnlyTheLatestPlansAreKept) {
  topology net;  // It has no kernel to build.
  net.add("y", activation{activation_func::relu}, {net.input("x", {f32, {"length", 0}})});
  network run(engines().front(), net);
  for (std::int64_t length = 2; length < 100; ++length) {
    run.set_input_data("x", to_memory(host_tensor(f32, {length, 0})));
    run.prepare();
  }
  EXPECT_THAT(runner_of(run).source.plans.all(), testing::SizeIs(plan_cache::most_plans_for_one_key));
}

TEST(AnyShape, ATuningAppliesToItsShapesAlone) {
  test_case fixed;
  fixed.add(activation_func::tanh, fixed.input({64, 1000}));
  const engine& device = engines().front();
  kernel_options other;
  const auto note = [&](const step&, std::span<const kernels::candidate> all) {
    other = all[1].options;
    return std::size_t{0};
  };
  const std::string problem = network(make_program(device, fixed.description(), {}, {.choose = note}))
                                  .get_plan_info()
                                  .steps.at(0)
                                  .problem;
  const tuning tuned{{{tuned_device_of(device.get_info()), {{problem, {other}}}}}};
  network run(device, fixed.with_symbolic_inputs(fixed.inputs()).description(), {.tuning = tuned});
  for (const std::int64_t rows : {63, 64, 65}) {
    run.set_input_data("input0", to_memory(host_tensor(f32, {rows, 1000})));
    run.execute();
    EXPECT_EQ(kind_of(run), rows == 64 ? plan_kind::fixed : plan_kind::general);
    if (rows == 64) {
      EXPECT_EQ(runner_of(run).present->info.steps.at(0).options, other);
    }
  }
}

}  // namespace
}  // namespace clinfer::test
