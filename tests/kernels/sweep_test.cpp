// Runs the configs that the selector offers for a few ragged problems: all in the full tests, else a sample.
#include <algorithm>
#include <array>
#include <cctype>
#include <ostream>
#include <tuple>

#include "backends/test_devices.hpp"
#include "core/errors.hpp"
#include "ops/ops.hpp"
#include "support/harness.hpp"
#include "support/profiles.hpp"

namespace clinfer::test {
namespace {

using kernels::matrix_core;
using kernels::product_config;

struct problem {
  const char* name;
  tensor left;
  tensor right;
  std::optional<convolution> window{};
  bool has_constant_weights = true;
};

// The long ones leave a remainder for every tile, and can be split sixteen ways.
const std::vector<problem>& problems() {
  static const std::vector<problem> all{
      {"dense vectors", {261, 2952}, {2952, 264}},
      {"im2col vectors", {2, 328, 13, 11}, {264, 328, 3, 3}, convolution{.pad = {1, 1}}},
      {"dense elements", {2, 67, 2949}, {2, 2949, 75}, std::nullopt, false},
      {"im2col elements", {1, 327, 19, 15}, {75, 327, 3, 3}, convolution{.stride = {2, 1}, .pad = {1, 0}}},
      {"shallow", {3, 24, 11, 9}, {264, 24, 1, 1}, convolution{}},
      {"im2col blocks", {2, 112, 9, 7}, {72, 112, 3, 3}, convolution{.stride = {1, 2}, .pad = {1, 1}}},
      {"dense blocks", {37, 400}, {400, 88}},
      {"short elements", {2, 37, 133}, {2, 133, 45}, std::nullopt, false},
      {"image", {2, 3, 39, 37}, {72, 3, 5, 5}, convolution{.stride = {2, 2}, .pad = {2, 2}}},
  };
  return all;
}

// With a bias, a residual and a ReLU. Kept, since its reference takes longer than a kernel.
const test_case& case_of(const problem& given, data_types type) {
  static std::map<std::pair<std::string, data_types>, test_case> made;
  const auto [place, is_new] = made.try_emplace({given.name, type}, type);
  test_case& net = place->second;
  if (!is_new) return net;

  const format order = given.window ? format::byxf : format::plain;
  const auto left = net.input(given.left, order);
  const auto right = given.has_constant_weights ? net.weights(given.right) : net.input(given.right);
  const std::int64_t columns = given.right[given.window ? 0 : given.right.rank() - 1];
  const primitive operation = given.window ? primitive(*given.window) : gemm{};
  const auto sums = net.add(operation, {left, right, net.constant(tensor{columns})});
  const std::array<value_type, 2> operands{{{type, given.left}, {type, given.right}}};
  const auto residual = net.input(ops::infer(operation, operands).shape, order);
  net.add(reorder{.format = order},
          {net.add(activation_func::relu, net.add(eltwise_mode::sum, {sums, residual}))});
  return net;
}

struct trial {
  variant way;
  const problem* subject;
  product_config config;
  std::string profile;  // If the device stands in for another.
};

void PrintTo(const trial& given, std::ostream* stream) {  // NOLINT(readability-identifier-naming)
  std::string name = fmt::format("{} {} {} {} {}", given.way.device.get_info().id, given.profile,
                                 to_string(given.config), given.subject->name, given.way.options.precision);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  *stream << name;
}

std::vector<trial> trials_of(const engine& device, matrix_core core, const std::string& profile = {}) {
  std::vector<trial> trials;
  for (const problem& subject : problems()) {
    const std::int64_t products = subject.left.count() * subject.right.count() /
                                  subject.right[subject.window ? 1 : subject.right.rank() - 2];
    if (is_simulated(device.get_info()) && products > 20'000'000) continue;
    // The cores that take both types meet f16 in vector problems and in an element-wise one.
    const bool is_f16 = traits_of(core).needs_f16() || &subject == &problems()[1] ||
                        &subject == &problems()[2] || &subject == &problems()[5];
    variant way{device, {.precision = is_f16 ? f16 : f32, .matrix_core = std::string(name_of(core))}};
    if (!profile.empty()) way.hooks.device = profile_named(profile);
    if (core == matrix_core::portable && way.caps().is_cpu()) way.hooks.device = plain_gpu();
    const data_types precision = way.options.precision;
    for (const step& work :
         schedule_of(case_of(subject, precision), target_of(way.caps(), precision, core)).steps) {
      if (!work.head) continue;
      for (const product_config& config : ranked_configs(kernels::problem_of(work), way.caps(), {&core, 1})) {
        trials.push_back({way, &subject, config, profile});
      }
    }
  }
  return trials;
}

// The GPUs whose cores a device can run in their stead: by software twins, or on Intel's CPU runtime.
std::vector<std::string> stand_ins(const device_caps& device) {
  if (device.is_cpu() && device.has_block_reads) return {"IrisXe"};
  if (!is_simulated(device.info)) return {};
  if (device.language == dialect::cuda) return {"RTX2080"};
  return {"RX7900", "RX9070", "ArcA770", "Max1100"};
}

// Each tile shape in turn, while the problem, the stages and the split go round.
std::vector<trial> sample(const std::vector<trial>& all, bool builds_slowly) {
  std::map<std::tuple<int, int, int, int, int, bool>, std::vector<trial>> by_tile;
  for (const trial& each : all) {
    const product_config& tile = each.config;
    by_tile[{tile.tile_rows, tile.tile_columns, tile.tile_depth, tile.part_rows, tile.part_columns,
             tile.is_first_layer}]
        .push_back(each);
  }
  const std::size_t tile_step = builds_slowly ? (by_tile.size() + 3) / 4 : 1;
  const std::size_t per_tile = builds_slowly ? 1 : 4;
  std::vector<trial> chosen;
  std::size_t turn = 0;
  for (const auto& [tile, trials] : by_tile) {
    if (turn++ % tile_step != 0) continue;
    const std::size_t count = std::min(per_tile, trials.size());
    for (std::size_t index = 0; index < count; ++index) {
      chosen.push_back(trials[(turn * 7 + index * trials.size() / count) % trials.size()]);
    }
  }
  return chosen;
}

std::vector<trial> all_trials() {
  std::vector<trial> trials;
  for (const engine& device : engines()) {
    const device_caps& caps = variant{device}.caps();
    const auto add = [&](const std::string& name, const std::string& profile) {
      const matrix_core core = kernels::core_named(name).value();
      if (traits_of(core).is_library) return;
      std::vector<trial> added = trials_of(device, core, profile);
      // The simulator would take hours for them all.
      const bool is_slow = caps.is_cpu() || is_simulated(caps.info);
      if (!runs_full_tests() || is_simulated(caps.info)) added = sample(added, is_slow && !runs_full_tests());
      trials.insert(trials.end(), added.begin(), added.end());
    };
    for (const std::string& name : caps.info.matrix_cores) add(name, {});
    for (const std::string& profile : stand_ins(caps))
      add(profile_named(profile).info.matrix_cores.front(), profile);
  }
  return trials;
}

using Sweep = testing::TestWithParam<trial>;

TEST_P(Sweep, MatchesTheReference) {
  const trial& given = GetParam();
  outcome result{given.way, {}};
  result.way.hooks.trusts_cores = true;
  result.way.hooks.choose = choosing(options_of(given.config));
  EXPECT_TRUE(runs_right(case_of(*given.subject, given.way.options.precision), result.way, {}, &result.plan));
  EXPECT_THAT(result.kernels(), testing::Contains(to_string(given.config)));
}

INSTANTIATE_TEST_SUITE_P(, Sweep, testing::ValuesIn(all_trials()), testing::PrintToStringParamName());

TEST(Oclgrind, SplitDepthJoinsInASecondLaunch) {
  test_case net;
  net.add(gemm{}, {net.input({19, 100}), net.constant({100, 21})});
  for (const engine& device : engines()) {
    const auto choose = choosing({{"split", "2"}});
    outcome result{{device, {}, {.choose = choose, .device = plain_gpu()}}, {}};
    EXPECT_TRUE(runs_right(net, result.way, {}, &result.plan));
    EXPECT_THAT(result.kernels(), testing::ElementsAre(testing::EndsWith("split 2"), "join 2"));
  }
}

}  // namespace
}  // namespace clinfer::test
