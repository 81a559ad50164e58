/// @file
/// Finding objects in images with Darknet's detectors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "clinfer/export.hpp"
#include "clinfer/load.hpp"
#include "clinfer/network.hpp"

namespace clinfer {

/// A pixel's bytes, in order. Alpha is ignored.
enum class pixel_format : std::uint8_t { grey, rgb, bgr, rgba, bgra };

/// The user's pixels, row by row from the top.
struct image_view {
  std::span<const std::uint8_t> pixels;
  std::size_t width = 0;
  std::size_t height = 0;
  pixel_format format = pixel_format::rgb;
  std::size_t row_bytes = 0;  ///< From one row's start to the next. If 0, the rows have no gaps.
};

/// One class that one box scores in. The box is in fractions of the image, and may reach beyond it.
struct detection {
  std::size_t class_id;
  float score;
  float cx;  ///< Its centre.
  float cy;
  float w;
  float h;
};

struct detect_options {
  float threshold = 0.25F;      ///< Only higher scores count.
  float iou_threshold = 0.45F;  ///< A box that overlaps a better one by more is dropped; 1 keeps them all.
  /// Whether an image keeps its proportions between grey bars, or is stretched. If empty, as the model says.
  std::optional<bool> letterbox{};
  /// Whether boxes compete across classes, by their objectness and by plain intersection over union.
  bool class_agnostic = false;
};

/// Resizes images as Darknet does, runs a model, and suppresses overlapping boxes.
/// Use it from one thread at a time.
class CLINFER_API detector {
 public:
  /// @throws invalid_input if the model has no detection layer, or takes neither grey nor RGB images.
  detector(const engine& device, const model_package& model) : detector(device, model, model.options) {}
  /// With these options in place of the model's.
  detector(const engine& device, const model_package& model, const build_options& options);

  /// By falling score.
  std::vector<detection> detect(const image_view& image, const detect_options& options = {});
  /// Runs the images, which may differ in size, as one batch.
  std::vector<std::vector<detection>> detect(std::span<const image_view> images,
                                             const detect_options& options = {});

  /// Of the last call of `detect`.
  plan_info get_plan_info() { return network_.get_plan_info(); }
  std::vector<std::string> get_notes() { return network_.get_notes(); }

 private:
  network network_;
  std::optional<float> distance_exponent_;
  bool letterbox_;
};

}  // namespace clinfer
