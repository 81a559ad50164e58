#include <algorithm>
#include <bit>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/expression.hpp"
#include "kernels/families/families.hpp"
#include "kernels/reduction_stages.hpp"

namespace clinfer::kernels {
namespace {

// How the work is shared out; reduce.cl explains the words.
struct reduce_config {
  traversal walk;
  bool lanes_reduced = false;
  int lanes = 1;
  extent lines = 1;
  extent positions = 1;
  extent parts = 1;
  extent team = 1;
  int group_size = 1;
  std::int64_t held = 0;
};

// Follows the order in memory of the largest tensor.
void choose_traversal(const step& work, reduce_config& config) {
  const std::vector<view> views = views_of(work);
  std::vector<std::size_t> kept;
  std::vector<std::size_t> reduced;
  for (const std::size_t axis : memory_order(std::ranges::max(views, {}, rough_elements))) {
    if (work.space[axis] == 1) continue;
    config.lanes_reduced = std::ranges::binary_search(work.reduced_axes, axis);
    (config.lanes_reduced ? reduced : kept).push_back(axis);
  }
  config.walk.rows = join_axes(views, kept, merging::exact);
  config.walk.depth = join_axes(views, reduced, merging::exact);
  config.walk.columns = take_columns(config.lanes_reduced ? config.walk.depth : config.walk.rows, work);
}

std::int64_t power_of_two_from(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(value)));
}

// The work-items that keep the device busy.
std::int64_t enough_items(const device_caps& device) {
  return device.processors() * (device.is_cpu() ? 4 : 512);
}

// With one work-item for each line.
reduce_config plain_config(const step& work, const device_caps& device) {
  reduce_config config;
  choose_traversal(work, config);
  config.lanes = streaming_lanes(device, work);
  const extent packs = divide_up(config.walk.column_count(), config.lanes);
  config.lines = count_of(config.walk.rows) * (config.lanes_reduced ? extent(1) : packs);
  config.positions = count_of(config.walk.depth) * (config.lanes_reduced ? packs : extent(1));
  return config;
}

// All that decides how a line is shared out, beside the counts of lines and positions.
struct sharing_rule {
  static constexpr std::int64_t long_line = 256;

  std::int64_t enough_items;
  std::int64_t least_per_part;
  int largest_team;
  bool lanes_reduced;

  sharing_rule(const reduce_config& config, const device_caps& device)
      : enough_items(kernels::enough_items(device)),
        least_per_part(device.is_cpu() ? 4096 : 32),
        largest_team(device.is_cpu() ? 1 : group_size_up_to(device, config.lanes_reduced ? 256 : 32)),
        lanes_reduced(config.lanes_reduced) {}

  // Along a line a warp reads whole cache lines. Across lines the neighbouring teams see to that.
  std::int64_t useful_team(std::int64_t positions) const {
    return std::min<std::int64_t>(power_of_two_from(divide_up(positions, lanes_reduced ? 1 : 4)),
                                  largest_team);
  }

  std::int64_t best_team(std::int64_t lines, std::int64_t positions) const {
    // A team that is the same for any count of lines leaves a general kernel no idle registers.
    if (lanes_reduced && positions >= long_line) return useful_team(positions / 2);
    std::int64_t wanted = power_of_two_from(divide_up(enough_items, lines));
    if (lanes_reduced) wanted = std::max({wanted, std::int64_t{32}, power_of_two_from(positions) / 8});
    return std::min(wanted, useful_team(positions));
  }

  std::int64_t parts(std::int64_t lines, std::int64_t positions, std::int64_t team) const {
    const std::int64_t most = std::min(
        {enough_items / (lines * team), divide_up(positions, team) / least_per_part, std::int64_t{128}});
    return static_cast<std::int64_t>(
        std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(most, 1))));
  }

  // It shrinks as the lines grow.
  std::int64_t least_team(extent positions) const {
    return positions.varies() ? 1 : best_team(enough_items, positions);
  }

  extent team_for(extent lines, extent positions) const {
    const std::int64_t greatest = positions.varies() ? largest_team : best_team(1, positions);
    if (least_team(positions) == greatest) return greatest;
    return derived(fmt::format("team_{}_{}", largest_team, lanes_reduced), {lines, positions},
                   [rule = *this](auto sizes) { return rule.best_team(sizes[0], sizes[1]); });
  }

  extent parts_for(extent lines, extent positions, extent team) const {
    if (!positions.varies() &&
        parts(1, positions, team.varies() ? least_team(positions) : team.example()) == 1)
      return 1;
    return derived("parts", {lines, positions, team},
                   [rule = *this](auto sizes) { return rule.parts(sizes[0], sizes[1], sizes[2]); });
  }
};

// The likely best first. None stands for the best for each shape.
std::vector<std::optional<int>> team_sizes(const reduce_config& config, const sharing_rule& rule) {
  if (config.lines.varies() || config.positions.varies()) return {std::nullopt};
  const auto best = static_cast<int>(rule.best_team(config.lines, config.positions));
  std::vector<std::optional<int>> sizes{best, best * 2, best / 2, best * 4, best / 4};
  std::erase_if(sizes, [&](std::optional<int> size) {
    return *size < 1 || *size > rule.useful_team(config.positions);
  });
  return sizes;
}

reduce_config shared_out(const step& work, std::optional<int> team, int group_size,
                         const device_caps& device) {
  reduce_config config = plain_config(work, device);
  const sharing_rule rule(config, device);
  config.team = team ? extent(*team) : rule.team_for(config.lines, config.positions);
  config.group_size =
      std::max(group_size, config.team.varies() ? rule.largest_team : static_cast<int>(config.team));
  if (stages_of(work).size() == 1 && work.result.elements.shape() != work.space)
    config.parts = rule.parts_for(config.lines, config.positions, config.team);
  if (device.is_cpu() || config.positions.varies()) return config;
  // Enough to keep a member's loads in flight together, and few enough for its registers.
  const std::int64_t per_member = divide_up(
      config.positions, config.team.varies() ? rule.least_team(config.positions) : config.team.example());
  if (per_member <= 8 && per_member * config.lanes * std::ssize(work.operands) <= 128)
    config.held = per_member;
  return config;
}

bool may_cut(const reduce_config& config) {
  return !is_surely_equal(config.parts, 1);
}

named_launch write_kernel(const step& work, const reduce_config& config, bool joins,
                          const device_caps& device) {
  source_builder source(device, config.lanes, device.is_cpu() && config.lanes > 1, numbers::arguments);
  const extent team = joins ? extent(1) : config.team;
  source.define("LANES_REDUCED", config.lanes_reduced);
  source.define("HAS_DEPTH", !config.walk.depth.empty());
  source.define("RESULT_FILLS_SPACE", work.result.elements.shape() == work.space);
  source.define("TEAM", team);
  source.define("HELD", joins ? 0 : config.held);
  // A GPU's work-item waits for each load that it has not started beside others.
  source.define("UNROLL_WALK", device.is_cpu() || work.is_interim ? "" : R"(_Pragma("unroll 4"))");
  source.define("PARTS", config.parts);
  source.define("MAY_CUT", may_cut(config));
  source.define("JOINS", joins);
  source.argument("lines", config.lines);
  source.argument("positions", config.positions);
  source.argument("positions_per_part", divide_up(config.positions, config.parts));
  source.argument("columns", config.walk.column_count());
  source.argument("packs_per_row", divide_up(config.walk.column_count(), config.lanes));
  if (may_cut(config)) source.shared_buffer("workspace", {workspace_slot});
  define_lanes_left(source, config.walk.column_count());

  define_stages(source, work);
  write_expression(source, work, config.walk);
  source.include("reduce.cl");
  const extent teams = config.lines * (joins ? min_of(config.parts - 1, 1) : config.parts);
  const extent groups = divide_up(teams, config.group_size / team);
  source.await_earlier_launches();
  define_order(source, work, groups);
  const std::string name = joins ? "reduce join" : "reduce team";
  const extent count = joins ? config.parts : team;
  return source.finish(count.varies() ? name : fmt::format("{} {}", name, count), "reduce", groups,
                       config.group_size);
}

lowered_step lower_reduce(const step& work, const reduce_config& config, const device_caps& device) {
  lowered_step result{.launches = {write_kernel(work, config, false, device)},
                      .operations = operations_of(work)};
  if (may_cut(config)) {
    result.launches.push_back(write_kernel(work, config, true, device));
    result.workspace_bytes = config.parts * config.lines * config.lanes * std::int64_t{sizeof(std::int64_t)};
  }
  return result;
}

offer offer_reductions(const step& work, const selector& choices) {
  const device_caps& device = choices.device;
  std::vector<candidate> found;
  const reduce_config plain = plain_config(work, device);
  for (const std::optional<int> team : team_sizes(plain, sharing_rule(plain, device))) {
    for (const int wanted : device.is_cpu() ? std::vector{1, 8} : std::vector{128, 256, 64}) {
      const reduce_config config = shared_out(work, team, group_size_up_to(device, wanted), device);
      const int group_size = config.group_size;
      found.push_back(
          {{{"team", team ? std::to_string(*team) : "any"}, {"group", std::to_string(group_size)}},
           [=](const step& sum, const device_caps& caps) {
             return lower_reduce(sum, shared_out(sum, team, group_size, caps), caps);
           },
           0,
           fmt::format("team {} in {} parts", config.team, config.parts)});
    }
  }
  return {found};
}

}  // namespace

constexpr family reduce_family{"reduce", [](const step& work) { return !work.reduced_axes.empty(); },
                               offer_reductions};

}  // namespace clinfer::kernels
