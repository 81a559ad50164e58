// Usage: classify_photo MODEL LABELS PHOTO
//
// Names what a photo shows. A model of colour images is taken to want ImageNet's normalisation.
#include <stb_image_resize.h>

#include <algorithm>
#include <clinfer/clinfer.hpp>
#include <iostream>

#include "lines.hpp"
#include "photo.hpp"

using namespace clinfer;

int main(int count, char** arguments) try {
  if (count != 4) throw std::runtime_error("usage: classify_photo MODEL LABELS PHOTO");
  const topology model = load(arguments[1]);
  const primitive_id input = model.get_input_ids().front();
  const auto declared = std::ranges::find(model.get_nodes(), input, &topology::node::id);
  const bool is_colour = std::get<input_layout>(declared->definition).shape.at(1).size == 3;

  // The device then converts the bytes.
  const pixel_options imagenet{.mean = {0.485, 0.456, 0.406}, .deviation = {0.229, 0.224, 0.225}};
  const program compiled(engine(), with_u8_images(model, is_colour ? imagenet : pixel_options{}),
                         {.precision = data_types::f16});
  const std::vector<dimension>& shape = compiled.get_input_layout(input).shape;
  const int height = static_cast<int>(shape[1].size);
  const int width = static_cast<int>(shape[2].size);
  const int channels = static_cast<int>(shape[3].size);

  const photo original = read_photo(arguments[3], channels);
  std::vector<std::uint8_t> pixels(static_cast<std::size_t>(height) * width * channels);
  stbir_resize_uint8(original.pixels.data(), original.width, original.height, 0, pixels.data(), width, height,
                     0, channels);

  network run(compiled);
  run.set_input_data(
      input, memory::attach({data_types::u8, {1, height, width, channels}}, pixels.data(), pixels.size()));
  const memory result = run.execute().begin()->second.get_memory();
  const pointer<const float> scores = result.pointer<const float>();
  std::cout << read_lines(arguments[2]).at(std::ranges::max_element(scores) - scores.begin()) << '\n';
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
