// Fails each call to the driver in turn.
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <set>

#include "application/models.hpp"
#include "faults/faulty_engine.hpp"
#include "faults/injector.hpp"
#include "runtime/program_state.hpp"
#include "support/scratch_folder.hpp"

namespace clinfer::test {
namespace {

std::string chosen_device() {
  const char* const chosen = std::getenv("CLINFER_DEVICE");
  return chosen != nullptr ? chosen : "";
}

// Each stage needs those before it.
struct application {
  engine_configuration configuration;
  std::optional<engine> device{};
  std::optional<network> run{};
  std::optional<network> profiled{};

  void open() { device = faults::open_faulty(chosen_device(), configuration); }

  void build() {
    // A self-check takes any failure for an answer, and would multiply the calls.
    const program compiled = make_program(*device, two_layers(), {}, {.skips_self_checks = true});
    for (network* each :
         {&run.emplace(compiled), &profiled.emplace(compiled, network_options{.profiling = true})}) {
      each->set_input_data("x", on_host({1, 2}, {0, 0}));
      each->prepare();
    }
  }

  void infer() {
    // The same buffers come often enough for CUDA and HIP to make a graph.
    for (int round = 0; round < 3; ++round)
      EXPECT_EQ(result_of(*run, on_host({1, 2}, {1, 1})), (floats{22, 32}));

    const memory own = memory::allocate(*device, {f32, {1, 2}});
    fill(own, {1, 1});
    run->set_input_data("x", own);
    const network_output first = run->execute().at("y");
    profiled->set_input_data("x",
                             adopt_buffer(*device, own.get_layout(), get_native(first.get_pending_memory())));
    const network_output second =
        profiled->execute({adopt_event(*device, get_native(first.get_event()))}).at("y");
    EXPECT_FALSE(second.get_event().get_profiling_info().empty());
    EXPECT_EQ(values_of(second.get_memory()), (floats{634, 924}));
  }
};

constexpr std::array stages{&application::open, &application::build, &application::infer};

// Gives the names of the calls whose failure raised nothing. The results were right all the same.
std::set<std::string> fail_each_call(std::size_t stage, bool lasts, bool uses_cache = true) {
  const scratch_folder cache;
  const auto fresh = [&] { return application{{.use_cache = uses_cache, .cache_directory = cache.path()}}; };
  const auto go = [](application& subject, std::size_t from, std::size_t to) {
    for (std::size_t next = from; next < to; ++next) std::invoke(stages.at(next), subject);
  };
  // It fills the cache, and spares CUDA making its context anew for each of the others.
  application first = fresh();
  go(first, 0, stages.size());
  const long objects = faults::live_objects();

  std::set<std::string> harmless;
  for (int calls = 0; !testing::Test::HasFailure(); ++calls) {
    std::optional<application> subject = fresh();
    go(*subject, 0, stage);
    faults::fail_after(calls, lasts);
    bool has_thrown = false;
    try {
      go(*subject, stage, stage + 1);
    } catch (const device_error&) {
      has_thrown = true;
    }
    const bool seems_lost = has_thrown && subject->device && subject->device->is_lost();
    if (lasts) subject.reset();
    const std::string call = faults::disarm();
    if (call.empty()) break;

    SCOPED_TRACE(testing::Message() << "call " << calls << ", " << call);
    if (!has_thrown) harmless.insert(call);
    EXPECT_EQ(seems_lost, has_thrown && lasts && stage > 0);
    if (subject) go(*subject, stage, stage == 0 ? 1 : stages.size());
    subject.reset();
    EXPECT_EQ(faults::live_objects(), objects);
  }
  return harmless;
}

// A destructor's wait cannot throw.
const std::set<std::string> final_waits{"clFinish", "wait_for_stream"};

MATCHER_P(are_final_waits_or, others, "") {
  return std::ranges::all_of(
      arg, [&](const auto& call) { return final_waits.contains(call) || others.contains(call); });
}

using names = std::set<std::string>;

class Fault : public testing::TestWithParam<bool> {
  void SetUp() override {
    const engine device = faults::open_faulty(chosen_device(), {});
    if (faults::live_objects() == 0) GTEST_SKIP() << "this OpenCL loader has no layers";
  }
};

// Those that may fail unnoticed while a kernel is loaded.
const names loading{"clBuildProgram",           "clCreateKernel", "clCreateProgramWithBinary",
                    "clGetKernelWorkGroupInfo", "load_module",    "find_function",
                    "function_attribute"};

TEST_P(Fault, WhileOpening) {
  // A driver that does not answer hides no other's devices.
  const auto is_opencl = [](const device_info& each) { return each.id.starts_with("opencl"); };
  const bool has_others = std::ranges::count_if(list_devices().devices, is_opencl) > 1;
  const names asking{"clGetDeviceIDs", "clGetDeviceInfo", "clGetPlatformInfo"};
  EXPECT_THAT(fail_each_call(0, GetParam()), are_final_waits_or(has_others ? asking : names{}));
}

TEST_P(Fault, WhileCompiling) {
  EXPECT_THAT(fail_each_call(1, GetParam(), false), are_final_waits_or(names{}));
}

TEST_P(Fault, WhileLoadingCachedKernels) {
  // A kernel that does not load is compiled.
  EXPECT_THAT(fail_each_call(1, GetParam()), are_final_waits_or(loading));
}

TEST_P(Fault, WhileRunning) {
  // The event itself says whether its run has failed, and a run does not need its graph.
  names optional{"clWaitForEvents", "create_stream", "begin_capture", "launch", "end_capture", "instantiate"};
  // Only a lasting fault reaches the destructor, which asks about the runs that it leaves.
  if (GetParam()) optional.insert({"clGetEventInfo", "query_event"});
  EXPECT_THAT(fail_each_call(2, GetParam()), are_final_waits_or(optional));
}

// A scatter marks its places in one launch, and clears the marks in the next.
TEST_P(Fault, LeavesNothingOfARunToTheNext) {
  topology net;
  net.add("y", scatter{},
          {net.input("x", {f32, {4}}), net.input("place", {i64, {1}}), net.data("value", on_host({1}, {7}))});
  const program compiled(faults::open_faulty(chosen_device(), {}), net);
  const auto give = [](network& run, std::int64_t place) {
    run.set_input_data("x", on_host({4}, {0, 0, 0, 0}));
    run.set_input_data("place", memory::attach({i64, {1}}, &place, 1));
    run.prepare();
  };
  int failed_runs = 0;
  for (int calls = 0; !HasFailure(); ++calls) {
    network run(compiled);
    give(run, 0);
    faults::fail_after(calls, GetParam());
    try {
      run.execute();
    } catch (const device_error&) {
      ++failed_runs;
    }
    const std::string call = faults::disarm();
    if (call.empty()) break;
    give(run, 3);
    EXPECT_EQ(values_of(run.execute().at("y").get_memory()), (floats{0, 0, 0, 7})) << "after " << call;
  }
  EXPECT_GT(failed_runs, 1);
}

INSTANTIATE_TEST_SUITE_P(, Fault, testing::Bool(),
                         [](const auto& each) { return each.param ? "Lasting" : "Once"; });

}  // namespace
}  // namespace clinfer::test
