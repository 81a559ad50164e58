#include "passes/coordinates.hpp"

#include <algorithm>
#include <numeric>

namespace clinfer::passes {
namespace {

bool is_surely_zero(extent number) {
  return is_surely_equal(number, extent(0));
}

// A view whose addresses are one axis's coordinates tells what becomes of those.
std::optional<position> position_by_strides(const graph& network, const node& view_node, const position& at) {
  const extents& shape = network[view_node.inputs[0]].value.shape;
  position found;
  for (std::size_t wanted = 0; wanted < shape.rank(); ++wanted) {
    view ruler;
    for (const extent size : shape) ruler.axes.push_back({size, ruler.axes.size() == wanted ? 1 : 0});
    const std::optional<view> seen = network.apply_view(view_node, ruler);
    if (!seen) return std::nullopt;
    found.push_back({seen->offset});
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
      if (!is_surely_equal(seen->axes[axis].size, extent(1)))
        found.back() = found.back() + at[axis] * seen->axes[axis].stride;
    }
  }
  return found;
}

// Each slope of the place must be the stride of an axis.
std::optional<position> position_of_place(const coordinate& place, const extents& shape,
                                          const extents& space) {
  position found(shape.rank());
  if (found.empty()) return found;
  found.back().constant = place.constant;
  const std::vector<view_axis> axes = dense_view(shape, row_major(shape.rank())).axes;
  for (std::size_t own = 0; own < space.rank(); ++own) {
    if (is_surely_zero(place.slopes[own])) continue;
    const auto axis = std::ranges::find_if(axes, [&](const view_axis& each) {
      return each.size.example() > 1 && is_surely_equal(each.stride, place.slopes[own]);
    });
    if (axis == axes.end()) return std::nullopt;
    found[static_cast<std::size_t>(axis - axes.begin())].slopes[own] = 1;
  }
  for (std::size_t axis = 0; axis < found.size(); ++axis) {
    if (found[axis].least(space) < 0 || found[axis].most(space) >= shape[axis]) return std::nullopt;
  }
  return found;
}

}  // namespace

bool coordinate::is_constant() const {
  return std::ranges::all_of(slopes, is_surely_zero);
}

extent coordinate::least(const extents& space) const {
  return -(*this * -1).most(space);
}

extent coordinate::most(const extents& space) const {
  extent total = constant;
  for (std::size_t axis = 0; axis < space.rank(); ++axis)
    total += max_of(slopes[axis], 0) * (space[axis] - 1);
  return total;
}

coordinate operator+(coordinate left, const coordinate& right) {
  left.constant += right.constant;
  for (std::size_t axis = 0; axis < left.slopes.rank(); ++axis) left.slopes[axis] += right.slopes[axis];
  return left;
}

coordinate operator*(coordinate number, extent factor) {
  number.constant *= factor;
  for (std::size_t axis = 0; axis < number.slopes.rank(); ++axis) number.slopes[axis] *= factor;
  return number;
}

bool is_surely_equal(const coordinate& left, const coordinate& right) {
  return is_surely_equal(left.constant, right.constant) && is_surely_equal(left.slopes, right.slopes);
}

position own_position(const extents& space) {
  position found(space.rank());
  for (std::size_t axis = 0; axis < space.rank(); ++axis) found[axis].slopes[axis] = space[axis] == 1 ? 0 : 1;
  return found;
}

position broadcast_position(const position& at, const extents& shape) {
  position found(at.end() - static_cast<std::ptrdiff_t>(shape.rank()), at.end());
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) found[axis] = {};
  }
  return found;
}

coordinate row_major_place(const position& at, const extents& shape) {
  coordinate place;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) place = place * shape[axis] + at[axis];
  return place;
}

std::optional<position> position_before(const graph& network, const node& view_node, const position& at,
                                        const extents& space) {
  std::optional<position> found = position_by_strides(network, view_node, at);
  if (found || !view_node.is<reshape>()) return found;
  return position_of_place(row_major_place(at, view_node.value.shape),
                           network[view_node.inputs[0]].value.shape, space);
}

std::optional<ops::value> viewed_at(ops::value source, const position& at, const extents& space) {
  extents shape = extents::filled(space.rank(), 1);
  std::vector<std::size_t> owners(at.size());  // The axis of the space that each one runs along.
  for (std::size_t axis = 0; axis < at.size(); ++axis) {
    std::optional<std::size_t> owner;
    for (std::size_t own = 0; own < space.rank(); ++own) {
      if (is_surely_zero(at[axis].slopes[own])) continue;
      if (owner || !is_surely_equal(at[axis].slopes[own], extent(1)) || shape[own] != 1) return std::nullopt;
      owner = own;
      shape[own] = space[own];
    }
    source =
        source.sliced(static_cast<std::int64_t>(axis), at[axis].constant, owner ? space[*owner] : extent(1));
    owners[axis] = owner.value_or(axis == 0 ? 0 : owners[axis - 1]);
  }
  permute sorting{std::vector<std::int64_t>(at.size())};
  std::iota(sorting.order.begin(), sorting.order.end(), 0);
  std::ranges::stable_sort(sorting.order, {},
                           [&](std::int64_t axis) { return owners[static_cast<std::size_t>(axis)]; });
  return source.then(sorting).reshaped(shape);
}

}  // namespace clinfer::passes
