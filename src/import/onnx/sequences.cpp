// Operators on lists of tensors.
#include <array>

#include "import/compositions.hpp"
#include "import/loop_draft.hpp"
#include "import/onnx/node_context.hpp"
#include "import/onnx/operators.hpp"
#include "import/selections.hpp"

namespace clinfer::onnx {
namespace {

value sequence_input(node_context& node) {
  const value list = node.input(0);
  require(list.is_sequence, "input 1 is a tensor; expected a sequence");
  return list;
}

void make_empty(node_context& node) {
  node.output(empty_sequence(node, node.type("dtype", data_types::f32)));
}

void construct(node_context& node) {
  const std::vector<value> items = node.inputs();
  for (const value item : items) require_same_kind(items.front(), item, "its inputs");
  node.output(sequence_of{}, items);
}

void insert_item(node_context& node) {
  const data_types type = sequence_input(node).type;
  require(node.input(1).type == type, "the tensor is {}, but the sequence holds {}", node.input(1).type,
          type);
  node.output(sequence_insert{}, node.inputs_with_optional(2));
}

void erase_item(node_context& node) {
  sequence_input(node);
  node.output(sequence_erase{}, node.inputs_with_optional(1));
}

void join_items(node_context& node) {
  node.output(sequence_join{node.required<std::int64_t>("axis"), node.flag("new_axis")},
              {sequence_input(node)});
}

// What `evenly` gives if the parts have one size, which is a scalar, and else what `as_listed` gives.
template <class Evenly, class AsListed>
value by_kind_of_split(layer_draft& node, value sizes, Evenly evenly, AsListed as_listed) {
  if (const auto values = node.known(sizes)) return values->shape().rank() == 0 ? evenly() : as_listed();
  const value if_scalar = evenly();
  const value if_vector = as_listed();
  return chosen(node, node.apply(eltwise_mode::equal, rank_of(node, sizes), 0), if_scalar, if_vector);
}

value count_of_parts(layer_draft& node, const split_tensor& whole) {
  using enum eltwise_mode;
  const value length = size_along(node, whole.data, whole.axis);
  const value sizes = reshaped(node, whole.sizes, {-1});
  const auto evenly = [&] {
    const value size =
        provided_that(node, sizes, node.apply(greater, sizes, 0), "the split must be positive");
    return node.apply(div, node.apply(sum, length, node.apply(sub, size, 1)), size);
  };
  const auto as_listed = [&] {
    const value is_whole = node.apply(equal, node.add(reduce{}, {node.apply(max, sizes, 0)}), length);
    const value has_no_negative = node.apply(equal, node.add(reduce{}, {sizes}), length);
    return provided_that(node, dimensions_of(node, sizes), node.apply(logical_and, is_whole, has_no_negative),
                         "the split must add up to the axis");
  };
  return by_kind_of_split(node, whole.sizes, evenly, as_listed);
}

// `place` is a size below the number of parts.
value part_at(layer_draft& node, const split_tensor& whole, value place) {
  using enum eltwise_mode;
  const value sizes = reshaped(node, whole.sizes, {-1});
  const auto bound_before = [&](value part) {
    return by_kind_of_split(
        node, whole.sizes, [&] { return node.apply(prod, part, sizes); },
        [&] { return node.add(reduce{}, {sliced(node, sizes, 0, 0, part)}); });
  };
  const value start = bound_before(place);
  const value part = sliced(node, whole.data, whole.axis, start, bound_before(node.apply(sum, place, 1)));
  return whole.keeps_axis ? part : node.add(squeeze{{whole.axis}}, {part});
}

void split_into_sequence(node_context& node) {
  const std::optional<value> sizes = node.optional_input(1);
  const bool keeps_axis = node.flag("keepdims", true) || sizes;
  const split_tensor whole{node.input(0), node.integer("axis", 0),
                           sizes ? node.convert(*sizes, data_types::i64) : node.scalar(data_types::i64, 1),
                           keeps_axis};
  const value count = count_of_parts(node, whole);
  loop_draft parts(node);
  const value list = parts.collect(part_at(node, whole, unsqueezed(node, parts.index(), {0})));
  parts.close(count);
  const value result = parts.result(list);
  node.splits().emplace(result.index, whole);
  node.output(result);
}

// PyTorch writes `unbind`, `chunk` and `split` as a sequence that is only read, which then is never made.
void item_at(node_context& node) {
  using enum eltwise_mode;
  const value list = sequence_input(node);
  const auto found = node.splits().find(list.index);
  if (found == node.splits().end()) {
    node.output(sequence_at{}, {list, node.input(1)});
    return;
  }
  const value count = count_of_parts(node, found->second);
  const value given = reshaped(node, node.convert(node.input(1), data_types::i64), {1});
  const value place = node.where(node.apply(less, given, 0), node.apply(sum, given, count), given);
  const value is_inside =
      node.apply(logical_and, node.apply(greater_equal, place, 0), node.apply(less, place, count));
  node.output(part_at(node, found->second,
                      provided_that(node, place, is_inside, "the position must lie in the sequence")));
}

void count_items(node_context& node) {
  const value list = sequence_input(node);
  const auto found = node.splits().find(list.index);
  node.output(found == node.splits().end() ? node.add(sequence_length{}, {list})
                                           : node.add(squeeze{{0}}, {count_of_parts(node, found->second)}));
}

constexpr auto sequence_rows = std::to_array<operator_row>({
    {"ConcatFromSequence", join_items, 11},
    {"SequenceAt", item_at, 11},
    {"SequenceConstruct", construct, 11},
    {"SequenceEmpty", make_empty, 11},
    {"SequenceErase", erase_item, 11},
    {"SequenceInsert", insert_item, 11},
    {"SequenceLength", count_items, 11},
    {"SplitToSequence", split_into_sequence, 11},
});

}  // namespace

std::span<const operator_row> sequence_operators() {
  return sequence_rows;
}

}  // namespace clinfer::onnx
