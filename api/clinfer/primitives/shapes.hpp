/// @file
/// Primitives that rearrange, cut, join and extend tensors of any type.
#pragma once

#include <cstdint>
#include <vector>

namespace clinfer {

/// The same elements, in row-major order, with another shape. Inputs: data, [dimensions (bound)].
struct reshape {
  std::vector<std::int64_t> dimensions{};  ///< One may be -1, for what is left.
  bool zero_copies = true;                 ///< Whether 0 stands for the input's dimension at that place.
  bool operator==(const reshape&) const = default;
};

/// Removes axes of size 1. Inputs: data, [axes (bound)].
struct squeeze {
  std::vector<std::int64_t> axes{};  ///< If empty, all of size 1.
  bool operator==(const squeeze&) const = default;
};

/// Inserts axes of size 1. Inputs: data, [axes (bound)].
struct unsqueeze {
  std::vector<std::int64_t> axes{};  ///< Their places in the result.
  bool operator==(const unsqueeze&) const = default;
};

/// Inputs: data.
struct permute {
  std::vector<std::int64_t> order{};  ///< For each axis of the result, the input's. If empty, reversed.
  bool operator==(const permute&) const = default;
};

/// Python's slicing: negative bounds count from the end, and bounds are clamped to the axis.
/// Inputs: data, [starts (bound), ends (bound), [axes (bound), [steps (bound)]]].
struct crop {
  std::vector<std::int64_t> starts{};
  std::vector<std::int64_t> ends{};
  std::vector<std::int64_t> axes{};   ///< If empty, the leading ones.
  std::vector<std::int64_t> steps{};  ///< If empty, ones.
  bool operator==(const crop&) const = default;
};

/// One of the parts that an axis is cut into. Inputs: data, [sizes (bound)].
struct split {
  std::int64_t axis = 1;
  std::int64_t part = 0;
  std::int64_t parts = 2;  ///< Without `sizes`: each has ceil(size / parts) positions, or those left.
  std::vector<std::int64_t> sizes{};  ///< Of all parts.
  bool operator==(const split&) const = default;
};

/// Inputs: one or more tensors that differ only along `axis`.
struct concatenation {
  std::int64_t axis = 1;
  bool operator==(const concatenation&) const = default;
};

/// Broadcasts the input against a shape. Inputs: data, [dimensions (bound)].
struct broadcast {
  std::vector<std::int64_t> dimensions{};
  bool operator==(const broadcast&) const = default;
};

/// Repeats the whole input along each axis. Inputs: data, [repeats (bound)].
struct tile {
  std::vector<std::int64_t> repeats{};  ///< One for each axis.
  bool operator==(const tile&) const = default;
};

/// What lies before the elements a b c.
enum class border_mode : std::uint8_t {
  constant,
  edge,        ///< a a | a b c
  mirror,      ///< b a | a b c
  mirror_101,  ///< c b | a b c
  wrap,        ///< b c | a b c
};

/// Pads axes. A negative pad removes elements, before any are added.
/// Inputs: data, [pads (bound), [value (bound), [axes (bound)]]].
struct border {
  border_mode mode = border_mode::constant;
  std::vector<std::int64_t> pads{};  ///< Before each of the axes, then after each.
  double value = 0;
  std::vector<std::int64_t> axes{};  ///< If empty, all.
  bool operator==(const border&) const = default;
};

/// Which varies slowest along the long feature axis: the place in a block (ONNX's DCR), or the feature (CRD,
/// PyTorch's pixel shuffle).
enum class block_order : std::uint8_t { blocks_first, features_first };

/// Moves features into blocks of space. Inputs: data (b, f, space...), with one to three spatial axes.
struct depth_to_space {
  std::int64_t block_size = 2;
  block_order order = block_order::blocks_first;
  bool operator==(const depth_to_space&) const = default;
};

/// The inverse of `depth_to_space`. Inputs: data.
struct space_to_depth {
  std::int64_t block_size = 2;
  block_order order = block_order::blocks_first;
  bool operator==(const space_to_depth&) const = default;
};

/// Keeps a triangle of the last two axes, and zeroes the rest. Inputs: data, [diagonal (bound)].
struct triangle {
  bool upper = true;
  std::int64_t diagonal = 0;  ///< The last one kept, as column minus row.
  bool operator==(const triangle&) const = default;
};

/// The input's dimensions, as i64. It costs nothing at run time. Inputs: data.
struct shape_of {
  bool operator==(const shape_of&) const = default;
};

}  // namespace clinfer
