#include "draw.hpp"

#include <stb_easy_font.h>
#include <stb_image_write.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <new>

#include "support.hpp"

namespace clinfer::cli {
namespace {

using colour = std::array<std::uint8_t, 3>;

// All are light enough for black text.
constexpr auto palette = std::to_array<colour>({{255, 214, 0},
                                                {0, 229, 255},
                                                {118, 255, 3},
                                                {255, 128, 171},
                                                {255, 145, 0},
                                                {179, 157, 255},
                                                {29, 233, 182}});

// `right` and `bottom` lie just outside.
struct rectangle {
  int left;
  int top;
  int right;
  int bottom;
};

void fill(picture& image, const rectangle& area, colour paint) {
  for (int y = std::max(area.top, 0); y < std::min(area.bottom, image.height); ++y) {
    for (int x = std::max(area.left, 0); x < std::min(area.right, image.width); ++x) {
      std::ranges::copy(paint, image.pixels.begin() + 3 * (std::ptrdiff_t{y} * image.width + x));
    }
  }
}

rectangle clipped(const detection& box, const picture& image) {
  const auto at = [](float fraction, int whole) {
    return static_cast<int>(std::lround(std::clamp<double>(fraction, 0, 1) * whole));
  };
  return {at(box.cx - box.w / 2, image.width), at(box.cy - box.h / 2, image.height),
          at(box.cx + box.w / 2, image.width), at(box.cy + box.h / 2, image.height)};
}

void draw_frame(picture& image, const rectangle& box, int thickness, colour paint) {
  fill(image, {box.left, box.top, box.right, box.top + thickness}, paint);
  fill(image, {box.left, box.bottom - thickness, box.right, box.bottom}, paint);
  fill(image, {box.left, box.top, box.left + thickness, box.bottom}, paint);
  fill(image, {box.right - thickness, box.top, box.right, box.bottom}, paint);
}

// The font has printable ASCII alone, so a name with anything else gives way to the class's number.
std::string caption_of(const detection& box, const std::string& name) {
  const bool can_be_drawn =
      !name.empty() && std::ranges::all_of(name, [](char letter) { return letter >= ' ' && letter <= '~'; });
  return fmt::format("{:.40} {:.2f}", can_be_drawn ? name : std::to_string(box.class_id), box.score);
}

// The font's strokes, in its own units.
std::vector<rectangle> strokes_of(std::string text) {
  struct vertex {
    float x;
    float y;
    float z;
    std::uint32_t paint;
  };
  constexpr std::size_t most_per_letter = 16;
  std::vector<std::array<vertex, 4>> quads(text.size() * most_per_letter);
  const int count = stb_easy_font_print(0, 0, text.data(), nullptr, quads.data(),
                                        static_cast<int>(std::span(quads).size_bytes()));
  std::vector<rectangle> strokes;
  for (const auto& corners : std::span(quads).first(static_cast<std::size_t>(count))) {
    strokes.push_back({static_cast<int>(corners[0].x), static_cast<int>(corners[0].y),
                       static_cast<int>(corners[2].x), static_cast<int>(corners[2].y)});
  }
  return strokes;
}

// Above the box if there is room, and below the captions that are in its way.
rectangle place_caption(const picture& image, const rectangle& box, int width, int height,
                        const std::vector<rectangle>& taken) {
  const int left = std::max(std::min(box.left, image.width - width), 0);
  const int top = std::max(box.top - height, 0);
  rectangle area{left, top, left + width, top + height};
  const auto is_in_the_way = [&](const rectangle& other) {
    return other.left < area.right && area.left < other.right && other.top < area.bottom &&
           area.top < other.bottom;
  };
  while (area.bottom + height <= box.bottom && std::ranges::any_of(taken, is_in_the_way)) {
    area.top += height;
    area.bottom += height;
  }
  return area;
}

}  // namespace

void draw_boxes(picture& image, const detect_report& detected) {
  const int unit = 1 + std::min(image.width, image.height) / 480;
  const auto colour_of = [](const detection& box) { return palette[box.class_id % palette.size()]; };
  // One box may be found for several classes, and the best must end up on top.
  for (auto box = detected.found.rbegin(); box != detected.found.rend(); ++box) {
    draw_frame(image, clipped(*box, image), unit + 1, colour_of(*box));
  }

  std::vector<rectangle> taken;
  for (const detection& box : detected.found) {
    std::string caption = caption_of(box, detected.name_of(box));
    const rectangle area =
        place_caption(image, clipped(box, image), (stb_easy_font_width(caption.data()) + 3) * unit,
                      stb_easy_font_height(caption.data()) * unit, taken);
    taken.push_back(area);
    fill(image, area, colour_of(box));
    const int x = area.left + 2 * unit;
    const int y = area.top + 2 * unit;
    for (const auto& [left, top, right, bottom] : strokes_of(caption)) {
      fill(image, {x + left * unit, y + top * unit, x + right * unit, y + bottom * unit}, {0, 0, 0});
    }
  }
}

void save_png(const std::filesystem::path& file, const picture& image) {
  std::string encoded;
  const auto append = [](void* sink, void* bytes, int count) {
    static_cast<std::string*>(sink)->append(static_cast<const char*>(bytes), static_cast<std::size_t>(count));
  };
  if (stbi_write_png_to_func(append, &encoded, image.width, image.height, 3, image.pixels.data(), 0) == 0) {
    throw std::bad_alloc();
  }
  write_file(file, encoded);
}

}  // namespace clinfer::cli
