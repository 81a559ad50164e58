#include "kernels/followers.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/indexing.hpp"

namespace clinfer::kernels {
namespace {

using follower = step::follower;

constexpr std::int64_t run_columns = 8;

// Whether the axes are one, of this size and stride.
bool join_into(std::span<const view_axis> axes, extent size, extent stride) {
  const std::vector<joint_axis> joined = join_axes(axes);
  if (joined.empty()) return is_surely_equal(size, 1);
  const view_axis& only = joined.front().front();
  return joined.size() == 1 && only.block == 0 && is_surely_equal(only.size, size) &&
         is_surely_equal(only.stride, stride);
}

// A product's result, if its rows lie one after another.
struct matrix {
  extent offset;
  extent rows;
  std::int64_t columns;
};

std::optional<matrix> matrix_of(const view& result) {
  const extent count = result.shape().count();
  if (result.axes.empty() || result.axes.back().size.varies() || !join_into(result.axes, count, 1))
    return std::nullopt;
  return matrix{result.offset, count_of(join_axes(std::span(result.axes).first(result.axes.size() - 1))),
                result.axes.back().size};
}

// For a view of the same neighbouring columns of each row.
std::optional<follower> columns_in(const matrix& whole, const view& read) {
  std::vector<std::size_t> outer;
  std::vector<std::size_t> inner;
  for (std::size_t index = 0; const view_axis& axis : read.axes) {
    const bool is_in_row = !axis.size.varies() && !axis.stride.varies() && axis.stride < whole.columns;
    (is_in_row ? inner : outer).push_back(index++);
  }
  std::ranges::stable_sort(inner, std::greater(), [&](std::size_t axis) { return read.axes[axis].stride; });
  const auto axes_at = [&](std::span<const std::size_t> places) {
    std::vector<view_axis> axes;
    for (const std::size_t place : places) axes.push_back(read.axes[place]);
    return axes;
  };
  const std::int64_t count = count_of(join_axes(axes_at(inner)));
  const std::int64_t first = read.offset.example() - whole.offset.example();
  if (!join_into(axes_at(outer), whole.rows, whole.columns) || !join_into(axes_at(inner), count, 1) ||
      !is_surely_equal(read.offset, whole.offset + first) || first < 0 || first + count > whole.columns)
    return std::nullopt;
  outer.insert(outer.end(), inner.begin(), inner.end());
  return follower{std::move(outer), first, count};
}

bool are_surely_same(const view& left, const view& right) {
  const auto is_same = [](const view_axis& one, const view_axis& other) {
    return is_surely_equal(one.size, 1) || (other.block == 0 && is_surely_equal(one.stride, other.stride));
  };
  return is_surely_equal(left.offset, right.offset) && std::ranges::equal(left.axes, right.axes, is_same);
}

// If `other` is `own` with an axis of two reversed, the stride of that.
std::optional<std::int64_t> distance_to_partners(const view& own, const view& other) {
  for (std::size_t index = 0; const view_axis& axis : own.axes) {
    const std::size_t place = index++;
    if (is_surely_equal(axis.size, 2) && !axis.stride.varies() &&
        are_surely_same(*cropped(own, place, 1, 2, -1), other))
      return axis.stride;
  }
  return std::nullopt;
}

std::optional<follower> spread_over_rows(const matrix& whole, const step& added) {
  const extent points = added.space.count();
  const std::int64_t count = points.example() / std::max<std::int64_t>(whole.rows.example(), 1);
  if (count > whole.columns || !is_surely_equal(points, whole.rows * count)) return std::nullopt;
  std::vector<std::size_t> axes(added.space.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return follower{.axes = std::move(axes), .count = count, .reads_product = false};
}

// Whether it reads the product's result only as it is, and writes nothing that either of them reads.
bool reads_plainly(const step& product, const step& added) {
  const auto is_plain = [&](const term& each) {
    const auto* lookup = std::get_if<term::lookup>(&each.kind);
    return lookup == nullptr || added.operands[lookup->operand].slot != product.result.slot;
  };
  const auto is_as_stored = [&](const operand& each) {
    return each.slot != product.result.slot || each.type == product.result.type;
  };
  return std::ranges::all_of(added.terms, is_plain) && std::ranges::all_of(added.operands, is_as_stored) &&
         std::ranges::count(added.operands, added.result.slot, &operand::slot) == 0;
}

}  // namespace

std::optional<follower> as_follower(const step& product, const step& added) {
  const std::optional<matrix> whole = matrix_of(product.result.elements);
  if (!whole || !reads_plainly(product, added)) return std::nullopt;

  std::vector<view> reads;
  for (const operand& each : added.operands) {
    if (each.slot == product.result.slot) reads.push_back(each.elements);
  }
  if (reads.empty()) return spread_over_rows(*whole, added);
  const auto own =
      std::ranges::find_if(reads, [&](const view& each) { return columns_in(*whole, each).has_value(); });
  if (own == reads.end()) return std::nullopt;
  follower found = *columns_in(*whole, *own);
  for (const view& other : reads) {
    if (are_surely_same(*own, other)) continue;
    const std::optional<std::int64_t> distance = distance_to_partners(*own, other);
    if (!distance || (found.pair_distance != 0 && found.pair_distance != distance) ||
        found.first % (2 * *distance) != 0 || whole->columns % (2 * *distance) != 0)
      return std::nullopt;
    found.pair_distance = *distance;
  }
  return found;
}

std::optional<std::int64_t> run_distance_for_followers(const step& product) {
  std::optional<std::int64_t> distance;
  for (const step& each : product.siblings) {
    const std::int64_t wanted = each.follows.value().pair_distance;
    const bool stays_in_run = wanted == 0 || run_columns % (2 * wanted) == 0;
    if (stays_in_run) continue;
    if (wanted % run_columns != 0 || distance.value_or(wanted) != wanted) return std::nullopt;
    distance = wanted;
  }
  return distance.value_or(run_columns);
}

}  // namespace clinfer::kernels
