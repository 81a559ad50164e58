// The primitives that join tensors, pick from them or read their shapes.
#include <algorithm>

#include "core/checked.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

// The indices as places from the start of an axis.
std::vector<std::int64_t> resolve_indices(const host_tensor& indices, std::int64_t size) {
  std::vector<std::int64_t> places = indices.integers();
  for (std::int64_t& place : places) {
    require(-size <= place && place < size, "index {} is out of range: an axis of size {} allows {} to {}",
            place, size, -size, size - 1);
    if (place < 0) place += size;
  }
  return places;
}

host_tensor dimensions_of(const tensor& shape) {
  return host_tensor::from_integers(data_types::i64, {std::ssize(shape.sizes())}, shape.sizes());
}

}  // namespace

// concatenation

value_type infer(const concatenation& operation, types inputs) {
  const tensor& first = inputs[0].shape;
  const std::size_t axis = resolve_axis(operation.axis, first.rank());
  tensor shape = first;
  for (const value_type& input : inputs.subspan(1)) {
    tensor expected = first;
    if (input.shape.rank() == first.rank()) expected[axis] = input.shape[axis];
    require(input.shape == expected, "the shapes {} and {} should differ only along axis {}", first,
            input.shape, axis);
    shape[axis] = checked_sum(shape[axis], input.shape[axis]);
  }
  return {common_type(inputs), shape};
}

host_tensor evaluate(const concatenation& operation, tensors inputs, const value_type& result) {
  const std::size_t axis = resolve_axis(operation.axis, result.shape.rank());
  const std::int64_t rows = axes_between(result.shape, 0, axis).count();
  host_tensor output(result.type, result.shape);
  const std::int64_t pitch = output.count() / rows;
  std::int64_t start = 0;
  for (const host_tensor& input : inputs) {
    const host_tensor part = input.converted(result.type);
    const std::int64_t width = part.count() / rows;
    for (std::int64_t row = 0; row < rows; ++row)
      copy_elements(part, row * width, width, output, row * pitch + start);
    start += width;
  }
  return output;
}

std::optional<value> expand(const concatenation& operation, composer& graph, values inputs) {
  const value_type result = infer(operation, graph.descriptions(inputs));
  const concatenation core{static_cast<std::int64_t>(resolve_axis(operation.axis, result.shape.rank()))};
  std::vector<value> parts;
  for (const value input : inputs) {
    if (graph.shape(input).count() != 0) parts.push_back(graph.converted(input, result.type));
  }
  if (parts.size() == 1) return parts[0];
  if (operation == core && std::ranges::equal(parts, inputs)) return std::nullopt;
  return graph.add(core, parts);
}

// gather

value_type infer(const gather& operation, types inputs) {
  const tensor& data = inputs[0].shape;
  const auto& [index_type, indices] = inputs[1];
  require(index_type == data_types::i32 || index_type == data_types::i64,
          "the indices are {}, but should be i32 or i64", index_type);
  const std::size_t axis = resolve_axis(operation.axis, data.rank());
  require(data[axis] != 0 || indices.count() == 0, "every index is out of range: axis {} of {} is empty",
          axis, data);
  std::vector<std::int64_t> dimensions(data.begin(), data.begin() + axis);
  dimensions.insert(dimensions.end(), indices.begin(), indices.end());
  dimensions.insert(dimensions.end(), data.begin() + axis + 1, data.end());
  return {inputs[0].type, make_shape(dimensions)};
}

host_tensor evaluate(const gather& operation, tensors inputs, const value_type& result) {
  const tensor& shape = inputs[0].shape();
  const std::size_t axis = resolve_axis(operation.axis, shape.rank());
  const std::int64_t rows = axes_between(shape, 0, axis).count();
  const std::int64_t width = axes_between(shape, axis + 1).count();
  const std::vector<std::int64_t> places = resolve_indices(inputs[1], shape[axis]);
  host_tensor output(result.type, result.shape);
  std::int64_t next = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (const std::int64_t place : places) {
      copy_elements(inputs[0], (row * shape[axis] + place) * width, width, output, next);
      next += width;
    }
  }
  return output;
}

std::optional<value> expand(const gather& operation, composer& graph, values inputs) {
  const tensor shape = graph.shape(inputs[0]);
  const std::size_t axis = resolve_axis(operation.axis, shape.rank());
  const gather core{static_cast<std::int64_t>(axis)};
  if (const std::optional<host_tensor> indices = graph.known(inputs[1])) {
    const std::vector<std::int64_t> places = resolve_indices(*indices, shape[axis]);
    if (places.size() == 1) {
      const value slice =
          graph.add(crop{.starts = places, .ends = {places[0] + 1}, .axes = {core.axis}}, {inputs[0]});
      return graph.reshaped(slice, infer(operation, graph.descriptions(inputs)).shape);
    }
  }
  if (operation == core) return std::nullopt;
  return graph.add(core, {inputs[0], inputs[1]});
}

// shape_of

value_type infer(const shape_of& /*operation*/, types inputs) {
  return dimensions_of(inputs[0].shape).description();
}

host_tensor evaluate(const shape_of& /*operation*/, tensors inputs, const value_type& /*result*/) {
  return dimensions_of(inputs[0].shape());
}

value expand(const shape_of& /*operation*/, composer& graph, values inputs) {
  return graph.constant(dimensions_of(graph.shape(inputs[0])));
}

}  // namespace clinfer::ops::rules
