// The primitives that join, cut and extend tensors, or read their shapes.
#include <algorithm>
#include <functional>

#include "core/deferred.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

// Along an axis, the place in the data of each new coordinate.
struct axis_map {
  std::int64_t axis;
  value sources;
};

value remapped(value data, const std::vector<axis_map>& maps) {
  if (maps.empty()) return data;
  take lookup;
  std::vector operands{data};
  for (const auto& [axis, sources] : maps) {
    lookup.axes.push_back(axis);
    operands.push_back(sources);
  }
  return data.graph().add(lookup, operands);
}

// The element that shows at a place, which may lie beyond either end of an axis.
std::int64_t source_of(border_mode mode, std::int64_t place, std::int64_t size) {
  const auto within = [&](std::int64_t period) { return (place % period + period) % period; };
  switch (mode) {
    case border_mode::wrap: return within(size);
    case border_mode::mirror: return std::min(within(2 * size), 2 * size - 1 - within(2 * size));
    case border_mode::mirror_101:
      return size == 1 ? 0 : std::min(within(2 * size - 2), 2 * size - 2 - within(2 * size - 2));
    default: return std::clamp<std::int64_t>(place, 0, size - 1);
  }
}

// A tensor (b, block places and features, space...) with each factor of its long axis apart, and the order
// that puts the place in a block after its spatial axis.
struct block_layout {
  extents deep;
  permute to_space;
};

block_layout block_layout_of(block_order order, const extents& outer, std::int64_t block_size,
                             const extents& space) {
  const auto count = static_cast<std::int64_t>(space.rank());
  const extents block = extents::filled(space.rank(), block_size);
  const bool features_lead = order == block_order::features_first;
  block_layout result{
      .deep = features_lead ? joined({outer, block, space}) : joined({{outer[0]}, block, {outer[1]}, space}),
      .to_space = {{0, features_lead ? 1 : count + 1}}};
  for (std::int64_t axis = 0; axis < count; ++axis) {
    result.to_space.order.insert(result.to_space.order.end(),
                                 {count + 2 + axis, (features_lead ? 2 : 1) + axis});
  }
  return result;
}

extents scaled_shape(extents shape, std::int64_t factor, std::int64_t divisor) {
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) shape[axis] = shape[axis] * factor / divisor;
  return shape;
}

// The number of elements in a block.
std::int64_t block_volume(const extents& shape, std::int64_t block_size) {
  require(shape.rank() > 2, "the input has shape {}, but needs batch, feature and at least one spatial axis",
          shape);
  require_at_least("block size", block_size, 1);
  return extents::filled(shape.rank() - 2, block_size).count();
}

}  // namespace

// concatenation

value_type infer(const concatenation& operation, types inputs) {
  const extents& first = inputs[0].shape;
  const std::size_t axis = resolve_axis(operation.axis, first.rank());
  extents shape = first;
  for (const value_type& input : inputs.subspan(1)) {
    extents expected = first;
    if (input.shape.rank() == first.rank()) expected[axis] = input.shape[axis];
    require(input.shape == expected, "the shapes {} and {} should differ only along axis {}", first,
            input.shape, axis);
    shape[axis] += input.shape[axis];
  }
  return {common_type(inputs), shape};
}

host_tensor evaluate(const concatenation& operation, tensors inputs, const value_type& result) {
  const std::size_t axis = resolve_axis(operation.axis, result.shape.rank());
  const auto has_rank = [&](const host_tensor& input) { return input.shape().rank() == result.shape.rank(); };
  if (std::ranges::any_of(inputs, &host_tensor::is_deferred) && std::ranges::all_of(inputs, has_rank))
    return deferred_concatenation(inputs, axis, result);
  const std::int64_t rows = axes_between(result.shape, 0, axis).count();
  host_tensor output(result.type, result.shape);
  const std::int64_t pitch = output.count() / rows;
  std::int64_t start = 0;
  for (const host_tensor& input : inputs) {
    const host_tensor part = input.converted(result.type);
    const std::int64_t width = part.count() / rows;
    for (std::int64_t row = 0; row < rows; ++row)
      copy_elements(part, row * width, width, output, row * pitch + start);
    start += width;
  }
  return output;
}

std::optional<value> expand(const concatenation& operation, composer& graph, values inputs) {
  const value_type result = infer(operation, descriptions(inputs));
  const concatenation core{static_cast<std::int64_t>(resolve_axis(operation.axis, result.shape.rank()))};
  std::vector<value> parts;
  for (const value input : inputs) {
    if (input.shape().count() != 0) parts.push_back(input.to(result.type));
  }
  if (parts.size() == 1) return parts[0];
  if (operation == core && std::ranges::equal(parts, inputs)) return std::nullopt;
  return graph.add(core, parts);
}

// split

void bind(split& operation, tensors inputs) {
  bind_attributes(inputs, {{"sizes", &operation.sizes}});
}

value expand(const split& operation, composer& /*graph*/, values inputs) {
  const extent size = inputs[0].size(operation.axis);
  const std::vector<extent> sizes = sizes_at(descriptions(inputs), 1, operation.sizes);
  const std::int64_t parts = sizes.empty() ? operation.parts : std::ssize(sizes);
  require(0 <= operation.part && operation.part < parts, "there is no part {} among {}", operation.part,
          parts);
  if (sizes.empty()) {
    const extent each = divide_up(size, std::clamp<extent>(size, 1, parts));
    return inputs[0].sliced(operation.axis, operation.part * each, each);
  }
  extent start = 0;
  extent total = 0;
  for (std::int64_t part = 0; part < parts; ++part) {
    require_at_least("size of a part", sizes[part], 0);
    if (part == operation.part) start = total;
    total += sizes[part];
  }
  require(total == size, "the sizes {} add up to {}, but the axis has {}", list_text(sizes), total, size);
  return inputs[0].sliced(operation.axis, start, sizes[operation.part]);
}

// tile

void bind(tile& operation, tensors inputs) {
  bind_attributes(inputs, {{"repeats", &operation.repeats}});
}

value expand(const tile& operation, composer& graph, values inputs) {
  extents shape = inputs[0].shape();
  const std::vector<extent> repeats = sizes_at(descriptions(inputs), 1, operation.repeats);
  require(repeats.size() == shape.rank(), "the repeats are {}, but should be one for each of {} axes",
          list_text(repeats), shape.rank());
  std::vector<axis_map> maps;
  for (const std::int64_t axis : axis_range(0, shape.rank())) {
    require_at_least("number of repeats", repeats[axis], 0);
    const extent size = shape[axis];
    shape[axis] *= repeats[axis];
    if (size == 1 || size == shape[axis]) continue;
    maps.push_back({axis, graph.table(data_types::i64, line_shape(shape[axis], axis, shape.rank()), {size},
                                      [](auto sizes, std::int64_t place) { return place % sizes[0]; })});
  }
  return remapped(inputs[0], maps).stretched(shape);
}

// border

void bind(border& operation, tensors inputs) {
  bind_attributes(inputs,
                  {{"pads", &operation.pads}, {"value", &operation.value}, {"axes", &operation.axes}});
}

value expand(const border& operation, composer& graph, values inputs) {
  value data = inputs[0];
  const std::size_t rank = data.rank();
  const std::vector<std::size_t> axes =
      resolve_axes(operation.axes.empty() ? axis_range(0, rank) : operation.axes, rank);
  const std::vector<extent> pads = sizes_at(descriptions(inputs), 1, operation.pads);
  require(pads.size() == 2 * axes.size(), "the pads are {}, but should be two for each of {} axes",
          list_text(pads), axes.size());
  extents shape = data.shape();
  std::vector<axis_map> maps;
  std::vector<value> masks;
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const auto axis = static_cast<std::int64_t>(axes[index]);
    const extent before = pads[index];
    const extent after = pads[axes.size() + index];
    const extent size = shape[axis] + (before < 0 ? before : extent(0)) + (after < 0 ? after : extent(0));
    require(size >= 0, "the pads {} and {} remove more than the {} elements of axis {}", before, after,
            shape[axis], axis);
    data = data.sliced(axis, before < 0 ? -before : extent(0), size);
    const extent start = std::max<extent>(before, 0);
    shape[axis] = size + start + std::max<extent>(after, 0);
    if (is_surely_equal(shape[axis], size) || size == 0) continue;
    // This starts a relative shift, which passes can see through a concatenation but not through a table.
    if (operation.mode == border_mode::constant && axes[index] + 1 == rank && maps.empty() && rank > 2 &&
        is_surely_equal(before, 1) && is_surely_equal(after, 0) && index + 1 == axes.size() &&
        data.shape().count() != 0) {
      extents column = shape;
      column[axis] = 1;
      return graph.add(concatenation{axis}, {graph.filled({data.type(), column}, operation.value), data});
    }
    const extents line = line_shape(shape[axis], axis, rank);
    maps.push_back({axis, graph.table(data_types::i64, line, {start, size},
                                      [mode = operation.mode](auto sizes, std::int64_t place) {
                                        return source_of(mode, place - sizes[0], sizes[1]);
                                      })});
    if (operation.mode != border_mode::constant) continue;
    masks.push_back(
        graph.table(data_types::boolean, line, {start, start + size},
                    [](auto ends, std::int64_t place) { return ends[0] <= place && place < ends[1]; }));
  }
  if (data.shape().count() == 0) {
    require(operation.mode == border_mode::constant || shape.count() == 0,
            "there are no elements to make a border from");
    return graph.filled({data.type(), shape}, operation.value);
  }
  data = remapped(data, maps);
  for (const value is_inside : masks) data = where(is_inside, data, operation.value);
  return data;
}

// depth_to_space

value expand(const depth_to_space& operation, composer& /*graph*/, values inputs) {
  const extents shape = inputs[0].shape();
  const std::int64_t volume = block_volume(shape, operation.block_size);
  require(shape[1] % volume == 0, "a block of {} elements should divide the {} features", volume, shape[1]);
  const extents outer{shape[0], shape[1] / volume};
  const extents space = axes_between(shape, 2);
  const auto [deep, to_space] = block_layout_of(operation.order, outer, operation.block_size, space);
  return inputs[0].reshaped(deep).then(to_space).reshaped(
      joined({outer, scaled_shape(space, operation.block_size, 1)}));
}

// space_to_depth

value expand(const space_to_depth& operation, composer& /*graph*/, values inputs) {
  const extents shape = inputs[0].shape();
  const std::int64_t volume = block_volume(shape, operation.block_size);
  const extents space = scaled_shape(axes_between(shape, 2), 1, operation.block_size);
  require(scaled_shape(space, operation.block_size, 1) == axes_between(shape, 2),
          "the block size {} should divide the spatial axes of {}", operation.block_size, shape);
  const auto [deep, to_space] =
      block_layout_of(operation.order, axes_between(shape, 0, 2), operation.block_size, space);
  extents shallow = deep;
  permute to_depth = to_space;
  for (const std::int64_t axis : axis_range(0, deep.rank())) {
    shallow[axis] = deep[to_space.order[axis]];
    to_depth.order[to_space.order[axis]] = axis;
  }
  return inputs[0].reshaped(shallow).then(to_depth).reshaped(joined({{shape[0], shape[1] * volume}, space}));
}

// triangle

void bind(triangle& operation, tensors inputs) {
  bind_attributes(inputs, {{"diagonal", &operation.diagonal}});
}

value expand(const triangle& operation, composer& graph, values inputs) {
  const value data = inputs[0];
  require(data.rank() > 1, "the input has shape {}, but needs at least 2 axes", data.shape());
  const value rows = graph.counting(data_types::i32, {data.size(-2), 1});
  const value diagonals = graph.counting(data_types::i32, {data.size(-1)}) - rows;
  const extent last = size_at(descriptions(inputs), 1, operation.diagonal);
  return where(operation.upper ? diagonals >= last : diagonals <= last, data, 0);
}

// branch

void bind(branch& operation, tensors inputs) {
  double condition = operation.condition ? 1 : 0;
  bind_attributes(inputs, {{"condition", &condition}});
  operation.condition = condition != 0;
}

value expand(const branch& operation, composer& /*graph*/, values inputs) {
  return inputs[operation.condition ? 0 : 1];
}

// shape_of

value_type infer(const shape_of& /*operation*/, types inputs) {
  return {data_types::i64, {inputs[0].shape.rank()}};
}

host_tensor evaluate(const shape_of& /*operation*/, tensors inputs, const value_type& result) {
  return host_tensor::from_integers(result.type, result.shape, inputs[0].shape().sizes());
}

value expand(const shape_of& /*operation*/, composer& graph, values inputs) {
  return graph.sizes(inputs[0].shape());
}

}  // namespace clinfer::ops::rules
