// Where a tensor's elements lie in a buffer. Every format lowers to a view, and permute, crop and broadcast
// only edit one. All distances count elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clinfer/layout.hpp"
#include "core/extents.hpp"

namespace clinfer {

struct view_axis {
  extent size = 1;
  extent stride = 0;       // Between neighbours (inside one block, if any). May be 0 or negative.
  std::int64_t block = 0;  // Coordinates to a block; 0 if the axis has no blocks.
  extent block_stride = 0;
  std::int64_t phase = 0;  // The place of coordinate 0 inside its block.

  extent at(extent coordinate) const {
    if (block == 0) return coordinate * stride;
    return (coordinate + phase) / block * block_stride + (coordinate + phase) % block * stride;
  }
  bool operator==(const view_axis&) const = default;
};

// An element lies at `offset` plus the sum of each axis's `at`. The functions below return an axis without
// blocks if all its coordinates fall into one block, or if its blocks follow each other without a gap.
struct view {
  extent offset = 0;
  std::vector<view_axis> axes;

  extents shape() const;
  bool operator==(const view&) const = default;
};

// A format of any rank: the axes from the slowest to the fastest changing, and the blocks inside them all.
struct arrangement {
  std::vector<std::size_t> order;
  std::vector<format_traits::block> blocks{};
  bool operator==(const arrangement&) const = default;
};

arrangement row_major(std::size_t rank);
arrangement arrangement_of(format which, std::size_t rank);
// As a format's name would spell it ("byxf", "b_fs_yx_fsv16"), for any order of axes; row-major order is
// "plain" at the ranks that have no letters.
std::string name_of(const arrangement& order);
// The arrangement that orders and blocks the axes as `elements` does. Axes of size 1 or stride 0 could lie
// anywhere: they go where a format would have them.
arrangement arrangement_of(const view& elements);

// A buffer that holds just this shape, and the elements that it needs: whole blocks count.
view dense_view(const extents& shape, const arrangement& order);
extent dense_size(const extents& shape, const arrangement& order);
// The axes of `dense_view` with every block that `order` names, needed or not.
std::vector<view_axis> dense_axes(const extents& shape, const arrangement& order);
view view_of(const layout& description);
// The same for a shape that may vary, and the elements that its buffer needs.
view view_of(const extents& shape, format order, const padding& margins);
extent buffer_size(const extents& shape, format order, const padding& margins);

// The elements that it reaches, counting a repeated one once.
extent distinct_elements(const view& elements);
// The same by `rough_size`, to find the largest of several.
double rough_elements(const view& elements);
bool varies(const view& elements);  // Its offset aside.
// In plain numbers, for descriptions that must leave no guard.
view at_example(view elements);

// Whether two views of one shape put each element in the same place.
bool same_elements(const view& left, const view& right);

view permuted(const view& source, std::span<const std::size_t> order);
// Adds leading axes and stretches those of size 1, as NumPy does. `shape` must allow that.
view broadcast_to(const view& source, const extents& shape);
// Keeps `count` coordinates of one axis, `step` apart. Empty only for a step other than 1 across blocks.
std::optional<view> cropped(const view& source, std::size_t axis, extent start, extent count,
                            std::int64_t step = 1);
// The same elements in row-major order under another shape. Empty if no view describes that.
// A blocked axis survives where the new shape leaves it whole.
std::optional<view> reshaped(const view& source, const extents& shape);

}  // namespace clinfer
