/// @file
/// Giving a model its images as cameras and decoders deliver them.
#pragma once

#include <vector>

#include "clinfer/export.hpp"
#include "clinfer/topology.hpp"

namespace clinfer {

/// What the model expects of a byte: (byte / 255 * white - mean) / deviation.
struct pixel_options {
  std::vector<double> mean{};       ///< One value, or one for each of the model's channels. If empty, 0.
  std::vector<double> deviation{};  ///< Likewise. If empty, 1.
  bool reverses_channels = false;   ///< For RGB pixels and a model of BGR, or the other way round.
  double white = 1;
  /// If empty, all inputs that are images.
  std::vector<primitive_id> inputs{};

  bool operator==(const pixel_options&) const = default;
};

/// The same model with inputs of u8 (batch, height, width, channels), which the device converts. An image is
/// an input of floats with four axes, of which the second or else the last has 1 or 3 channels.
/// @throws invalid_input if there is no image, or if the options do not fit one.
CLINFER_API topology with_u8_images(const topology& model, const pixel_options& options = {});

}  // namespace clinfer
