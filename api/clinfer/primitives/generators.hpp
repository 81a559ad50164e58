/// @file
/// Primitives that make tensors from a few numbers.
#pragma once

#include <cstdint>
#include <vector>

#include "clinfer/data_types.hpp"

namespace clinfer {

/// start, start + step and so on, up to but without `limit`.
/// Inputs: [start (bound), limit (bound), step (bound)], whose type then replaces `data_type`.
struct range {
  double start = 0;
  double limit = 0;
  double step = 1;
  data_types data_type = data_types::i64;
  bool operator==(const range&) const = default;
};

enum class distribution : std::uint8_t { uniform, normal };

/// offset + spread * r, where r is uniform in [0, 1) or standard normal. It comes from Philox4x32-10, so an
/// element depends only on the seed and its row-major place, and not on the device.
/// Inputs: [dimensions (bound)].
struct random_tensor {
  clinfer::distribution distribution = distribution::uniform;
  std::vector<std::int64_t> dimensions{};
  std::uint64_t seed = 0;
  float offset = 0;
  float spread = 1;
  data_types data_type = data_types::f32;  ///< f16 or f32.
  bool varies = false;  ///< Whether each run adds an unpredictable number of its own to the seed.
  bool operator==(const random_tensor&) const = default;
};

/// Inserts an axis that is 1 at each index and 0 elsewhere. Negative indices count from the end, floats are
/// truncated, and an index outside the axis gives only zeros. Inputs: indices, [depth (bound)].
struct one_hot {
  std::int64_t depth = 0;
  std::int64_t axis = -1;  ///< Its place in the result.
  data_types data_type = data_types::f32;
  bool operator==(const one_hot&) const = default;
};

}  // namespace clinfer
