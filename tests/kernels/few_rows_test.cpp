// A GPU's kernel for products of up to 16 rows, with the norm before them and the gate or rotation after.
#include <algorithm>

#include "support/any_shape.hpp"
#include "support/blocks.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

const gemm by_lines{.transpose_b = true};

// On a GPU, the first candidate and the last, which has the other core if there are two.
std::vector<outcome> check_few_rows(const test_case& net, data_types precision,
                                    const tolerance& allowed = {}) {
  const auto choose_last = [](const step& /*work*/, std::span<const kernels::candidate> all) {
    std::size_t last = 0;
    for (std::size_t place = 0; place < all.size(); ++place)
      last = all[place].options.contains("teams") ? place : last;
    return last;
  };
  std::vector<outcome> results;
  for (const engine& device : engines()) {
    const bool is_cpu = device.get_info().type == device_type::cpu;
    std::vector<program_hooks> ways{{.device = is_cpu ? std::optional(plain_gpu()) : std::nullopt}};
    if (!is_cpu) ways.push_back({.choose = choose_last});
    for (const program_hooks& hooks : ways) {
      outcome& result = results.emplace_back(outcome{{device, {.precision = precision}, hooks}, {}});
      EXPECT_TRUE(runs_right(net, result.way, allowed, &result.plan));
      EXPECT_THAT(result.kernels(), Contains(HasSubstr("few rows")));
    }
  }
  return results;
}

primitive_id project(test_case& net, const primitive_id& input, std::int64_t depth, std::int64_t columns) {
  return net.add(by_lines, {input, net.weights({columns, depth})});
}

primitive_id gate(test_case& net, const primitive_id& gates, const primitive_id& values) {
  return net.add(eltwise_mode::prod, {net.add(activation_func::swish, gates), values});
}

std::size_t steps_on_hopper(const test_case& net) {
  const kernels::selector choices = selector_of(hopper(), f16);
  return merge_launches(join_products(schedule_of(net, target_of(hopper(), f16)), choices), choices)
      .steps.size();
}

primitive_id columns_of(test_case& net, const primitive_id& sums, std::int64_t first, std::int64_t count) {
  return net.add(crop{{first}, {first + count}, {1}}, {sums});
}

// Mixes each column of two heads with the one at this distance, as a rotary embedding does.
primitive_id rotate(test_case& net, const primitive_id& sums, std::int64_t first, std::int64_t distance) {
  const auto pairs = net.add(reshape{{0, 2, 2, distance}}, {columns_of(net, sums, first, 4 * distance)});
  const auto partners = net.add(crop{{1}, {-3}, {2}, {-1}}, {pairs});
  return net.add(eltwise_mode::sum, {net.add(eltwise_mode::prod, {pairs, net.constant(tensor{distance})}),
                                     net.add(eltwise_mode::prod, {partners, net.constant({2, distance})})});
}

TEST(FewRows, TakesRaggedSizesWithABiasAndAResidual) {
  for (const auto& [rows, depth, columns, type] :
       {std::tuple(1, 203, 37, f32), {1, 1096, 21, f16}, {3, 72, 150, f32}, {11, 328, 40, f16}}) {
    test_case net(type);
    const auto sums = net.add(
        by_lines, {net.input({rows, depth}), net.weights({columns, depth}), net.constant(tensor{columns})});
    net.add(eltwise_mode::sum, {sums, net.input({rows, columns})});
    check_few_rows(net, type);
  }
}

TEST(FewRows, ReadsRowsThatLieApart) {
  test_case net(f16);
  project(net, net.add(crop{{1, 3}, {3, 78}, {1, 2}}, {net.input({2, 4, 90})}), 75, 19);
  check_few_rows(net, f16);
}

TEST(FewRows, RunsANormAndAGateInOneLaunch) {
  for (const data_types type : {f32, f16}) {
    test_case net(type);
    const auto normed = net.add(rms_norm{}, {net.input({1, 1, 300}), net.constant(tensor{300})});
    gate(net, project(net, normed, 300, 45), project(net, normed, 300, 45));
    for (const outcome& result : check_few_rows(net, type, {.layers = 3}))
      EXPECT_THAT(result.kernels(), ElementsAre(HasSubstr("twice")));
  }
}

TEST(FewRows, RunsANormOfTwoStagesBehindAReshape) {
  test_case net(f16);
  const auto normed = net.add(
      layer_norm{}, {net.input({1, 1, 2304}), net.constant(tensor{2304}), net.constant(tensor{2304})});
  project(net, net.add(reshape{{1, 2304}}, {normed}), 2304, 24);
  for (const outcome& result : check_few_rows(net, f16, {.layers = 2}))
    EXPECT_THAT(result.kernels(), ElementsAre(HasSubstr("norm + ")));
}

TEST(FewRows, GatesSeveralRowsWithAnOperandForEachProduct) {
  test_case net(f16);
  const auto input = net.input({9, 64});
  const auto biased = [&] {
    return net.add(eltwise_mode::prod, {project(net, input, 64, 50), net.input({9, 50})});
  };
  const auto gates = biased();
  gate(net, gates, biased());
  for (const outcome& result : check_few_rows(net, f16, {.layers = 2}))
    EXPECT_THAT(result.kernels(), ElementsAre(HasSubstr("twice")));
}

TEST(FewRows, DecodesWeightsInBlocks) {
  for (const auto& [rows, depth, form] : {std::tuple(1, 600, block_format{4, 32, f16}),
                                          {10, 200, {4, 16, f16, u8}},
                                          {2, 333, {8, 64, f16, u8}},
                                          {1, 130, {2, 16, f32, f32}}}) {
    test_case net(form.scales);
    const auto input = net.add(rms_norm{}, {net.input({rows, depth})});
    const auto gates = net.add(by_lines, {input, weights_in_blocks(net, 27, depth, form)});
    gate(net, gates, net.add(by_lines, {input, weights_in_blocks(net, 27, depth, form)}));
    check_few_rows(net, form.scales, {.layers = 3});
  }
}

TEST(FewRows, RunsRotationsAndCopiesAsFollowers) {
  for (const auto& [rows, distance, type] :
       {std::tuple(1, std::int64_t{32}, f16), {5, 24, f32}, {16, 1, f16}}) {
    test_case net(type);
    const std::int64_t columns = 10 * distance;
    const auto sums =
        net.add(by_lines, {net.input({rows, 72}), net.weights({columns, 72}), net.constant(tensor{columns})});
    net.output(rotate(net, sums, 0, distance));
    net.output(net.add(activation_func::negative, net.input({rows, 3})));
    net.output(rotate(net, sums, 4 * distance, distance));
    net.output(columns_of(net, sums, 8 * distance, 2 * distance));
    for (const outcome& result : check_few_rows(net, type, {.layers = 2}))
      EXPECT_THAT(result.kernels(), ElementsAre(HasSubstr("map of 4")));
  }
}

TEST(FewRows, HasFollowersWhileItsRowsVary) {
  test_case net(f16);
  const auto sums = net.add(by_lines, {net.input({3, 64}), weights_in_blocks(net, 96, 64, {4, 32, f16})});
  net.output(rotate(net, sums, 32, 16));
  for (const outcome& result : check_few_rows(net, f16, {.layers = 2})) {
    const auto with_rows = [&](std::int64_t rows) {
      return resized(net, [&](std::int64_t size) { return size == 3 ? rows : size; });
    };
    EXPECT_TRUE(runs_right_in_turn(std::array{with_rows(2), with_rows(17), with_rows(11)}, result.way,
                                   {.layers = 2}, true));
  }
}

TEST(FewRows, LeavesFollowersThatNeedAnotherGroupsColumns) {
  const auto steps_with = [](std::int64_t first, std::int64_t distance, std::int64_t second_distance) {
    test_case net(f16);
    const auto sums = project(net, net.input({2, 64}), 64, 384);
    net.output(rotate(net, sums, first, distance));
    net.output(rotate(net, sums, 192, second_distance));
    return steps_on_hopper(net);
  };
  EXPECT_EQ(steps_with(32, 16, 16), 1);
  EXPECT_EQ(steps_with(32, 16, 2), 1);
  EXPECT_EQ(steps_with(8, 16, 16), 2);
  EXPECT_EQ(steps_with(0, 12, 12), 2);
  EXPECT_EQ(steps_with(0, 16, 32), 2);

  test_case turned(f16);
  const auto sums = project(turned, turned.input({2, 64}), 64, 32);
  turned.add(eltwise_mode::sum, {sums, turned.add(crop{{-1}, {-33}, {1}, {-1}}, {sums})});
  EXPECT_EQ(steps_on_hopper(turned), 2);
}

// The weights fix the depth, but half of a symbol stays a formula.
TEST(FewRows, BuildsForADepthThatIsAFormula) {
  test_case net;
  const auto halved =
      net.add(activation_func::relu, net.add(crop{{0}, {1000}, {1}, {2}}, {net.input({1, 127})}));
  gate(net, project(net, halved, 64, 16), project(net, halved, 64, 16));
  net.add(by_lines, {halved, weights_in_blocks(net, 16, 64, {.block = 64})});
  for (const variant& way : variants_of(net, both_ways))
    EXPECT_TRUE(runs_right_at_any_shape(net, way, {.layers = 3}));
}

TEST(FewRows, KeepsWhatOthersRead) {
  test_case shared_norm(f16);
  const auto normed = shared_norm.add(rms_norm{}, {shared_norm.input({1, 64})});
  shared_norm.output(project(shared_norm, normed, 64, 32));
  shared_norm.output(normed);
  EXPECT_EQ(steps_on_hopper(shared_norm), 2);

  // The gates are read at other points than their own.
  test_case turned(f16);
  const auto input = turned.input({8, 64});
  const auto gates = turned.add(permute{{1, 0}}, {project(turned, input, 64, 8)});
  turned.add(eltwise_mode::prod, {project(turned, input, 64, 8), gates});
  EXPECT_EQ(steps_on_hopper(turned), 2);
}

}  // namespace
}  // namespace clinfer::test
