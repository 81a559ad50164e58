#include "image_file.hpp"

#include <libexif/exif-data.h>
#include <libexif/exif-loader.h>
#include <stb_image.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "support.hpp"

namespace clinfer::cli {
namespace {

using namespace std::string_view_literals;

// Empty if the PNG has no such chunk.
std::string_view png_chunk(std::string_view chunks, std::string_view name) {
  constexpr std::size_t frame = 12;  // A length, a name and a checksum.
  while (chunks.size() >= frame) {
    const std::size_t length =
        exif_get_long(reinterpret_cast<const unsigned char*>(chunks.data()), EXIF_BYTE_ORDER_MOTOROLA);
    if (chunks.substr(4, 4) == name) return chunks.substr(8, length);
    chunks.remove_prefix(std::min(frame + length, chunks.size()));
  }
  return {};
}

// Null if the file has none. libexif finds it by itself only in a JPEG.
ExifData* exif_of(std::string& file) {
  constexpr std::string_view png = "\x89PNG\r\n\x1a\n";
  if (!file.starts_with(png)) {
    const std::unique_ptr<ExifLoader, void (*)(ExifLoader*)> loader(exif_loader_new(), exif_loader_unref);
    exif_loader_write(loader.get(), reinterpret_cast<unsigned char*>(file.data()),
                      static_cast<unsigned>(file.size()));
    return exif_loader_get_data(loader.get());
  }
  // PNG leaves out JPEG's header, but not every writer does.
  constexpr std::string_view header = "Exif\0\0"sv;
  std::string block(png_chunk(std::string_view(file).substr(png.size()), "eXIf"));
  if (!block.starts_with(header)) block.insert(0, header);
  return exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()),
                                 static_cast<unsigned>(block.size()));
}

// EXIF's number, from 1 to 8, for how a camera was held.
int orientation_of(std::string file) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(exif_of(file), exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->size < sizeof(ExifShort)) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

// As a viewer shows it.
void turn_upright(decoded_image& image, int orientation) {
  if (orientation < 2 || orientation > 8) return;
  const auto [width, height] = image.size;
  const bool transposes = orientation >= 5;
  const bool flips_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flips_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const std::vector<stbi_us> stored(image.levels.get(), image.levels.get() + 3 * width * height);
  for (std::int64_t pixel = 0; pixel < width * height; ++pixel) {
    const std::int64_t x = flips_x ? width - 1 - pixel % width : pixel % width;
    const std::int64_t y = flips_y ? height - 1 - pixel / width : pixel / width;
    std::copy_n(stored.begin() + 3 * pixel, 3,
                image.levels.get() + 3 * (transposes ? x * height + y : y * width + x));
  }
  if (transposes) image.size = {height, width};
}

// Left to itself, stb_image reads zeros past the end, and so gives a BMP that is cut short a black top.
struct image_reader {
  std::string_view rest;
  bool ran_out = false;

  static int read(void* self, char* into, int count) {
    auto& reader = *static_cast<image_reader*>(self);
    reader.ran_out = reader.ran_out || (count > 0 && reader.rest.empty());
    const std::size_t copied = reader.rest.copy(into, static_cast<std::size_t>(count));
    reader.rest.remove_prefix(copied);
    return static_cast<int>(copied);
  }
  static void skip(void* self, int count) {
    std::string_view& rest = static_cast<image_reader*>(self)->rest;
    rest.remove_prefix(std::min(static_cast<std::size_t>(count), rest.size()));
  }
  static int is_at_end(void* self) { return static_cast<image_reader*>(self)->rest.empty() ? 1 : 0; }
};

[[noreturn]] void fail_to_decode(const char* reason) {
  reject("the file is cut short, or is no PNG, JPEG or uncompressed BMP image ({})",
         reason != nullptr ? reason : "no reason given");
}

}  // namespace

extent checked(extent size) {
  if (size.width < 1 || size.height < 1 || size.width > max_pixels / size.height) {
    reject("an image of {}x{} pixels is out of range; expected 1 to {} pixels", size.width, size.height,
           max_pixels);
  }
  return size;
}

decoded_image decode_image(const std::filesystem::path& file) {
  constexpr stbi_io_callbacks calls{image_reader::read, image_reader::skip, image_reader::is_at_end};
  std::string bytes = read_bytes(file);
  int width = 0;
  int height = 0;
  int channels = 0;
  // The size is checked before anything is decoded. A BMP that starts at the top has a negative height.
  image_reader reader{bytes};
  if (stbi_info_from_callbacks(&calls, &reader, &width, &height, &channels) == 0) {
    fail_to_decode(stbi_failure_reason());
  }
  const extent size = checked({width, std::abs(std::int64_t{height})});
  reader = {bytes};
  decoded_image image{
      size, {stbi_load_16_from_callbacks(&calls, &reader, &width, &height, &channels, 3), stbi_image_free}};
  if (!image.levels || size != extent{width, height}) fail_to_decode(stbi_failure_reason());
  if (reader.ran_out) fail_to_decode("it ends early");
  turn_upright(image, orientation_of(std::move(bytes)));
  return image;
}

}  // namespace clinfer::cli
