// A CPU's 3x3 convolutions by Winograd's method.
#include <algorithm>
#include <cmath>
#include <functional>

#include "core/memory_state.hpp"
#include "ops/ops.hpp"
#include "support/harness.hpp"
#include "support/quantised.hpp"

namespace clinfer::test {
namespace {

bool is_offered_winograd(const test_case& net, const device_caps& cpu = wide_cpu()) {
  const schedule work = schedule_of(net, target_of(cpu, f32));
  const step& product =
      *std::ranges::find_if(work.steps, [](const step& each) { return each.anchor.has_value(); });
  return std::ranges::any_of(candidates_for(product, selector_of(cpu, f32)),
                             [](const kernels::candidate& each) { return each.options.contains("loader"); });
}

void check_winograd(const test_case& net, data_types precision = f32, int cores = 2, int lanes = 0) {
  EXPECT_TRUE(is_offered_winograd(net));
  for (const engine& device : engines()) {
    std::optional<device_caps> caps = as_cpu(device);
    // Some runtimes have too little local memory.
    if (!caps || !is_offered_winograd(net, *caps)) continue;
    caps->info.compute_units = cores;
    if (lanes != 0) caps->vector_width = lanes;
    const auto choose = choosing({{"loader", "winograd"}, {"depth", "32"}});
    EXPECT_TRUE(runs_right(net, {device, {.precision = precision}, {.choose = choose, .device = caps}}));
  }
}

test_case three_by_three(const convolution& operation, const tensor& image, std::int64_t outputs) {
  test_case net;
  net.add(operation, {net.input(image), net.weights({outputs, image.feature() / operation.groups, 3, 3})});
  return net;
}

TEST(Winograd, TakesOddSizesAndRaggedFeatures) {
  for (const auto& [cores, lanes] : {std::pair(1, 16), {7, 8}, {192, 4}})
    check_winograd(three_by_three({.pad = {1, 1}}, {3, 37, 13, 11}, 75), f32, cores, lanes);
}

TEST(Winograd, OclgrindSeesNoStrayAccess) {
  check_winograd(three_by_three({.pad = {1, 1}}, {1, 17, 3, 5}, 5));
}

TEST(Winograd, TakesUnevenPaddingAndASinglePixel) {
  check_winograd(three_by_three({.pad = {0, 3}, .pad_end = {2, 1}}, {1, 16, 1, 4}, 5));
  check_winograd(three_by_three({}, {1, 64, 3, 3}, 64));
}

TEST(Winograd, ReadsHalvesInMarginsAndAddsAResidual) {
  test_case net(f16);
  const auto image = net.input({2, 24, 6, 9}, format::byxf, {{0, 0, 1, 2}, {0, 0, 2, 1}});
  const auto sums =
      net.add(convolution{.pad = {1, 1}}, {image, net.weights({24, 24, 3, 3}), net.constant(tensor{24})});
  net.add(activation_func::relu, net.add(eltwise_mode::sum, {sums, image}));
  check_winograd(net, f16);
}

TEST(Winograd, TakesWeightsThatAreAnInputOrBytes) {
  test_case variable;
  variable.add(convolution{}, {variable.input({1, 19, 6, 7}), variable.input({21, 19, 3, 3})});
  check_winograd(variable);

  test_case bytes;
  bytes.add(convolution{}, {bytes.input({1, 32, 6, 7}), quantised_weights(bytes, {40, 32, 3, 3})});
  check_winograd(bytes);
}

TEST(Winograd, KeepsInfinitiesAndNanToTheirOwnWindows) {
  test_case net;
  std::vector<double> values(std::size_t{16} * 8 * 8, 0.25);
  values[9] = inf;
  values[64 + 14] = -inf;
  values[128 + 52] = nan;
  net.add(convolution{.pad = {1, 1}},
          {net.input(of(f32, {1, 16, 8, 8}, values)), net.weights({20, 16, 3, 3})});
  check_winograd(net);
}

TEST(Winograd, DoesNotOverflowWhereTheSumIsFinite) {
  test_case net;
  const auto image = net.input(net.random(f32, {1, 16, 4, 6}, 2e38, 3e38));
  net.add(convolution{}, {image, net.constant(net.random(f32, {16, 16, 3, 3}, 0, 1e-30))});
  check_winograd(net);
}

// Holds each output to its own sum of |weight * input|, where the harness would go by the whole tensor's
// size.
void expect_a_plain_sums_accuracy(const host_tensor& image, const host_tensor& weights) {
  const convolution operation{.pad = {1, 1}};
  const auto magnitudes = [](const host_tensor& values) {
    return ops::evaluate(activation{activation_func::abs}, {&values, 1});
  };
  const host_tensor sizes = ops::evaluate(operation, std::vector{magnitudes(image), magnitudes(weights)});
  test_case net;
  const auto result = net.add(operation, {net.input(image), net.constant(weights)});
  for (const engine& device : engines()) {
    const std::optional<device_caps> caps = as_cpu(device);
    if (!caps || !is_offered_winograd(net, *caps)) continue;
    const program_hooks hooks{.choose = choosing({{"loader", "winograd"}}), .device = caps};
    network run(make_program(device, net.description(), {}, hooks));
    for (const auto& [id, values] : net.input_memory()) run.set_input_data(id, values);
    const host_tensor found = to_host_tensor(run.execute().at(result).get_memory());
    double worst = 0;
    for (std::int64_t place = 0; place < found.count(); ++place) {
      const double error = std::abs(found.real(place) - net.expected(result).real(place));
      if (error != 0) worst = std::max(worst, std::isnan(error) ? inf : error / sizes.real(place));
    }
    EXPECT_LE(worst / std::numeric_limits<float>::epsilon(), 64);
  }
}

// Each batch item has another size, so some lie just below that at which the kernel turns to plain sums.
const tensor hard_image{24, 32, 7, 8};
const tensor hard_weights{20, 32, 3, 3};

double size_in_item(std::int64_t place) {
  return std::pow(2.5, place / (hard_image.count() / hard_image.batch()));
}

// Changes each element, given its row-major place.
host_tensor changed(host_tensor values, const std::function<double(std::int64_t, double)>& change) {
  for (std::int64_t place = 0; place < values.count(); ++place)
    values.set_real(place, change(place, values.real(place)));
  return values;
}

TEST(Winograd, KeepsSmallInputsBesideAHugeOneUnderAZeroWeight) {
  test_case dice;
  const host_tensor image = changed(dice.random(f32, hard_image), [](std::int64_t place, double value) {
    return place % (32L * 7 * 8) == 27 ? size_in_item(place) : value;
  });
  for (const double least : {-1.0, 0.99}) {
    expect_a_plain_sums_accuracy(
        image, changed(dice.random(f32, hard_weights, least, 1), [](std::int64_t place, double value) {
          return place % (32L * 9) == place / (32L * 9) % 9 ? 0 : value;
        }));
  }
}

TEST(Winograd, KeepsSmallInputsBesideAMask) {
  test_case dice;
  expect_a_plain_sums_accuracy(
      changed(dice.random(f32, hard_image),
              [](std::int64_t place, double value) { return place % 8 >= 5 ? -size_in_item(place) : value; }),
      changed(dice.random(f32, hard_weights),
              [](std::int64_t place, double value) { return place % 3 == 2 ? 1e-9 * value : value; }));
}

TEST(Winograd, KeepsSparseFeaturesOfAnyScale) {
  test_case dice;
  const auto scale = [](std::int64_t feature) { return std::pow(7.0, feature % 32 - 16); };
  const auto sparse = [&](std::int64_t place, double value) {
    return value > 1 - 1 / std::sqrt(size_in_item(place)) ? value * scale(place / (7L * 8)) : 0;
  };
  expect_a_plain_sums_accuracy(changed(dice.random(f32, hard_image), sparse),
                               changed(dice.random(f32, hard_weights), [&](std::int64_t place, double value) {
                                 return std::pow(value, 5) / scale(place / 9);
                               }));
}

TEST(Winograd, IsNotOfferedForOtherWindows) {
  EXPECT_FALSE(is_offered_winograd(three_by_three({.stride = {1, 2}}, {1, 32, 9, 9}, 32)));
  EXPECT_FALSE(is_offered_winograd(three_by_three({.dilation = {2, 1}}, {1, 32, 9, 9}, 32)));
  EXPECT_FALSE(is_offered_winograd(three_by_three({.groups = 2}, {1, 64, 9, 9}, 64)));
  EXPECT_FALSE(is_offered_winograd(three_by_three({}, {1, 3, 9, 9}, 32)));
}

}  // namespace
}  // namespace clinfer::test
