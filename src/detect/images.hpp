// From an image to a network's input, and from the input's coordinates back to the image's.
#pragma once

#include <cstddef>
#include <span>

#include "clinfer/detect.hpp"

namespace clinfer::detect {

// One image's part of a network's input: planes of grey, or of red, green and blue.
struct canvas {
  std::span<float> values;
  std::size_t width;
  std::size_t height;
};

// The shares of a canvas's width and height that an image covers, around the centre.
struct coverage {
  float x = 1;
  float y = 1;
};

coverage paint(const image_view& image, const canvas& target, bool letterbox);

// The same box in fractions of the image. Like Darknet it takes the image for exactly centred, although an
// odd margin puts it half a pixel off.
detection on_image(detection box, coverage covered);

}  // namespace clinfer::detect
