#include "detect/images.hpp"

#include <algorithm>
#include <vector>

#include "core/errors.hpp"

namespace clinfer::detect {
namespace {

constexpr std::size_t max_side = std::size_t{1} << 24;

std::size_t bytes_of(pixel_format format) {
  if (format == pixel_format::grey) return 1;
  return format == pixel_format::rgb || format == pixel_format::bgr ? 3 : 4;
}

// With its `row_bytes` filled in.
image_view checked(image_view image) {
  require(std::min(image.width, image.height) >= 1 && std::max(image.width, image.height) <= max_side,
          "the image has {}x{} pixels; expected sides from 1 to {}", image.width, image.height, max_side);
  const std::size_t row = image.width * bytes_of(image.format);
  if (image.row_bytes == 0) image.row_bytes = row;
  require(image.row_bytes >= row, "the image's rows lie {} bytes apart, but each has {}", image.row_bytes,
          row);
  require(image.pixels.size() >= row && (image.pixels.size() - row) / image.row_bytes >= image.height - 1,
          "the image has {} bytes, too few for {} rows that lie {} apart", image.pixels.size(), image.height,
          image.row_bytes);
  return image;
}

// A pixel's level in one of `planes` planes, from 0 to 1.
float level_at(const image_view& image, std::size_t x, std::size_t y, std::size_t plane, std::size_t planes) {
  const std::uint8_t* pixel = &image.pixels[y * image.row_bytes + x * bytes_of(image.format)];
  const auto colour = [&](std::size_t which) -> int {
    if (image.format == pixel_format::grey) return *pixel;
    const bool is_reversed = image.format == pixel_format::bgr || image.format == pixel_format::bgra;
    return pixel[is_reversed ? 2 - which : which];
  };
  const int level = planes == 1 ? (77 * colour(0) + 150 * colour(1) + 29 * colour(2)) / 256 : colour(plane);
  return static_cast<float>(level) / 255;
}

// A position between two neighbouring pixels.
struct tap {
  std::size_t first;
  std::size_t second;
  float share;  // Of the second.

  float blend(float at_first, float at_second) const { return (1 - share) * at_first + share * at_second; }
};

// Darknet aligns the corners, and does not filter when it shrinks an image.
std::vector<tap> taps(std::size_t source, std::size_t target) {
  const double step = target > 1 ? static_cast<double>(source - 1) / static_cast<double>(target - 1) : 0;
  std::vector<tap> result;
  result.reserve(target);
  for (std::size_t index = 0; index < target; ++index) {
    const double position = static_cast<double>(index) * step;
    const auto first = static_cast<std::size_t>(position);
    result.push_back(
        {first, std::min(first + 1, source - 1), static_cast<float>(position - static_cast<double>(first))});
  }
  return result;
}

}  // namespace

coverage paint(const image_view& image, const canvas& target, bool letterbox) {
  const image_view source = checked(image);
  std::size_t width = target.width;
  std::size_t height = target.height;
  if (letterbox) {
    width = std::clamp<std::size_t>(source.width * target.height / source.height, 1, target.width);
    height = std::clamp<std::size_t>(source.height * target.width / source.width, 1, target.height);
    std::ranges::fill(target.values, 0.5F);
  }
  const std::size_t left = (target.width - width) / 2;
  const std::size_t top = (target.height - height) / 2;
  const std::size_t planes = target.values.size() / (target.width * target.height);
  const std::vector<tap> columns = taps(source.width, width);
  const std::vector<tap> rows = taps(source.height, height);
  for (std::size_t plane = 0; plane < planes; ++plane) {
    const auto across = [&](const tap& column, std::size_t y) {
      return column.blend(level_at(source, column.first, y, plane, planes),
                          level_at(source, column.second, y, plane, planes));
    };
    for (std::size_t y = 0; y < height; ++y) {
      float* out = &target.values[(plane * target.height + top + y) * target.width + left];
      for (const tap& column : columns) {
        *out++ = rows[y].blend(across(column, rows[y].first), across(column, rows[y].second));
      }
    }
  }
  return {static_cast<float>(width) / static_cast<float>(target.width),
          static_cast<float>(height) / static_cast<float>(target.height)};
}

detection on_image(detection box, coverage covered) {
  box.cx = (box.cx - (1 - covered.x) / 2) / covered.x;
  box.cy = (box.cy - (1 - covered.y) / 2) / covered.y;
  box.w /= covered.x;
  box.h /= covered.y;
  return box;
}

}  // namespace clinfer::detect
