#include <algorithm>
#include <bit>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/expression.hpp"
#include "kernels/lower.hpp"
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

reduce_config choose_config(const step& work, const device_caps& device) {
  reduce_config config;
  choose_traversal(work, config);
  config.lanes = streaming_lanes(device, work);
  const std::int64_t packs = divide_up(config.walk.column_count(), config.lanes);
  config.lines = count_of(config.walk.rows) * (config.lanes_reduced ? 1 : packs);
  config.positions = count_of(config.walk.depth) * (config.lanes_reduced ? packs : 1);
  const bool walks_once = stages_of(work).size() == 1 && work.result.elements.shape() != work.space;

  // The work-items that keep the device busy.
  const std::int64_t enough = std::int64_t{device.info.compute_units} * (device.is_cpu() ? 4 : 512);
  if (!device.is_cpu()) {
    const std::int64_t to_fill = power_of_two_from(divide_up(enough, config.lines));
    // Along a line a warp reads whole cache lines. Across lines the neighbouring teams see to that.
    const std::int64_t wanted =
        config.lanes_reduced ? std::max({to_fill, std::int64_t{32}, power_of_two_from(config.positions) / 8})
                             : std::min<std::int64_t>(to_fill, 32);
    const std::int64_t useful = power_of_two_from(divide_up(config.positions, config.lanes_reduced ? 1 : 4));
    config.team = group_size_up_to(device, static_cast<int>(std::min({wanted, useful, std::int64_t{256}})));
    config.group_size = std::max(config.team, group_size_up_to(device, 128));
  }

  const std::int64_t per_member = divide_up(config.positions, config.team);
  const std::int64_t least_per_part = device.is_cpu() ? 4096 : 32;
  if (walks_once) {
    const std::int64_t parts =
        std::min({enough / (config.lines * config.team), per_member / least_per_part, std::int64_t{128}});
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
  return source.finish("reduce", divide_up(teams, config.group_size / team), config.group_size);
}

}  // namespace

lowered_step lower_reduce(const step& work, const device_caps& device) {
  const reduce_config config = choose_config(work, device);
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

}  // namespace clinfer::kernels
