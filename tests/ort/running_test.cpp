// Runs with tensors on the host, their failures, the options, and the life of the plugin.
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <optional>

#include "ort/harness.hpp"

namespace clinfer::test::onnx {
namespace {

using testing::Pair;

// Whether clinfer can run it depends on the length of "shape".
model reshaping() {
  model source = with_weights({node("MatMul", {"x", "w"}, {"a"}), node("Reshape", {"a", "shape"}, {"y"})});
  source.inputs.push_back(value("shape", i64, {"rank"}));
  return source;
}

feeds to_nine_axes() {
  return {{"x", rows(3)}, {"shape", {{9}, integers{3, width, 1, 1, 1, 1, 1, 1, 1}}}};
}

TEST(Running, TakesAnySizeOfASymbol) {
  session tested(product());
  for (const std::int64_t count : {3, 5, 0, 3}) expect_runs(tested, product(), {{"x", rows(count)}});
  EXPECT_EQ(tested.report()["claimed"], 1);
}

TEST(Running, TakesAnInputOfUnknownRank) {
  model source = product();
  source.inputs = {value("x", f32)};
  session tested(source);
  for (const integers& shape : {integers{4, width}, integers{2, 2, width}})
    expect_runs(tested, source, {{"x", {shape, rows(4).elements}}});
  EXPECT_EQ(tested.report()["claimed"], 1);
}

TEST(Running, ReadsExternalData) {
  const scratch_folder folder;
  folder.write("weights.bin", "skipped!" + raw_bytes(std::get<0>(rows(width, 100).elements)));
  model source = product();
  source.initializers = {external_tensor("w", {width, width}, "weights.bin", "8")};
  session tested(folder.write("model.onnx", source.bytes()));
  expect_runs(tested, product(), {{"x", rows(3)}});
  EXPECT_EQ(tested.report()["claimed"], 1);
}

TEST(Running, LetsARunReplaceWeightsThatAreInputs) {
  model source = product();
  source.inputs.push_back(value("w", f32, {width, width}));
  session tested(source);
  feeds replaced{{"x", rows(3)}, {"w", rows(width, 100)}};
  expect_runs(tested, source, replaced);
  std::get<0>(replaced.at("w").elements)[0] += 10;
  expect_runs(tested, source, replaced);
  expect_runs(tested, source, {{"x", rows(3)}});
  expect_runs(tested, source, replaced);
}

TEST(Running, ServesThreadsAtOnce) {
  session tested(product());
  std::vector<std::future<void>> threads;
  for (int number = 0; number < 4; ++number) {
    const feeds inputs{{"x", rows(3 + number, number)}};
    threads.push_back(std::async(std::launch::async, [&tested, inputs, expected = on_cpu(product(), inputs)] {
      for (int round = 0; round < 25; ++round) ASSERT_THAT(tested.run(inputs), is_near(expected));
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
  EXPECT_EQ(tested.report()["fallbacks"].size(), 0);
}

TEST(Running, FallsBackOnlyForWhatClinferRefuses) {
  session tested(reshaping());
  for (int round = 0; round < 2; ++round)
    EXPECT_THAT(tested.run(to_nine_axes()), is_near(on_cpu(reshaping(), to_nine_axes())));
  EXPECT_THAT(tested.report()["fallbacks"].get<names>(), ElementsAre(HasSubstr("9 axes")));
  EXPECT_THAT(tested.log(), testing::Not(HasSubstr("has run for the first time")));

  const feeds flat{{"x", rows(3)}, {"shape", {{1}, integers{-1}}}};
  EXPECT_THAT(tested.run(flat), is_near(on_cpu(reshaping(), flat)));
  EXPECT_THAT(tested.log(), HasSubstr("has run for the first time"));
}

TEST(Running, GivesClinfersErrorIfItMayNotFallBack) {
  session tested(reshaping(), {.config = {{"session.disable_cpu_ep_fallback", "1"}}});
  EXPECT_THAT(status_from([&] { tested.run(to_nine_axes()); }),
              Pair(testing::Ne(ORT_OK), HasSubstr("9 axes")));
}

TEST(Running, FailsOnBadInputAsOnnxRuntimeDoesAndGoesOn) {
  model source = with_weights({node("Gather", {"w", "places"}, {"y"})});
  source.inputs = {value("places", i64, {2})};
  const feeds outside{{"places", {{2}, integers{1, width}}}};
  session tested(source);
  EXPECT_THAT(status_from([&] { tested.run(outside); }),
              Pair(status_from([&] { on_cpu(source, outside); }).first,
                   AllOf(HasSubstr("clinfer: "), HasSubstr("out of data bounds"))));
  expect_runs(tested, source, {{"places", {{2}, integers{1, -1}}}});
}

TEST(Options, RefuseWhatIsWrongByName) {
  const settings wrong{{"precison", "f16"}, {"precision", "f8"}, {"tuning", "/no/such/tuning.json"},
                       {"trusted", "yes"},  {"min_nodes", "-1"}, {"sizes", "n"}};
  for (const auto& entry : wrong) {
    EXPECT_THAT(status_from([&] { session(product(), {.options = {entry}}); }).second,
                HasSubstr("clinfer's option \"" + entry.first + '"'));
  }
}

TEST(Options, SetThePrecisionAndTheCache) {
  const scratch_folder cache;
  const feeds inputs{{"x", rows(3)}};
  const std::vector<float> expected = on_cpu(product(), inputs);
  const std::vector<float> halved =
      session(product(), {.options = {{"precision", "f16"}, {"cache", cache.path()}}}).run(inputs);
  EXPECT_THAT(halved, testing::Pointwise(testing::FloatNear(1e-2F), expected));
  EXPECT_THAT(halved, testing::Not(testing::Pointwise(testing::FloatNear(1e-5F), expected)));
  EXPECT_THAT(cache.files(), testing::Not(IsEmpty()));
}

TEST(Options, PassOnATuningFile) {
  const scratch_folder folder;
  const std::string file = folder.write("tuning.json", R"({"clinfer_tuning_version": 1, "devices": [
      {"name": "Another GPU", "driver": "1.0", "compute_units": 1, "problems": {"any": {}}}]})");
  session tested(product(), {.options = {{"tuning", file}}});
  expect_runs(tested, product(), {{"x", rows(3)}});
  EXPECT_THAT(tested.log(), HasSubstr("a tuning is passed over"));
}

TEST(Options, OnlyWarnOfAReportThatCannotBeWritten) {
  session tested(product(), {.options = {{"report", "/no/such/folder/report.json"}}});
  EXPECT_THAT(tested.log(), HasSubstr("cannot be written"));
}

TEST(Plugin, CanBeRegisteredAgain) {
  session(reshaping()).run(to_nine_axes());
  environment().UnregisterExecutionProviderLibrary("clinfer");
  EXPECT_THAT(devices_of(usual_provider), IsEmpty());
  register_plugin();
  session tested(product());
  expect_runs(tested, product(), {{"x", rows(3)}});
}

TEST(Plugin, IsChosenByThePolicyThatPrefersAGpu) {
  const scratch_folder folder;
  Ort::Env& shared = environment();
  Ort::SessionOptions options;
  options.SetEpSelectionPolicy(OrtExecutionProviderDevicePolicy_PREFER_GPU);
  options.AddConfigEntry("ep.clinferexecutionprovider.report", (folder / "report.json").c_str());
  const std::string bytes = product().bytes();
  const Ort::Session chosen(shared, bytes.data(), bytes.size(), options);
  EXPECT_EQ(nlohmann::json::parse(contents_of(folder / "report.json"))["claimed"], 1);
}

// The test program's exit status tells.
TEST(Plugin, LetsASessionEndAmongTheStaticObjects) {
  environment();
  static std::optional<session> lasting;
  expect_runs(lasting.emplace(product()), product(), {{"x", rows(3)}});
}

TEST(Plugin, KeepsAForkedChildOffTheDevice) {
  const feeds inputs{{"x", rows(3)}};
  std::optional<session> inherited(product());
  const std::vector<float> expected = inherited->run(inputs);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    EXPECT_THAT(inherited->run(inputs), is_near(expected));
    EXPECT_THAT(inherited->log(), HasSubstr("forked"));
    EXPECT_THAT(session(product()).left(), ElementsAre(HasSubstr("forked")));
    _exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace clinfer::test::onnx
