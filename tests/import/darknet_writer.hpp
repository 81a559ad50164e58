// Darknet models made in a test. The tests of detection and of the command line share it.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "clinfer/load.hpp"

namespace clinfer::test::darknet {

inline std::string net(int channels, int height, int width) {
  return fmt::format("[net]\nchannels={}\nheight={}\nwidth={}\n", channels, height, width);
}

inline std::string weights_file(const std::vector<float>& floats, std::int32_t major = 0,
                                std::int32_t minor = 2) {
  std::vector<std::int32_t> header{major, minor, 5, 12345};
  if (10 * major + minor >= 2) header.push_back(0);
  std::string bytes;
  for (const auto part : {std::as_bytes(std::span(header)), std::as_bytes(std::span(floats))}) {
    for (const std::byte each : part) bytes += static_cast<char>(each);
  }
  return bytes;
}

inline model_package load_text(const std::string& cfg, const std::string& weights = weights_file({}),
                               const darknet_options& options = {}) {
  return load_darknet(std::as_bytes(std::span(cfg)), std::as_bytes(std::span(weights)), options);
}

// For images of 2x2 pixels. Each pixel yields a box of its own size, whose objectness is the pixel's red and
// whose two classes are its green and its blue.
inline const std::string pixel_detector = net(3, 2, 2) +
                                          "[convolutional]\nfilters=7\nactivation=linear\n"
                                          "[yolo]\nclasses=2\nanchors=1,1\nnew_coords=1\n";

inline std::string pixel_detector_weights() {
  std::vector<float> floats{0.5, 0.5, 0.5, 0.5};
  floats.resize(7 + 4 * 3);
  floats.insert(floats.end(), {1, 0, 0, 0, 1, 0, 0, 0, 1});
  return weights_file(floats);
}

}  // namespace clinfer::test::darknet
