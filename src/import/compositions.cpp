#include "import/compositions.hpp"

#include <algorithm>

#include "core/errors.hpp"

namespace clinfer {
namespace {

using value = draft::value;
using integers = std::vector<std::int64_t>;

}  // namespace

integers axes_between(std::int64_t first, std::int64_t end) {
  integers axes;
  for (std::int64_t axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

value joined(layer_draft& node, std::initializer_list<list_part> parts) {
  std::vector<value> lists;
  for (const list_part& part : parts) {
    const auto* number = std::get_if<std::int64_t>(&part);
    lists.push_back(number != nullptr ? node.constant(integers{*number}) : std::get<value>(part));
  }
  return lists.size() == 1 ? lists.front() : node.add(concatenation{0}, lists);
}

value dimensions_of(layer_draft& node, value data, std::int64_t start, std::int64_t end) {
  const value all = node.add(shape_of{}, {data});
  return start == 0 && end == to_the_end ? all : node.add(crop{{start}, {end}}, {all});
}

value size_along(layer_draft& node, value data, std::int64_t axis) {
  return node.add(gather{}, {dimensions_of(node, data), joined(node, {axis})});
}

value rank_of(layer_draft& node, value data) {
  return dimensions_of(node, dimensions_of(node, data));
}

value as_size(layer_draft& node, value number) {
  return reshaped(node, node.convert(number, data_types::i64), {1});
}

value product_of(layer_draft& node, value list) {
  return node.add(reduce{reduce_mode::product}, {list});
}

value positions(layer_draft& node, value count) {
  return node.add(range{}, {joined(node, {0}), count, joined(node, {1})});
}

value if_rank(layer_draft& node, value data, std::int64_t rank, value if_so, value otherwise) {
  return if_equal(node, rank_of(node, data), joined(node, {rank}), if_so, otherwise);
}

value if_equal(layer_draft& node, value size, value wanted, value if_so, value otherwise) {
  return node.add(branch{}, {if_so, otherwise, node.apply(eltwise_mode::equal, size, wanted)});
}

value reshaped(layer_draft& node, value data, std::initializer_list<list_part> dimensions) {
  return node.add(reshape{.zero_copies = false}, {data, joined(node, dimensions)});
}

value unsqueezed(layer_draft& node, value data, const integers& axes) {
  return node.add(unsqueeze{axes}, {data});
}

value sliced(layer_draft& node, value data, std::int64_t axis, list_part start, list_part end) {
  return node.add(crop{}, {data, joined(node, {start}), joined(node, {end}), joined(node, {axis})});
}

value filled(layer_draft& node, data_types type, double number, value dimensions) {
  return node.add(broadcast{}, {node.scalar(type, number), dimensions});
}

value ones_like(layer_draft& node, value list) {
  return filled(node, data_types::i64, 1, dimensions_of(node, list));
}

value aligned_at(layer_draft& node, value operand, value data, std::int64_t axis) {
  const value uncovered =
      sliced(node, dimensions_of(node, data, axis), 0, rank_of(node, operand), to_the_end);
  return reshaped(node, operand, {dimensions_of(node, operand), ones_like(node, uncovered)});
}

value flattened_at(layer_draft& node, value data, std::int64_t axis) {
  constexpr auto max_rank = static_cast<std::int64_t>(tensor::max_rank);
  require(axis >= -max_rank && axis <= max_rank, "axis {} is out of range", axis);
  // Cropping a shape would clamp an axis that the data lacks. Inserting a 1 at the cut refuses it instead.
  const value checked = unsqueezed(node, data, {axis < 0 ? axis - 1 : axis});
  const value rows = product_of(node, dimensions_of(node, checked, 0, axis));
  const value columns = product_of(node, dimensions_of(node, checked, axis));
  return reshaped(node, data, {rows, columns});
}

// The data gets a new first axis, which is always reduced.
value reduced_over_any(layer_draft& node, const reduce& operation, value data, value axes) {
  const value from_the_end = node.add(eltwise{eltwise_mode::less}, {axes, node.scalar(axes.type, 0)});
  const value next = node.add(eltwise{eltwise_mode::sum}, {axes, node.scalar(axes.type, 1)});
  const value moved = node.add(select{}, {from_the_end, axes, next});
  const value with_first = node.add(concatenation{0}, {node.constant(integers{0}), moved});
  const value result = node.add(operation, {node.add(unsqueeze{{0}}, {data}), with_first});
  return operation.keep_dimensions ? node.add(squeeze{{0}}, {result}) : result;
}

value starts_within_axes(layer_draft& node, value data, value starts, std::optional<value> axes,
                         value steps) {
  const auto is_at_least = [&](value list, std::int64_t least) {
    const std::optional<integers> entries = node.known_list(list);
    return entries && std::ranges::all_of(*entries, [&](std::int64_t entry) { return entry >= least; });
  };
  if (is_at_least(steps, 0) || is_at_least(starts, -1)) return starts;
  const value cropped = axes ? *axes : positions(node, dimensions_of(node, starts));
  const value sizes = node.add(gather{}, {dimensions_of(node, data), cropped});
  return node.apply(eltwise_mode::max, node.convert(starts, data_types::i64),
                    node.apply(activation_func::negative, sizes));
}

value checked_below(layer_draft& node, value numbers, value end) {
  const value zeros =
      node.add(take{.axes = {0}, .wraps = false}, {filled(node, numbers.type, 0, end), numbers});
  return node.convert(node.apply(eltwise_mode::sum, numbers, zeros), data_types::i64);
}

value checked_up_to(layer_draft& node, value numbers, value most) {
  return checked_below(node, numbers, node.apply(eltwise_mode::sum, most, 1));
}

value checked_batch_items(layer_draft& node, value items, value data) {
  return checked_below(node, items, size_along(node, data, 0));
}

draft::value log_near_one(layer_draft& node, draft::value x) {
  using enum eltwise_mode;
  return node.apply(prod, node.apply(activation_func::atanh, node.apply(div, x, node.apply(sum, x, 2))), 2);
}

}  // namespace clinfer
