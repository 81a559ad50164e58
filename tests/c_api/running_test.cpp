#define CL_TARGET_OPENCL_VERSION 120

#include <thread>

#include "c_api/calls.hpp"
#include "clinfer/opencl.hpp"
#include "support/scratch_folder.hpp"

namespace clinfer::test::c {
namespace {

TEST(CRuns, GiveTrueShapesAndOutliveWhatMadeThem) {
  auto runner = network_of(open_engine(), model_of({squares()}));
  EXPECT_THAT(attempt_get(clinfer_network_run, runner), fails("input \"x\" has no data"));
  std::vector<float> values(6);
  const sizes shape{3, 2};
  const auto attached = make(clinfer_memory_attach, values.data(), 24, CLINFER_F32, shape.data(), 2);
  values.assign({1, 2, 3, 4, 5, 6});
  call(clinfer_network_set_input, runner, "x", attached);
  call(clinfer_network_prepare, runner);
  const auto first = make(clinfer_network_start, runner);
  const auto second = run_for_y(runner, floats_on(nullptr, {2, 2}, {7, 8, 9, 10}));
  EXPECT_THAT(contents(run_for_y(runner, floats_on(nullptr, {0, 2}, {}))), ElementsAre());
  EXPECT_THAT(attempt(clinfer_network_set_input, runner, "x", floats_on(nullptr, {1}, {1})), fails("\"x\""));
  runner.reset();

  call(clinfer_run_wait, first);
  EXPECT_EQ(ask(clinfer_run_is_complete, first), 1);
  EXPECT_THAT(attempt_get(clinfer_run_get_output, first, "z"), fails("no output \"z\""));
  const auto y = make(clinfer_run_get_output, first, "y");
  EXPECT_EQ(shape_in(ask(clinfer_memory_get_info, y)), shape);
  EXPECT_THAT(contents(y), ElementsAre(1, 4, 9, 16, 25, 36));
  EXPECT_THAT(contents(second), ElementsAre(49, 64, 81, 100));
}

TEST(CRuns, ReportBadDataAndGoOn) {
  topology net;
  net.add("y", gather{}, {net.input("x", {data_types::f32, {3}}), net.input("at", {data_types::i64, {1}})});
  const auto runner = network_of(open_engine(), model_of({net}));
  const auto x = floats_on(nullptr, {3}, {5, 6, 7});
  const std::int64_t one = 1;
  std::int64_t at = 9;
  const auto index = make(clinfer_memory_attach, &at, 8, CLINFER_I64, &one, 1);
  call(clinfer_network_set_input, runner, "x", x);
  call(clinfer_network_set_input, runner, "at", index);
  EXPECT_THAT(attempt_get(clinfer_network_run, runner), fails("9"));
  EXPECT_THAT(attempt(clinfer_run_wait, make(clinfer_network_start, runner)), fails("9"));
  at = 2;
  call(clinfer_network_set_input, runner, "at", index);
  EXPECT_THAT(contents(run_for_y(runner, x)), ElementsAre(7));
}

TEST(CRuns, KeepAndResetState) {
  topology net;
  net.add("present", eltwise{eltwise_mode::sum},
          {net.input("x", {data_types::f32, {2}}), net.input("past", {data_types::f32, {2}})});
  net.output(net.add("y", eltwise{eltwise_mode::prod}, {"present", "x"}));
  net.output("present");
  const auto model = model_of({net}, options_of({{"keep_past", "1"}}));
  EXPECT_EQ(ask(clinfer_model_count_inputs, model), 1);
  const auto runner = network_of(open_engine(), model);
  const auto x = floats_on(nullptr, {2}, {1, 2});
  EXPECT_THAT(contents(run_for_y(runner, x)), ElementsAre(1, 4));
  EXPECT_THAT(contents(run_for_y(runner, x)), ElementsAre(2, 8));
  call(clinfer_network_reset_state, runner);
  EXPECT_THAT(contents(run_for_y(runner, x)), ElementsAre(1, 4));
}

TEST(CRuns, TakeSequencesAndOptionalInputs) {
  topology net;
  input_layout list(data_types::f32, {"n"});
  list.is_sequence = true;
  input_layout maybe(data_types::f32, {"n"});
  maybe.is_optional = true;
  net.output(net.add("rest", sequence_erase{}, {net.input("list", list)}));
  net.output(net.input("x", maybe));
  const auto model = model_of({net});
  EXPECT_EQ(ask(clinfer_model_get_input, model, 0)->is_sequence, 1);
  EXPECT_EQ(ask(clinfer_model_get_input, model, 1)->is_optional, 1);

  const auto runner = network_of(open_engine(), model);
  const auto one = floats_on(nullptr, {1}, {1});
  const auto two = floats_on(nullptr, {2}, {2, 3});
  const std::vector<const clinfer_memory*> tensors{one, two, one};
  call(clinfer_network_set_input_sequence, runner, "list", tensors.data(), 3);
  call(clinfer_network_set_input, runner, "x", two);
  const auto run = make(clinfer_network_run, runner);
  EXPECT_EQ(ask(clinfer_run_count_tensors, run, "x"), 1);
  EXPECT_EQ(ask(clinfer_run_count_tensors, run, "rest"), 2);
  EXPECT_THAT(contents(make(clinfer_run_get_tensor, run, "rest", 1)), ElementsAre(2, 3));
  EXPECT_THAT(attempt_get(clinfer_run_get_tensor, run, "rest", 2), fails("the index is 2"));
  EXPECT_THAT(attempt_get(clinfer_run_get_output, run, "rest"), fails("sequence"));
  call(clinfer_network_reset_input, runner, "x");
  EXPECT_EQ(ask(clinfer_run_count_tensors, make(clinfer_network_run, runner), "x"), 0);
}

TEST(CRuns, GiveOutputsOfAnyFormatInRowMajorOrder) {
  topology net;
  net.add("y", reorder{.format = format::byxf, .output_padding = padding({0, 0, 1, 1})},
          {net.input("x", {data_types::f32, {1, 2, 1, 3}})});
  const auto y = run_for_y(network_of(open_engine(), model_of({net})),
                           floats_on(nullptr, {1, 2, 1, 3}, {1, 2, 3, 4, 5, 6}));
  EXPECT_THAT(contents(y), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(attempt_get(clinfer_memory_get_native, y), fails("row-major", CLINFER_UNSUPPORTED));
}

TEST(CRuns, TakeTheOptionsOverThoseOfTheFile) {
  topology net;
  net.add("y", gemm{}, {net.input("x", {data_types::f32, {1, 1}}), net.data("w", [] {
                          const memory weight = memory::allocate({data_types::f32, {1, 2}});
                          const pointer<float> values = weight.pointer<float>();
                          values[0] = values[1] = 2049;  // In f16 it is 2048.
                          return weight;
                        }())});
  const scratch_folder folder;
  save_tuning(folder / "tuning.json", {});
  const auto device = open_engine();
  const auto model = model_of({net, {.precision = data_types::f16}});
  const auto x = floats_on(nullptr, {1, 1}, {1});
  const auto result = [&](const clinfer_options* options) {
    return contents(run_for_y(network_of(device, model, options), x))[0];
  };
  EXPECT_EQ(result(nullptr), 2048);
  EXPECT_EQ(result(options_of({{"precision", "f32"}, {"tuning", (folder / "tuning.json").string()}})), 2049);
  EXPECT_EQ(result(options_of({{"keep_in_f32", "y"}})), 2049);
  EXPECT_THAT(
      attempt_get(clinfer_program_create, device, model, options_of({{"matrix_core", "abacus"}})).second,
      testing::HasSubstr("abacus"));
}

TEST(CRuns, KeepKernelsWhereTheOptionsSay) {
  const scratch_folder folder;
  const auto options = options_of({{"cache", folder.path().string()}, {"max_builders", "0"}});
  run_for_y(network_of(open_engine(options), model_of({squares()})), floats_on(nullptr, {1, 2}, {1, 2}));
  EXPECT_FALSE(folder.files().empty());
}

TEST(CRuns, ShareAProgramAmongThreads) {
  const auto compiled = make(clinfer_program_create, open_engine(), model_of({squares()}), nullptr);
  const auto serve = [&](float value) {
    const auto runner = make(clinfer_network_create, compiled, nullptr);
    for (int round = 0; round < 10; ++round)
      EXPECT_THAT(contents(run_for_y(runner, floats_on(nullptr, {1, 2}, {value, 1}))),
                  ElementsAre(value * value, 1));
  };
  const std::jthread first(serve, 2.0F);
  const std::jthread second(serve, 3.0F);
}

// A C++ engine plays the application.
TEST(CInterop, RunsOnTheApplicationsBuffersAndQueue) {
  const engine application;
  owned<clinfer_engine> device = open_engine();
  void* context = nullptr;
  void* hardware = nullptr;
  if (application.get_info().id.starts_with("opencl")) {
    const opencl_context own = get_opencl_context(application);
    device = make(clinfer_engine_adopt_opencl, own.context, own.device, nullptr);
    call(clinfer_engine_get_opencl, device, &context, &hardware);
    EXPECT_EQ(context, own.context);
    EXPECT_EQ(hardware, own.device);
  } else {
    EXPECT_THAT(attempt(clinfer_engine_get_opencl, device, &context, &hardware), fails("OpenCL"));
  }
  const auto address = [](auto native) { return std::visit([](void* handle) { return handle; }, native); };
  const network queue_owner(application, squares());
  const memory theirs = memory::allocate(application, {data_types::f32, {1, 2}});
  const sizes shape{1, 2};
  const auto adopted =
      make(clinfer_memory_adopt, device, address(get_native(theirs)), CLINFER_F32, shape.data(), 2);
  EXPECT_EQ(ask(clinfer_memory_get_native, adopted), address(get_native(theirs)));
  EXPECT_THAT(attempt_get(clinfer_memory_adopt, device, nullptr, CLINFER_F32, shape.data(), 2),
              fails("\"buffer\" is null"));

  const auto runner = network_of(device, model_of({squares()}), nullptr, address(get_native(queue_owner)));
  const auto x = floats_on(device, shape, {0, 0});
  call(clinfer_network_set_input, runner, "x", x);
  call(clinfer_network_set_output, runner, "y", adopted);
  for (const float value : {2.0F, 3.0F}) {
    call(clinfer_memory_write, x, std::vector{value, 4.0F}.data(), 8);
    make(clinfer_network_run, runner);
    const pointer<const float> written = theirs.pointer<const float>();
    EXPECT_THAT(std::vector(written.begin(), written.end()), ElementsAre(value * value, 16));
  }
  call(clinfer_network_reset_output, runner, "y");
  EXPECT_THAT(contents(run_for_y(runner, adopted)), ElementsAre(81, 256));
  EXPECT_THAT(contents(adopted), ElementsAre(9, 16));
}

}  // namespace
}  // namespace clinfer::test::c
