// The kernels that go through time.
#include <array>
#include <cmath>

#include "ops/recurrent.hpp"
#include "support/any_shape.hpp"
#include "support/profiles.hpp"

namespace clinfer::test {
namespace {

using enum recurrent_cell;
using enum recurrent_direction;

const tolerance over_time{.layers = 3};

// The items' lengths go round the whole, a part, none and too much.
test_case recurrence_case(const recurrence& operation, std::int64_t steps, std::int64_t items,
                          std::int64_t hidden) {
  const std::int64_t directions = ops::directions_of(operation.direction);
  const std::int64_t rows = ops::gates_of(operation.cell) * hidden;
  const double bound = 1.5 / std::sqrt(static_cast<double>(hidden));
  host_tensor lengths(i64, {items});
  for (std::int64_t item = 0; item < items; ++item)
    lengths.set_integer(item, std::to_array<std::int64_t>({steps, steps - 2, 0, INT64_MAX}).at(item % 4));
  test_case net;
  net.add(operation, {net.input(net.random(f32, {steps, directions, items, rows}, -2, 2)),
                      net.constant(net.random(f32, {directions, rows, hidden}, -bound, bound)),
                      net.constant({directions, 3 * hidden}), net.input(lengths),
                      net.input({directions, items, hidden}), net.input({directions, items, hidden})});
  return net;
}

// Each way to deal out the units, or on a GPU each candidate.
void check_each_kernel(const test_case& net) {
  for (variant way : variants_of(net, {.also_as_gpu = true})) {
    const bool takes_all = runs_full_tests() || way.device.get_info().type != device_type::cpu;
    std::size_t count = 1;
    for (std::size_t next = 0; next < count; next += takes_all || next + 1 == count ? 1 : count - 1) {
      way.hooks.choose = [&](const step& work, std::span<const kernels::candidate> all) -> std::size_t {
        if (!work.anchor) return 0;
        count = all.size();
        return next;
      };
      EXPECT_TRUE(runs_right(net, way, over_time)) << "candidate " << next;
    }
  }
}

TEST(Recurrence, OfAnLstmWithPeepholesAndAClip) {
  check_each_kernel(
      recurrence_case({.direction = bidirectional, .clip = 1.5F, .has_extras = true}, 5, 5, 21));
}

TEST(Recurrence, OfAnLstmWithCoupledGatesAndOneItem) {
  check(recurrence_case({.direction = reverse, .input_forget = true}, 6, 1, 32),
        {.also_as_gpu = true, .allowed = over_time});
}

TEST(Recurrence, OfAGruThatResetsBeforeItsProduct) {
  check_each_kernel(recurrence_case({.cell = gru, .direction = bidirectional}, 5, 3, 32));
  check(recurrence_case({.cell = gru}, 4, 2, 7), {.also_as_gpu = true, .allowed = over_time});
}

TEST(Recurrence, OfAGruThatResetsAfterIt) {
  check(recurrence_case({.cell = gru, .linear_before_reset = true, .has_extras = true}, 5, 4, 40),
        {.also_as_gpu = true, .allowed = over_time});
}

TEST(Recurrence, OfAPlainCellWithAFunctionForEachDirection) {
  const std::vector<activation> functions{{activation_func::relu}, {activation_func::softsign}};
  check(recurrence_case({.cell = rnn, .direction = bidirectional, .activations = functions}, 5, 2, 3),
        {.also_as_gpu = true, .allowed = over_time});
}

TEST(Recurrence, OfALayerThatNoWorkGroupCanHold) {
  const test_case net = recurrence_case({.direction = bidirectional}, 5, 3, 128);
  check_each_kernel(net);
  for (variant way : variants_of(net, both_ways)) {
    if (way.caps().is_cpu()) continue;
    way.hooks.choose = choosing({{"units", "16"}, {"cluster", "1"}, {"items", "2"}});
    const auto resized_to = [](std::int64_t steps, std::int64_t items) {
      const test_case other = recurrence_case({.direction = bidirectional}, steps, items, 128);
      return other.inputs();
    };
    const std::array cases{net.with_symbolic_inputs(resized_to(5, 3)),
                           net.with_symbolic_inputs(resized_to(8, 4)),
                           net.with_symbolic_inputs(resized_to(19, 3))};
    EXPECT_TRUE(runs_right_in_turn(cases, way, over_time, true));
  }
}

test_case two_layers(std::int64_t hidden) {
  test_case net;
  const auto layer = [&](const primitive_id& data, std::int64_t features) {
    const double bound = 1 / std::sqrt(static_cast<double>(hidden));
    const std::vector inputs{data, net.constant(net.random(f32, {2, 4 * hidden, features}, -bound, bound)),
                             net.constant(net.random(f32, {2, 4 * hidden, hidden}, -bound, bound)),
                             net.constant({2, 8 * hidden})};
    net.add(recurrent{.direction = bidirectional, .result = recurrent_result::last_cell, .batch_first = true},
            inputs);
    const auto sequence = net.add(recurrent{.direction = bidirectional, .batch_first = true}, inputs);
    return net.add(reshape{{0, 0, -1}}, {sequence});
  };
  layer(layer(net.input({3, 7, 2 * hidden}), 2 * hidden), 2 * hidden);
  return net;
}

TEST(Recurrent, ResultsOfOneLayerShareALaunchAtAnyShape) {
  const test_case net = two_layers(16);
  for (const outcome& result : check(net, {.allowed = {6}})) {
    EXPECT_EQ(std::ranges::count(result.kernels(), "recurrence"), 2);
    EXPECT_TRUE(runs_right_at_any_shape(net, result.way, {6}));
  }
}

TEST(Recurrent, JoinsWorkGroupsInClustersOnlyUnderCuda) {
  const test_case net = recurrence_case({.direction = bidirectional}, 3, 8, 256);
  const auto cluster_on = [&](const device_caps& device) {
    const schedule work = schedule_of(net, target_of(device, f32));
    const auto found =
        std::ranges::find_if(work.steps, [](const step& each) { return each.anchor.has_value(); });
    return kernels::candidates_for(*found, selector_of(device, f32)).front().options.at("cluster");
  };
  EXPECT_EQ(cluster_on(hopper()), "8");
  EXPECT_EQ(cluster_on(profile_named("H100")), "1");
  EXPECT_EQ(cluster_on(speaking(dialect::cuda, profile_named("RTX3090"))), "1");
}

}  // namespace
}  // namespace clinfer::test
