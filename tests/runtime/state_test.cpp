// State against a caller who feeds each next value back by hand.
#include <random>

#include "clinfer/inspect.hpp"
#include "clinfer/memory_needs.hpp"
#include "clinfer/saved_model.hpp"
#include "clinfer/tune.hpp"
#include "clinfer/u8_images.hpp"
#include "clinfer/verify.hpp"
#include "core/memory_state.hpp"
#include "core/throws.hpp"
#include "graph/evaluator.hpp"
#include "runtime/runner.hpp"
#include "runtime/stepper.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using testing::ElementsAre;
using change = state_step::kind;

// The host's reference, with the states as ordinary inputs and outputs.
struct by_hand {
  topology model;
  tensor_map states;

  tensor_map run(tensor_map inputs) {
    inputs.insert(states.begin(), states.end());
    std::vector<primitive_id> wanted = model.get_output_ids();
    const std::size_t outputs = wanted.size();
    for (const auto& [input, next] : model.get_states()) wanted.push_back(next);
    const std::vector<host_tensor> values = evaluate(model, inputs, wanted);
    tensor_map results;
    for (std::size_t index = 0; index < outputs; ++index) results.emplace(wanted[index], values[index]);
    for (std::size_t index = outputs; auto& [input, value] : states) value = values[index++];
    return results;
  }

  void apply(const primitive& operation, std::vector<host_tensor> further = {}) {
    further.insert(further.begin(), states.begin()->second);
    for (auto& [input, value] : states) {
      further.front() = value;
      value = ops::evaluate(operation, further);
    }
  }
};

std::map<primitive_id, network_output> start_on(network& run, const tensor_map& inputs) {
  for (const auto& [id, values] : inputs) run.set_input_data(id, to_memory(values));
  return run.execute();
}

void expect_same_results(const std::map<primitive_id, network_output>& found, const tensor_map& expected,
                         data_types precision = f32) {
  ASSERT_EQ(found.size(), expected.size());
  for (const auto& [id, values] : expected)
    EXPECT_TRUE(is_close(to_host_tensor(found.at(id).get_memory()), values, precision, {.layers = 3})) << id;
}

void expect_same_states(network& run, const by_hand& host, data_types precision = f32) {
  for (const auto& [id, values] : host.states)
    EXPECT_TRUE(is_close(to_host_tensor(run.get_state(id)), values, precision, {.layers = 3})) << id;
}

void expect_same_run(network& run, by_hand& host, const tensor_map& inputs, data_types precision = f32) {
  expect_same_results(start_on(run, inputs), host.run(inputs), precision);
  expect_same_states(run, host, precision);
}

std::vector<change> changes_of(const network& run) {
  std::vector<change> changes;
  for (const state_step& each : runner_of(run).present->states) changes.push_back(each.change);
  return changes;
}

primitive_id add_integers(topology& model, const primitive_id& id, const tensor& shape,
                          const std::vector<double>& values) {
  return model.data(id, to_memory(of(i64, shape, values)));
}

constexpr std::int64_t state_heads = 2;
constexpr std::int64_t state_width = 4;

// "keys" grows by a concatenation, and "values" by an update, from "starts" on. The output reads all of both.
topology two_caches() {
  topology model;
  const input_layout past(f32, {"batch", state_heads, "past", state_width});
  model.input("x", {f32, {"batch", state_heads, "tokens", state_width}});
  model.input("starts", {i32, {"batch"}});
  model.input("keys", past);
  model.input("values", past);
  model.add("key", activation{activation_func::negative}, {"x"});
  model.add("value", activation{activation_func::square}, {"x"});
  model.add("all keys", concatenation{2}, {"keys", "key"});
  model.add("shape", shape_of{}, {"all keys"});
  model.add("length", gather{}, {"shape", add_integers(model, "axis", {}, {2})});
  model.add("all values", cache_update{}, {"values", "value", "starts", "length"});
  model.add("y", eltwise{eltwise_mode::sum}, {"all keys", "all values"});
  model.state("keys", "all keys");
  model.state("values", "all values");
  return model;
}

tensor_map empty_caches(std::int64_t batch) {
  const host_tensor nothing(f32, {batch, state_heads, 0, state_width});
  return {{"keys", nothing}, {"values", nothing}};
}

tensor_map tokens_at(test_case& source, std::int64_t count, const std::vector<double>& starts) {
  const std::int64_t batch = std::ssize(starts);
  return {{"x", source.random(f32, {batch, state_heads, count, state_width})},
          {"starts", of(i32, {batch}, starts)}};
}

// The ids are looked up, scaled in two products, and appended. The output is a product of all of them.
topology lookups_in_a_row(double first_factor = 1, double second_factor = 1) {
  const auto scaled_identity = [](double factor) {
    return to_memory(of(f32, {2, 2}, {factor, 0, 0, factor}));
  };
  topology model;
  model.input("ids", {i64, {1, "tokens"}});
  model.input("past", {f32, {1, "past", 2}});
  model.add("found", gather{},
            {model.data("table", to_memory(of(f32, {3, 2}, {1, 2, 3, 4, 500, 600}))), "ids"});
  model.add("first", gemm{}, {"found", model.data("first factor", scaled_identity(first_factor))});
  model.add("second", gemm{}, {"first", model.data("second factor", scaled_identity(second_factor))});
  model.add("present", concatenation{1}, {"past", "second"});
  model.add("y", gemm{}, {"present", model.data("last factor", scaled_identity(0x1p-8))});
  model.state("past", "present");
  return model;
}

tensor_map one_id(double id) {
  return {{"ids", of(i64, {1, 1}, {id})}};
}

// As in a streaming model, the batch is not the first axis, and has no label.
topology running_mean() {
  topology model;
  model.input("x", {f32, {"", 3}});
  model.input("mean", {f32, {2, "", 3}});
  model.add("sum", eltwise{eltwise_mode::sum}, {"mean", "x"});
  model.add("next", eltwise{eltwise_mode::prod},
            {"sum", model.data("shares", to_memory(of(f32, {2, 1, 1}, {0.5, 0.25})))});
  model.add("y", activation{activation_func::negative}, {"mean"});
  model.state("mean", "next");
  return model;
}

TEST(State, IsNeitherAnInputNorAnOutput) {
  const topology model = two_caches();
  const program compiled(engines().front(), model);
  EXPECT_THAT(model.get_input_ids(), ElementsAre("x", "starts"));
  EXPECT_THAT(compiled.get_input_ids(), ElementsAre("x", "starts"));
  EXPECT_THAT(compiled.get_output_ids(), ElementsAre("y"));
  EXPECT_EQ(compiled.get_input_layout("keys").to_string(), "f32 [batch]x2x[past]x4");
}

TEST(State, FollowsAHandFedModelThroughRunsTrimsReordersAndResets) {
  for (const engine& device : engines()) {
    by_hand host{two_caches(), empty_caches(2)};
    network run(device, host.model);
    test_case source;
    std::mt19937 generator(7);  // NOLINT(cert-msc*): tests must repeat
    const auto below = [&](std::int64_t end) {
      return static_cast<std::int64_t>(generator() % static_cast<unsigned>(end));
    };
    // Results are looked at late, so that runs overlap.
    std::vector<std::pair<std::map<primitive_id, network_output>, tensor_map>> results;
    bool has_value = false;
    for (int round = 0; round < 200; ++round) {
      SCOPED_TRACE(round);
      const std::int64_t batch = host.states.at("keys").shape()[0];
      const std::int64_t length = host.states.at("keys").shape()[2];
      ASSERT_EQ(run.get_state_length(), length);
      const std::int64_t action = has_value ? below(16) : 15;
      if (action == 0) {
        run.reset_state();
        host.states = empty_caches(2 + below(2));
      } else if (action == 1) {
        const std::int64_t kept = below(length + 3);
        run.trim_state(kept);
        host.apply(crop{{0}, {kept}, {2}});
      } else if (action == 2) {
        std::vector<std::int64_t> items(static_cast<std::size_t>(2 + below(2)));
        std::ranges::generate(items, [&] { return below(batch); });
        run.reorder_state(items);
        host.apply(gather{}, {host_tensor::from_integers(i64, {std::ssize(items)}, items)});
      } else if (action == 3) {
        run.reserve_state(below(5000));
      } else if (action == 4) {
        expect_same_states(run, host);
      } else if (action == 5) {
        host.states.at("keys") = source.random(f32, host.states.at("keys").shape());
        run.set_input_data("keys", to_memory(host.states.at("keys")));
      } else {
        std::vector<double> starts(static_cast<std::size_t>(batch));
        std::ranges::generate(starts, [&] { return static_cast<double>(below(length + 1)); });
        const tensor_map inputs = tokens_at(source, 2 + below(3), starts);
        results.emplace_back(start_on(run, inputs), host.run(inputs));
      }
      has_value = action != 0;
    }
    for (const auto& [found, expected] : results) expect_same_results(found, expected);
  }
}

TEST(State, WritesOnlyWhatIsNewAndStaysWhereItIs) {
  const engine device = fresh_engine();
  by_hand host{two_caches(), empty_caches(1)};
  network run(device, host.model);
  test_case source;
  run.reserve_state(64);
  expect_same_run(run, host, tokens_at(source, 3, {0}));
  const auto buffer_of_keys = [&] { return buffer_of(*runner_of(run).inputs[2].data); };
  const auto first_buffer = buffer_of_keys();
  for (int length = 3; length < 64; ++length) {
    expect_same_run(run, host, tokens_at(source, 1, {1.0 * length}));
    EXPECT_EQ(buffer_of_keys(), first_buffer);
  }
  EXPECT_THAT(changes_of(run), ElementsAre(change::extends, change::overwrites));
  const plan& tokens = *runner_of(run).present;
  EXPECT_EQ(tokens.kind, plan_kind::general);
  for (const plan::stage& stage : std::span(tokens.stages).first(tokens.stages.size() - 1)) {
    for (const step* part : stage.work.parts())
      EXPECT_EQ(part->space.example().count(), state_heads * state_width);
  }
}

TEST(State, KeepsItsValuesWhenItOutgrowsItsBuffer) {
  by_hand host{two_caches(), empty_caches(2)};
  network run(engines().front(), host.model);
  test_case source;
  for (int length = 0; length < 4000; length += 800)
    expect_same_run(run, host, tokens_at(source, 800, {1.0 * length, 0.5 * length}));
}

TEST(State, OfAStreamTakesTurnsBetweenTwoBuffers) {
  for (const engine& device : engines()) {
    by_hand host{running_mean(), {{"mean", host_tensor(f32, {2, 4, 3})}}};
    network run(device, host.model);
    test_case source;
    for (int round = 0; round < 2; ++round) expect_same_run(run, host, {{"x", source.random(f32, {4, 3})}});
    const std::uint64_t bytes = device.get_statistics().device_bytes;
    for (int round = 0; round < 3; ++round) expect_same_run(run, host, {{"x", source.random(f32, {4, 3})}});
    EXPECT_EQ(device.get_statistics().device_bytes, bytes);
    EXPECT_THAT(changes_of(run), ElementsAre(change::replaces));
    EXPECT_EQ(run.get_state_length(), 0);

    run.reset_state();
    host.states.at("mean") = host_tensor(f32, {2, 2, 3});
    expect_same_run(run, host, {{"x", source.random(f32, {2, 3})}});
  }
}

TEST(State, ThatAnotherReadsBeforeAnUpdateIsNotOverwritten) {
  topology model;
  model.input("x", {f32, {1, 1, 2}});
  model.input("starts", {i64, {1}});
  model.input("ring", {f32, {1, 3, 2}});
  model.input("before", {f32, {1, 3, 2}});
  model.add("next", cache_update{.wraps = true}, {"ring", "x", "starts"});
  model.state("ring", "next");
  model.state("before", "ring");
  by_hand host{model, {{"before", host_tensor(f32, {1, 3, 2})}, {"ring", host_tensor(f32, {1, 3, 2})}}};
  network run(engines().front(), model);
  test_case source;
  for (int round = 0; round < 5; ++round)
    expect_same_run(run, host,
                    {{"x", source.random(f32, {1, 1, 2})}, {"starts", of(i64, {1}, {1.0 * round})}});
  EXPECT_THAT(changes_of(run), ElementsAre(change::replaces, change::replaces));
}

TEST(State, IsPlacedAnewForEachSideOfABranch) {
  topology model;
  model.input("x", {f32, {2, "tokens"}});
  model.input("goes on", {boolean, {1}});
  model.input("fixed", {f32, {"", ""}});
  model.input("past", {f32, {2, "past"}});
  model.add("longer", concatenation{1}, {"past", "x"});
  model.state("fixed", model.add("next fixed", branch{}, {"fixed", "x", "goes on"}));
  model.state("past", model.add("present", branch{}, {"longer", "x", "goes on"}));
  model.output("present");
  by_hand host{model, {{"fixed", host_tensor(f32, {0, 0})}, {"past", host_tensor(f32, {2, 0})}}};
  network run(engines().front(), model);
  test_case source;
  expect_same_states(run, host);
  for (const int goes_on : {0, 1, 1, 0, 1})
    expect_same_run(run, host,
                    {{"x", source.random(f32, {2, 3})}, {"goes on", of(boolean, {1}, {1.0 * goes_on})}});
  EXPECT_THAT(changes_of(run), ElementsAre(change::extends, change::extends));
  run.trim_state(1);
  EXPECT_EQ(run.get_state("fixed").get_layout().size, tensor({2, 3}));
  EXPECT_EQ(run.get_state("past").get_layout().size, tensor({2, 1}));
}

TEST(State, MayDecideAShape) {
  topology model;
  model.input("count", {i64, {1}});
  model.add("next", eltwise{eltwise_mode::sum}, {"count", add_integers(model, "one", {1}, {1})});
  model.add("y", broadcast{}, {"one", "next"});
  model.state("count", "next");
  network run(engines().front(), model);
  for (std::int64_t count = 1; count < 5; ++count)
    EXPECT_EQ(run.execute().at("y").get_memory().get_layout().size, tensor{count});
}

TEST(State, OfAProgramThatIsCutIsRightToo) {
  topology model;
  model.input("x", {f32, {4}});
  model.input("past", {i64, {"past"}});
  model.add("places", non_zero{}, {"x"});
  model.state("past", model.add("present", concatenation{0}, {"past", "places"}));
  model.output("present");
  by_hand host{model, {{"past", host_tensor(i64, {0})}}};
  network run(engines().front(), model);
  const auto first = start_on(run, {{"x", of(f32, {4}, {0, 1, 0, 1})}});
  const tensor_map expected = host.run({{"x", of(f32, {4}, {0, 1, 0, 1})}});
  run.trim_state(1);
  host.apply(crop{{0}, {1}, {0}});
  expect_same_run(run, host, {{"x", of(f32, {4}, {1, 0, 1, 1})}});
  run.prepare();
  expect_same_run(run, host, {{"x", of(f32, {4}, {0, 0, 0, 0})}});
  expect_same_results(first, expected);
  EXPECT_FALSE(verify(engines().front(), model, {{"x", to_memory(of(f32, {4}, {0, 1, 0, 1}))}}).first_fault);
}

TEST(State, MustBeResetAfterARunHasFailed) {
  by_hand host{lookups_in_a_row(), {{"past", host_tensor(f32, {1, 0, 2})}}};
  network run(engines().front(), host.model);
  start_on(run, one_id(0));
  const event failed = start_on(run, one_id(3)).at("y").get_event();
  const auto spoilt = throws(R"(the state must be reset, as a run failed: "found": index 3 is out of range)");
  const auto go_on = [&] { start_on(run, one_id(0)).at("y").get_memory(); };
  EXPECT_THAT(go_on, spoilt);
  EXPECT_THAT([&] { failed.wait(); }, spoilt);
  EXPECT_THAT(go_on, spoilt);
  EXPECT_THAT([&] { run.get_state("past"); }, spoilt);
  run.reset_state();
  expect_same_run(run, host, one_id(1));
}

TEST(State, SurvivesACallThatIsRefused) {
  by_hand host{two_caches(), empty_caches(2)};
  network run(engines().front(), host.model);
  test_case source;
  expect_same_run(run, host, tokens_at(source, 2, {0, 0}));
  EXPECT_THROW(start_on(run, tokens_at(source, 2, {0, 0, 0})), invalid_input);
  EXPECT_THAT([&] { run.reorder_state({0, 2}); },
              throws(R"(there is no batch item 2: the state "keys" has 2)"));
  EXPECT_THAT([&] { run.trim_state(-1); }, throws("must not be negative"));
  EXPECT_THAT([&] { run.get_state("x"); }, throws(R"(input "x" is not state)"));
  EXPECT_THAT([&] { run.set_input_data("keys", to_memory(host_tensor(f32, {2, 3, 1, 4}))); },
              throws("must be f32 [batch]x2x[past]x4"));
  expect_same_run(run, host, tokens_at(source, 2, {2, 1}));
  EXPECT_THAT([&] { start_on(run, tokens_at(source, 2, {0, 5})).at("y").get_memory(); },
              throws(R"("all values": the entries start at 5, but fit the cache only from 0 to 4)"));
}

TEST(State, MustBeAnInputWhoseNextValueFitsIt) {
  topology model;
  model.input("total", {f32, {2}});
  model.add("twice", concatenation{0}, {"total", "total"});
  topology of_a_node = model;
  of_a_node.state("twice", "total");
  EXPECT_THAT([&] { const program refused(engines().front(), of_a_node); },
              throws(R"("twice" is not an input)"));
  model.state("total", "twice");
  EXPECT_THAT([&] { network(engines().front(), model).execute(); },
              throws(R"(the next value of the state "total" is f32 4, but must be f32 2)"));
}

TEST(State, IsHalvedAndHealsAfterAnOverflowInAnEarlierRun) {
  for (const engine& device : engines()) {
    by_hand host{lookups_in_a_row(256, 0x1p-8), {{"past", host_tensor(f32, {1, 0, 2})}}};
    network run(device, host.model, {.precision = f16});
    std::vector<std::pair<std::map<primitive_id, network_output>, tensor_map>> results;
    for (const int id : {0, 1}) expect_same_run(run, host, one_id(id), f16);
    EXPECT_EQ(runner_of(run).present->states.front().type, f16);
    for (const int id : {2, 0, 1}) results.emplace_back(start_on(run, one_id(id)), host.run(one_id(id)));
    for (const auto& [found, expected] : results) expect_same_results(found, expected, f16);
    expect_same_states(run, host, f16);
  }
}

TEST(State, IsStoredInBfloatsUnderThatPrecision) {
  by_hand host{lookups_in_a_row(), {{"past", host_tensor(f32, {1, 0, 2})}}};
  network run(engines().front(), host.model, {.precision = bf16});
  for (const int id : {0, 1}) expect_same_run(run, host, one_id(id), bf16);
  EXPECT_EQ(runner_of(run).present->states.front().type, bf16);
  EXPECT_THAT(changes_of(run), ElementsAre(change::extends));
}

TEST(State, ThatOverflowsItselfMovesToF32AfterAReset) {
  by_hand host{lookups_in_a_row(1, 256), {{"past", host_tensor(f32, {1, 0, 2})}}};
  network run(engines().front(), host.model, {.precision = f16});
  EXPECT_THAT([&] { start_on(run, one_id(2)).at("y").get_memory(); },
              throws<f16_overflow>("the state must be reset"));
  run.reset_state();
  for (const int id : {2, 0}) expect_same_run(run, host, one_id(id), f16);
}

TEST(State, IsSavedAndKeptByWithU8Images) {
  topology model = running_mean();
  model.input("image", {f32, {1, 3, 2, 2}});
  model.input("last image", {f32, {1, 3, 2, 2}});
  model.state("last image", "image");
  const topology loaded = load_clinfer(serialize({model})).description;
  EXPECT_EQ(loaded.get_states(), model.get_states());
  EXPECT_THAT(loaded.get_output_ids(), ElementsAre("y"));

  network run(engines().front(), with_u8_images(loaded, {}));
  start_on(run, {{"x", host_tensor(f32, {4, 3})}, {"image", of(u8, {1, 2, 2, 3}, std::vector(12, 255.0))}});
  EXPECT_THAT(to_host_tensor(run.get_state("last image")).reals(),
              testing::Each(testing::DoubleNear(1, 1e-6)));
}

TEST(State, IsVerifiedInspectedMeasuredAndTuned) {
  const engine& device = engines().front();
  const topology model = two_caches();
  test_case source;
  std::map<primitive_id, memory> inputs;
  for (const auto& [id, values] : tokens_at(source, 2, {3, 1})) inputs.emplace(id, to_memory(values));
  EXPECT_THAT(get_ir(device, model, inputs), testing::HasSubstr("displace by"));
  const tensor past{2, state_heads, 3, state_width};
  for (const char* id : {"keys", "values"}) inputs.emplace(id, to_memory(source.random(f32, past)));

  const verify_result checked = verify(device, model, inputs);
  EXPECT_FALSE(checked.first_fault);
  EXPECT_EQ(checked.output_errors.size(), 3);

  const plan_info plan = with_inputs(network(device, model), inputs).get_plan_info();
  EXPECT_EQ(plan.inputs.size(), 2);
  EXPECT_EQ(plan.outputs.size(), 1);

  constexpr std::uint64_t bytes_of_a_token = 2 * state_heads * state_width * sizeof(float);
  EXPECT_EQ(get_memory_needs(
                device, model,
                {{"x", {2, state_heads, 2, state_width}}, {"starts", {2}}, {"keys", past}, {"values", past}})
                .tensor_bytes,
            (2 + 3 * 5) * bytes_of_a_token + 2 * sizeof(std::int32_t));

  const tune_result tuned = tune(device, model, inputs, {}, {.budget = std::chrono::seconds(1)});
  EXPECT_GT(tuned.default_milliseconds, 0);
}

TEST(CacheUpdate, LengthensWithZerosAndWraps) {
  const host_tensor cache = of(f32, {2, 2}, {1, 2, 3, 4});
  const host_tensor entries = of(f32, {2, 2}, {5, 6, 7, 8});
  const auto updated = [&](const cache_update& operation, const std::vector<double>& starts) {
    return ops::evaluate(operation, std::vector{cache, entries, of(i32, {2}, starts)}).reals();
  };
  EXPECT_THAT(updated({1, 5}, {3, 1}), ElementsAre(1, 2, 0, 5, 6, 3, 7, 8, 0, 0));
  EXPECT_THAT(updated({1, 3, true}, {2, 4}), ElementsAre(6, 2, 5, 3, 7, 8));
  EXPECT_THAT([&] { updated({1, 3}, {0, 2}); },
              throws("the entries start at 2, but fit the cache only from 0 to 1"));
  EXPECT_THAT([&] { updated({0}, {0, 0}); }, throws("must not be its first"));
}

TEST(CacheUpdate, RunsWithoutState) {
  test_case net;
  const auto starts = net.input(of(i64, {2}, {4, 1}));
  const auto cache = net.add(activation_func::abs, net.input({2, 3, 5, 8}));
  const auto entries = net.input({2, 3, 2, 8});
  const auto once_updated = net.add(cache_update{.length = 7}, {cache, entries, starts});
  net.output(once_updated);
  net.output(net.add(cache_update{.wraps = true}, {cache, entries, starts}));
  net.output(net.add(cache_update{}, {once_updated, net.input({2, 3, 1, 8}), starts}));
  // The batch is the only axis that packs could lie along.
  net.output(net.add(cache_update{1}, {net.input(net.random(i32, {2, 6}, 0, 99)),
                                       net.input(of(i32, {2, 1}, {7, 8})), starts}));
  check(net, both_ways);
}

// The rotations of Q and K, whose halves change places, and the appends of K and V.
TEST(MergedLaunches, RotateAndAppendAtOnce) {
  test_case net;
  const auto angles = net.input({2, 1, 3, 2, 4});
  const auto starts = net.input(of(i32, {2}, {0, 2}));
  const auto rotated = [&](std::int64_t heads) {
    const auto halves = net.input({2, heads, 3, 2, 4});
    const auto turned = net.add(eltwise_mode::prod, {net.add(crop{{-1}, {-3}, {3}, {-1}}, {halves}), angles});
    return net.add(reshape{{2, heads, 3, 8}}, {net.add(eltwise_mode::sum, {halves, turned})});
  };
  net.output(rotated(4));
  const auto keys = net.input({2, 2, 5, 8});
  const auto values = net.input({2, 2, 5, 8});
  const auto all_keys = net.add(cache_update{}, {keys, rotated(2), starts});
  const auto all_values = net.add(cache_update{}, {values, net.input({2, 2, 3, 8}), starts});
  topology model = net.description();
  model.state(keys, all_keys);
  model.state(values, all_values);

  for (const variant& way : variants_of(net, both_ways)) {
    SCOPED_TRACE(way.to_string());
    network run =
        with_inputs(network(make_program(way.device, model, way.options, way.hooks)), net.input_memory());
    EXPECT_EQ(run.get_plan_info().steps.size(), 1);
    for (const auto& [id, output] : run.execute())
      EXPECT_TRUE(is_close(to_host_tensor(output.get_memory()), net.expected(id)));
    EXPECT_TRUE(is_close(to_host_tensor(run.get_state(keys)), net.expected(all_keys)));
    EXPECT_TRUE(is_close(to_host_tensor(run.get_state(values)), net.expected(all_values)));
  }
}

TEST(MergedLaunches, KeepDependentStepsApart) {
  test_case net;
  const auto first = net.add(activation_func::negative, net.input({3, 5}));
  net.output(first);
  net.output(net.add(activation_func::abs, first));
  for (std::int64_t width = 2; width < 14; ++width)
    net.output(net.add(activation_func::abs, net.input({width})));
  for (const outcome& each : check(net, once)) EXPECT_EQ(each.plan.steps.size(), 2);
}

TEST(MergedLaunches, StayWithinTheParametersThatEveryDeviceAllows) {
  test_case net;
  for (int part = 0; part < 8; ++part) {
    std::vector<primitive_id> terms{net.input({3, 5, 7, 2})};
    for (int term = 0; term < 2; ++term)
      terms.push_back(net.add(permute{{3, 1, 0, 2}}, {net.input({7, 5, 2, 3})}));
    net.output(net.add(eltwise_mode::sum, terms));
  }
  const program compiled = make_program(engines().front(), net.description(), {}, {.device = plain_gpu()});
  const network run = with_inputs(network(compiled), net.input_memory());
  const plan sketched = sketch_plan(runner_of(run).source, present_key(runner_of(run)), plan_kind::fixed);
  EXPECT_LT(sketched.launches.size(), 8);
  for (const launch& each : sketched.launches) {
    std::size_t bytes = 0;
    for (const kernel_argument& argument : std::get<kernel_launch>(each).arguments) {
      const bool is_narrow =
          std::holds_alternative<std::int32_t>(argument) || std::holds_alternative<float>(argument);
      bytes = is_narrow ? bytes + 4
                        : (bytes + 7) / 8 * 8 + (std::holds_alternative<buffer_reference>(argument) ? 16 : 8);
    }
    EXPECT_LE(bytes, 1024);
  }
}

}  // namespace
}  // namespace clinfer::test
