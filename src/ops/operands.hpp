// What the families of primitives share: checks on types, axes and shapes, and moving elements on the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "clinfer/primitives/shapes.hpp"
#include "core/errors.hpp"
#include "core/host_tensor.hpp"

namespace clinfer::ops {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// As in "[0, -1]".
std::string list_text(std::span<const std::int64_t> numbers);
std::string list_text(std::span<const extent> numbers);

constexpr bool is_float(data_types type) {
  return data_type_traits::is_floating_point(type);
}

constexpr bool is_integer(data_types type) {
  return !is_float(type) && type != data_types::boolean;
}

constexpr bool is_byte(data_types type) {
  return data_type_traits::is_quantized(type);
}

template <class Error = invalid_input>
void require_floats(std::string_view what, std::span<const value_type> inputs) {
  for (const value_type& input : inputs) {
    require<Error>(is_float(input.type), "{} takes floats, but got {}", what, input.type);
  }
}

void require_bytes(std::string_view what, std::span<const value_type> inputs);
void require_numbers(std::string_view what, data_types type);
void require_index_type(std::string_view what, data_types type);
void require_rank(std::string_view what, const extents& shape, std::size_t rank);
void require_shape(std::string_view what, const extents& shape, const extents& expected);
void require_broadcast(std::string_view what, const extents& shape, const extents& target);
void require_at_least(std::string_view what, extent number, extent least);
// Refuses a table of indices or weights that is too large to compute on the host.
void require_tabulable(extent count);

// f32 for narrower floats; other types stay.
constexpr data_types widened(data_types type) {
  return is_float(type) && type != data_types::f64 ? data_types::f32 : type;
}

// The one type of all inputs; f32 where floats are mixed, or f64 if that is among them.
data_types common_type(std::span<const value_type> inputs);

void require_vector(std::string_view what, const extents& shape, extent size);

// Resolves axes that count from the end. None may be repeated.
std::size_t resolve_axis(std::int64_t axis, std::size_t rank);
std::vector<std::size_t> resolve_axes(std::span<const std::int64_t> axes, std::size_t rank);
// The same as an attribute of the core.
std::int64_t core_axis(std::int64_t axis, std::size_t rank);
// The numbers from `first` up to, but without, `last`.
std::vector<std::int64_t> axis_range(std::size_t first, std::size_t last);

void require_supported_rank(std::size_t rank);
// Checks the rank, and that no dimension is negative.
extents make_shape(std::span<const extent> dimensions);
extents make_shape(std::span<const std::int64_t> dimensions);
// The axes from `first` up to, but without, `last`.
extents axes_between(const extents& shape, std::size_t first, std::size_t last = tensor::max_rank);
extents joined(std::initializer_list<extents> parts);
extents ones(std::size_t rank);
// Swaps the last two axes.
permute transposition(std::size_t rank);
// The shape of a vector that lies along one axis of a tensor.
extents line_shape(extent size, std::size_t axis, std::size_t rank);

// The elements along one axis, for each choice of the other coordinates.
struct lines {
  lines(const tensor& shape, std::size_t axis);
  // The row-major place of a line's element.
  std::int64_t at(std::int64_t line, std::int64_t place) const {
    return (line / pitch * size + place) * pitch + line % pitch;
  }

  std::int64_t size;
  std::int64_t pitch;
  std::int64_t count;
};

extents broadcast_shape(const extents& left, const extents& right);
extents broadcast_shape(std::span<const value_type> inputs);
// Whether `shape` stretches to `target` and leaves it as it is.
bool broadcasts_to(const extents& shape, const extents& target);
host_tensor stretched(const host_tensor& values, const extents& target);
// For each element of `target`, the element of `shape` that broadcasts to it; both count in row-major order.
std::vector<std::int64_t> broadcast_sources(const extents& shape, const extents& target);

// Sets an element to a product's sum, which wraps if it is an integer.
void store_sum(host_tensor& target, std::int64_t index, double sum);

// Copies a run of elements between tensors of one type.
void copy_elements(const host_tensor& source, std::int64_t from, std::int64_t count, host_tensor& target,
                   std::int64_t to);

// A list of integers: the elements of the input at `place` if they vary, and else the attribute.
std::vector<extent> sizes_at(std::span<const value_type> inputs, std::size_t place,
                             std::span<const std::int64_t> attribute);
extent size_at(std::span<const value_type> inputs, std::size_t place, std::int64_t attribute);

struct bound_attribute {
  std::string_view name;
  std::variant<std::vector<std::int64_t>*, std::vector<float>*, std::int64_t*, float*, double*,
               std::optional<float>*>
      target;
};
// Moves each input into the attribute at its place. One that gets no input, or an empty one, stays as it is.
void bind_attributes(std::span<const host_tensor> inputs, std::initializer_list<bound_attribute> attributes);

}  // namespace clinfer::ops
