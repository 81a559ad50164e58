// How weights in blocks lie on a device.
#pragma once

#include <cstdint>
#include <optional>

#include "clinfer/data_types.hpp"

namespace clinfer {

// A weight is (code - zero point) * scale. Each row of weights is one record that starts on a boundary of 16
// bytes: its codes, low bits first, then a scale for each block, and then any zero points. A view of such
// weights counts codes, so its rows are `row_bytes * 8 / bits` apart. Their type is that of the scales.
struct weight_encoding {
  std::int64_t bits = 4;
  std::int64_t block = 32;                      // A power of two from 16 on, or else the whole row.
  std::optional<data_types> zero_point_type{};  // u8 or the scales'. Without one they are 2^(bits - 1).
  // In bytes from the start of a record. The codes are filled up to a multiple of 16 bytes.
  std::int64_t scales_start = 0;
  std::int64_t zero_points_start = 0;
  std::int64_t row_bytes = 0;

  bool operator==(const weight_encoding&) const = default;
};

}  // namespace clinfer
