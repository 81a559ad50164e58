// The primitives that read and write at indices.
#include <algorithm>

#include "ops/functions.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

// The indices as places from the start of an axis.
std::vector<std::int64_t> resolve_indices(const host_tensor& indices, std::int64_t size, bool wraps = true) {
  const std::int64_t lowest = wraps ? -size : 0;
  std::vector<std::int64_t> places = indices.integers();
  for (std::int64_t& place : places) {
    if (place < lowest || place >= size) throw invalid_input(index_out_of_range(place, size, lowest));
    if (place < 0) place += size;
  }
  return places;
}

void check_known_indices(value indices, extent size, bool wraps = true) {
  const std::optional<host_tensor> known = indices.known();
  if (!known || known->count() == 0) return;
  const auto [lowest, highest] = std::ranges::minmax(known->integers());
  if (highest >= size || lowest < (wraps ? -size : extent(0))) resolve_indices(*known, size, wraps);
}

void require_something_to_index(const extents& data, std::size_t axis, const extents& indices) {
  require(data[axis] != 0 || indices.count() == 0, "every index is out of range: axis {} of {} is empty",
          axis, data);
}

// For indices that name one element each.
void require_within(const extents& indices, const extents& data, std::size_t indexed_axis) {
  require_rank("indices", indices, data.rank());
  for (std::size_t axis = 0; axis < data.rank(); ++axis) {
    require(axis == indexed_axis || indices[axis] <= data[axis],
            "the indices {} reach beyond the data {} along axis {}", indices, data, axis);
  }
}

// How many axes of the data, from `first` on, the last axis of the indices names.
std::size_t indexed_axes(value indices, const extents& data, std::size_t first) {
  require_index_type("indices", indices.type());
  require(indices.rank() > first && data.rank() > first,
          "the data {} and the indices {} should each have more than {} axes", data, indices.shape(), first);
  const auto count = static_cast<std::size_t>(indices.size(-1));
  require(count <= data.rank() - first, "the indices {} name {} axes, but the data {} has {} to index",
          indices.shape(), count, data, data.rank() - first);
  return count;
}

eltwise_mode step_of(scatter_mode mode) {
  switch (mode) {
    case scatter_mode::assign: return eltwise_mode::right;
    case scatter_mode::sum: return eltwise_mode::sum;
    case scatter_mode::product: return eltwise_mode::prod;
    case scatter_mode::max: return eltwise_mode::max;
    case scatter_mode::min: return eltwise_mode::min;
  }
  fail("there is no scatter mode with the number {}", static_cast<int>(mode));
}

// The row-major place in the data of each update.
std::vector<std::int64_t> scatter_targets(const host_tensor& indices, const tensor& data,
                                          std::size_t indexed_axis) {
  std::vector<std::int64_t> targets = resolve_indices(indices, data[indexed_axis]);
  for (std::int64_t update = 0; update < indices.count(); ++update) {
    std::int64_t place = 0;
    std::int64_t rest = update;
    std::int64_t pitch = 1;
    for (std::size_t axis = data.rank(); axis-- > 0;) {
      place += pitch * (axis == indexed_axis ? targets[update] : rest % indices.shape()[axis]);
      rest /= indices.shape()[axis];
      pitch *= data[axis];
    }
    targets[update] = place;
  }
  return targets;
}

}  // namespace

// take

value_type infer(const take& operation, types inputs) {
  const types indices = inputs.subspan(1);
  require(indices.size() == operation.axes.size(), "take has {} axes, but {} index tensors",
          operation.axes.size(), indices.size());
  for (const value_type& each : indices) require_index_type("indices", each.type);
  const extents& data = inputs[0].shape;
  const std::vector<std::size_t> axes = resolve_axes(operation.axes, data.rank());
  extents others = data;
  for (const std::size_t axis : axes) others[axis] = 1;
  const extents shape = broadcast_shape(others, broadcast_shape(indices));
  for (const std::size_t axis : axes) require_something_to_index(data, axis, shape);
  return {inputs[0].type, shape};
}

host_tensor evaluate(const take& operation, tensors inputs, const value_type& result) {
  const tensor& shape = inputs[0].shape();
  const std::vector<std::size_t> axes = resolve_axes(operation.axes, shape.rank());
  std::vector<std::int64_t> sources(result.shape.count());
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    const auto listed = static_cast<std::size_t>(std::ranges::find(axes, axis) - axes.begin());
    const std::vector<std::int64_t> coordinates =
        listed < axes.size()
            ? resolve_indices(stretched(inputs[1 + listed], result.shape), shape[axis], operation.wraps)
            : broadcast_sources(line_shape(shape[axis], axis, shape.rank()), result.shape);
    for (std::size_t place = 0; place < sources.size(); ++place)
      sources[place] = sources[place] * shape[axis] + coordinates[place];
  }
  host_tensor output(result.type, result.shape);
  for (std::int64_t place = 0; place < output.count(); ++place)
    copy_elements(inputs[0], sources[place], 1, output, place);
  return output;
}

std::optional<value> expand(const take& operation, composer& graph, values inputs) {
  take core{.wraps = operation.wraps};
  for (const std::int64_t axis : operation.axes) {
    core.axes.push_back(core_axis(axis, inputs[0].rank()));
    check_known_indices(inputs[core.axes.size()], inputs[0].size(axis), operation.wraps);
  }
  if (operation == core) return std::nullopt;
  return graph.add(core, {inputs.begin(), inputs.end()});
}

// gather

value_type infer(const gather& operation, types inputs) {
  const extents& data = inputs[0].shape;
  const extents& indices = inputs[1].shape;
  require_index_type("indices", inputs[1].type);
  const std::size_t axis = resolve_axis(operation.axis, data.rank());
  require_something_to_index(data, axis, indices);
  return {inputs[0].type, joined({axes_between(data, 0, axis), indices, axes_between(data, axis + 1)})};
}

host_tensor evaluate(const gather& operation, tensors inputs, const value_type& result) {
  const tensor& shape = inputs[0].shape();
  const std::size_t axis = resolve_axis(operation.axis, shape.rank());
  const std::int64_t rows = axes_between(shape, 0, axis).count();
  const std::int64_t width = axes_between(shape, axis + 1).count();
  const std::vector<std::int64_t> places = resolve_indices(inputs[1], shape[axis]);
  host_tensor output(result.type, result.shape);
  std::int64_t next = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (const std::int64_t place : places) {
      copy_elements(inputs[0], (row * shape[axis] + place) * width, width, output, next);
      next += width;
    }
  }
  return output;
}

value expand(const gather& operation, composer& graph, values inputs) {
  const extents shape = inputs[0].shape();
  const extents result = infer(operation, descriptions(inputs)).shape;
  const std::size_t axis = resolve_axis(operation.axis, shape.rank());
  if (const std::optional<host_tensor> indices = inputs[1].known(); indices && indices->count() == 1) {
    check_known_indices(inputs[1], shape[axis]);
    const extent place = indices->integer(0);
    return inputs[0].sliced(operation.axis, place < 0 ? place + shape[axis] : place).reshaped(result);
  }
  // The indexed axis meets the last of the indices' axes, so a table of rows needs no reshaping.
  const std::size_t added = axis == 0 ? 0 : std::max<std::size_t>(inputs[1].rank(), 1) - 1;
  const value data =
      inputs[0].reshaped(joined({axes_between(shape, 0, axis), ones(added), axes_between(shape, axis)}));
  const value indices = inputs[1].reshaped(joined({inputs[1].shape(), ones(shape.rank() - 1 - axis)}));
  return graph.add(take{{static_cast<std::int64_t>(axis + added)}}, {data, indices}).reshaped(result);
}

// gather_elements

value expand(const gather_elements& operation, composer& graph, values inputs) {
  const extents shape = inputs[0].shape();
  const std::size_t axis = resolve_axis(operation.axis, shape.rank());
  extents reach = inputs[1].shape();
  require_within(reach, shape, axis);
  reach[axis] = shape[axis];
  value data = inputs[0];
  for (const std::int64_t each : axis_range(0, shape.rank())) data = data.sliced(each, 0, reach[each]);
  return graph.add(take{{operation.axis}}, {data, inputs[1]});
}

// gather_nd

value expand(const gather_nd& operation, composer& graph, values inputs) {
  require_at_least("number of batch axes", operation.batch_axes, 0);
  const auto first = static_cast<std::size_t>(operation.batch_axes);
  const extents shape = inputs[0].shape();
  const std::size_t count = indexed_axes(inputs[1], shape, first);
  const extents batches = axes_between(shape, 0, first);
  require_shape("indices' batch", axes_between(inputs[1].shape(), 0, first), batches);
  const extents places = axes_between(inputs[1].shape(), first, inputs[1].rank() - 1);
  const extents rest = axes_between(shape, first + count);
  const extents result = joined({batches, places, rest});

  // The indexed axes and those of the places share one stretch of axes.
  const std::size_t shared = std::max(count, places.rank());
  std::vector operands{
      inputs[0].reshaped(joined({batches, ones(shared - count), axes_between(shape, first)}))};
  if (count == 0) return operands[0].stretched(result);
  const extents aligned = joined({batches, ones(shared - places.rank()), places, ones(rest.rank())});
  for (const std::int64_t index : axis_range(0, count))
    operands.push_back(inputs[1].sliced(-1, index).reshaped(aligned));
  return graph.add(take{axis_range(first + shared - count, first + shared)}, operands).reshaped(result);
}

// embedding

value expand(const embedding& /*operation*/, composer& graph, values inputs) {
  require_rank("table", inputs[1].shape(), 2);
  const value rows = graph.add(gather{}, {inputs[1], inputs[0]});
  if (inputs.size() == 2) return rows;
  require_vector("bias", inputs[2].shape(), inputs[1].size(1));
  return (rows + inputs[2]).to(rows.type());
}

// non_zero

value_type infer(const non_zero& /*operation*/, types inputs) {
  return {data_types::i64, {inputs[0].shape.count() + 1}};
}

host_tensor evaluate(const non_zero& /*operation*/, tensors inputs, const value_type& result) {
  std::vector<std::int64_t> places;
  for (std::int64_t place = 0; place < inputs[0].count(); ++place) {
    if (inputs[0].real(place) != 0) places.push_back(place);
  }
  const std::int64_t count = std::ssize(places);
  places.resize(static_cast<std::size_t>(inputs[0].count()), -1);
  places.push_back(count);
  return host_tensor::from_integers(result.type, result.shape, places);
}

std::optional<value> expand(const non_zero& operation, composer& graph, values inputs) {
  const value data = inputs[0];
  if (data.shape().count() == 0) return graph.filled({data_types::i64, {1}}, 0);
  if (data.rank() == 1 && data.type() == data_types::boolean) return std::nullopt;
  return data.to(data_types::boolean).reshaped({data.shape().count()}).then(operation);
}

// scatter

value_type infer(const scatter& operation, types inputs) {
  step_of(operation.mode);
  common_type(std::vector{inputs[0], inputs[2]});
  require_index_type("indices", inputs[1].type);
  const std::size_t axis = resolve_axis(operation.axis, inputs[0].shape.rank());
  require_within(inputs[1].shape, inputs[0].shape, axis);
  require_something_to_index(inputs[0].shape, axis, inputs[1].shape);
  require_shape("updates", inputs[2].shape, inputs[1].shape);
  return inputs[0];
}

host_tensor evaluate(const scatter& operation, tensors inputs, const value_type& result) {
  const data_types type = result.type;
  const tensor shape = result.shape;
  const std::vector<std::int64_t> targets =
      scatter_targets(inputs[1], shape, resolve_axis(operation.axis, shape.rank()));
  const function_row& step = row_of(step_of(operation.mode));
  const host_tensor updates = inputs[2].converted(type);
  if (computes_as_real(type)) {
    std::vector<double> numbers = inputs[0].reals();
    for (std::int64_t index = 0; index < updates.count(); ++index) {
      numbers[targets[index]] = step.on_reals(numbers[targets[index]], updates.real(index), 0);
    }
    return host_tensor::from_reals(type, shape, numbers);
  }
  host_tensor output = inputs[0].clone();
  for (std::int64_t index = 0; index < updates.count(); ++index) {
    output.set_integer(targets[index],
                       step.on_integers(output.integer(targets[index]), updates.integer(index)));
  }
  return output;
}

std::optional<value> expand(const scatter& operation, composer& graph, values inputs) {
  const value data = inputs[0];
  if (inputs[1].shape().count() == 0) return data;
  check_known_indices(inputs[1], data.size(operation.axis));
  scatter core{core_axis(operation.axis, data.rank()), operation.mode};
  data_types type = data.type();
  if (type == data_types::boolean && core.mode != scatter_mode::assign) {
    type = data_types::u8;
    core.mode = core.mode == scatter_mode::sum || core.mode == scatter_mode::max ? scatter_mode::max
                                                                                 : scatter_mode::min;
  }
  if (operation == core && inputs[2].type() == type) return std::nullopt;
  return graph.add(core, {data.to(type), inputs[1], inputs[2].to(type)}).to(data.type());
}

// scatter_nd

// The data becomes a matrix with a row for each slice.
value expand(const scatter_nd& operation, composer& graph, values inputs) {
  const extents shape = inputs[0].shape();
  const std::size_t count = indexed_axes(inputs[1], shape, 0);
  const extents places = axes_between(inputs[1].shape(), 0, inputs[1].rank() - 1);
  const extents rest = axes_between(shape, count);
  require_shape("updates", inputs[2].shape(), joined({places, rest}));

  const extent rows = axes_between(shape, 0, count).count();
  const value indices = inputs[1].reshaped({places.count(), inputs[1].size(-1)});
  value row = graph.scalar(data_types::i64, 0);
  for (const std::int64_t axis : axis_range(0, count)) {
    const value index = indices.sliced(1, axis).to(data_types::i64);
    // An index beyond its own axis must not land in another row.
    row = count == 1 ? index
                     : row * shape[axis] +
                           graph.add(gather{}, {graph.counting(data_types::i64, {shape[axis]}), index});
  }
  const extents updates{places.count(), rest.count()};
  const value targets = row.stretched(updates);
  return graph
      .add(scatter{0, operation.mode},
           {inputs[0].reshaped({rows, rest.count()}), targets, inputs[2].reshaped(updates)})
      .reshaped(shape);
}

}  // namespace clinfer::ops::rules
