// Tensors that follow from sizes alone. Where the sizes vary, the host fills them in for each new shape.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "clinfer/primitives.hpp"
#include "core/host_tensor.hpp"
#include "core/symbol_table.hpp"

namespace clinfer::ops {

// Gives the element at a row-major place. It outlives the compiler, so it must own what it uses.
using table_rule = std::function<double(std::span<const std::int64_t> sizes, std::int64_t place)>;

struct size_table {
  std::vector<extent> sizes;
  std::shared_ptr<const table_rule> rule{};  // If null, `sizes` are the elements, as in `value_type`.
};

// 0, 1, 2 and so on.
size_table counting_table();

host_tensor tabulate(const size_table& table, const value_type& result, const size_values& values);
// For the present sizes, which this fixes.
host_tensor tabulate(const size_table& table, const value_type& result);

// A constant's elements, as `value_type` holds them.
std::vector<extent> elements_of(const host_tensor& values);

// A model does arithmetic on shapes and paddings, and anything longer is data.
inline constexpr std::int64_t most_size_elements = 2 * tensor::max_rank;

// The elements that a primitive of the core gives, if all its inputs have theirs and it is one of those with
// which models compute shapes.
std::optional<std::vector<extent>> compute_sizes(const primitive& operation,
                                                 std::span<const value_type> inputs,
                                                 const value_type& result);

}  // namespace clinfer::ops
