#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/expression.hpp"
#include "kernels/families/families.hpp"

namespace clinfer::kernels {
namespace {

struct map_config {
  int span;  // The packs of one work-item.
  int group_size;
};

// In the order of the result's memory, so that stores are whole vectors.
traversal traverse_result(const step& work) {
  traversal walk;
  walk.rows = join_axes(views_of(work), memory_order(work.result.elements));
  // All lanes of a pack must be displaced alike.
  const bool has_columns =
      !work.displaced || walk.rows.empty() || walk.rows.back()[work.displaced->operand].stride == 0;
  walk.columns = has_columns ? take_columns(walk.rows, work) : joint_axis(work.operands.size() + 1);
  return walk;
}

// Each step has a range of the work-groups.
lowered_step lower_siblings(const step& work, const map_config& config, const device_caps& device) {
  const int lanes = streaming_lanes(device, work);
  source_builder source(device, lanes, device.is_cpu() && lanes > 1, numbers::arguments);
  source.await_earlier_launches();
  source.define("SPAN", config.span);
  lowered_step lowered;
  extent groups = 0;
  std::string list;
  for (int number = 0; const step* part : work.parts()) {
    const std::string prefix = fmt::format("part{}_", number++);
    const traversal walk = traverse_result(*part);
    const extent spans_per_row = divide_up(walk.column_count(), std::int64_t{config.span} * lanes);
    const extent items = count_of(walk.rows) * spans_per_row;
    groups += divide_up(items, config.group_size);
    source.argument(prefix + "end", groups);
    source.argument(prefix + "items", items);
    source.argument(prefix + "spans_per_row", spans_per_row);
    source.argument(prefix + "columns", walk.column_count());
    write_expression(source, *part, walk, {.prefix = prefix});
    list += fmt::format("RUN({}, {:d}) ", prefix, is_surely_multiple(walk.column_count(), lanes));
    lowered.operations += operations_of(*part);
  }
  source.define("EACH_PART(RUN)", list);
  source.include("maps.cl");
  lowered.launches = {
      source.finish(fmt::format("map of {}", work.parts().size()), "maps", groups, config.group_size)};
  return lowered;
}

lowered_step lower_by(const step& work, const map_config& config, const device_caps& device) {
  if (!work.siblings.empty()) return lower_siblings(work, config, device);
  const auto [span, group_size] = config;
  const traversal walk = traverse_result(work);

  const int lanes = streaming_lanes(device, work);
  source_builder source(device, lanes, device.is_cpu() && lanes > 1, numbers::arguments);
  const extent spans_per_row = divide_up(walk.column_count(), std::int64_t{span} * source.lanes());
  const extent items = count_of(walk.rows) * spans_per_row;
  const extent groups = divide_up(items, group_size);

  source.await_earlier_launches();
  define_order(source, work, groups);
  source.define("SPAN", span);
  source.argument("items", items);
  source.argument("spans_per_row", spans_per_row);
  source.argument("columns", walk.column_count());
  define_lanes_left(source, walk.column_count());
  write_expression(source, work, walk);
  source.include("map.cl");
  return {.launches = {source.finish("map", "map", groups, group_size)}, .operations = operations_of(work)};
}

std::vector<candidate> map_candidates(const device_caps& device) {
  std::vector<candidate> found;
  // A CPU's work-item finds its row once for many packs; a GPU wants as many work-items as it can get.
  for (const int span : device.is_cpu() ? std::vector{64, 16, 256} : std::vector{1}) {
    for (const int group_size : device.is_cpu() ? std::vector{8, 1, 64} : std::vector{256, 128, 512, 64}) {
      const map_config config{span, group_size_up_to(device, group_size)};
      found.push_back(
          {{{"span", std::to_string(span)}, {"group", std::to_string(config.group_size)}},
           [config](const step& work, const device_caps& caps) { return lower_by(work, config, caps); }});
    }
  }
  return found;
}

}  // namespace

constexpr family map_family{
    "map", [](const step& work) { return !work.anchor && work.reduced_axes.empty(); },
    [](const step& /*work*/, const selector& choices) { return offer{map_candidates(choices.device)}; }};

lowered_step lower_map(const step& work, const device_caps& device) {
  return map_candidates(device).front().lower(work, device);
}

}  // namespace clinfer::kernels
