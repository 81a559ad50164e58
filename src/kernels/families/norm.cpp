// Norms by the mean and the variance on a GPU, where one team for each line would be too few, or would read
// memory across its grain: group norms and instance norms above all. See norm.cl.
#include <algorithm>
#include <bit>
#include <optional>

#include "kernels/expression.hpp"
#include "kernels/families/families.hpp"
#include "kernels/reduction_stages.hpp"

namespace clinfer::kernels {
namespace {

// The x of x * x.
std::optional<std::size_t> squared_term(const term& which) {
  const auto* function = std::get_if<activation>(&which.kind);
  const bool squares =
      (function != nullptr && function->function == activation_func::square) ||
      (std::holds_alternative<eltwise>(which.kind) &&
       std::get<eltwise>(which.kind).mode == eltwise_mode::prod && which.inputs[0] == which.inputs[1]);
  return squares ? std::optional(which.inputs[0]) : std::nullopt;
}

bool is_same_along_lines(const step& work, const term& which) {
  const auto* read = std::get_if<term::read>(&which.kind);
  if (read == nullptr) return std::holds_alternative<host_tensor>(which.kind);
  return std::ranges::all_of(work.reduced_axes, [&](std::size_t axis) {
    const view_axis& along = work.operands[read->operand].elements.axes[axis];
    return along.block == 0 && is_surely_equal(along.stride, 0);
  });
}

// The term c, if the step's reductions are the sum of some x and that of (x - c)^2, with c = sum / n.
std::optional<std::size_t> centre_of(const step& work) {
  const std::vector<const term*> stages = stages_of(work);
  const auto is_sum = [](const term* each) {
    return std::get<reduce>(each->kind).mode == reduce_mode::sum && each->type == data_types::f32;
  };
  const auto applies = [&](std::size_t index, eltwise_mode mode) {
    const auto* function = std::get_if<eltwise>(&work.terms[index].kind);
    return function != nullptr && function->mode == mode;
  };
  if (stages.size() != 2 || !std::ranges::all_of(stages, is_sum)) return std::nullopt;
  const std::optional<std::size_t> distance = squared_term(work.terms[stages[1]->inputs[0]]);
  if (!distance || !applies(*distance, eltwise_mode::sub) ||
      work.terms[*distance].inputs[0] != stages[0]->inputs[0])
    return std::nullopt;
  const std::size_t centre = work.terms[*distance].inputs[1];
  const std::vector<std::size_t>& quotient = work.terms[centre].inputs;
  const bool is_mean = applies(centre, eltwise_mode::div) && &work.terms[quotient[0]] == stages[0] &&
                       is_same_along_lines(work, work.terms[quotient[1]]);
  return is_mean ? std::optional(centre) : std::nullopt;
}

// norm.cl explains the words.
struct norm_config {
  traversal walk;
  bool lanes_reduced = false;
  std::int64_t fold = 1;
  int lanes = 1;
  int width = 1;
  int group_size = 1;
  extent packs_per_row = 1;
  extent strips = 1;
  extent turns = 1;
  extent parts = 1;

  extent rows() const { return count_of(walk.rows); }
  extent depth() const { return count_of(walk.depth); }
  extent lines_per_row() const { return lanes_reduced ? extent(1) : walk.column_count() / fold; }
  extent line_length() const { return depth() * (lanes_reduced ? walk.column_count() : extent(fold)); }
};

// One axis for two, in blocks for the tensors in which they do not follow each other.
joint_axis folded_axis(const joint_axis& outer, joint_axis inner) {
  const std::int64_t fold = inner.front().size;
  for (std::size_t tensor = 0; tensor < inner.size(); ++tensor) {
    view_axis& axis = inner[tensor];
    axis.size *= outer[tensor].size;
    if (is_surely_equal(outer[tensor].stride, axis.stride * fold)) continue;
    axis.block = fold;
    axis.block_stride = outer[tensor].stride;
  }
  return inner;
}

// Follows the order in memory of the largest tensor. False if the lanes would lie across a varying count of
// lines.
bool traverse_norm(const step& work, norm_config& config) {
  const std::vector<view> views = views_of(work);
  const auto largest =
      static_cast<std::size_t>(std::ranges::max_element(views, {}, rough_elements) - views.begin());
  std::vector<std::size_t> kept;
  std::vector<std::size_t> reduced;
  for (const std::size_t axis : memory_order(views[largest])) {
    if (work.space[axis] == 1) continue;
    config.lanes_reduced = std::ranges::binary_search(work.reduced_axes, axis);
    (config.lanes_reduced ? reduced : kept).push_back(axis);
  }
  traversal& walk = config.walk;
  walk.rows = join_axes(views, kept, merging::exact);
  walk.depth = join_axes(views, reduced, merging::exact);
  walk.columns = take_columns(config.lanes_reduced ? walk.depth : walk.rows, work);
  if (!config.lanes_reduced) return !walk.column_count().varies();

  const auto has_no_blocks = [](const joint_axis& axis) {
    return std::ranges::all_of(axis, [](const view_axis& each) { return each.block == 0; });
  };
  const view_axis inner = walk.columns[largest];
  const bool has_groups = !walk.rows.empty() && !walk.depth.empty() && has_no_blocks(walk.columns) &&
                          has_no_blocks(walk.rows.back()) && inner.stride == 1 &&
                          walk.rows.back()[largest].stride == inner.size;
  if (!has_groups) return true;
  if (inner.size.varies() || walk.rows.back().front().size.varies()) return false;
  config.lanes_reduced = false;
  config.fold = inner.size;
  walk.columns = folded_axis(take_columns(walk.rows, work), walk.columns);
  return true;
}

std::int64_t power_of_two_within(std::int64_t wanted, std::int64_t least, std::int64_t most) {
  return static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::clamp(wanted, least, most))));
}

std::optional<norm_config> norm_config_of(const step& work, const device_caps& device) {
  // So many packs fill a line of the cache.
  constexpr std::int64_t widest = 8;
  norm_config config;
  config.group_size = group_size_up_to(device, 256);
  config.lanes = streaming_lanes(device, work);
  if (config.group_size < widest * config.lanes || !traverse_norm(work, config)) return std::nullopt;
  config.packs_per_row = divide_up(config.walk.column_count(), config.lanes);
  extent positions = config.depth();
  if (config.lanes_reduced) {
    config.width = widest;
    config.fold = widest * config.lanes;
    positions = divide_up(positions * config.packs_per_row, widest);
  } else {
    config.width = static_cast<int>(power_of_two_within(2 * config.packs_per_row - 1, 1, widest));
    config.strips = divide_up(config.packs_per_row, config.width);
  }
  const std::int64_t team = config.group_size / config.width;
  const std::int64_t enough_groups = device.processors() * 4;
  config.turns =
      derived(fmt::format("norm_turns_{}", enough_groups),
              {config.rows() * config.strips, divide_up(positions, team)}, [=](auto sizes) {
                return power_of_two_within(std::min(sizes[0] * sizes[1] / enough_groups, sizes[1]), 4, 32);
              });
  config.parts = derived("norm_parts", {divide_up(positions, team), config.turns},
                         [](auto sizes) { return (sizes[0] + sizes[1] - 1) / sizes[1]; });
  return config;
}

enum class norm_launch : std::uint8_t { measures, joins, applies };

named_launch write_norm_kernel(const step& work, const norm_config& config, norm_launch which,
                               const device_caps& device) {
  source_builder source(device, config.lanes, false, numbers::arguments);
  source.await_earlier_launches();
  source.define("MEASURES", which == norm_launch::measures);
  source.define("JOINS", which == norm_launch::joins);
  source.define("WIDTH", config.width);
  const extent lines = config.rows() * config.lines_per_row();
  source.argument("lines", lines);
  source.argument("lines_per_row", config.lines_per_row());
  source.argument("fold", config.fold);
  source.argument("strips", config.strips);
  source.argument("parts", config.parts);
  source.shared_buffer("workspace", {workspace_slot});
  if (which == norm_launch::joins) {
    const int most = config.group_size;
    const extent team = derived(fmt::format("norm_team_{}", most), {config.parts * config.fold},
                                [=](auto sizes) { return power_of_two_within(sizes[0] / 2, 1, most); });
    source.argument("joining_team", team);
    source.include("norm.cl");
    return source.finish("norm join", "normalise", divide_up(lines, most / team), most);
  }

  const extent groups = config.rows() * config.parts * config.strips;
  source.define("LANES_REDUCED", config.lanes_reduced);
  source.define("HAS_DEPTH", !config.walk.depth.empty());
  source.argument("turns", config.turns);
  source.argument("depth", config.depth());
  source.argument("columns", config.walk.column_count());
  source.argument("packs_per_row", config.packs_per_row);
  define_lanes_left(source, config.walk.column_count());
  step changed = work;
  if (which == norm_launch::applies) {
    changed.terms[static_cast<std::size_t>(stages_of(work)[1] - work.terms.data())].inputs = {
        centre_of(work).value()};
    // The cache holds what was measured last.
    changed.runs_backwards = !work.runs_backwards;
  }
  define_order(source, changed, groups);
  define_stages(source, changed);
  write_expression(source, changed, config.walk);
  source.include("norm.cl");
  return source.finish(which == norm_launch::measures ? "norm moments" : "norm", "normalise", groups,
                       config.group_size);
}

lowered_step lower_norm(const step& work, const device_caps& device) {
  constexpr std::int64_t moments_bytes = 16;
  const norm_config config = norm_config_of(work, device).value();
  const extent entries = config.lines_per_row() + config.parts * config.strips * config.width * config.lanes;
  lowered_step lowered{.launches = {},
                       .workspace_bytes = config.rows() * entries * moments_bytes,
                       .operations = operations_of(work)};
  for (const norm_launch which : {norm_launch::measures, norm_launch::joins, norm_launch::applies})
    lowered.launches.push_back(write_norm_kernel(work, config, which, device));
  return lowered;
}

// Whether the one launch of a team for each line is likely to be faster.
bool suits_teams(const norm_config& config) {
  const double length = rough_size(config.line_length());
  if (config.lanes_reduced) return length <= 32768;
  if (config.fold == 1) return length <= 2048;
  return config.fold % config.lanes == 0 && length <= 16384;
}

offer offer_norms(const step& work, const selector& choices) {
  const std::optional<norm_config> config =
      choices.device.is_cpu() ? std::nullopt : norm_config_of(work, choices.device);
  if (!config) return {};
  return {{{{{"launches", "3"}},
            lower_norm,
            suits_teams(*config) ? 1.0 : 0.0,
            fmt::format("moments of {} turns in {} parts", config->turns, config->parts)}}};
}

bool is_norm(const step& work) {
  return !work.reduced_axes.empty() && !work.has_doubles() && centre_of(work) &&
         is_surely_equal(work.result.elements.shape(), work.space);
}

}  // namespace

constexpr family norm_family{"norm", is_norm, offer_norms};

}  // namespace clinfer::kernels
