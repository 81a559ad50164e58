#include "ops/operands.hpp"

#include <algorithm>
#include <numeric>

#include "core/view.hpp"

namespace clinfer::ops {
namespace {

// Broadcasting aligns shapes at their last axes, and takes a missing axis as 1.
std::int64_t size_from_end(const tensor& shape, std::size_t place) {
  return place < shape.rank() ? shape[shape.rank() - 1 - place] : 1;
}

}  // namespace

std::string list_text(std::span<const std::int64_t> numbers) {
  std::string text;
  for (const std::int64_t number : numbers) text += fmt::format("{}{}", text.empty() ? "" : ", ", number);
  return fmt::format("[{}]", text);
}

data_types common_type(std::span<const value_type> inputs) {
  data_types common = inputs.front().type;
  for (const value_type& input : inputs) {
    if (input.type == common) continue;
    require(is_float(input.type) && is_float(common), "expected inputs of one type, but got {} and {}",
            common, input.type);
    common = data_types::f32;
  }
  return common;
}

void require_vector(std::string_view what, const tensor& shape, std::int64_t size) {
  require(shape == tensor{size}, "the {} has shape {}, but should be a vector of {}", what, shape, size);
}

std::size_t resolve_axis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  require(count > 0, "axis {} is out of range: a scalar has no axes", axis);
  require(-count <= axis && axis < count, "axis {} is out of range: rank {} allows {} to {}", axis, rank,
          -count, count - 1);
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

std::vector<std::size_t> resolve_axes(std::span<const std::int64_t> axes, std::size_t rank) {
  std::vector<std::size_t> resolved;
  for (const std::int64_t axis : axes) {
    const std::size_t place = resolve_axis(axis, rank);
    if (std::ranges::count(resolved, place) != 0) fail("axis {} is repeated in {}", place, list_text(axes));
    resolved.push_back(place);
  }
  return resolved;
}

void require_supported_rank(std::size_t rank) {
  require<unsupported>(rank <= tensor::max_rank,
                       "the result would have {} axes, but at most {} are supported", rank, tensor::max_rank);
}

tensor make_shape(std::span<const std::int64_t> dimensions) {
  require_supported_rank(dimensions.size());
  for (const std::int64_t size : dimensions) {
    if (size < 0) fail("the dimensions {} hold the negative size {}", list_text(dimensions), size);
  }
  return tensor(dimensions);
}

tensor axes_between(const tensor& shape, std::size_t first, std::size_t last) {
  return tensor(std::span(shape.begin() + first, shape.begin() + std::min(last, shape.rank())));
}

tensor broadcast_shape(const tensor& left, const tensor& right) {
  tensor result = tensor::filled(std::max(left.rank(), right.rank()), 1);
  for (std::size_t place = 0; place < result.rank(); ++place) {
    const std::int64_t one = size_from_end(left, place);
    const std::int64_t other = size_from_end(right, place);
    require(one == other || one == 1 || other == 1, "the shapes {} and {} do not broadcast: {} meets {}",
            left, right, one, other);
    result[result.rank() - 1 - place] = one == 1 ? other : one;
  }
  return result;
}

tensor broadcast_shape(std::span<const value_type> inputs) {
  tensor result;
  for (const value_type& input : inputs) result = broadcast_shape(result, input.shape);
  return result;
}

bool broadcasts_to(const tensor& shape, const tensor& target) {
  for (std::size_t place = 0; place < shape.rank(); ++place) {
    const std::int64_t size = size_from_end(shape, place);
    if (size != 1 && size != size_from_end(target, place)) return false;
  }
  return shape.rank() <= target.rank();
}

host_tensor stretched(const host_tensor& values, const tensor& target) {
  if (values.count() == target.count()) return values.with_shape(target);
  const view dense = dense_view(values.shape(), row_major(values.shape().rank()));
  return read_view(values.bytes().data(), values.type(), broadcast_to(dense, target));
}

std::vector<std::int64_t> broadcast_sources(const tensor& shape, const tensor& target) {
  const host_tensor places(data_types::i64, shape);
  const std::span<std::int64_t> numbers = places.elements<std::int64_t>();
  std::iota(numbers.begin(), numbers.end(), std::int64_t{0});
  return stretched(places, target).integers();
}

void copy_elements(const host_tensor& source, std::int64_t from, std::int64_t count, host_tensor& target,
                   std::int64_t to) {
  const auto size = static_cast<std::int64_t>(data_type_traits::size_of(source.type()));
  std::copy_n(source.bytes().begin() + from * size, count * size, target.bytes().begin() + to * size);
}

void bind_lists(std::span<const host_tensor> inputs, std::initializer_list<bound_list> lists) {
  require(inputs.size() <= lists.size(), "got {} bound inputs, but expected at most {}", inputs.size(),
          lists.size());
  const bound_list* list = lists.begin();
  for (const host_tensor& input : inputs) {
    require(!is_float(input.type()) && input.type() != data_types::boolean && input.shape().rank() <= 1,
            "the {} should be a vector of integers, but are {} {}", list->name, input.type(), input.shape());
    *list->attribute = input.integers();
    ++list;
  }
}

}  // namespace clinfer::ops
