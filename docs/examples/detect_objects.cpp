// Usage: detect_objects MODEL NAMES PHOTO
//
// Lists the objects that a Darknet detector finds. Its .weights lie beside its .cfg.
#include <clinfer/clinfer.hpp>
#include <cmath>
#include <iostream>

#include "lines.hpp"
#include "photo.hpp"

using namespace clinfer;

int main(int count, char** arguments) try {
  if (count != 4) throw std::runtime_error("usage: detect_objects MODEL NAMES PHOTO");
  detector finder(engine(), load_package(arguments[1]));
  const std::vector<std::string> names = read_lines(arguments[2]);
  const photo scene = read_photo(arguments[3], 3);

  const image_view image{scene.pixels, static_cast<std::size_t>(scene.width),
                         static_cast<std::size_t>(scene.height)};
  for (const detection& found : finder.detect(image, {.threshold = 0.5F})) {
    std::cout << names.at(found.class_id) << ' ' << std::lround(100 * found.score) << "% at "
              << std::lround(found.cx * static_cast<float>(scene.width)) << ", "
              << std::lround(found.cy * static_cast<float>(scene.height)) << '\n';
  }
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
