/// @file
/// Reading and writing at indices, which are i32 or i64 and count from the end if negative. An index outside
/// its axis is `invalid_input`, which is thrown when a plan is made or else when the result is read.
#pragma once

#include <cstdint>
#include <vector>

namespace clinfer {

/// The general lookup: result[p] is data[p], with each listed coordinate replaced by its index tensor's value
/// at p. The result's shape is the broadcast of the index tensors' and of the data's with the listed axes set
/// to 1. Inputs: data, one index tensor for each listed axis.
struct take {
  std::vector<std::int64_t> axes{};  ///< Axes of the data.
  bool wraps = true;  ///< Whether a negative index counts from the end. Otherwise it is out of range.
  bool operator==(const take&) const = default;
};

/// Takes whole slices along an axis, as `numpy.take` does. Inputs: data, indices.
struct gather {
  std::int64_t axis = 0;
  bool operator==(const gather&) const = default;
};

/// Takes one element for each index, as `torch.gather` does. Inputs: data, indices of the same rank.
struct gather_elements {
  std::int64_t axis = 0;
  bool operator==(const gather_elements&) const = default;
};

/// Takes the slices whose leading coordinates lie along the last axis of the indices.
/// Inputs: data (batches..., indexed..., rest...), indices (batches..., any..., number of indexed axes).
struct gather_nd {
  std::int64_t batch_axes = 0;
  bool operator==(const gather_nd&) const = default;
};

/// Rows of a table. The result is (indices' axes..., width).
/// Inputs: indices, table (rows, width), [bias (width)].
struct embedding {
  bool operator==(const embedding&) const = default;
};

/// Finds the elements that are not 0. The result is a vector of i64, one longer than the data has elements:
/// their row-major places in order, -1 for each other element, and last their number. To `crop` it at that
/// number gives just the places. Inputs: data.
struct non_zero {
  bool operator==(const non_zero&) const = default;
};

/// On booleans, `sum` and `max` are "or", and `product` and `min` are "and".
enum class scatter_mode : std::uint8_t { assign, sum, product, max, min };

/// A copy of the data with one update for each index, at the place that `gather_elements` would read.
/// Updates apply in the order of their places along `axis`.
/// Inputs: data, indices of the same rank, updates of the indices' shape.
struct scatter {
  std::int64_t axis = 0;
  scatter_mode mode = scatter_mode::assign;
  bool operator==(const scatter&) const = default;
};

/// A copy of the data with updates, in row-major order, to the slices that `gather_nd` would read.
/// Inputs: data, indices, updates.
struct scatter_nd {
  scatter_mode mode = scatter_mode::assign;
  bool operator==(const scatter_nd&) const = default;
};

}  // namespace clinfer
