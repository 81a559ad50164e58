// Packs a model's constant integers into the codes of a `block_dequantize`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "import/layer_draft.hpp"

namespace clinfer {

// (levels - zero points) * scales, for a matrix of levels that has a scale for each block along one axis.
struct blocked_matrix {
  host_tensor levels;  // In i8 or u8.
  unsigned bits;
  std::size_t axis;
  std::int64_t block_size;
  host_tensor scales;
  std::optional<host_tensor> zero_points;  // One, or one for each scale. In the levels' type or the scales'.
};

// Its value. Nothing, with nothing added, if the shapes do not agree or no kernel decodes such blocks.
std::optional<draft::value> add_blocks(layer_draft& node, blocked_matrix matrix);

}  // namespace clinfer
