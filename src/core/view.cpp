#include "core/view.hpp"

#include <algorithm>
#include <cstdint>

#include "core/checked.hpp"
#include "core/errors.hpp"

namespace clinfer {
namespace {

// Moves whole blocks of phase into the offset, and drops the blocks that make no difference.
view normalised(view result) {
  for (view_axis& axis : result.axes) {
    if (axis.block == 0) continue;
    result.offset += axis.phase / axis.block * axis.block_stride;
    axis.phase %= axis.block;
    if (axis.size == 0 || axis.phase + axis.size <= axis.block ||
        axis.block_stride == axis.block * axis.stride) {
      result.offset += axis.phase * axis.stride;
      axis = {.size = axis.size, .stride = axis.stride};
    }
  }
  return result;
}

// The steps that an axis takes outside the blocks.
extent outer_size(const view_axis& axis) {
  if (axis.block == 0) return axis.size;
  return axis.size == 0 ? extent(0) : (axis.size - 1) / axis.block + 1;
}

// Takes `size` coordinates off the fast end of `remaining`, which has no axes of size 1, as one axis.
std::optional<view_axis> take_innermost(std::vector<view_axis>& remaining, extent size) {
  view_axis run = remaining.back();
  remaining.pop_back();
  if (run.size == size) return run;
  if (run.block != 0) return std::nullopt;

  while (run.size % size != 0) {
    const view_axis& outer = remaining.back();
    if (outer.block != 0 || outer.stride != run.size * run.stride) return std::nullopt;
    run.size *= outer.size;
    remaining.pop_back();
  }
  if (run.size > size) remaining.push_back({.size = run.size / size, .stride = run.stride * size});
  return view_axis{.size = size, .stride = run.stride};
}

extents with_margins(extents shape, const padding& margins) {
  for (std::size_t axis = 0; margins && axis < shape.rank(); ++axis)
    shape[axis] += margins.lower_size()[axis] + margins.upper_size()[axis];
  return shape;
}

}  // namespace

extents view::shape() const {
  extents result = extents::filled(axes.size(), 0);
  for (std::size_t axis = 0; axis < axes.size(); ++axis) result[axis] = axes[axis].size;
  return result;
}

std::vector<view_axis> dense_axes(const extents& shape, const arrangement& order) {
  require<internal_error>(order.order.size() == shape.rank(),
                          "an order of {} axes cannot arrange the shape {}", order.order.size(), shape);
  std::vector<view_axis> axes(shape.rank());
  extent stride = 1;
  for (auto block = order.blocks.rbegin(); block != order.blocks.rend(); ++block) {
    axes.at(block->axis) = {.stride = stride, .block = block->size};
    stride *= block->size;
  }
  for (auto index = order.order.rbegin(); index != order.order.rend(); ++index) {
    view_axis& axis = axes.at(*index);
    axis.size = shape[*index];
    (axis.block == 0 ? axis.stride : axis.block_stride) = stride;
    // An empty axis counts as 1, so that the strides still show the order.
    const extent steps = std::max<extent>(outer_size(axis), 1);
    require(stride.example() <= INT64_MAX / steps.example(), "the size of the shape {} overflows 64 bits",
            shape);
    stride *= steps;
  }
  return axes;
}

view dense_view(const extents& shape, const arrangement& order) {
  return normalised({.offset = 0, .axes = dense_axes(shape, order)});
}

extent dense_size(const extents& shape, const arrangement& order) {
  const std::vector<view_axis> axes = dense_axes(shape, order);
  if (shape.count() == 0) return 0;
  extent size = 1;
  for (const view_axis& axis : axes) size *= outer_size(axis) * std::max<std::int64_t>(axis.block, 1);
  return size;
}

view view_of(const layout& description) {
  return view_of(description.size, description.format, description.data_padding);
}

extent buffer_size(const extents& shape, format order, const padding& margins) {
  return dense_size(with_margins(shape, margins), arrangement_of(order, shape.rank()));
}

view view_of(const extents& shape, format order, const padding& margins) {
  view result{.offset = 0,
              .axes = dense_axes(with_margins(shape, margins), arrangement_of(order, shape.rank()))};
  for (std::size_t index = 0; index < shape.rank(); ++index) {
    const std::int64_t margin = margins ? margins.lower_size()[index] : 0;
    view_axis& axis = result.axes[index];
    axis.size = shape[index];
    if (axis.block == 0) {
      result.offset += margin * axis.stride;
    } else {
      axis.phase = margin;
    }
  }
  return normalised(std::move(result));
}

extent distinct_elements(const view& elements) {
  extent count = 1;
  for (const view_axis& axis : elements.axes) count *= axis.stride == 0 ? extent(1) : axis.size;
  return count;
}

double rough_elements(const view& elements) {
  double count = 1;
  for (const view_axis& axis : elements.axes) count *= axis.stride == 0 ? 1 : rough_size(axis.size);
  return count;
}

bool varies(const view& elements) {
  return std::ranges::any_of(elements.axes, [](const view_axis& axis) {
    return axis.size.varies() || axis.stride.varies() || axis.block_stride.varies();
  });
}

view at_example(view elements) {
  elements.offset = elements.offset.example();
  for (view_axis& axis : elements.axes) {
    for (extent* number : {&axis.size, &axis.stride, &axis.block_stride}) *number = number->example();
  }
  return elements;
}

bool same_elements(const view& left, const view& right) {
  const auto same_axis = [](const view_axis& one, const view_axis& other) {
    return one.size == 1 || one == other;
  };
  return left.offset == right.offset && std::ranges::equal(left.axes, right.axes, same_axis);
}

view permuted(const view& source, std::span<const std::size_t> order) {
  require<internal_error>(std::ranges::is_permutation(order, row_major(source.axes.size()).order),
                          "an order of {} axes is no permutation of the shape {}", order.size(),
                          source.shape());
  view result{.offset = source.offset, .axes = {}};
  for (const std::size_t axis : order) result.axes.push_back(source.axes[axis]);
  return normalised(std::move(result));
}

view broadcast_to(const view& source, const extents& shape) {
  require<internal_error>(source.axes.size() <= shape.rank(), "cannot broadcast {} to {}", source.shape(),
                          shape);
  view result = normalised(source);
  result.axes.insert(result.axes.begin(), shape.rank() - source.axes.size(), view_axis{});
  for (std::size_t index = 0; index < shape.rank(); ++index) {
    view_axis& axis = result.axes[index];
    if (axis.size == shape[index]) continue;
    require<internal_error>(axis.size == 1, "cannot broadcast {} to {}", source.shape(), shape);
    axis = {.size = shape[index], .stride = 0};
  }
  return result;
}

std::optional<view> cropped(const view& source, std::size_t axis, extent start, extent count,
                            std::int64_t step) {
  require<internal_error>(axis < source.axes.size() && count >= 0, "cannot keep {} of axis {} of {}", count,
                          axis, source.shape());
  view result = source;
  view_axis& kept = result.axes[axis];
  if (count == 0) {
    kept.size = 0;
    return normalised(std::move(result));
  }
  if (step != 1 && count == 1) step = 1;
  const extent last = start + (count - 1) * step;
  require<internal_error>((step > 0 ? start : last) >= 0 && (step > 0 ? last : start) < kept.size,
                          "the coordinates {} to {} leave axis {} of {}", start, last, axis, source.shape());

  if (kept.block != 0 && step == 1) {
    kept.size = count;
    kept.phase += start;
  } else if (kept.block == 0 || (start + kept.phase) / kept.block == (last + kept.phase) / kept.block) {
    result.offset += kept.at(start);
    kept = {.size = count, .stride = kept.stride * step};
  } else {
    return std::nullopt;
  }
  return normalised(std::move(result));
}

std::optional<view> reshaped(const view& source, const extents& shape) {
  require<internal_error>(source.shape().count() == shape.count(), "cannot reshape {} to {}", source.shape(),
                          shape);
  view remaining = normalised(source);
  if (shape == source.shape()) return remaining;
  view result{.offset = remaining.offset, .axes = dense_axes(shape, row_major(shape.rank()))};
  if (shape.count() == 0) return result;

  std::erase_if(remaining.axes, [](const view_axis& axis) { return axis.size == 1; });
  // Axes of size 1 get the stride that they would have in row-major order.
  extent unit_stride = 1;
  for (auto axis = result.axes.rbegin(); axis != result.axes.rend(); ++axis) {
    if (axis->size == 1) {
      axis->stride = unit_stride;
      continue;
    }
    const std::optional<view_axis> taken = take_innermost(remaining.axes, axis->size);
    if (!taken) return std::nullopt;
    *axis = *taken;
    unit_stride = outer_size(*axis) * magnitude(axis->block == 0 ? axis->stride : axis->block_stride);
  }
  return result;
}

}  // namespace clinfer
