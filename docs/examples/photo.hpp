// Decoding a PNG or JPEG file.
#pragma once

#include <stb_image.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

struct photo {
  std::vector<std::uint8_t> pixels;
  int width = 0;
  int height = 0;
};

inline photo read_photo(const std::string& file, int channels) {
  photo result;
  std::uint8_t* const pixels = stbi_load(file.c_str(), &result.width, &result.height, nullptr, channels);
  if (pixels == nullptr) throw std::runtime_error(file + ": " + stbi_failure_reason());
  result.pixels.assign(pixels, pixels + std::ptrdiff_t{result.width} * result.height * channels);
  stbi_image_free(pixels);
  return result;
}
