/// @file
/// Boxes, for object detectors. A result has room for the most boxes there can be, and is filled up with -1.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace clinfer {

/// Walks through the boxes in order, and keeps each candidate unless its intersection over union with one
/// kept earlier is above the threshold. A box without area overlaps nothing. The result marks those kept.
/// Inputs: boxes (b, n, 4) as two lower and then two upper coordinates, boolean candidates (b, n).
struct box_suppression {
  float iou_threshold = 0.5F;
  float pixel_offset = 0;          ///< Added to each side's length: 1 where coordinates name the last pixel.
  std::int64_t limit = INT64_MAX;  ///< The most to keep of each batch item.
  bool operator==(const box_suppression&) const = default;
};

enum class suppression_result : std::uint8_t {
  indices,  ///< i64 (b * classes * min(limit, n), 3): batch item, class and box, each class by falling score.
  count,    ///< An i64 scalar: how many of those rows are in use.
};

/// Greedy suppression within each class, as in ONNX. Inputs: boxes (b, n, 4) as two opposite corners, scores
/// (b, classes, n), [limit (bound), [iou_threshold (bound), [score_threshold (bound)]]].
struct non_max_suppression {
  std::int64_t limit = 0;  ///< The most to keep of each class.
  float iou_threshold = 0;
  std::optional<float> score_threshold{};  ///< Only higher scores count.
  bool centered = false;                   ///< Whether boxes are a centre and a size instead.
  suppression_result result = suppression_result::indices;
  bool operator==(const non_max_suppression&) const = default;
};

/// SSD's anchors. For each position and minimum size: a square, a square of the geometric mean with the
/// maximum size, and a box for each other ratio. The result is f32 (1, 2, 4 * boxes): x1, y1, x2, y2 as
/// fractions of the image, then the variances. Inputs: features (b, f, y, x), image (b, f, y, x); only their
/// shapes are read.
struct prior_box {
  std::vector<float> min_sizes{};
  std::vector<float> max_sizes{};  ///< None, or one for each minimum size.
  std::vector<float> aspect_ratios{};
  bool flip = true;                   ///< Whether each ratio is followed by its reciprocal.
  bool clip = false;                  ///< Whether boxes are cut to the image.
  std::vector<float> variance{0.1F};  ///< One for all coordinates, or four.
  float step_width = 0;               ///< Pixels between positions. If 0, they span the image.
  float step_height = 0;
  float offset = 0.5F;  ///< Of the first centre, in steps.
  bool operator==(const prior_box&) const = default;
};

/// What a location adds to its prior: to the corners, to the centre and the sizes' logarithms in units of the
/// prior's size, or to the corners in those units.
enum class box_code : std::uint8_t { corner, center_size, corner_size };

/// SSD's last layer. The result is f32 (b, keep_top_k, 7): batch item, class, score, x1, y1, x2, y2, by
/// falling score. Inputs: locations (b, priors * [classes] * 4), scores (b, priors * classes), priors (1 or
/// b, 2, priors * 4) as `prior_box` gives them.
struct detection_output {
  std::int64_t classes = 2;
  std::int64_t keep_top_k = 100;
  bool share_location = true;         ///< Whether all classes have the same boxes.
  std::int64_t background_class = 0;  ///< It is never reported; -1 if there is none.
  float iou_threshold = 0.3F;
  std::int64_t top_k = -1;    ///< How many of each class enter the suppression; if -1, all.
  float score_threshold = 0;  ///< Only higher scores count.
  box_code code = box_code::corner;
  bool variance_in_locations = false;  ///< Whether the locations are already multiplied by the variances.
  bool clip = false;                   ///< Whether boxes are cut to the image before the suppression.
  bool operator==(const detection_output&) const = default;
};

/// Faster R-CNN's region proposals, with an anchor for each ratio and, within it, each scale. The result is
/// f32 (b * post_nms_top_k, 5): batch item, x1, y1, x2, y2, each item's by falling score. Inputs: scores (b,
/// 2 * anchors, y, x) with the objects' in the second half, deltas (b, 4 * anchors, y, x), image (1 or b, 3)
/// as height, width and scale.
struct proposal {
  std::vector<float> ratios{0.5F, 1, 2};
  std::vector<float> scales{8, 16, 32};
  float base_size = 16;
  float feature_stride = 16;
  float min_size = 16;  ///< Boxes with a side below this times the image's scale are dropped.
  float iou_threshold = 0.7F;
  std::int64_t pre_nms_top_k = 6000;
  std::int64_t post_nms_top_k = 300;
  bool operator==(const proposal&) const = default;
};

}  // namespace clinfer
