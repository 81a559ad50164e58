// Results whose size depends on the data. Each is a padded result, cropped at its count.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "import/layer_draft.hpp"

namespace clinfer {

// The row-major places of the elements that are not 0, as a vector.
draft::value non_zero_places(layer_draft& node, draft::value data);
// The same as coordinates: a row for each axis, and a column for each element.
draft::value non_zero_coordinates(layer_draft& node, draft::value data);
// How many rows of a matrix are not filled up with -1, as a size.
draft::value count_of_used_rows(layer_draft& node, draft::value rows);

// Vectors of i64, but for `values`.
struct distinct_items {
  draft::value values;
  draft::value first_places;
  draft::value place_of_each;  // For each item of the data, its place among the values.
  draft::value counts;
};

// The distinct slices along an axis, or the distinct elements. NaNs count as equal, and as the largest.
distinct_items distinct(layer_draft& node, draft::value data, std::optional<std::int64_t> axis, bool sorted);

// `size`, which fails to compute unless `holds` is true. The error names `demand`.
draft::value provided_that(layer_draft& node, draft::value size, draft::value holds, std::string_view demand);

}  // namespace clinfer
