/// @file
/// Primitives that read between the elements of a tensor.
#pragma once

#include <cstdint>
#include <vector>

namespace clinfer {

enum class interpolation : std::uint8_t { nearest, linear, cubic };

/// Where position x of the result lies in the input, for a scale s. These are ONNX's modes.
enum class coordinate_mode : std::uint8_t {
  half_pixel,            ///< (x + 0.5) / s - 0.5
  half_pixel_symmetric,  ///< The same, centred where the result's size was rounded.
  pytorch_half_pixel,    ///< As `half_pixel`, but 0 if the result has one position.
  align_corners,         ///< The first and last positions meet the input's.
  asymmetric,            ///< x / s
  tf_half_pixel_for_nn,  ///< (x + 0.5) / s, but x if s is 1.
  tf_crop_and_resize,    ///< The first and last positions meet the ends of `region`.
};

enum class rounding_mode : std::uint8_t { round_prefer_floor, round_prefer_ceil, floor, ceil };

/// Whether `sizes` are met exactly, or bound one scale that all axes share.
enum class aspect_mode : std::uint8_t { stretch, not_larger, not_smaller };

/// Resizes axes, by either `scales` or `sizes`. Integers are interpolated as f32, and rounded.
/// Inputs: data, [region (bound), [scales (bound), [sizes (bound)]]].
struct resample {
  interpolation mode = interpolation::nearest;
  std::vector<float> scales{};  ///< An axis of n positions gets floor(n * scale).
  std::vector<std::int64_t> sizes{};
  std::vector<std::int64_t> axes{};  ///< Those that the lists describe. If empty, all.
  coordinate_mode coordinates = coordinate_mode::half_pixel;
  rounding_mode rounding = rounding_mode::round_prefer_floor;  ///< For `nearest`.
  aspect_mode aspect = aspect_mode::stretch;
  float cubic_coefficient = -0.75F;
  bool exclude_outside = false;  ///< Whether taps beyond the input are dropped, rather than read at its edge.
  bool antialias = false;        ///< Whether the filter widens when an axis shrinks.
  std::vector<float> region{};   ///< All starts, then all ends, from 0 to 1. If empty, the whole.
  float outside_value = 0;       ///< The result where `region` leaves the input.
  float scale_margin = 0;        ///< Added to a scale for the size alone, as OpenVINO does.
  bool operator==(const resample&) const = default;
};

enum class grid_padding : std::uint8_t { zeros, edge, reflection };

/// Reads the data at coordinates that run from -1 to 1. The result is (b, f, places...).
/// Inputs: data (b, f, space...), grid (b, places..., coordinates), which lists x first.
struct grid_sample {
  interpolation mode = interpolation::linear;
  grid_padding padding = grid_padding::zeros;
  bool align_corners = false;  ///< Whether -1 and 1 are the centres of the outer elements, or their edges.
  bool operator==(const grid_sample&) const = default;
};

enum class roi_mode : std::uint8_t { max, average };

/// Cuts each region, rounded to whole elements, into bins and pools them. An empty bin gives 0. So does
/// a region in batch item -1, like the rows that fill up the result of `proposal`.
/// The result is (regions, f, height, width).
/// Inputs: data (b, f, y, x), regions (regions, 5) as batch item, x1, y1, x2, y2.
struct roi_pooling {
  roi_mode mode = roi_mode::max;
  std::int64_t height = 1;
  std::int64_t width = 1;
  float spatial_scale = 1;  ///< From the regions' coordinates to the data's.
  /// Whether each bin reads features of its own, as in R-FCN. The result then has f / (height * width).
  bool position_sensitive = false;
  bool operator==(const roi_pooling&) const = default;
};

/// Cuts each region into bins and pools bilinear samples of them. As in ONNX, `max` takes the largest
/// weighted corner of any sample. A sample outside the data is 0, and so is a region in batch item -1.
/// The result is (regions, f, height, width).
/// Inputs: data (b, f, y, x), regions (regions, 4) as x1, y1, x2, y2, batch items (regions).
struct roi_align {
  roi_mode mode = roi_mode::average;
  std::int64_t height = 1;
  std::int64_t width = 1;
  float spatial_scale = 1;  ///< From the regions' coordinates to the data's.
  /// Samples along each side of a bin. If 0, the bin's size rounded up.
  std::int64_t sampling_ratio = 0;
  bool half_pixel = true;  ///< Whether coordinates shift by -0.5. If not, regions are at least 1 by 1.
  bool operator==(const roi_align&) const = default;
};

}  // namespace clinfer
