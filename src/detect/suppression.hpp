// From a network's candidates to the detections in one image.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "clinfer/detect.hpp"
#include "detect/images.hpp"

namespace clinfer::detect {

// One image's part of the outputs that `model_package` describes.
struct candidates {
  std::span<const float> boxes;
  std::span<const float> objectness;
  std::span<const float> scores;
  coverage covered{};
};

// By falling score. Of equal candidates, the first wins.
std::vector<detection> suppress(const candidates& found, const detect_options& options,
                                std::optional<float> distance_exponent);

}  // namespace clinfer::detect
