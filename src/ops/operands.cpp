#include "ops/operands.hpp"

#include <algorithm>
#include <numeric>

#include "core/utility.hpp"
#include "core/view.hpp"

namespace clinfer::ops {
namespace {

// Broadcasting aligns shapes at their last axes, and takes a missing axis as 1.
extent size_from_end(const extents& shape, std::size_t place) {
  return place < shape.rank() ? shape[shape.rank() - 1 - place] : extent(1);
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

std::string list_text(std::span<const extent> numbers) {
  std::vector<std::int64_t> examples(numbers.size());
  std::ranges::transform(numbers, examples.begin(), &extent::example);
  return list_text(examples);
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

void require_rank(std::string_view what, const extents& shape, std::size_t rank) {
  require(shape.rank() == rank, "the shape of the {} is {}, but should have {} axes", what, shape, rank);
}

void require_shape(std::string_view what, const extents& shape, const extents& expected) {
  require(shape == expected, "the shape of the {} is {}, but should be {}", what, shape, expected);
}

void require_broadcast(std::string_view what, const extents& shape, const extents& target) {
  require(broadcasts_to(shape, target), "the {} has shape {}, but should broadcast to {}", what, shape,
          target);
}

void require_at_least(std::string_view what, extent number, extent least) {
  require(number >= least, "the {} is {}, but should be at least {}", what, number, least);
}

void require_tabulable(extent count) {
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
    common = common == data_types::f64 ? common : widened(input.type);
  }
  return common;
}

void require_vector(std::string_view what, const extents& shape, extent size) {
  require(shape == extents{size}, "the {} has shape {}, but should be a vector of {}", what, shape, size);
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

extents make_shape(std::span<const std::int64_t> dimensions) {
  return make_shape(std::vector<extent>(dimensions.begin(), dimensions.end()));
}

extents make_shape(std::span<const extent> dimensions) {
  require_supported_rank(dimensions.size());
  for (const extent size : dimensions) {
    if (size < 0) fail("the dimensions {} hold the negative size {}", list_text(dimensions), size);
  }
  return extents(dimensions);
}

extents axes_between(const extents& shape, std::size_t first, std::size_t last) {
  return extents(std::span(shape.begin() + first, shape.begin() + std::min(last, shape.rank())));
}

extents joined(std::initializer_list<extents> parts) {
  std::vector<extent> dimensions;
  for (const extents& part : parts) dimensions.insert(dimensions.end(), part.begin(), part.end());
  return make_shape(dimensions);
}

extents ones(std::size_t rank) {
  require_supported_rank(rank);
  return extents::filled(rank, 1);
}

permute transposition(std::size_t rank) {
  std::vector<std::int64_t> order = axis_range(0, rank);
  std::swap(order[rank - 2], order[rank - 1]);
  return {order};
}

extents line_shape(extent size, std::size_t axis, std::size_t rank) {
  extents shape = ones(rank);
  shape[axis] = size;
  return shape;
}

lines::lines(const tensor& shape, std::size_t axis)
    : size(shape[axis]),
      pitch(axes_between(shape, axis + 1).count()),
      count(axes_between(shape, 0, axis).count() * pitch) {}

extents broadcast_shape(const extents& left, const extents& right) {
  extents result = extents::filled(std::max(left.rank(), right.rank()), 1);
  for (std::size_t place = 0; place < result.rank(); ++place) {
    const extent one = size_from_end(left, place);
    const extent other = size_from_end(right, place);
    require(one == 1 || other == 1 || one == other, "the shapes {} and {} do not broadcast: {} meets {}",
            left, right, one, other);
    result[result.rank() - 1 - place] = one == 1 ? other : one;
  }
  return result;
}

extents broadcast_shape(std::span<const value_type> inputs) {
  extents result;
  for (const value_type& input : inputs) result = broadcast_shape(result, input.shape);
  return result;
}

bool broadcasts_to(const extents& shape, const extents& target) {
  for (std::size_t place = 0; place < shape.rank(); ++place) {
    const extent size = size_from_end(shape, place);
    if (size != 1 && size != size_from_end(target, place)) return false;
  }
  return shape.rank() <= target.rank();
}

host_tensor stretched(const host_tensor& values, const extents& target) {
  if (values.count() == target.count()) return values.with_shape(target);
  const view dense = dense_view(values.shape(), row_major(values.shape().rank()));
  return read_view(values.bytes().data(), values.type(), broadcast_to(dense, target));
}

std::vector<std::int64_t> broadcast_sources(const extents& shape, const extents& target) {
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

std::vector<extent> sizes_at(std::span<const value_type> inputs, std::size_t place,
                             std::span<const std::int64_t> attribute) {
  if (place < inputs.size() && !inputs[place].elements.empty()) return inputs[place].elements;
  return {attribute.begin(), attribute.end()};
}

extent size_at(std::span<const value_type> inputs, std::size_t place, std::int64_t attribute) {
  return sizes_at(inputs, place, {&attribute, 1}).front();
}

void bind_attributes(std::span<const host_tensor> inputs, std::initializer_list<bound_attribute> attributes) {
  require(inputs.size() <= attributes.size(), "got {} bound inputs, but expected at most {}", inputs.size(),
          attributes.size());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index].count() != 0) bind_attribute(std::data(attributes)[index], inputs[index]);
  }
}

}  // namespace clinfer::ops
