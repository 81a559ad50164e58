// Operations that make tensors, tell shapes, rearrange elements or look them up.
#include <algorithm>

#include "core/checked.hpp"
#include "import/compositions.hpp"
#include "import/openvino/layer_context.hpp"
#include "import/openvino/operations.hpp"
#include "import/selections.hpp"

namespace clinfer::openvino {
namespace {

void shape(layer_context& node) {
  node.output(node.convert(dimensions_of(node, node.input(0)), node.type("output_type", data_types::i64)));
}

void sequence(layer_context& node) {
  const data_types type = node.type("output_type", node.input(0).type);
  const auto bound = [&](std::size_t index) { return node.cast(node.input(index), type); };
  node.output(range{}, {bound(0), bound(1), bound(2)});
}

void change_shape(layer_context& node) {
  node.output(reshape{.zero_copies = node.flag("special_zero")}, {node.input(0), node.list_input(1)});
}

void remove_axes(layer_context& node) {
  node.ignore({"allow_axis_skip"});  // It only tells shape inference that an axis may stay.
  const value data = node.input(0);
  if (node.input_count() == 1) {
    node.output(squeeze{}, {data});
    return;
  }
  const value axes = node.list_input(1);
  if (!node.known_scalar(axes)) {
    node.output(squeeze{}, {data, axes});
    return;
  }
  // As in PyTorch, an axis that is not 1 stays.
  const std::int64_t axis = node.constant_integer(1, "the axis");
  const value size = size_along(node, data, axis);
  const value stays = node.convert(node.apply(eltwise_mode::not_equal, size, 1), data_types::i64);
  const value after = dimensions_of(node, data, axis == -1 ? to_the_end : checked_sum(axis, 1));
  node.output(
      reshaped(node, data, {dimensions_of(node, data, 0, axis), sliced(node, size, 0, 0, stays), after}));
}

void insert_axes(layer_context& node) {
  node.output(unsqueeze{}, {node.input(0), node.list_input(1)});
}

void transpose(layer_context& node) {
  node.output(permute{node.constant_list(1, "the order")}, {node.input(0)});
}

void concatenate(layer_context& node) {
  node.output(concatenation{node.integer("axis")}, node.inputs());
}

void output_parts(layer_context& node, std::int64_t axis, value sizes) {
  for (std::size_t part = 0; part < node.output_count(); ++part) {
    const split operation{.axis = axis, .part = static_cast<std::int64_t>(part)};
    node.output(node.add(operation, {node.input(0), sizes}), part);
  }
}

void cut_evenly(layer_context& node) {
  const std::int64_t axis = node.constant_integer(1, "the axis");
  const std::int64_t parts = node.integer("num_splits");
  require(std::cmp_equal(parts, node.output_count()), "num_splits is {}, but it has {} outputs", parts,
          node.output_count());
  const value each =
      node.apply(eltwise_mode::div, size_along(node, node.input(0), axis), joined(node, {parts}));
  output_parts(node, axis, node.add(broadcast{{parts}}, {each}));
}

// One size may be -1, for what is left.
void cut(layer_context& node) {
  using enum eltwise_mode;
  const std::int64_t axis = node.constant_integer(1, "the axis");
  const value sizes = reshaped(node, node.list_input(2), {static_cast<std::int64_t>(node.output_count())});
  const value others = node.add(reduce{}, {node.apply(max, sizes, 0)});
  const value left = node.apply(sub, size_along(node, node.input(0), axis), others);
  output_parts(node, axis, node.where(node.apply(equal, sizes, -1), left, sizes));
}

void slice(layer_context& node) {
  const value data = node.input(0);
  const auto axes = node.input_count() > 4 ? std::optional(node.list_input(4)) : std::nullopt;
  const value steps = node.list_input(3);
  node.output(crop{}, {data, starts_within_axes(node, data, node.list_input(1), axes, steps),
                       node.list_input(2), axes ? *axes : node.constant(integers{}), steps});
}

// The length of a list, which the file must tell.
std::int64_t length_of(layer_context& node, std::size_t index) {
  if (const auto values = node.known(node.input(index))) return values->count();
  const integers& shape = node.declared_shape(index);
  require<unsupported>(shape.size() == 1 && shape[0] >= 0, "bounds of unknown number");
  return shape[0];
}

// NumPy's indexing. Once the new axes are there, each entry has an axis of its own.
void strided_slice(layer_context& node) {
  using enum eltwise_mode;
  const std::int64_t count = length_of(node, 1);
  require(std::cmp_less_equal(count, 2 * tensor::max_rank), "it has {} entries; expected at most {}", count,
          2 * tensor::max_rank);
  const auto mask = [&](std::string_view name) {
    integers flags = node.list(name);
    flags.resize(static_cast<std::size_t>(count));
    return flags;
  };
  const integers is_ellipsis = mask("ellipsis_mask");
  const integers is_new = mask("new_axis_mask");
  const integers is_index = mask("shrink_axis_mask");
  require(std::ranges::count(is_ellipsis, 0) >= count - 1, "it has more than one ellipsis");

  integers new_axes;
  integers dropped_axes;
  integers cropped_axes;
  integers entries;
  std::int64_t origin = 0;  // After the ellipsis, axes count from the end.
  for (std::int64_t entry = 0; entry < count; ++entry) {
    if (is_ellipsis[entry] != 0) {
      origin = count;
    } else if (is_new[entry] != 0) {
      new_axes.push_back(entry - origin);
    } else {
      entries.push_back(entry);
      cropped_axes.push_back(entry - origin);
      if (is_index[entry] != 0) dropped_axes.push_back(entry - origin);
    }
  }

  const auto where = [&](const integers& flags, value if_set, value otherwise) {
    return node.where(node.convert(node.constant(flags), data_types::boolean), if_set, otherwise);
  };
  const value one = joined(node, {1});
  const value far = joined(node, {to_the_end});
  const value begin = reshaped(node, node.list_input(1), {count});
  const value stride = node.input_count() > 3 ? node.list_input(3) : one;
  const value is_forward = node.apply(greater, stride, 0);
  const value first = where(mask("begin_mask"), node.where(is_forward, joined(node, {0}), far), begin);
  const value last =
      where(mask("end_mask"), node.where(is_forward, far, joined(node, {-to_the_end})), node.list_input(2));
  const value index = where(mask("begin_mask"), joined(node, {0}), begin);
  const value next = node.where(node.apply(equal, index, -1), far, node.apply(sum, index, one));
  const auto bounds = [&](value of_index, value of_range) {
    return node.add(gather{}, {where(is_index, of_index, of_range), node.constant(entries)});
  };

  value data = node.input(0);
  if (!new_axes.empty()) data = unsqueezed(node, data, new_axes);
  if (!entries.empty()) {
    const value axes = node.constant(cropped_axes);
    const value starts = starts_within_axes(node, data, bounds(index, first), axes, stride);
    data = node.add(crop{}, {data, starts, bounds(next, last), axes, bounds(one, stride)});
  }
  node.output(dropped_axes.empty() ? data : node.add(squeeze{dropped_axes}, {data}));
}

void expand(layer_context& node) {
  value data = node.input(0);
  const value target = node.list_input(1);
  node.optional_input(2);  // Other modes may carry a mapping that they do not use.
  if (node.choice<bool>("mode", {{"numpy", false}, {"bidirectional", false}, {"explicit", true}})) {
    const value spread =
        node.add(scatter{}, {ones_like(node, target), node.list_input(2), dimensions_of(node, data)});
    data = reshaped(node, data, {spread});
  }
  node.output(broadcast{}, {data, target});
}

// Whichever of the shape and the repeats is shorter gets ones in front.
void repeat(layer_context& node) {
  const value repeats = node.list_input(1);
  const value data = node.add(broadcast{}, {node.input(0), ones_like(node, repeats)});
  const value ones = ones_like(node, dimensions_of(node, data));
  const value missing = sliced(node, ones, 0, dimensions_of(node, repeats), to_the_end);
  node.output(tile{}, {data, joined(node, {missing, repeats})});
}

void pad(layer_context& node) {
  using enum border_mode;
  const auto mode = node.choice<border_mode>(
      "pad_mode", {{"constant", constant}, {"edge", edge}, {"reflect", mirror_101}, {"symmetric", mirror}});
  const value data = node.input(0);
  // Old converters repeat the inputs as attributes.
  node.ignore({"pads_begin", "pads_end"});
  if (node.number("pad_value", 0) != 0 && mode == constant && node.input_count() < 4)
    node.refuse("a pad_value that is no input");
  const value pads = joined(node, {node.list_input(1), node.list_input(2)});
  const value filling = node.optional_input(3).value_or(node.scalar(data.type, 0));
  // What a negative pad removes can still be mirrored at the other end.
  const value grown = node.add(border{mode}, {data, node.apply(eltwise_mode::max, pads, 0), filling});
  node.output(border{}, {grown, node.apply(eltwise_mode::min, pads, 0)});
}

void roll(layer_context& node) {
  value data = node.input(0);
  const integers axes = node.constant_list(2, "the axes");
  const value shifts = node.add(broadcast{{std::ssize(axes)}}, {node.list_input(1)});
  for (std::int64_t index = 0; index < std::ssize(axes); ++index) {
    const std::int64_t axis = axes[index];
    const value back = node.apply(activation_func::negative, sliced(node, shifts, 0, index, index + 1));
    const value first =
        node.apply(eltwise_mode::mod, back, node.apply(eltwise_mode::max, size_along(node, data, axis), 1));
    data = node.add(concatenation{axis},
                    {sliced(node, data, axis, first, to_the_end), sliced(node, data, axis, 0, first)});
  }
  node.output(data);
}

template <class Primitive>
void move_blocks(layer_context& node) {
  const auto order = node.choice<block_order>(
      "mode", {{"blocks_first", block_order::blocks_first}, {"depth_first", block_order::features_first}});
  node.output(Primitive{node.integer("block_size", 1), order}, {node.input(0)});
}

void shuffle_channels(layer_context& node) {
  const value data = node.input(0);
  const std::int64_t axis = node.integer("axis", 1);
  const value rows = product_of(node, dimensions_of(node, data, 0, axis));
  const value flat = reshaped(node, data, {rows, size_along(node, data, axis), -1});
  const value grouped = reshaped(node, flat, {rows, node.integer("group", 1), -1, size_along(node, flat, 2)});
  node.output(reshaped(node, node.add(permute{{0, 2, 1, 3}}, {grouped}), {dimensions_of(node, data)}));
}

// Whether the file shows that each of a Gather's indices lies within the axis.
bool stays_within(layer_context& node, std::int64_t axis) {
  const std::optional<host_tensor> indices = node.known(node.input(1));
  if (!indices) return false;
  const integers& shape = node.declared_shape(0);
  const std::int64_t place = axis < 0 ? axis + std::ssize(shape) : axis;
  // An axis that is indexed at all has an element.
  const std::int64_t size =
      place >= 0 && place < std::ssize(shape) ? std::max<std::int64_t>(shape[place], 1) : 1;
  return std::ranges::all_of(indices->integers(),
                             [&](std::int64_t index) { return -size <= index && index < size; });
}

// IR takes them in any type of integers.
value indices_of(layer_context& node) {
  const value given = node.input(1);
  return given.type == data_types::i32 || is_real(given) ? given : node.convert(given, data_types::i64);
}

void look_up(layer_context& node) {
  using enum eltwise_mode;
  node.allow_zeros("batch_dims");
  const value data = node.input(0);
  const gather operation{node.constant_integer(2, "the axis")};
  if (node.opset() < 8 || stays_within(node, operation.axis)) {
    node.output(operation, {data, indices_of(node)});
    return;
  }
  // An index outside the axis gives zeros.
  const value indices = node.convert(node.input(1), data_types::i64);
  const value size = node.add(squeeze{}, {size_along(node, data, operation.axis)});
  const value is_inside =
      node.apply(logical_and, node.apply(less, indices, size),
                 node.apply(greater_equal, indices, node.apply(activation_func::negative, size)));
  const value found =
      node.add(operation, {data, node.where(is_inside, indices, node.scalar(indices.type, 0))});
  const value later_axes = sliced(node, dimensions_of(node, data, operation.axis), 0, 1, to_the_end);
  const value mask = reshaped(node, is_inside, {dimensions_of(node, indices), ones_like(node, later_axes)});
  node.output(node.where(mask, found, node.scalar(data.type, 0)));
}

void look_up_elements(layer_context& node) {
  node.output(gather_elements{node.integer("axis")}, {node.input(0), indices_of(node)});
}

void look_up_slices(layer_context& node) {
  if (node.opset() < 8) node.allow("batch_dims", {"0", "1"});  // More would be flattened into one.
  node.output(gather_nd{node.integer("batch_dims", 0)}, {node.input(0), indices_of(node)});
}

scatter_mode scatter_mode_of(layer_context& node) {
  using enum scatter_mode;
  return node.choice<scatter_mode>(
      "reduction", {{"none", assign}, {"sum", sum}, {"prod", product}, {"max", max}, {"min", min}});
}

void update_along_axis(layer_context& node) {
  const std::int64_t axis = node.constant_integer(3, "the axis");
  if (axis != 0) node.refuse(fmt::format("axis = {}", axis));
  node.output(scatter_nd{}, {node.input(0), unsqueezed(node, indices_of(node), {-1}), node.input(2)});
}

void update_elements(layer_context& node) {
  const scatter operation{node.constant_integer(3, "the axis"), scatter_mode_of(node)};
  if (!node.flag("use_init_val", true) && operation.mode != scatter_mode::assign) {
    node.refuse("use_init_val = false");
  }
  node.output(operation, {node.input(0), indices_of(node), node.input(2)});
}

void update_slices(layer_context& node) {
  node.output(scatter_nd{scatter_mode_of(node)}, {node.input(0), indices_of(node), node.input(2)});
}

void encode_one_hot(layer_context& node) {
  const value given = node.convert(node.input(0), data_types::i64);
  const value depth = node.add(squeeze{}, {node.list_input(1)});
  const bool counts_from_end =
      node.choice<bool>("negative_indices_mode", {{"ignore_negative", false}, {"normalize", true}});
  const value indices =
      counts_from_end ? given : node.where(node.apply(eltwise_mode::less, given, 0), depth, given);
  const value is_hot =
      node.add(one_hot{.axis = node.integer("axis"), .data_type = data_types::boolean}, {indices, depth});
  node.output(node.where(is_hot, node.input(2), node.input(3)));
}

std::int64_t count_of_blocks(layer_context& node) {
  const std::optional<integers> blocks = node.known_list(node.input(1));
  const integers& declared = node.declared_shape(1);
  const std::int64_t count = blocks ? std::ssize(*blocks) : declared.size() == 1 ? declared.front() : -1;
  require<unsupported>(count >= 0, "a block shape of unknown length");
  require(count <= static_cast<std::int64_t>(tensor::max_rank), "the block shape has {} entries", count);
  return count;
}

// Both ways go axis by axis, so that the rank stays small.
void space_to_batch(layer_context& node) {
  using enum eltwise_mode;
  value data = node.add(border{}, {node.input(0), joined(node, {node.list_input(2), node.list_input(3)})});
  for (std::int64_t axis = count_of_blocks(node) - 1; axis > 0; --axis) {
    const value block = sliced(node, node.list_input(1), 0, axis, axis + 1);
    const value count = node.apply(div, size_along(node, data, axis), block);
    const value after = dimensions_of(node, data, axis + 1);
    const value cut = reshaped(
        node, data,
        {product_of(node, dimensions_of(node, data, 0, axis)), count, block, product_of(node, after)});
    data = reshaped(node, node.add(permute{{2, 0, 1, 3}}, {cut}),
                    {node.apply(prod, size_along(node, data, 0), block), dimensions_of(node, data, 1, axis),
                     count, after});
  }
  node.output(data);
}

void batch_to_space(layer_context& node) {
  using enum eltwise_mode;
  value data = node.input(0);
  for (std::int64_t axis = 1, rank = count_of_blocks(node); axis < rank; ++axis) {
    const value block = sliced(node, node.list_input(1), 0, axis, axis + 1);
    const value before =
        joined(node, {node.apply(div, size_along(node, data, 0), block), dimensions_of(node, data, 1, axis)});
    const value count = size_along(node, data, axis);
    const value after = dimensions_of(node, data, axis + 1);
    const value cut = reshaped(node, data, {block, product_of(node, before), count, product_of(node, after)});
    data = reshaped(node, node.add(permute{{1, 2, 0, 3}}, {cut}),
                    {before, node.apply(prod, count, block), after});
  }
  const value crops = joined(node, {node.list_input(2), node.list_input(3)});
  node.output(border{}, {data, node.apply(activation_func::negative, crops)});
}

// A scalar counts as a vector.
void find_non_zero(layer_context& node) {
  const value data = node.add(broadcast{{1}}, {node.input(0)});
  node.output(node.convert(non_zero_coordinates(node, data), node.type("output_type", data_types::i64)));
}

void find_distinct(layer_context& node) {
  std::optional<std::int64_t> axis;
  if (node.input_count() > 1) axis = node.constant_integer(1, "the axis");
  const distinct_items found = distinct(node, node.input(0), axis, node.flag("sorted", true));
  const data_types index_type = node.type("index_element_type", data_types::i64);
  node.output(found.values);
  node.output(node.convert(found.first_places, index_type), 1);
  node.output(node.convert(found.place_of_each, index_type), 2);
  node.output(node.convert(found.counts, node.type("count_element_type", data_types::i64)), 3);
}

constexpr auto shape_rows = std::to_array<operation_row>({
    {"BatchToSpace", batch_to_space, {2}},
    {"Broadcast", expand, {1, 3}},
    {"Concat", concatenate},
    {"DepthToSpace", move_blocks<depth_to_space>},
    {"Gather", look_up, {1, 7, 8}},
    {"GatherElements", look_up_elements, {6}},
    {"GatherND", look_up_slices, {5, 8}},
    {"NonZero", find_non_zero, {3}},
    {"OneHot", encode_one_hot, {1, 16}},
    {"Pad", pad, {1, 12}},
    {"Range", sequence, {1, 4}},
    {"Reshape", change_shape},
    {"Roll", roll, {7}},
    {"ScatterElementsUpdate", update_elements, {3, 12}},
    {"ScatterNDUpdate", update_slices, {4, 15}},
    {"ScatterUpdate", update_along_axis, {3}},
    {"ShapeOf", shape, {1, 3}},
    {"ShuffleChannels", shuffle_channels, {1, 3}},
    {"Slice", slice, {8}},
    {"SpaceToBatch", space_to_batch, {2}},
    {"SpaceToDepth", move_blocks<space_to_depth>},
    {"Split", cut_evenly},
    {"Squeeze", remove_axes, {1, 15}},
    {"StridedSlice", strided_slice},
    {"Tile", repeat},
    {"Transpose", transpose},
    {"Unique", find_distinct, {10}},
    {"Unsqueeze", insert_axes},
    {"VariadicSplit", cut},
});

}  // namespace

std::span<const operation_row> shape_operations() {
  return shape_rows;
}

}  // namespace clinfer::openvino
