#include "ops/operands.hpp"

#include <algorithm>
#include <numeric>

#include "core/utility.hpp"
#include "core/view.hpp"

namespace clinfer::ops {
namespace {

// Broadcasting aligns shapes at their last axes, and takes a missing axis as 1.
std::int64_t size_from_end(const tensor& shape, std::size_t place) {
  return place < shape.rank() ? shape[shape.rank() - 1 - place] : 1;
}

std::vector<std::int64_t> bound_integers(std::string_view name, const host_tensor& input) {
  require(!is_float(input.type()) && input.type() != data_types::boolean && input.shape().rank() <= 1,
          "the {} should be a vector of integers, but are {} {}", name, input.type(), input.shape());
  return input.integers();
}

double bound_number(std::string_view name, const host_tensor& input) {
  require(input.count() == 1, "the {} should be one number, but has shape {}", name, input.shape());
  constexpr std::int64_t largest_exact = std::int64_t{1} << std::numeric_limits<double>::digits;
  require<unsupported>(
      is_float(input.type()) || (-largest_exact <= input.integer(0) && input.integer(0) <= largest_exact),
      "the {} is {}, but only magnitudes up to {} are supported", name, input.integer(0), largest_exact);
  return input.real(0);
}

void bind_attribute(const bound_attribute& attribute, const host_tensor& input) {
  const std::string_view name = attribute.name;
  std::visit(overloaded{[&](std::vector<std::int64_t>* list) { *list = bound_integers(name, input); },
                        [&](std::vector<float>* list) {
                          require(input.shape().rank() <= 1, "the {} should be a vector, but has shape {}",
                                  name, input.shape());
                          const host_tensor numbers = input.converted(data_types::f32);
                          list->assign(numbers.elements<float>().begin(), numbers.elements<float>().end());
                        },
                        [&](std::int64_t* number) {
                          require(input.count() == 1, "the {} should be one number, but has shape {}", name,
                                  input.shape());
                          *number = input.integer(0);
                        },
                        [&](double* number) { *number = bound_number(name, input); },
                        [&](auto* number) { *number = static_cast<float>(bound_number(name, input)); }},
             attribute.target);
}

}  // namespace

std::string list_text(std::span<const std::int64_t> numbers) {
  const std::size_t shown = std::min(numbers.size(), 2 * tensor::max_rank);
  std::string text;
  for (const std::int64_t number : numbers.first(shown)) {
    text += fmt::format("{}{}", text.empty() ? "" : ", ", number);
  }
  if (shown < numbers.size()) text += fmt::format(" and {} more", numbers.size() - shown);
  return fmt::format("[{}]", text);
}

void require_bytes(std::string_view what, std::span<const value_type> inputs) {
  for (const value_type& input : inputs) {
    require(is_byte(input.type), "{} takes i8 or u8, but got {}", what, input.type);
  }
}

void require_numbers(std::string_view what, data_types type) {
  require(type != data_types::boolean, "{} takes floats or integers, but got boolean", what);
}

void require_index_type(std::string_view what, data_types type) {
  require(type == data_types::i32 || type == data_types::i64, "the {} are {}, but should be i32 or i64", what,
          type);
}

void require_rank(std::string_view what, const tensor& shape, std::size_t rank) {
  require(shape.rank() == rank, "the shape of the {} is {}, but should have {} axes", what, shape, rank);
}

void require_shape(std::string_view what, const tensor& shape, const tensor& expected) {
  require(shape == expected, "the shape of the {} is {}, but should be {}", what, shape, expected);
}

void require_broadcast(std::string_view what, const tensor& shape, const tensor& target) {
  require(broadcasts_to(shape, target), "the {} has shape {}, but should broadcast to {}", what, shape,
          target);
}

void require_at_least(std::string_view what, std::int64_t number, std::int64_t least) {
  require(number >= least, "the {} is {}, but should be at least {}", what, number, least);
}

void require_tabulable(std::int64_t count) {
  constexpr std::int64_t largest = std::int64_t{1} << 28;
  require<unsupported>(count <= largest, "it needs a table of {} numbers, but at most {} are supported",
                       count, largest);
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

std::int64_t core_axis(std::int64_t axis, std::size_t rank) {
  return static_cast<std::int64_t>(resolve_axis(axis, rank));
}

std::vector<std::int64_t> axis_range(std::size_t first, std::size_t last) {
  std::vector<std::int64_t> axes(last - first);
  std::iota(axes.begin(), axes.end(), static_cast<std::int64_t>(first));
  return axes;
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

tensor joined(std::initializer_list<tensor> parts) {
  std::vector<std::int64_t> dimensions;
  for (const tensor& part : parts) dimensions.insert(dimensions.end(), part.begin(), part.end());
  return make_shape(dimensions);
}

tensor ones(std::size_t rank) {
  require_supported_rank(rank);
  return tensor::filled(rank, 1);
}

permute transposition(std::size_t rank) {
  std::vector<std::int64_t> order = axis_range(0, rank);
  std::swap(order[rank - 2], order[rank - 1]);
  return {order};
}

tensor line_shape(std::int64_t size, std::size_t axis, std::size_t rank) {
  tensor shape = ones(rank);
  shape[axis] = size;
  return shape;
}

lines::lines(const tensor& shape, std::size_t axis)
    : size(shape[axis]),
      pitch(axes_between(shape, axis + 1).count()),
      count(axes_between(shape, 0, axis).count() * pitch) {}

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

void store_sum(host_tensor& target, std::int64_t index, double sum) {
  if (is_float(target.type())) {
    target.set_real(index, sum);
  } else {
    target.set_integer(index, static_cast<std::int64_t>(sum));
  }
}

void copy_elements(const host_tensor& source, std::int64_t from, std::int64_t count, host_tensor& target,
                   std::int64_t to) {
  const auto size = static_cast<std::int64_t>(data_type_traits::size_of(source.type()));
  std::copy_n(source.bytes().begin() + from * size, count * size, target.bytes().begin() + to * size);
}

void bind_attributes(std::span<const host_tensor> inputs, std::initializer_list<bound_attribute> attributes) {
  require(inputs.size() <= attributes.size(), "got {} bound inputs, but expected at most {}", inputs.size(),
          attributes.size());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index].count() != 0) bind_attribute(std::data(attributes)[index], inputs[index]);
  }
}

}  // namespace clinfer::ops
