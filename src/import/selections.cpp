#include "import/selections.hpp"

#include "core/errors.hpp"
#include "import/compositions.hpp"
#include "import/loop_draft.hpp"

namespace clinfer {
namespace {

// Each step doubles the number of axes that the products cover. Unlike a running product, this stays shape
// arithmetic.
draft::value strides_of(layer_draft& node, draft::value dimensions) {
  const auto shifted = [&](draft::value list, std::int64_t count) {
    const draft::value ones = node.constant(std::vector<std::int64_t>(static_cast<std::size_t>(count), 1));
    return node.add(crop{{count}, {to_the_end}}, {joined(node, {list, ones})});
  };
  draft::value strides = shifted(dimensions, 1);
  for (std::int64_t covered = 1; covered < static_cast<std::int64_t>(tensor::max_rank); covered *= 2)
    strides = node.apply(eltwise_mode::prod, strides, shifted(strides, covered));
  return strides;
}

// Equal elements keep their order.
draft::value rising_order(layer_draft& node, draft::value keys) {
  return node.add(top_k{.largest = false}, {keys, dimensions_of(node, keys)});
}

draft::value picked(layer_draft& node, draft::value list, draft::value places) {
  return node.add(gather{}, {list, places});
}

// A matrix with a row for each slice along the axis.
draft::value slices_as_rows(layer_draft& node, draft::value data, std::int64_t axis) {
  const draft::value count = size_along(node, data, axis);
  const draft::value before = product_of(node, dimensions_of(node, data, 0, axis));
  const draft::value after =
      product_of(node, sliced(node, dimensions_of(node, data, axis), 0, 1, to_the_end));
  const draft::value moved = node.add(permute{{1, 0, 2}}, {reshaped(node, data, {before, count, after})});
  return reshaped(node, moved, {count, node.apply(eltwise_mode::prod, before, after)});
}

// Sorts by each column in turn, from the last to the first.
draft::value dictionary_order(layer_draft& node, draft::value rows) {
  const draft::value unsorted = positions(node, size_along(node, rows, 0));
  loop_draft columns(node);
  const draft::value order = columns.variable(unsorted);
  const draft::value from_the_end =
      node.apply(eltwise_mode::sub, node.scalar(data_types::i64, -1), columns.index());
  const draft::value keys = picked(node, node.add(gather{1}, {rows, from_the_end}), order);
  columns.hand_on(order, picked(node, order, rising_order(node, keys)));
  columns.close(size_along(node, rows, 1));
  return columns.result(order);
}

// Marks the first of each run of equal rows.
draft::value starts_of_runs(layer_draft& node, draft::value rows, draft::value order) {
  using enum eltwise_mode;
  const draft::value places = positions(node, dimensions_of(node, order));
  const draft::value own = picked(node, rows, order);
  const draft::value earlier =
      picked(node, rows, picked(node, order, node.apply(max, node.apply(sub, places, 1), 0)));
  draft::value differs = node.apply(not_equal, own, earlier);
  if (is_real(rows)) {
    const draft::value has_number =
        node.apply(logical_or, node.apply(equal, own, own), node.apply(equal, earlier, earlier));
    differs = node.apply(logical_and, differs, has_number);
  }
  return node.apply(logical_or, node.add(reduce{reduce_mode::any, {1}, false}, {differs}),
                    node.apply(equal, places, 0));
}

}  // namespace

draft::value non_zero_places(layer_draft& node, draft::value data) {
  const draft::value found = node.add(non_zero{}, {data});
  return sliced(node, found, 0, 0, node.add(crop{{-1}, {to_the_end}}, {found}));
}

draft::value non_zero_coordinates(layer_draft& node, draft::value data) {
  using enum eltwise_mode;
  const draft::value sizes = node.apply(max, dimensions_of(node, data), 1);
  const draft::value steps =
      node.apply(div, non_zero_places(node, data), unsqueezed(node, strides_of(node, sizes), {1}));
  return node.apply(mod, steps, unsqueezed(node, sizes, {1}));
}

draft::value count_of_used_rows(layer_draft& node, draft::value rows) {
  const draft::value is_used =
      node.apply(eltwise_mode::greater_equal, node.add(crop{{0}, {1}, {1}}, {rows}), 0);
  return node.add(reduce{reduce_mode::sum, {0}, false}, {node.convert(is_used, data_types::i64)});
}

distinct_items distinct(layer_draft& node, draft::value data, std::optional<std::int64_t> axis, bool sorted) {
  using enum eltwise_mode;
  if (!axis) data = reshaped(node, data, {product_of(node, dimensions_of(node, data))});
  const draft::value keys = data.type == data_types::boolean ? node.convert(data, data_types::u8) : data;
  const draft::value rows = axis ? slices_as_rows(node, keys, *axis) : unsqueezed(node, keys, {1});
  const draft::value order = axis ? dictionary_order(node, rows) : rising_order(node, keys);
  const draft::value is_start = starts_of_runs(node, rows, order);
  const draft::value starts = non_zero_places(node, is_start);
  const draft::value ends =
      sliced(node, joined(node, {starts, dimensions_of(node, order)}), 0, 1, to_the_end);
  const draft::value runs =
      node.apply(sub, node.add(cumulative_sum{}, {node.convert(is_start, data_types::i64)}), 1);

  distinct_items found{data, picked(node, order, starts), picked(node, runs, rising_order(node, order)),
                       node.apply(sub, ends, starts)};
  if (!sorted) {
    const draft::value as_met = rising_order(node, found.first_places);
    found = {data, picked(node, found.first_places, as_met),
             picked(node, rising_order(node, as_met), found.place_of_each),
             picked(node, found.counts, as_met)};
  }
  found.values = node.add(gather{axis.value_or(0)}, {data, found.first_places});
  return found;
}

// A tensor of one element or of none is reshaped to one.
draft::value provided_that(layer_draft& node, draft::value size, draft::value holds,
                           std::string_view demand) {
  layer_draft check(node.graph(), fmt::format("{} ({})", node.label(), demand));
  const draft::value witness = filled(check, data_types::u8, 0, check.convert(holds, data_types::i64));
  return node.apply(eltwise_mode::prod, size, dimensions_of(node, reshaped(check, witness, {1})));
}

}  // namespace clinfer
