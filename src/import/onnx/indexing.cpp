// Operators that read or write at indices.
#include <algorithm>
#include <array>

#include "import/compositions.hpp"
#include "import/onnx/node_context.hpp"
#include "import/onnx/operators.hpp"
#include "import/selections.hpp"

namespace clinfer::onnx {
namespace {

template <class Primitive>
void look_up(node_context& node) {
  node.output(Primitive{node.integer("axis", 0)}, {node.input(0), node.input(1)});
}

void look_up_slices(node_context& node) {
  node.output(gather_nd{node.integer("batch_dims", 0)}, {node.input(0), node.input(1)});
}

// The data counts as one of the terms. Integers round down.
value scattered_mean(node_context& node, const primitive& adding, const std::vector<value>& inputs) {
  using enum eltwise_mode;
  const auto wide = [&](value terms) {
    if (is_real(terms)) return node.widen(terms);
    return terms.type == data_types::u64 ? terms : node.convert(terms, data_types::i64);
  };
  const value sums = node.add(adding, {wide(inputs[0]), inputs[1], wide(inputs[2])});
  const auto ones = [&](value like) { return filled(node, sums.type, 1, dimensions_of(node, like)); };
  const value counts = node.add(adding, {ones(inputs[0]), inputs[1], ones(inputs[2])});
  const value whole = is_real(sums) ? sums : node.apply(sub, sums, node.apply(mod, sums, counts));
  return node.convert(node.apply(div, whole, counts), inputs[0].type);
}

template <class Primitive>
void update_with(node_context& node, Primitive operation) {
  using enum scatter_mode;
  const auto mode = node.choice<std::optional<scatter_mode>>(
      "reduction",
      {{"none", assign}, {"add", sum}, {"mul", product}, {"max", max}, {"min", min}, {"mean", std::nullopt}});
  operation.mode = mode.value_or(sum);
  const std::vector inputs{node.input(0), node.input(1), node.input(2)};
  node.output(mode ? node.add(operation, inputs) : scattered_mean(node, operation, inputs));
}

void update_elements(node_context& node) {
  update_with(node, scatter{node.integer("axis", 0)});
}

void update_slices(node_context& node) {
  update_with(node, scatter_nd{});
}

// The positions along an axis, shaped to broadcast against the data.
value positions_along(node_context& node, value data, std::int64_t axis) {
  return aligned_at(node, positions(node, size_along(node, data, axis)), data, axis);
}

void update_cache(node_context& node) {
  const value cache = node.input(0);
  const cache_update operation{.axis = node.integer("axis", -2),
                               .wraps = node.choice<bool>("mode", {{"linear", false}, {"circular", true}})};
  const auto starts = node.optional_input(2);
  node.output(operation, {cache, node.input(1),
                          starts ? *starts : filled(node, data_types::i64, 0, size_along(node, cache, 0))});
}

void reverse_sequences(node_context& node) {
  using enum eltwise_mode;
  const value data = node.input(0);
  const std::int64_t time_axis = node.integer("time_axis", 0);
  const std::int64_t batch_axis = node.integer("batch_axis", 1);
  require((time_axis == 0 && batch_axis == 1) || (time_axis == 1 && batch_axis == 0),
          "time_axis and batch_axis are {} and {}; expected 0 and 1 in either order", time_axis, batch_axis);
  const value times = positions_along(node, data, time_axis);
  const value lengths = aligned_at(
      node, checked_up_to(node, node.input(1), size_along(node, data, time_axis)), data, batch_axis);
  const value mirrored = node.apply(sub, node.apply(sub, lengths, 1), times);
  node.output(take{{time_axis}}, {data, node.where(node.apply(less, times, lengths), mirrored, times)});
}

void encode_one_hot(node_context& node) {
  value indices = node.convert(node.input(0), data_types::i64);
  const value depth = node.add(squeeze{}, {node.convert(node.input(1), data_types::i64)});
  // Before opset 11 a negative index lies outside the axis.
  if (node.opset() < 11) indices = node.where(node.apply(eltwise_mode::less, indices, 0), depth, indices);
  const value is_hot =
      node.add(one_hot{.axis = node.integer("axis", -1), .data_type = data_types::boolean}, {indices, depth});
  const auto level = [&](double index) {
    return node.add(gather{}, {node.input(2), node.scalar(data_types::i64, index)});
  };
  node.output(node.where(is_hot, level(1), level(0)));
}

void compress(node_context& node) {
  const value data = node.input(0);
  const auto axis = node.attribute<std::int64_t>("axis");
  const value flat = axis ? data : reshaped(node, data, {product_of(node, dimensions_of(node, data))});
  node.output(gather{axis.value_or(0)}, {flat, non_zero_places(node, node.input(1))});
}

void find_non_zero(node_context& node) {
  node.output(non_zero_coordinates(node, node.input(0)));
}

void find_distinct(node_context& node) {
  const distinct_items found =
      distinct(node, node.input(0), node.attribute<std::int64_t>("axis"), node.flag("sorted", true));
  const std::array results{found.values, found.first_places, found.place_of_each, found.counts};
  for (std::size_t index = 0; index < std::min(results.size(), node.output_count()); ++index)
    node.output(results.at(index), index);
}

constexpr std::string_view long_sums = "The mean of integers needs their sum to fit 64 bits.";

constexpr auto indexing_rows = std::to_array<operator_row>({
    {"Compress", compress, 9},
    {"Gather", look_up<gather>},
    {"GatherElements", look_up<gather_elements>, 11},
    {"GatherND", look_up_slices, 11},
    {"NonZero", find_non_zero, 9},
    {"OneHot", encode_one_hot, 9},
    {"ReverseSequence", reverse_sequences, 10},
    {"Scatter", update_elements, 9},
    {"ScatterElements", update_elements, 11, long_sums},
    {"ScatterND", update_slices, 11, long_sums},
    {"TensorScatter", update_cache, 24},
    {"Unique", find_distinct, 11},
});

}  // namespace

std::span<const operator_row> indexing_operators() {
  return indexing_rows;
}

}  // namespace clinfer::onnx
