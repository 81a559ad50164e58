// The geometry of a sliding window, with every default and automatic padding resolved.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "clinfer/primitives.hpp"
#include "core/extents.hpp"

namespace clinfer::ops {

// Tap t of output o reads input o * stride - pad + t * dilation. Every number here fits in 32 bits.
struct window_axis {
  extent input = 1;
  extent output = 1;
  extent size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  extent pad = 0;
  extent pad_end = 0;  // As declared: with `ceil_mode` the last window may reach past it.
};

// One entry a spatial axis, outermost first.
std::vector<window_axis> window_of(const convolution& operation, const extents& input,
                                   const extents& weights);
std::vector<window_axis> window_of(const pooling& operation, const extents& input);
// The window of the convolution that it is the transpose of: `input` is the deconvolution's result. A
// negative `pad_end` adds positions that no tap reaches.
std::vector<window_axis> window_of(const deconvolution& operation, const extents& input,
                                   const extents& weights);
// Only the sizes, strides and dilations of that, which do not depend on the input.
std::vector<window_axis> window_of(const deconvolution& operation, const extents& weights);

// Whether each feature has one filter of its own, and so a kernel of its own kind. That sums in f32, which is
// exact for integers as long as the window is small.
bool is_depthwise(const convolution& operation, const extents& weights, bool sums_integers);

// Both count in row-major order: `place` within the window, `source` within the input's space.
struct tap {
  std::int64_t place;
  std::int64_t source;
};

// The taps that fall on the input, for the output at this row-major position in space.
std::vector<tap> taps_on_input(std::span<const window_axis> window, std::int64_t position);
// How many taps fall on the input or on its declared padding.
std::int64_t taps_within_padding(std::span<const window_axis> window, std::int64_t position);

}  // namespace clinfer::ops
