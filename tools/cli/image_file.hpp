// Decoding a PNG, JPEG or BMP file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

namespace clinfer::cli {

constexpr std::int64_t max_pixels = std::int64_t{1} << 27;

struct extent {
  std::int64_t width;
  std::int64_t height;
  bool operator==(const extent&) const = default;
};

// Throws unless it has from 1 to `max_pixels` pixels.
extent checked(extent size);

// Red, green and blue in 16 bits each, pixel by pixel. Alpha is dropped.
struct decoded_image {
  extent size;
  std::unique_ptr<std::uint16_t, void (*)(void*)> levels;
};

// The image upright. Errors give the cause; the caller adds the file's name.
decoded_image decode_image(const std::filesystem::path& file);

}  // namespace clinfer::cli
