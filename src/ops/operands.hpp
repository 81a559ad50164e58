// What the families of primitives share: checks on types, axes and shapes, and moving elements on the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/errors.hpp"
#include "core/host_tensor.hpp"

namespace clinfer::ops {

// As in "[0, -1]".
std::string list_text(std::span<const std::int64_t> numbers);

constexpr bool is_float(data_types type) {
  return data_type_traits::is_floating_point(type);
}

template <class Error = invalid_input>
void require_floats(std::string_view what, std::span<const value_type> inputs) {
  for (const value_type& input : inputs) {
    require<Error>(is_float(input.type), "{} takes f16 or f32, but got {}", what, input.type);
  }
}

// The one type of all inputs; f32 where f16 and f32 are mixed.
data_types common_type(std::span<const value_type> inputs);

void require_vector(std::string_view what, const tensor& shape, std::int64_t size);

// Resolves axes that count from the end. None may be repeated.
std::size_t resolve_axis(std::int64_t axis, std::size_t rank);
std::vector<std::size_t> resolve_axes(std::span<const std::int64_t> axes, std::size_t rank);

void require_supported_rank(std::size_t rank);
// Checks the rank, and that no dimension is negative.
tensor make_shape(std::span<const std::int64_t> dimensions);
// The axes from `first` up to, but without, `last`.
tensor axes_between(const tensor& shape, std::size_t first, std::size_t last = tensor::max_rank);

tensor broadcast_shape(const tensor& left, const tensor& right);
tensor broadcast_shape(std::span<const value_type> inputs);
// Whether `shape` stretches to `target` and leaves it as it is.
bool broadcasts_to(const tensor& shape, const tensor& target);
host_tensor stretched(const host_tensor& values, const tensor& target);
// For each element of `target`, the element of `shape` that broadcasts to it; both count in row-major order.
std::vector<std::int64_t> broadcast_sources(const tensor& shape, const tensor& target);

// Copies a run of elements between tensors of one type.
void copy_elements(const host_tensor& source, std::int64_t from, std::int64_t count, host_tensor& target,
                   std::int64_t to);

struct bound_list {
  std::string_view name;
  std::vector<std::int64_t>* attribute;
};
// Moves each input into the list at its place; lists that get no input stay as they are.
void bind_lists(std::span<const host_tensor> inputs, std::initializer_list<bound_list> lists);

}  // namespace clinfer::ops
