// A CPU's kernel for a convolution and the window that slides over its result.
#include <algorithm>
#include <array>

#include "kernels/chained_layers.hpp"
#include "support/any_shape.hpp"
#include "support/harness.hpp"

namespace clinfer::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

// How many steps a CPU with AVX-512 would chain.
std::ptrdiff_t chains_in(const test_case& net, int cores = 2, std::optional<kernels::matrix_core> core = {}) {
  device_caps cpu = wide_cpu();
  cpu.info.compute_units = cores;
  const schedule work = chain_steps(schedule_of(net, target_of(cpu, f32)), selector_of(cpu, f32, core));
  return std::ranges::count_if(work.steps, [](const step& each) { return each.producer != nullptr; });
}

// With the shortest bands some lines are made twice, and with one band the ring goes round.
void check_chain(const test_case& net, data_types precision = f32) {
  const auto band_by = [](auto comes_before) {
    return [=](const step& work, std::span<const kernels::candidate> all) {
      const auto height = [](const kernels::candidate& each) { return std::stoi(each.options.at("band")); };
      return work.producer
                 ? static_cast<std::size_t>(std::ranges::min_element(all, comes_before, height) - all.begin())
                 : 0;
    };
  };
  EXPECT_EQ(chains_in(net), 1);
  for (const engine& device : engines()) {
    std::optional<device_caps> caps = as_cpu(device);
    if (!caps) continue;
    caps->info.compute_units = 2;
    for (const kernels::chooser& choose :
         {kernels::chooser(band_by(std::less())), kernels::chooser(band_by(std::greater()))}) {
      outcome result{{device, {.precision = precision}, {.choose = choose, .device = caps}}, {}};
      EXPECT_TRUE(runs_right(net, result.way, {.layers = 2}, &result.plan));
      EXPECT_THAT(result.kernels(), Contains(HasSubstr(" + ")));
    }
  }
}

TEST(Chain, PadsWithZerosAndNotWithTheProducersBias) {
  test_case net;
  net.add(activation_func::relu, filtered(net, widened(net, {2, 8, 13, 11}, 72), 72));
  check_chain(net);
}

TEST(Chain, TakesWideStridedWindowsWithUnevenPadding) {
  test_case net(f16);
  biased(net, widened(net, {1, 16, 15, 18}, 21),
         {.stride = {2, 2}, .pad = {0, 3}, .pad_end = {4, 1}, .groups = 21}, {21, 1, 4, 5});
  check_chain(net, f16);
}

TEST(Chain, GivesEachEpilogueItsOwnOperands) {
  test_case net;
  const auto sums = biased(net, net.input({2, 5, 9, 10}), {.pad = {1, 1}}, {32, 5, 3, 3});
  const auto gated =
      net.add(activation_func::logistic, net.add(eltwise_mode::prod, {sums, net.input({2, 32, 9, 10})}));
  net.add(activation_func::logistic,
          net.add(eltwise_mode::sum, {filtered(net, gated, 32), net.input({2, 1, 9, 10})}));
  check_chain(net);
}

TEST(Chain, PoolsNegativeValuesPastTheImagesEnd) {
  for (const pooling_mode mode : {pooling_mode::max, pooling_mode::average}) {
    test_case net;
    const auto sums =
        biased(net, net.input({1, 3, 27, 31}), {.stride = {2, 2}, .pad = {2, 2}}, {16, 3, 5, 5});
    net.add(pooling{.mode = mode, .size = {3, 3}, .stride = {2, 2}, .pad = {1, 1}, .ceil_mode = true},
            {sums});
    check_chain(net);
  }
}

TEST(Chain, SkipsTheLinesBetweenWindows) {
  test_case net;
  net.add(pooling{.mode = pooling_mode::max, .size = {2, 1}, .stride = {3, 4}},
          {widened(net, {1, 4, 12, 3}, 40)});
  check_chain(net);
}

TEST(Chain, KeepsTheBitsOfThePlanForAnyShapeInF16) {
  test_case net;
  filtered(net, widened(net, {1, 8, 9, 10}, 48), 48);
  const std::array cases{resized(net, [](std::int64_t size) { return size == 8 ? size : size + 2; })};
  for (const engine& device : engines()) {
    if (device.get_info().type != device_type::cpu) continue;
    bool has_chained = false;
    const auto notice = [&](const step& work, std::span<const kernels::candidate> /*all*/) {
      has_chained |= work.is_chain();
      return 0;
    };
    device_caps caps = variant{device}.caps();
    caps.info.compute_units = 2;
    EXPECT_TRUE(runs_right_in_turn(cases, {device, {.precision = f16}, {.choose = notice, .device = caps}},
                                   {.layers = 2}, true));
    EXPECT_TRUE(has_chained);
  }
}

TEST(Chain, OclgrindSeesNoStrayAccess) {
  test_case net;
  filtered(net, widened(net, {1, 3, 5, 7}, 21), 21);
  check_chain(net);
}

TEST(Chain, LeavesATensorThatOthersRead) {
  test_case residual;
  const auto skipped = widened(residual, {1, 8, 8, 8}, 32);
  residual.add(eltwise_mode::sum, {filtered(residual, skipped, 32), skipped});
  EXPECT_EQ(chains_in(residual), 0);

  test_case shown;
  const auto between = widened(shown, {1, 8, 8, 8}, 32);
  shown.output(between);
  shown.output(filtered(shown, between, 32));
  EXPECT_EQ(chains_in(shown), 0);

  test_case turned;
  filtered(turned, turned.add(permute{{0, 1, 3, 2}}, {widened(turned, {1, 8, 8, 8}, 32)}), 32);
  EXPECT_EQ(chains_in(turned), 0);
}

TEST(Chain, IsLeftOutWhereItWouldLose) {
  test_case deep;
  filtered(deep, widened(deep, {1, 96, 14, 14}, 576), 576);
  EXPECT_EQ(chains_in(deep), 1);
  EXPECT_EQ(chains_in(deep, 2, kernels::matrix_core::portable), 0);

  // To keep these cores busy, each line would be made three times.
  test_case few_lines;
  filtered(few_lines, widened(few_lines, {1, 1024, 16, 64}, 16), 16);
  EXPECT_EQ(chains_in(few_lines, 16), 0);

  test_case wide;
  filtered(wide, widened(wide, {1, 4, 2, 4096}, 16), 16);
  EXPECT_EQ(chains_in(wide), 0);
}

}  // namespace
}  // namespace clinfer::test
