// The primitives that join, cut and extend tensors, or read their shapes.
#include <algorithm>
#include <functional>

#include "core/checked.hpp"
#include "core/utility.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

host_tensor dimensions_of(const tensor& shape) {
  return host_tensor::from_integers(data_types::i64, {std::ssize(shape.sizes())}, shape.sizes());
}

// The elements along an axis at the places that a function of the new coordinate gives.
struct axis_map {
  std::int64_t axis;
  std::int64_t size;
  std::function<double(std::int64_t)> source;
};

value remapped(value data, const std::vector<axis_map>& maps) {
  if (maps.empty()) return data;
  take lookup;
  std::vector operands{data};
  for (const auto& [axis, size, source] : maps) {
    lookup.axes.push_back(axis);
    operands.push_back(data.graph().table(data_types::i64, line_shape(size, axis, data.rank()), source));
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
  tensor deep;
  permute to_space;
};

block_layout block_layout_of(block_order order, const tensor& outer, std::int64_t block_size,
                             const tensor& space) {
  const auto count = static_cast<std::int64_t>(space.rank());
  const tensor block = tensor::filled(space.rank(), block_size);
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

// The number of elements in a block.
std::int64_t block_volume(const tensor& shape, std::int64_t block_size) {
  require(shape.rank() > 2, "the input has shape {}, but needs batch, feature and at least one spatial axis",
          shape);
  require_at_least("block size", block_size, 1);
  return tensor::filled(shape.rank() - 2, block_size).count();
}

}  // namespace

// concatenation

value_type infer(const concatenation& operation, types inputs) {
  const tensor& first = inputs[0].shape;
  const std::size_t axis = resolve_axis(operation.axis, first.rank());
  tensor shape = first;
  for (const value_type& input : inputs.subspan(1)) {
    tensor expected = first;
    if (input.shape.rank() == first.rank()) expected[axis] = input.shape[axis];
    require(input.shape == expected, "the shapes {} and {} should differ only along axis {}", first,
            input.shape, axis);
    shape[axis] = checked_sum(shape[axis], input.shape[axis]);
  }
  return {common_type(inputs), shape};
}

host_tensor evaluate(const concatenation& operation, tensors inputs, const value_type& result) {
  const std::size_t axis = resolve_axis(operation.axis, result.shape.rank());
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
  const std::int64_t size = inputs[0].size(operation.axis);
  const std::int64_t parts = operation.sizes.empty() ? operation.parts : std::ssize(operation.sizes);
  require(0 <= operation.part && operation.part < parts, "there is no part {} among {}", operation.part,
          parts);
  if (operation.sizes.empty()) {
    const std::int64_t each = divide_up(size, std::clamp<std::int64_t>(size, 1, parts));
    return inputs[0].sliced(operation.axis, operation.part * each, each);
  }
  std::int64_t start = 0;
  std::int64_t total = 0;
  for (std::int64_t part = 0; part < parts; ++part) {
    require_at_least("size of a part", operation.sizes[part], 0);
    if (part == operation.part) start = total;
    total = checked_sum(total, operation.sizes[part]);
  }
  require(total == size, "the sizes {} add up to {}, but the axis has {}", list_text(operation.sizes), total,
          size);
  return inputs[0].sliced(operation.axis, start, operation.sizes[operation.part]);
}

// tile

void bind(tile& operation, tensors inputs) {
  bind_attributes(inputs, {{"repeats", &operation.repeats}});
}

value expand(const tile& operation, composer& /*graph*/, values inputs) {
  tensor shape = inputs[0].shape();
  require(operation.repeats.size() == shape.rank(),
          "the repeats are {}, but should be one for each of {} axes", list_text(operation.repeats),
          shape.rank());
  std::vector<axis_map> maps;
  for (const std::int64_t axis : axis_range(0, shape.rank())) {
    require_at_least("number of repeats", operation.repeats[axis], 0);
    const std::int64_t size = shape[axis];
    shape[axis] = checked_product(size, operation.repeats[axis]);
    if (size != 1 && size != shape[axis])
      maps.push_back({axis, shape[axis], [size](std::int64_t place) { return place % size; }});
  }
  return remapped(inputs[0], maps).then(broadcast{shape.sizes()});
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
  require(operation.pads.size() == 2 * axes.size(), "the pads are {}, but should be two for each of {} axes",
          list_text(operation.pads), axes.size());
  tensor shape = data.shape();
  std::vector<axis_map> maps;
  std::vector<value> masks;
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const auto axis = static_cast<std::int64_t>(axes[index]);
    const std::int64_t before = operation.pads[index];
    const std::int64_t after = operation.pads[axes.size() + index];
    const std::int64_t size = checked_sum(checked_sum(shape[axis], std::min<std::int64_t>(before, 0)),
                                          std::min<std::int64_t>(after, 0));
    require(size >= 0, "the pads {} and {} remove more than the {} elements of axis {}", before, after,
            shape[axis], axis);
    data = data.sliced(axis, std::max<std::int64_t>(-before, 0), size);
    const std::int64_t start = std::max<std::int64_t>(before, 0);
    shape[axis] = checked_sum(checked_sum(size, start), std::max<std::int64_t>(after, 0));
    if (shape[axis] == size) continue;
    maps.push_back({axis, shape[axis], [=, mode = operation.mode](std::int64_t place) {
                      return source_of(mode, place - start, size);
                    }});
    if (operation.mode != border_mode::constant) continue;
    masks.push_back(graph.table(data_types::boolean, line_shape(shape[axis], axis, rank),
                                [&](std::int64_t place) { return start <= place && place < start + size; }));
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
  const tensor shape = inputs[0].shape();
  const std::int64_t volume = block_volume(shape, operation.block_size);
  require(shape[1] % volume == 0, "a block of {} elements should divide the {} features", volume, shape[1]);
  const tensor outer{shape[0], shape[1] / volume};
  const tensor space = axes_between(shape, 2);
  const auto [deep, to_space] = block_layout_of(operation.order, outer, operation.block_size, space);
  return inputs[0].reshaped(deep).then(to_space).reshaped(joined({outer, space * operation.block_size}));
}

// space_to_depth

value expand(const space_to_depth& operation, composer& /*graph*/, values inputs) {
  const tensor shape = inputs[0].shape();
  const std::int64_t volume = block_volume(shape, operation.block_size);
  const tensor space = axes_between(shape, 2) / operation.block_size;
  require(space * operation.block_size == axes_between(shape, 2),
          "the block size {} should divide the spatial axes of {}", operation.block_size, shape);
  const auto [deep, to_space] =
      block_layout_of(operation.order, axes_between(shape, 0, 2), operation.block_size, space);
  tensor shallow = deep;
  permute to_depth = to_space;
  for (const std::int64_t axis : axis_range(0, deep.rank())) {
    shallow[axis] = deep[to_space.order[axis]];
    to_depth.order[to_space.order[axis]] = axis;
  }
  return inputs[0].reshaped(shallow).then(to_depth).reshaped(
      joined({{shape[0], checked_product(shape[1], volume)}, space}));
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
  return where(operation.upper ? diagonals >= operation.diagonal : diagonals <= operation.diagonal, data, 0);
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
  return dimensions_of(inputs[0].shape).description();
}

host_tensor evaluate(const shape_of& /*operation*/, tensors inputs, const value_type& /*result*/) {
  return dimensions_of(inputs[0].shape());
}

value expand(const shape_of& /*operation*/, composer& graph, values inputs) {
  return graph.constant(dimensions_of(inputs[0].shape()));
}

}  // namespace clinfer::ops::rules
