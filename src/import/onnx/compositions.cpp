#include "import/onnx/compositions.hpp"

namespace clinfer::onnx {

value joined(node_context& node, std::initializer_list<list_part> parts) {
  std::vector<value> lists;
  for (const list_part& part : parts) {
    const auto* number = std::get_if<std::int64_t>(&part);
    lists.push_back(number != nullptr ? node.constant(integers{*number}) : std::get<value>(part));
  }
  return lists.size() == 1 ? lists.front() : node.add(concatenation{0}, lists);
}

value dimensions_of(node_context& node, value data, std::int64_t start, std::int64_t end) {
  const value all = node.add(shape_of{}, {data});
  return start == 0 && end == to_the_end ? all : node.add(crop{{start}, {end}}, {all});
}

value size_along(node_context& node, value data, std::int64_t axis) {
  return node.add(gather{}, {dimensions_of(node, data), joined(node, {axis})});
}

value rank_of(node_context& node, value data) {
  return dimensions_of(node, dimensions_of(node, data));
}

value product_of(node_context& node, value list) {
  return node.add(reduce{reduce_mode::product}, {list});
}

value positions(node_context& node, value count) {
  return node.add(range{}, {joined(node, {0}), count, joined(node, {1})});
}

value reshaped(node_context& node, value data, std::initializer_list<list_part> dimensions) {
  return node.add(reshape{.zero_copies = false}, {data, joined(node, dimensions)});
}

value unsqueezed(node_context& node, value data, const integers& axes) {
  return node.add(unsqueeze{axes}, {data});
}

value sliced(node_context& node, value data, std::int64_t axis, list_part start, list_part end) {
  return node.add(crop{}, {data, joined(node, {start}), joined(node, {end}), joined(node, {axis})});
}

value filled(node_context& node, data_types type, double number, value dimensions) {
  return node.add(broadcast{}, {node.scalar(type, number), dimensions});
}

value aligned_at(node_context& node, value operand, value data, std::int64_t axis) {
  const value uncovered =
      sliced(node, dimensions_of(node, data, axis), 0, rank_of(node, operand), to_the_end);
  const value ones = filled(node, data_types::i64, 1, dimensions_of(node, uncovered));
  return reshaped(node, operand, {dimensions_of(node, operand), ones});
}

value flattened_at(node_context& node, value data, std::int64_t axis) {
  constexpr auto max_rank = static_cast<std::int64_t>(tensor::max_rank);
  require(axis >= -max_rank && axis <= max_rank, "axis {} is out of range", axis);
  // Cropping a shape would clamp an axis that the data lacks. Inserting a 1 at the cut refuses it instead.
  const value checked = unsqueezed(node, data, {axis < 0 ? axis - 1 : axis});
  const value rows = product_of(node, dimensions_of(node, checked, 0, axis));
  const value columns = product_of(node, dimensions_of(node, checked, axis));
  return reshaped(node, data, {rows, columns});
}

value log_near_one(node_context& node, value x) {
  using enum eltwise_mode;
  return node.apply(prod, node.apply(activation_func::atanh, node.apply(div, x, node.apply(sum, x, 2))), 2);
}

}  // namespace clinfer::onnx
