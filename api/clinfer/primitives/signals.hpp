/// @file
/// Signal processing.
#pragma once

#include <cstdint>

namespace clinfer {

/// The discrete Fourier transform along an axis. The last axis holds a real number, or a real and an
/// imaginary part. Inputs: data, [length (bound), [axis (bound)]].
struct fourier_transform {
  std::int64_t axis = -2;
  /// The signal is cut to this, or filled up with zeros. If 0, the length that the data implies.
  std::int64_t length = 0;
  bool inverse = false;  ///< It then also divides by the length.
  /// Whether the signal is real, and its spectrum has only the first length / 2 + 1 bins.
  bool one_sided = false;
  bool operator==(const fourier_transform&) const = default;
};

}  // namespace clinfer
