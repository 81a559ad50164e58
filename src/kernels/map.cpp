#include "core/utility.hpp"
#include "kernels/expression.hpp"
#include "kernels/lower.hpp"

namespace clinfer::kernels {

lowered_step lower_map(const step& work, const device_caps& device) {
  // Walks the result in the order of its memory, so that stores are whole vectors.
  traversal walk;
  walk.rows = join_axes(views_of(work), memory_order(work.result.elements));
  walk.columns = take_columns(walk.rows, work);

  source_builder source(device, streaming_lanes(device, work), device.is_cpu(), numbers::arguments);
  // A CPU's work-item finds its row once for many packs; a GPU wants as many work-items as it can get.
  const int span = device.is_cpu() ? 64 : 1;
  const int group_size = group_size_up_to(device, device.is_cpu() ? 8 : 256);
  const std::int64_t spans_per_row = divide_up(walk.column_count(), std::int64_t{span} * source.lanes());
  const std::int64_t items = count_of(walk.rows) * spans_per_row;

  source.define("SPAN", span);
  source.argument("items", items);
  source.argument("spans_per_row", spans_per_row);
  source.argument("columns", walk.column_count());
  define_lanes_left(source, walk.column_count());
  write_expression(source, work, walk);
  source.include("map.cl");
  return {.launches = {{"map", source.finish("map", divide_up(items, group_size), group_size)}},
          .operations = operations_of(work)};
}

}  // namespace clinfer::kernels
