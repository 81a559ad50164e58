// Turning an image file into a network's input.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "clinfer/memory.hpp"
#include "clinfer/topology.hpp"
#include "clinfer/u8_images.hpp"

namespace clinfer::cli {

enum class resize_filter : std::uint8_t { bilinear, bicubic };

struct image_options {
  std::string resize{};  // "N" for the shorter side, or "WxH".
  std::string crop{};    // "N" for a square, or "WxH".
  resize_filter filter = resize_filter::bilinear;
  pixel_options values{};

  bool any() const { return !resize.empty() || !crop.empty() || values != pixel_options{}; }
};

// Red, green and blue bytes, pixel by pixel.
struct picture {
  int width;
  int height;
  std::vector<std::uint8_t> pixels;
};

bool is_image(const std::filesystem::path& file);
picture load_picture(const std::filesystem::path& file);

// Takes the element type, the channels and their place from `input`, and the size too unless options give it.
memory load_image(const std::filesystem::path& file, const input_layout& input, const image_options& options);

}  // namespace clinfer::cli
