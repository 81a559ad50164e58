// Values that f16 cannot hold move their nodes to f32.
#include "clinfer/interop.hpp"
#include "core/memory_state.hpp"
#include "core/throws.hpp"
#include "runtime/stepper.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

const check_options in_halves{.precisions = {f16}};
const check_options in_halves_both_ways{.precisions = {f16}, .also_as_gpu = true};

network halved(const test_case& subject, const variant& way) {
  return with_inputs(network(make_program(way.device, subject.description(), way.options, way.hooks)),
                     subject.input_memory());
}

void expect_results_of(network& run, const test_case& subject, const tolerance& allowed = {.layers = 2}) {
  for (const auto& [id, output] : run.execute())
    EXPECT_TRUE(is_close(to_host_tensor(output.get_memory()), subject.expected(id), f16, allowed)) << id;
}

void expect_healing(const test_case& subject, const primitive_id& culprit,
                    const check_options& options = in_halves) {
  for (const variant& way : variants_of(subject, options)) {
    SCOPED_TRACE(way.to_string());
    network run = halved(subject, way);
    expect_results_of(run, subject);
    EXPECT_THAT(run.get_plan_info().notes,
                testing::ElementsAre(testing::AllOf(testing::StartsWith("some nodes run in f32"),
                                                    testing::HasSubstr('"' + culprit + '"'))));
    expect_results_of(run, subject);
  }
}

primitive_id positive(test_case& net, const tensor& shape, double most) {
  return net.constant(net.random(f32, shape, 0, most));
}

// x * w, near 130,000; a layer norm; another product.
struct norm_after_overflow : test_case {
  primitive_id x = input(random(f32, {2, 64}, 500, 1500));
  primitive_id large = add(gemm{}, {x, positive(*this, {64, 64}, 4)});
  primitive_id y = add(gemm{}, {add(layer_norm{}, {large, constant({64})}), weights({64, 4})});
};

TEST(Overflow, HealsBeforeANorm) {
  const norm_after_overflow net;
  expect_healing(net, net.large, in_halves_both_ways);
}

TEST(Overflow, DoesNotHideBehindAnArgMax) {
  test_case net;
  const auto scores = net.add(gemm{}, {net.input(of(f32, {2, 2}, {400, 400, 1, 1})),
                                       net.constant(of(f32, {2, 3}, {100, 200, 150, 100, 200, 150}))});
  net.add(arg_reduce{.axes = {1}}, {scores});
  expect_healing(net, scores);
}

TEST(Overflow, OfAnOutputInF16SpoilsNoOtherReader) {
  test_case net;
  const auto scores = net.add(gemm{}, {net.input(of(f16, {2, 2}, {400, 400, 1, 1})),
                                       net.constant(of(f16, {2, 3}, {100, 200, 150, 100, 200, 150}))});
  const auto best = net.add(arg_reduce{.axes = {1}}, {scores});
  const auto small = net.add(eltwise_mode::prod, {scores, net.constant(of(f16, {1}, {0x1p-10}))});
  const auto both = net.add(concatenation{0}, {scores, small});
  const auto results = [&](const std::vector<primitive_id>& outputs) {
    network run = halved(net, {engines().front(), {.precision = f16, .outputs = outputs}});
    return to_host_tensor(run.execute().at(outputs.back()).get_memory()).reals();
  };
  EXPECT_THAT(results({scores, best}), testing::ElementsAre(1, 1));
  EXPECT_THAT(results({best, scores}), testing::ElementsAre(inf, inf, inf, 200, 400, 300));
  EXPECT_EQ(results({both}).at(7), 160000.0 / 1024);
}

TEST(Overflow, HealsInLayerAfterLayer) {
  test_case net;
  primitive_id x = net.input(net.random(f32, {1, 8, 5, 5}, 0, 3000));
  primitive_id third;
  for (int layer = 0; layer < 4; ++layer) {
    x = net.add(convolution{}, {x, positive(net, {8, 8, 1, 1}, 20)});
    if (layer == 2) third = x;
  }
  expect_healing(net, third);
}

// Matrix cores round an input as they load it, or read a rounded copy. Others multiply it as it is.
TEST(Overflow, OfAnInputIsNotMultiplied) {
  for (const std::int64_t features : {3, 16}) {
    test_case net;
    net.add(convolution{.pad = {1, 1}}, {net.input(net.random(f32, {1, features, 18, 18}, -1e5, 1e5)),
                                         net.weights({16, features, 3, 3})});
    for (const variant& way : variants_of(net, in_halves)) {
      SCOPED_TRACE(way.to_string());
      network run = halved(net, way);
      expect_results_of(run, net);
    }
  }
}

TEST(Overflow, HealsInEveryKindOfKernel) {
  using builder = std::function<primitive_id(test_case&, const primitive_id&)>;
  const std::vector<builder> kinds{
      [](test_case& net, const primitive_id& x) { return net.add(cumulative_sum{.axis = 3}, {x}); },
      [](test_case& net, const primitive_id& x) { return net.add(reduce{.axes = {3}}, {x}); },
      [](test_case& net, const primitive_id& x) { return net.add(eltwise_mode::prod, {x, x}); },
      [](test_case& net, const primitive_id& x) {
        return net.add(convolution{.groups = 8}, {x, positive(net, {8, 1, 3, 3}, 2)});
      },
      [](test_case& net, const primitive_id& x) {
        return net.add(scatter{3, scatter_mode::sum}, {x, net.constant(host_tensor(i64, {1, 8, 4, 8})), x});
      }};
  for (const builder& add_culprit : kinds) {
    test_case net;
    const auto culprit = add_culprit(net, net.input(net.random(f32, {1, 8, 4, 8}, 2e4, 3e4)));
    net.add(convolution{}, {culprit, positive(net, {4, 8, 1, 1}, 1)});
    expect_healing(net, culprit);
  }
}

// How many of a plan's stored results are checked.
std::ptrdiff_t checked_results(const test_case& subject) {
  return std::ranges::count_if(schedule_of(subject, target_of(hopper(), f16)).steps,
                               [](const step& each) { return each.result_check.has_value(); });
}

// One element of 64 stands out, so the norm gives it nearly its bound of 8, and the product 8 * gain *
// weight.
TEST(Overflow, IsCheckedAfterANormOnlyIfTheWeightsAllowIt) {
  for (const double weight : {10, 900}) {
    test_case net;
    host_tensor x(f32, {2, 64});
    x.set_real(0, 1e6);
    host_tensor weights(f32, {64, 8});
    weights.set_real(3, weight);
    const auto gain = net.constant(of(f32, {64}, std::vector(64, 10.0)));
    const auto product =
        net.add(gemm{}, {net.add(layer_norm{}, {net.input(x), gain}), net.constant(weights)});
    net.add(gemm{}, {product, net.weights({8, 4})});
    EXPECT_EQ(checked_results(net), weight == 10 ? 0 : 1);
    if (weight != 10) expect_healing(net, product);
  }
}

TEST(Overflow, IsCheckedAfterAClampOnlyIfTheWeightsAllowIt) {
  for (const double weight : {1300, 1400}) {
    test_case net;
    const auto clamped =
        net.add(activation_func::relu6, net.input(of(f32, {1, 8, 1, 2}, std::vector(16, inf))));
    const auto product =
        net.add(convolution{}, {clamped, net.constant(of(f32, {2, 8, 1, 1}, std::vector(16, -weight)))});
    net.add(convolution{}, {product, net.weights({4, 2, 1, 1})});
    EXPECT_EQ(checked_results(net), weight == 1300 ? 0 : 1);
    if (weight != 1300) expect_healing(net, product);
  }
}

TEST(Overflow, IsLeftAloneWhereTheModelMeansIt) {
  test_case net;
  const auto weights = net.constant(of(f32, {2, 2}, {1, 1, 1, 2}));
  const auto rounded = net.add(reorder{f16}, {net.input(of(f32, {2, 2}, {1e5, 1, 2, 3}))});
  const auto masked = net.add(gemm{}, {net.input(of(f32, {2, 2}, {-inf, 1, 2, 3})), weights});
  const auto largest = net.add(gemm{}, {net.input(of(f32, {2, 2}, {65504, 0, 0, 1})), weights});
  for (const primitive_id& x : {rounded, masked, largest}) net.add(gemm{}, {x, weights});
  const auto halves = net.input(of(f16, {2}, {6e4, 1}));
  net.add(eltwise_mode::sum, {halves, halves});
  for (const variant& way : variants_of(net, in_halves_both_ways)) {
    network run = halved(net, way);
    expect_results_of(run, net);
    EXPECT_THAT(run.get_plan_info().notes, testing::IsEmpty()) << way.to_string();
  }
}

TEST(Overflow, MovesNodesForAllNetworksOfAProgram) {
  const norm_after_overflow net;
  for (const engine& device : engines()) {
    network first = halved(net, {device, {.precision = f16}});
    network second = with_inputs(network(first.get_program()), net.input_memory());
    EXPECT_THAT(second.get_plan_info().notes, testing::IsEmpty());
    expect_results_of(first, net);
    EXPECT_EQ(second.get_plan_info().notes.size(), 1);
  }
}

TEST(Overflow, HealsRunsThatAreReadLate) {
  const norm_after_overflow net;
  const memory other = to_memory(host_tensor(f32, {2, 64}));
  for (const engine& device : engines()) {
    std::optional run = halved(net, {device, {.precision = f16}});
    const memory first = run->execute().at(net.y).get_pending_memory();
    const network_output second = run->execute().at(net.y);
    // These take the place of the first input.
    for (int round = 0; round < 3; ++round) {
      run->set_input_data(net.x, other);
      run->execute();
    }
    run.reset();
    EXPECT_TRUE(is_close(to_host_tensor(first), net.expected(net.y), f16, {.layers = 2}));
    EXPECT_TRUE(is_close(to_host_tensor(second.get_memory()), net.expected(net.y), f16, {.layers = 2}));
  }
}

TEST(Overflow, HealsBeforeTheUserChangesAnInput) {
  const norm_after_overflow net;
  for (const engine& device : engines()) {
    network run(device, net.description(), {.precision = f16});
    const memory input = memory::allocate(device, {f32, {2, 64}});
    const auto fill = [&](const host_tensor& values) {
      const auto bytes = input.pointer<std::byte>();
      std::ranges::copy(values.bytes(), bytes.begin());
    };
    fill(net.inputs().at(net.x));
    run.set_input_data(net.x, input);
    const network_output result = run.execute().at(net.y);
    fill(host_tensor(f32, {2, 64}));
    EXPECT_TRUE(is_close(to_host_tensor(result.get_memory()), net.expected(net.y), f16, {.layers = 2}));
  }
}

TEST(Overflow, HealsTheRunsThatReadItsResult) {
  const norm_after_overflow net;
  topology copying;
  copying.add("y", reorder{}, {copying.input("x", {f32, {2, 4}})});
  for (const engine& device : engines()) {
    network first = halved(net, {device, {.precision = f16}});
    network second(device, copying);
    second.prepare();
    second.set_input_data("x", first.execute().at(net.y).get_pending_memory());
    const host_tensor found = to_host_tensor(second.execute().at("y").get_memory());
    EXPECT_TRUE(is_close(found, net.expected(net.y), f16, {.layers = 2}));
  }
}

void expect_refusal_then_healing(network& run, const norm_after_overflow& net, const std::string& cause) {
  const event done = run.execute().at(net.y).get_event();
  EXPECT_THAT([&] { done.wait(); }, throws<f16_overflow>('"' + net.large + "\" overflowed f16"));
  EXPECT_THAT([&] { done.wait(); }, throws<f16_overflow>(cause));
  run.reset_output_memory(net.y);
  expect_results_of(run, net);
}

TEST(Overflow, IsAnErrorWhereARunCannotBeRepeated) {
  const norm_after_overflow net;
  for (const engine& device : engines()) {
    network saving = halved(net, {device, {.precision = f16}});
    saving.set_output_memory(net.y, memory::allocate(device, {f32, {2, 4}}), saver::plus);
    expect_refusal_then_healing(saving, net, "saver");

    network sharing = halved(net, {device, {.precision = f16}});
    const memory shared = memory::allocate(device, {f32, {2, 4}});
    sharing.set_output_memory(net.y, adopt_buffer(device, shared.get_layout(), get_native(shared)));
    expect_refusal_then_healing(sharing, net, "shares a buffer");

    const program compiled(device, net.description(), {.precision = f16});
    network guest = with_inputs(network(compiled, {.queue = get_native(saving)}), net.input_memory());
    expect_refusal_then_healing(guest, net, "application's queue");
  }
}

}  // namespace
}  // namespace clinfer::test
