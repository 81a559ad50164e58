// The part of view.hpp that deals with orders of axes: from formats, from views, and their names.
#include <algorithm>
#include <cstdlib>
#include <functional>
#include <limits>
#include <numeric>

#include "core/errors.hpp"
#include "core/view.hpp"

namespace clinfer {
namespace {

// Row-major order comes first, then the formats of this rank as the table lists them.
std::vector<arrangement> named_arrangements(std::size_t rank) {
  std::vector<arrangement> result{row_major(rank)};
  for (const format which : format::all()) {
    if (which.dimension() == rank) result.push_back(arrangement_of(which, rank));
  }
  return result;
}

std::string_view letters_of_rank(std::size_t rank) {
  for (const format which : format::all()) {
    if (which != format::plain && which.dimension() == rank) return which.internal_order();
  }
  return "01234567";
}

std::string spell(const arrangement& order) {
  const std::string_view letters = letters_of_rank(order.order.size());
  std::string name;
  for (const std::size_t axis : order.order) {
    if (std::ranges::count(order.blocks, axis, &format_traits::block::axis) == 0) {
      name += letters[axis];
    } else {
      name += fmt::format("{}{}s_", name.empty() || name.ends_with('_') ? "" : "_", letters[axis]);
    }
  }
  for (const auto& [axis, size] : order.blocks) {
    name += fmt::format("{}{}sv{}", name.ends_with('_') ? "" : "_", letters[axis], size);
  }
  return name;
}

extent outer_stride(const view_axis& axis) {
  return magnitude(axis.block == 0 ? axis.stride : axis.block_stride);
}

bool moves(const view_axis& axis) {
  return axis.size > 1 && outer_stride(axis) != 0;
}

bool has_stride(const view_axis& axis) {
  return outer_stride(axis) != 0;
}

// Whether the strides of the axes that count never grow along `order`.
bool descends(const view& elements, const std::vector<std::size_t>& order, bool (*counts)(const view_axis&)) {
  std::vector<extent> strides;
  for (const std::size_t axis : order) {
    if (counts(elements.axes[axis])) strides.push_back(outer_stride(elements.axes[axis]));
  }
  return std::ranges::is_sorted(strides, std::greater{});
}

std::vector<format_traits::block> blocks_of(const view& elements) {
  std::vector<format_traits::block> blocks;
  for (std::size_t axis = 0; axis < elements.axes.size(); ++axis) {
    if (elements.axes[axis].block != 0) blocks.push_back({axis, elements.axes[axis].block});
  }
  std::ranges::stable_sort(blocks, std::greater{}, [&](const format_traits::block& block) {
    return magnitude(elements.axes[block.axis].stride);
  });
  return blocks;
}

// An axis that does not move follows the one before it in the tensor.
std::vector<std::size_t> order_by_stride(const view& elements) {
  std::vector<extent> strides;
  for (const view_axis& axis : elements.axes) {
    const extent inherited =
        strides.empty() ? extent(std::numeric_limits<std::int64_t>::max()) : strides.back();
    strides.push_back(moves(axis) ? outer_stride(axis) : inherited);
  }
  std::vector<std::size_t> order = row_major(strides.size()).order;
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t axis) { return strides[axis]; });
  return order;
}

}  // namespace

arrangement row_major(std::size_t rank) {
  arrangement result{.order = std::vector<std::size_t>(rank)};
  std::iota(result.order.begin(), result.order.end(), std::size_t{0});
  return result;
}

arrangement arrangement_of(format which, std::size_t rank) {
  if (which == format::plain) return row_major(rank);
  const format_traits& traits = which.traits();
  require(rank == traits.order.size(), "the format {} has {} axes, but the tensor has {}", traits.name,
          traits.order.size(), rank);
  arrangement result{.order = {}, .blocks = traits.blocks};
  for (const char letter : traits.order) result.order.push_back(traits.internal_order.find(letter));
  return result;
}

std::string name_of(const arrangement& order) {
  const std::size_t rank = order.order.size();
  for (const format which : format::all()) {
    if (which.dimension() == rank && arrangement_of(which, rank) == order) return std::string(which.name());
  }
  return order == row_major(rank) ? "plain" : spell(order);
}

arrangement arrangement_of(const view& elements) {
  const std::vector<format_traits::block> blocks = blocks_of(elements);
  const std::vector<arrangement> candidates = named_arrangements(elements.axes.size());
  // The stride of an axis of size 1 binds nothing, but it tells which format the view came from.
  for (const auto counts : {has_stride, moves}) {
    for (const arrangement& candidate : candidates) {
      if (candidate.blocks == blocks && descends(elements, candidate.order, counts)) return candidate;
    }
  }
  return {.order = order_by_stride(elements), .blocks = blocks};
}

}  // namespace clinfer
