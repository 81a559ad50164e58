#include "runtime/state_facts.hpp"

#include <algorithm>

namespace clinfer {
namespace {

tensor in_order(const tensor& shape, std::span<const std::size_t> order) {
  tensor result = shape;
  for (std::size_t axis = 0; axis < order.size(); ++axis) result[axis] = shape[order[axis]];
  return result;
}

host_tensor in_order(const host_tensor& values, std::span<const std::size_t> order) {
  return read_view(values.bytes().data(), values.type(),
                   permuted(dense_view(values.shape(), row_major(order.size())), order));
}

// Of the first symbolic axis of an input that `matches`.
template <class Matches>
std::optional<std::int64_t> size_among(std::span<const input_layout> inputs,
                                       std::span<const std::optional<layout>> shapes, Matches matches) {
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    for (std::size_t axis = 0; shapes[index] && axis < inputs[index].shape.size(); ++axis) {
      const dimension& each = inputs[index].shape[axis];
      if (each.is_symbolic && matches(each, axis)) return shapes[index]->size[axis];
    }
  }
  return std::nullopt;
}

}  // namespace

input_layout state_facts::stored_declaration() const {
  std::vector<dimension> shape;
  for (const std::size_t axis : stored_order()) shape.push_back(declared.shape[axis]);
  return {declared.data_type, shape};
}

tensor state_facts::to_stored(const tensor& declared_shape) const {
  return in_order(declared_shape, stored_order());
}

tensor state_facts::to_declared(const tensor& stored_shape) const {
  return in_order(stored_shape, declared_order());
}

host_tensor state_facts::to_stored(const host_tensor& declared_values) const {
  return in_order(declared_values, stored_order());
}

host_tensor state_facts::to_declared(const host_tensor& stored_values) const {
  return in_order(stored_values, declared_order()).converted(declared.data_type);
}

layout state_facts::first_layout(std::span<const input_layout> inputs,
                                 std::span<const std::optional<layout>> shapes) const {
  tensor shape = tensor::filled(rank, 0);
  std::vector<std::size_t> open_axes;
  bool has_batch = false;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const dimension& own = declared.shape[axis];
    shape[axis] = own.is_symbolic ? own.least : own.size;
    if (!own.is_symbolic || axis == growing_axis) continue;
    const auto size = size_among(inputs, shapes, [&](const dimension& other, std::size_t /*axis*/) {
      return !own.symbol.empty() && other.symbol == own.symbol;
    });
    if (size) shape[axis] = *size;
    if (!size) open_axes.push_back(axis);
    has_batch |= size.has_value();
  }
  if (growing_axis && declared.shape[*growing_axis].is_symbolic) shape[*growing_axis] = 0;

  const bool says_nothing =
      !growing_axis && std::ranges::count(declared.shape, dimension("")) == std::ssize(declared.shape);
  if (!has_batch && !says_nothing && !open_axes.empty()) {
    const auto is_first = [](const dimension& /*other*/, std::size_t axis) { return axis == 0; };
    shape[open_axes.front()] = size_among(inputs, shapes, is_first).value_or(1);
  }
  return {declared.data_type, to_stored(shape)};
}

}  // namespace clinfer
