// Programs that decide as they run: sizes from data, branches, loops, sequences and absent values.
#include "clinfer/inspect.hpp"
#include "clinfer/memory_needs.hpp"
#include "clinfer/tune.hpp"
#include "clinfer/verify.hpp"
#include "core/limits.hpp"
#include "core/memory_state.hpp"
#include "core/throws.hpp"
#include "runtime/stepper.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using numbers = std::vector<double>;

// Its nodes are numbered.
struct model : topology {
  primitive_id fresh() const { return std::to_string(get_nodes().size()); }
  primitive_id make(const primitive& operation, const std::vector<primitive_id>& inputs = {}) {
    return add(fresh(), operation, inputs);
  }
  primitive_id apply(eltwise_mode mode, const primitive_id& x, const primitive_id& y) {
    return make(eltwise{mode}, {x, y});
  }
  primitive_id constant(data_types type, const tensor& shape, const numbers& values) {
    return data(fresh(), to_memory(of(type, shape, values)));
  }
  primitive_id real(double value) { return constant(f32, {}, {value}); }
  primitive_id integer(double value) { return constant(i64, {}, {value}); }
  primitive_id unlimited() { return constant(i64, {0}, {}); }
  primitive_id result(const primitive_id& source, std::int64_t index) {
    return make(nth_result{index}, {source});
  }
  void give(const primitive_id& name, const primitive_id& source) {
    alias(name, source);
    output(name);
  }

  // The elements of a vector that are above a threshold.
  primitive_id above(const primitive_id& values, double threshold) {
    const auto places = make(non_zero{}, {apply(eltwise_mode::greater, values, real(threshold))});
    const auto count = make(gather{}, {places, constant(i64, {1}, {-1})});
    return make(gather{}, {values, make(crop{}, {places, constant(i64, {1}, {0}), count})});
  }
};

memory vector_of(const numbers& values) {
  return to_memory(of(f32, {std::ssize(values)}, values));
}

numbers values_of(const network_output& output) {
  return to_host_tensor(output.get_memory()).reals();
}

numbers run_on(network& run, const numbers& x) {
  run.set_input_data("x", vector_of(x));
  return values_of(run.execute().at("y"));
}

model with_vector() {
  model net;
  net.input("x", {f32, {"n"}});
  return net;
}

model doubled_positives() {
  model net = with_vector();
  net.give("y", net.apply(eltwise_mode::prod, net.above("x", 0), net.real(2)));
  return net;
}

std::size_t plans_of(const network& run) {
  std::size_t count = 0;
  for (segment& each : detail::access::state(detail::access::state(run)->compiled)->segments)
    count += each.plans.all().size();
  return count;
}

TEST(SizesFromData, GiveOutputsTheirTrueShapes) {
  for (const engine& device : engines()) {
    network run(device, doubled_positives());
    EXPECT_THAT(run_on(run, {1, -2, 3, 0, 5}), ElementsAre(2, 6, 10));
    EXPECT_THAT(run_on(run, {-1, -2, -3}), testing::IsEmpty());
    EXPECT_THAT(run_on(run, {-1, 4, -3}), ElementsAre(8));
    EXPECT_THAT(run_on(run, {}), testing::IsEmpty());
  }
}

TEST(SizesFromData, NeedNoNewPlans) {
  network run(engines().front(), doubled_positives());
  numbers x(40, -1);
  x[0] = x[1] = x[2] = 1;
  run_on(run, x);
  const std::size_t plans = plans_of(run);
  for (std::size_t count = 4; count < 12; ++count) {
    x[count - 1] = 1;
    EXPECT_EQ(run_on(run, x), numbers(count, 2));
  }
  EXPECT_EQ(plans_of(run), plans);
}

TEST(SizesFromData, LeaveHeldResultsAlone) {
  network run(engines().front(), doubled_positives());
  run.set_input_data("x", vector_of({1, 2, -1}));
  const network_output held = run.execute().at("y");
  for (int round = 0; round < 5; ++round) EXPECT_THAT(run_on(run, {7, -1, 8}), ElementsAre(14, 16));
  EXPECT_THAT(values_of(held), ElementsAre(2, 4));
}

// As a detector has one for each class.
TEST(SizesFromData, StayApartUntilTheyAreJoined) {
  model net = with_vector();
  std::vector<primitive_id> parts;
  std::vector<primitive_id> labels;
  for (int threshold = 0; threshold < 6; ++threshold) {
    parts.push_back(net.above("x", threshold));
    labels.push_back(net.make(broadcast{}, {net.real(threshold), net.make(shape_of{}, {parts.back()})}));
  }
  net.give("y", net.apply(eltwise_mode::sub, net.make(concatenation{0}, parts),
                          net.make(concatenation{0}, labels)));
  network run(engines().front(), net);
  EXPECT_THAT(run_on(run, {2.5, -1, 4}), ElementsAre(2.5, 4, 1.5, 3, 0.5, 2, 1));
  for (const segment& each : detail::access::state(detail::access::state(run)->compiled)->segments)
    EXPECT_LE(std::ranges::count(each.input_is_bound, true), 1);
}

TEST(SizesFromData, ReachTheUsersMemoryAndItsSaver) {
  const engine& device = engines().front();
  network run(device, doubled_positives());
  const memory total = memory::allocate(device, {f32, {2}});
  run.set_output_memory("y", total, saver::plus);
  run.set_input_data("x", vector_of({1, -1, 3}));
  run.prepare();
  run.execute();
  EXPECT_THAT(values_of(run.execute().at("y")), ElementsAre(4, 12));
  EXPECT_THAT([&] { run_on(run, {1, 2, 3}); }, throws("output \"y\" is f32 3, but its memory is f32 2"));
  run.reset_output_memory("y");
  EXPECT_THAT(run_on(run, {1, 2, 3}), ElementsAre(2, 4, 6));
}

TEST(SizesFromData, AreVerifiedListedProfiledAndTuned) {
  const engine& device = engines().front();
  const std::map<primitive_id, memory> inputs{{"x", vector_of({1, -2, 3, 0, 5})}};
  const verify_result verdict = verify(device, doubled_positives(), inputs);
  EXPECT_FALSE(verdict.first_fault);
  EXPECT_THAT(verdict.output_errors, ElementsAre(testing::Pair("y", 0)));
  EXPECT_EQ(verdict.step_errors.size(), verdict.plan.steps.size());
  EXPECT_THAT(get_ir(device, doubled_positives(), inputs), HasSubstr("runs segment 1"));

  network run = with_inputs(network(program(device, doubled_positives()), {.profiling = true}), inputs);
  const plan_info info = run.get_plan_info();
  EXPECT_EQ(info.outputs.at(0).second.size, tensor{3});
  EXPECT_THAT(info.steps.back().outputs, ElementsAre("y"));
  EXPECT_EQ(run.execute().at("y").get_event().get_profiling_info().size(), info.steps.size());
  EXPECT_EQ(explain_kernels(run).size(), info.steps.size());
  EXPECT_FALSE(tune(device, doubled_positives(), inputs, {}, {.budget = std::chrono::milliseconds(1)})
                   .was_interrupted);
  EXPECT_THAT([&] { get_memory_needs(device, doubled_positives(), {{"x", {5}}}); },
              throws<unsupported>("depends on what the model computes"));
}

TEST(Branches, RunOnlyTheSideThatTheDataChooses) {
  model net = with_vector();
  const auto is_positive = net.apply(
      eltwise_mode::greater, net.make(reduce{.mode = reduce_mode::sum, .axes = {0}}, {"x"}), net.real(0));
  const auto as_square = net.make(reshape{{2, 2}}, {net.apply(eltwise_mode::prod, "x", "x")});
  net.give("y", net.make(branch{}, {as_square, "x", is_positive}));
  network run(engines().front(), net);
  EXPECT_THAT(run_on(run, {1, 2, 3, 4}), ElementsAre(1, 4, 9, 16));
  EXPECT_THAT(run_on(run, {-1, -2, -3}), ElementsAre(-1, -2, -3));
  EXPECT_THAT([&] { run_on(run, {1, 2, 3}); }, throws("reshape"));

  const memory own = memory::allocate(engines().front(), {f32, {2}});
  run.set_input_data("x", own);
  EXPECT_FALSE(run.execute().at("y").get_memory().is_the_same_buffer(own));
}

TEST(Branches, LeaveOutASideOfWhichTheyWantOnlyTheShape) {
  model net = with_vector();
  const auto length = net.make(shape_of{}, {"x"});
  const auto kept = net.above(net.make(reshape{{4}}, {"x"}), 0);
  net.give("y", net.make(branch{}, {net.make(shape_of{}, {kept}), length,
                                    net.apply(eltwise_mode::equal, length, net.integer(4))}));
  network run(engines().front(), net);
  EXPECT_THAT(run_on(run, {1, -2, 3, 0}), ElementsAre(2));
  EXPECT_THAT(run_on(run, {1, -2, 3}), ElementsAre(3));
}

// y is x after `rounds` of y = y * 2 + index, and `trace` has all of them side by side.
model doubling_loop() {
  model net = with_vector();
  net.input("rounds", {i64, {}});
  const auto index = net.make(loop_index{});
  const auto y = net.make(loop_variable{}, {"x"});
  const auto trace = net.make(loop_variable{}, {net.make(sequence_of{})});
  const auto next = net.apply(eltwise_mode::sum, net.apply(eltwise_mode::prod, y, net.real(2)),
                              net.make(reorder{f32}, {index}));
  const auto repeater =
      net.make(loop{}, {"rounds", index, y, next, trace, net.make(sequence_insert{}, {trace, next})});
  net.give("y", net.result(repeater, 0));
  net.give("trace", net.make(sequence_join{1, true}, {net.result(repeater, 1), net.constant(f32, {0}, {})}));
  return net;
}

TEST(Loops, CarryTheirVariablesAndGatherTheirSteps) {
  for (const engine& device : engines()) {
    network run(device, doubling_loop());
    run.set_input_data("x", vector_of({1, 10}));
    run.set_input_data("rounds", to_memory(of(i64, {}, {3})));
    auto results = run.execute();
    EXPECT_THAT(values_of(results.at("y")), ElementsAre(12, 84));
    EXPECT_EQ(results.at("trace").get_memory().get_layout().size, tensor({2, 3}));
    EXPECT_THAT(values_of(results.at("trace")), ElementsAre(2, 5, 12, 20, 41, 84));

    run.set_input_data("rounds", to_memory(of(i64, {}, {0})));
    results = run.execute();
    EXPECT_THAT(values_of(results.at("y")), ElementsAre(1, 10));
    EXPECT_THAT(values_of(results.at("trace")), testing::IsEmpty());
  }
  const verify_result verdict = verify(engines().front(), doubling_loop(),
                                       {{"x", vector_of({1, 10})}, {"rounds", to_memory(of(i64, {}, {3}))}});
  EXPECT_FALSE(verdict.first_fault);
  EXPECT_THAT(verdict.output_errors, testing::SizeIs(2));
}

TEST(Loops, NestAndGrowWithFewPlans) {
  model net = with_vector();
  const auto outer_index = net.make(loop_index{});
  const auto outer = net.make(loop_variable{}, {"x"});
  const auto inner_index = net.make(loop_index{});
  const auto inner = net.make(loop_variable{}, {outer});
  const auto longer =
      net.make(concatenation{0}, {inner, net.make(reshape{{1}}, {net.make(reorder{f32}, {outer_index})})});
  const auto grown = net.result(net.make(loop{}, {outer_index, inner_index, inner, longer}), 0);
  net.give("y", net.result(net.make(loop{}, {net.integer(30), outer_index, outer, grown}), 0));
  numbers expected{7, 8};
  for (std::size_t round = 0; round < 30; ++round)
    expected.insert(expected.end(), round, static_cast<double>(round));
  network run(engines().front(), net);
  EXPECT_EQ(run_on(run, {7, 8}), expected);
  EXPECT_LE(plans_of(run), 4);
}

// It halves x while its sum is above 1.
model halving_loop() {
  model net = with_vector();
  const auto is_large = [&](const primitive_id& values) {
    return net.apply(eltwise_mode::greater, net.make(reduce{.mode = reduce_mode::sum, .axes = {0}}, {values}),
                     net.real(1));
  };
  const auto goes_on = net.make(loop_variable{}, {is_large("x")});
  const auto y = net.make(loop_variable{}, {"x"});
  const auto next = net.apply(eltwise_mode::prod, y, net.real(0.5));
  net.give("y", net.result(net.make(loop{true}, {net.unlimited(), net.make(loop_index{}), goes_on,
                                                 is_large(next), y, next}),
                           1));
  return net;
}

TEST(Loops, EndByTheirConditionOrAreCancelled) {
  bool goes_on = true;
  network run(program(engines().front(), halving_loop()), {.on_loop = [&] { return goes_on; }});
  EXPECT_THAT(run_on(run, {8, 4}), ElementsAre(0.5, 0.25));
  goes_on = false;
  EXPECT_THAT([&] { run_on(run, {inf, 4}); }, throws<cancelled>("cancelled"));
  goes_on = true;
  EXPECT_THAT(run_on(run, {0.5, 0.25}), ElementsAre(0.5, 0.25));
}

TEST(Loops, CannotGrowASequenceWithoutEnd) {
  model net = with_vector();
  const auto list = net.make(loop_variable{}, {net.make(sequence_of{})});
  const auto repeater = net.make(
      loop{}, {net.unlimited(), net.make(loop_index{}), list, net.make(sequence_insert{}, {list, "x"})});
  net.give("y", net.make(sequence_length{}, {net.result(repeater, 0)}));
  network run(engines().front(), net);
  EXPECT_THAT([&] { run_on(run, {1}); },
              throws<unsupported>(fmt::format("grows past {} tensors", limits::most_sequence_tensors)));
}

TEST(Loops, ReportTheFaultOfAnIteration) {
  model net = with_vector();
  const auto index = net.make(loop_index{});
  const auto sum = net.make(loop_variable{}, {net.real(0)});
  const auto next = net.apply(eltwise_mode::sum, sum, net.make(gather{}, {"x", index}));
  net.give("y", net.result(net.make(loop{}, {net.integer(4), index, sum, next}), 0));
  network run(engines().front(), net);
  EXPECT_THAT([&] { run_on(run, {1, 2}); }, throws("index 2 is out of range"));
  EXPECT_THAT(run_on(run, {1, 2, 3, 4}), ElementsAre(10));
}

TEST(Loops, MustFitTogether) {
  const auto expect_refusal = [](const std::function<primitive_id(model&)>& build,
                                 const std::string& message) {
    model net = with_vector();
    net.output(build(net));
    EXPECT_THAT([&] { program(engines().front(), net); }, throws(message));
  };
  const auto loop_in = [](model& net) {
    const auto y = net.make(loop_variable{}, {"x"});
    return net.make(loop{}, {net.integer(1), net.make(loop_index{}), y, y});
  };
  expect_refusal([](model& net) { return net.make(loop_variable{}, {"x"}); }, "has a value only inside");
  expect_refusal(loop_in, "only its results can be");
  expect_refusal([&](model& net) { return net.result(loop_in(net), 1); },
                 "asks for result 1, but the loop has 1");
  expect_refusal([&](model& net) { return net.make(activation{}, {loop_in(net)}); },
                 "only nth_result reads a loop");
  expect_refusal(
      [](model& net) {
        return net.result(net.make(loop{}, {net.integer(1), net.make(loop_index{}), "x", "x"}), 0);
      },
      "is no loop_variable");
}

TEST(Sequences, ComeInAndGoOut) {
  model net;
  input_layout list(f32, {});
  list.is_sequence = true;
  net.input("list", list);
  const auto last = net.make(sequence_at{}, {"list", net.integer(-1)});
  const auto squared = net.apply(eltwise_mode::prod, last, last);
  net.give("y", net.make(sequence_insert{}, {net.make(sequence_erase{}, {"list"}), squared, net.integer(0)}));
  network run(engines().front(), net);
  EXPECT_THAT([&] { run.set_input_data("list", vector_of({1})); }, throws("must be sequence of f32"));
  run.set_input_sequence("list", {vector_of({1, 2, 3}), vector_of({4, 5})});
  const network_output result = run.execute().at("y");
  const std::vector<memory> tensors = result.get_sequence();
  ASSERT_EQ(tensors.size(), 2);
  EXPECT_THAT(to_host_tensor(tensors[0]).reals(), ElementsAre(16, 25));
  EXPECT_THAT(to_host_tensor(tensors[1]).reals(), ElementsAre(1, 2, 3));
  EXPECT_THAT([&] { result.get_memory(); }, throws("a sequence"));

  run.set_input_sequence("list", {});
  EXPECT_THAT([&] { run.execute(); }, throws("position -1 is out of range: the sequence has 0 tensors"));
}

TEST(OptionalInputs, AreAbsentUntilTheyHaveData) {
  model net;
  input_layout maybe(f32, {"n"});
  maybe.is_optional = true;
  net.input("x", maybe);
  net.give("y", net.make(branch{}, {net.apply(eltwise_mode::prod, "x", "x"), net.make(absent{}),
                                    net.make(is_present{}, {"x"})}));
  network run(engines().front(), net);
  EXPECT_TRUE(run.execute().at("y").is_absent());
  EXPECT_THAT(run_on(run, {2, 3}), ElementsAre(4, 9));
  run.reset_input_data("x");
  EXPECT_TRUE(run.execute().at("y").is_absent());
}

TEST(Segments, AreRunAgainAfterAnOverflow) {
  model net;
  net.input("x", {f32, {16}});
  const auto row = net.make(reshape{{1, 16}}, {"x"});
  const auto large = net.make(gemm{}, {row, net.constant(f32, {16, 16}, numbers(256, 64))});
  const auto small = net.make(gemm{}, {large, net.constant(f32, {16, 2}, numbers(32, 1.0 / 1024))});
  net.give("y", net.above(net.make(reshape{{2}}, {small}), 0));
  network run(engines().front(), net, {.precision = f16});
  EXPECT_THAT(run_on(run, numbers(16, 128)), ElementsAre(2048, 2048));
  EXPECT_THAT(run.get_notes(), testing::Contains(HasSubstr("overflowed f16")));
}

}  // namespace
}  // namespace clinfer::test
