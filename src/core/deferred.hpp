// Weights stay in their file, and what the compiler derives from them stays a recipe. They then reach the
// device piece by piece, with no whole copy on the host.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/host_tensor.hpp"

namespace clinfer {

// Cuts a shape across one axis, at multiples of `step`, into pieces that a core's cache can hold.
std::vector<box> slices_of(const tensor& shape, std::size_t axis, std::int64_t step = 1);
// The same, so that the pieces follow each other in row-major order.
std::vector<box> slices_of(const tensor& shape);
// On all cores, in any order. `report` is as for `for_each_index`.
void for_each_part(const host_tensor& values, std::span<const box> parts,
                   const std::function<void(std::size_t index, const host_tensor& part)>& use,
                   const std::function<void(std::size_t done)>& report = {});

// The places of a box's elements among those of `whole`.
view view_of(const box& part, view whole);

// An order of tensors of one type and shape, by their bytes.
std::strong_ordering compare_elements(const host_tensor& left, const host_tensor& right);

// These give deferred tensors, unless that would make a long chain of recipes.

// Its recipe reads parts of `sources`.
host_tensor deferred_from(std::span<const host_tensor> sources, data_types type, const tensor& shape,
                          element_recipe recipe);
// `change` gets a part of `source`, and gives the same part of the result.
host_tensor deferred_change(const host_tensor& source, data_types type,
                            std::function<host_tensor(const host_tensor& part, const box&)> change);
host_tensor deferred_conversion(const host_tensor& source, data_types type);
host_tensor deferred_permutation(const host_tensor& source, const std::vector<std::size_t>& order);
host_tensor deferred_concatenation(std::span<const host_tensor> sources, std::size_t axis,
                                   const value_type& result);

}  // namespace clinfer
