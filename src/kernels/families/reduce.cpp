#include <algorithm>
#include <bit>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/expression.hpp"
#include "kernels/families/families.hpp"
#include "ops/functions.hpp"

namespace clinfer::kernels {
namespace {

// How the work is shared out; reduce.cl explains the words.
struct reduce_config {
  traversal walk;
  bool lanes_reduced = false;
  int lanes = 1;
  std::int64_t lines = 1;
  std::int64_t positions = 1;
  std::int64_t parts = 1;
  int team = 1;
  int group_size = 1;
  std::int64_t held = 0;
};

std::vector<const term*> stages_of(const step& work) {
  std::vector<const term*> stages;
  for (const term& each : work.terms) {
    if (std::holds_alternative<reduce>(each.kind)) stages.push_back(&each);
  }
  return stages;
}

// Follows the order in memory of the largest tensor.
void choose_traversal(const step& work, reduce_config& config) {
  const std::vector<view> views = views_of(work);
  std::vector<std::size_t> kept;
  std::vector<std::size_t> reduced;
  for (const std::size_t axis : memory_order(std::ranges::max(views, {}, distinct_elements))) {
    if (work.space[axis] == 1) continue;
    config.lanes_reduced = std::ranges::binary_search(work.reduced_axes, axis);
    (config.lanes_reduced ? reduced : kept).push_back(axis);
  }
  config.walk.rows = join_axes(views, kept);
  config.walk.depth = join_axes(views, reduced);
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
  const std::int64_t packs = divide_up(config.walk.column_count(), config.lanes);
  config.lines = count_of(config.walk.rows) * (config.lanes_reduced ? 1 : packs);
  config.positions = count_of(config.walk.depth) * (config.lanes_reduced ? packs : 1);
  return config;
}

// The likely best first.
std::vector<int> team_sizes(const reduce_config& config, const device_caps& device) {
  if (device.is_cpu()) return {1};
  // Along a line a warp reads whole cache lines. Across lines the neighbouring teams see to that.
  const std::int64_t useful = power_of_two_from(divide_up(config.positions, config.lanes_reduced ? 1 : 4));
  const int most = group_size_up_to(
      device, static_cast<int>(std::min<std::int64_t>(useful, config.lanes_reduced ? 256 : 32)));
  std::int64_t wanted = power_of_two_from(divide_up(enough_items(device), config.lines));
  if (config.lanes_reduced)
    wanted = std::max({wanted, std::int64_t{32}, power_of_two_from(config.positions) / 8});

  const int best = static_cast<int>(std::min<std::int64_t>(wanted, most));
  std::vector<int> sizes{best, best * 2, best / 2, best * 4, best / 4};
  std::erase_if(sizes, [&](int size) { return size < 1 || size > most; });
  return sizes;
}

reduce_config shared_out(reduce_config config, const step& work, int team, int group_size,
                         const device_caps& device) {
  config.team = team;
  config.group_size = group_size;
  const bool walks_once = stages_of(work).size() == 1 && work.result.elements.shape() != work.space;
  const std::int64_t per_member = divide_up(config.positions, config.team);
  const std::int64_t least_per_part = device.is_cpu() ? 4096 : 32;
  if (walks_once) {
    const std::int64_t parts = std::min({enough_items(device) / (config.lines * config.team),
                                         per_member / least_per_part, std::int64_t{128}});
    config.parts = static_cast<std::int64_t>(
        std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(parts, 1))));
  }
  // Enough to keep a member's loads in flight together, and few enough for its registers.
  const auto registers = per_member * config.lanes * static_cast<std::int64_t>(work.operands.size());
  if (!device.is_cpu() && per_member <= 8 && registers <= 128) config.held = per_member;
  return config;
}

std::string_view mode_constant(reduce_mode mode) {
  switch (mode) {
    case reduce_mode::sum: return "REDUCE_SUM";
    case reduce_mode::product: return "REDUCE_PRODUCT";
    case reduce_mode::max: return "REDUCE_MAX";
    case reduce_mode::min: return "REDUCE_MIN";
    default: fail<internal_error>("a reduction was not expanded");
  }
}

kernel_launch write_kernel(const step& work, const reduce_config& config, bool joins,
                           const device_caps& device) {
  source_builder source(device, config.lanes, device.is_cpu(), numbers::arguments);
  const std::vector<const term*> stages = stages_of(work);
  std::string modes;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    modes += fmt::format("(stage) == {} ? {} : ", stage,
                         mode_constant(std::get<reduce>(stages[stage]->kind).mode));
  }
  const int team = joins ? 1 : config.team;
  source.define("mode_of(stage)", fmt::format("({}REDUCE_SUM)", modes));
  source.define("STAGES", std::ssize(stages));
  source.define("INTEGER_TOTALS", !ops::computes_as_real(stages.front()->type));
  source.define("LANES_REDUCED", config.lanes_reduced);
  source.define("HAS_DEPTH", !config.walk.depth.empty());
  source.define("RESULT_FILLS_SPACE", work.result.elements.shape() == work.space);
  source.define("TEAM", team);
  source.define("HELD", joins ? 0 : config.held);
  source.define("PARTS", config.parts);
  source.define("JOINS", joins);
  source.argument("lines", config.lines);
  source.argument("positions", config.positions);
  source.argument("positions_per_part", divide_up(config.positions, config.parts));
  source.argument("columns", config.walk.column_count());
  source.argument("packs_per_row", divide_up(config.walk.column_count(), config.lanes));
  if (config.parts > 1) source.shared_buffer("workspace", workspace_slot);
  define_lanes_left(source, config.walk.column_count());

  source.include("reduce_totals.cl");
  write_expression(source, work, config.walk);
  source.include("reduce.cl");
  const std::int64_t teams = config.lines * (joins ? 1 : config.parts);
  const std::int64_t groups = divide_up(teams, config.group_size / team);
  source.await_earlier_launches();
  define_order(source, work, groups);
  return source.finish("reduce", groups, config.group_size);
}

lowered_step lower_reduce(const step& work, const reduce_config& config, const device_caps& device) {
  lowered_step result{
      .launches = {{fmt::format("reduce team {}", config.team), write_kernel(work, config, false, device)}},
      .operations = operations_of(work)};
  if (config.parts > 1) {
    result.launches.push_back(
        {fmt::format("reduce join {}", config.parts), write_kernel(work, config, true, device)});
    result.workspace_bytes = config.parts * config.lines * config.lanes * std::int64_t{sizeof(std::int64_t)};
  }
  return result;
}

offer offer_reductions(const step& work, const selector& choices) {
  const device_caps& device = choices.device;
  std::vector<candidate> found;
  for (const int team : team_sizes(plain_config(work, device), device)) {
    for (const int wanted : device.is_cpu() ? std::vector{1, 8} : std::vector{128, 256, 64}) {
      const int group_size = std::max(team, group_size_up_to(device, wanted));
      found.push_back({{{"team", std::to_string(team)}, {"group", std::to_string(group_size)}},
                       [=](const step& sum, const device_caps& caps) {
                         return lower_reduce(
                             sum, shared_out(plain_config(sum, caps), sum, team, group_size, caps), caps);
                       }});
    }
  }
  return {found};
}

}  // namespace

constexpr family reduce_family{"reduce", [](const step& work) { return !work.reduced_axes.empty(); },
                               offer_reductions};

}  // namespace clinfer::kernels
