#include "image.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "image_file.hpp"
#include "support.hpp"

namespace clinfer::cli {
namespace {

// One channel, row by row, with values from 0 to 1.
struct plane {
  explicit plane(extent wanted) : size(checked(wanted)) {
    values.resize(static_cast<std::size_t>(size.width * size.height));
  }

  float& at(std::int64_t x, std::int64_t y) { return values[static_cast<std::size_t>(y * size.width + x)]; }
  float at(std::int64_t x, std::int64_t y) const {
    return values[static_cast<std::size_t>(y * size.width + x)];
  }

  extent size;
  std::vector<float> values;
};

// One plane of grey, or three of red, green and blue.
std::vector<plane> to_planes(const decoded_image& image, std::size_t channels) {
  std::vector<plane> planes(channels, plane(image.size));
  const std::uint16_t* levels = image.levels.get();
  for (std::size_t pixel = 0; pixel < planes.front().values.size(); ++pixel, levels += 3) {
    const double grey = 0.299 * levels[0] + 0.587 * levels[1] + 0.114 * levels[2];  // ITU-R BT.601
    for (std::size_t channel = 0; channel < planes.size(); ++channel) {
      planes[channel].values[pixel] =
          static_cast<float>((planes.size() == 1 ? grey : levels[channel]) / 65535);
    }
  }
  return planes;
}

// A triangle, or Keys' cubic with a = -1/2.
double weight_at(resize_filter filter, double distance) {
  if (filter == resize_filter::bilinear) return std::max(0.0, 1 - distance);
  if (distance < 1) return (1.5 * distance - 2.5) * distance * distance + 1;
  return distance < 2 ? ((2.5 - 0.5 * distance) * distance - 4) * distance + 2 : 0;
}

// Resamples each row to `length` and stores it as a column, so that two calls resize a plane.
// As in PIL, the filter widens when the image shrinks, so that every source pixel counts.
plane rows_to_columns(const plane& source, std::int64_t length, resize_filter filter) {
  plane result({source.size.height, length});
  const double scale = static_cast<double>(source.size.width) / static_cast<double>(length);
  const double stretch = std::max(scale, 1.0);
  const double reach = (filter == resize_filter::bilinear ? 1 : 2) * stretch;
  std::vector<double> weights;
  for (std::int64_t x = 0; x < length; ++x) {
    const double centre = (static_cast<double>(x) + 0.5) * scale;
    const std::int64_t first = std::max<std::int64_t>(std::llround(centre - reach), 0);
    const std::int64_t end = std::min<std::int64_t>(std::llround(centre + reach), source.size.width);
    weights.clear();
    for (std::int64_t tap = first; tap < end; ++tap) {
      weights.push_back(weight_at(filter, std::abs(static_cast<double>(tap) + 0.5 - centre) / stretch));
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (std::int64_t y = 0; y < source.size.height; ++y) {
      const auto taps = source.values.begin() + (y * source.size.width + first);
      const double sum = std::inner_product(weights.begin(), weights.end(), taps, 0.0);
      result.at(y, x) = static_cast<float>(std::clamp(sum / total, 0.0, 1.0));
    }
  }
  return result;
}

plane resized(const plane& source, extent size, resize_filter filter) {
  return rows_to_columns(rows_to_columns(source, size.width, filter), size.height, filter);
}

plane centre_of(const plane& source, extent size) {
  if (size.width > source.size.width || size.height > source.size.height) {
    reject("cannot crop {}x{} from an image of {}x{}; add --resize", size.width, size.height,
           source.size.width, source.size.height);
  }
  // An odd margin is halved with ties to even, as in torchvision.
  const auto half = [](std::int64_t margin) { return std::llrint(static_cast<double>(margin) / 2); };
  const std::int64_t left = half(source.size.width - size.width);
  const std::int64_t top = half(source.size.height - size.height);
  plane result(size);
  for (std::int64_t y = 0; y < size.height; ++y) {
    for (std::int64_t x = 0; x < size.width; ++x) result.at(x, y) = source.at(left + x, top + y);
  }
  return result;
}

std::vector<std::int64_t> parse_sides(std::string_view option, std::string_view text) {
  const auto sides = parse_sizes(text);
  if (!sides || sides->size() > 2 || std::ranges::min(*sides) < 1 || std::ranges::max(*sides) > max_pixels) {
    reject("{} is \"{}\"; expected N or WxH, as in 256 or 640x480", option, text);
  }
  return *sides;
}

// Where an input keeps an image's axes.
struct image_axes {
  std::size_t channel;
  std::size_t y;  // x follows it.
  std::size_t channels;
};

image_axes find_axes(const input_layout& input) {
  const std::vector<dimension>& shape = input.shape;
  if (shape.size() == 3 || shape.size() == 4) {
    const std::size_t first = shape.size() - 3;
    const std::size_t last = shape.size() - 1;
    for (const std::size_t axis : {first, last}) {
      if (shape[axis] == 1 || shape[axis] == 3) {
        return {axis, axis == first ? first + 1 : first, static_cast<std::size_t>(shape[axis].size)};
      }
    }
    if (shape[first].is_symbolic && shape[last].is_symbolic) return {first, first + 1, 3};
  }
  reject("an image needs an input with 1 or 3 channels, in NCHW or NHWC order; this one is {}",
         input.to_string());
}

// The image's size, with the sides that the input fixes in place of its own.
extent fitted(extent own, const input_layout& input, const image_axes& axes) {
  const dimension& height = input.shape[axes.y];
  const dimension& width = input.shape[axes.y + 1];
  return {width.is_symbolic ? own.width : width.size, height.is_symbolic ? own.height : height.size};
}

extent scaled(extent own, std::string_view resize) {
  const auto sides = parse_sides("--resize", resize);
  if (sides.size() == 2) return {sides[0], sides[1]};
  const std::int64_t shorter = std::min(own.width, own.height);
  return {sides[0] * own.width / shorter, sides[0] * own.height / shorter};
}

void bring_to_size(plane& channel, const input_layout& input, const image_axes& axes,
                   const image_options& options) {
  if (!options.resize.empty()) {
    channel = resized(channel, scaled(channel.size, options.resize), options.filter);
  } else if (options.crop.empty()) {
    channel = resized(channel, fitted(channel.size, input, axes), options.filter);
  }
  if (!options.crop.empty()) {
    const auto sides = parse_sides("--crop", options.crop);
    channel = centre_of(channel, {sides.front(), sides.back()});
  }
  if (const extent wanted = fitted(channel.size, input, axes); wanted != channel.size) {
    reject("--resize and --crop make the image {}x{}, but the model takes {}x{}", channel.size.width,
           channel.size.height, wanted.width, wanted.height);
  }
}

std::vector<double> per_channel(std::string_view option, std::vector<double> given, double fallback,
                                std::size_t channels) {
  if (given.size() <= 1) given.resize(channels, given.empty() ? fallback : given.front());
  if (given.size() != channels) {
    reject("{} has {} values; expected 1, or one for each of the {} channels", option, given.size(),
           channels);
  }
  if (!std::ranges::all_of(given, [](double number) { return std::isfinite(number); })) {
    reject("{} must be finite", option);
  }
  return given;
}

}  // namespace

bool is_image(const std::filesystem::path& file) {
  const std::string extension = extension_of(file);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg" || extension == ".bmp";
}

picture load_picture(const std::filesystem::path& file) try {
  const decoded_image image = decode_image(file);
  picture result{static_cast<int>(image.size.width), static_cast<int>(image.size.height), {}};
  result.pixels.resize(static_cast<std::size_t>(3 * image.size.width * image.size.height));
  std::ranges::transform(std::span(image.levels.get(), result.pixels.size()), result.pixels.begin(),
                         [](std::uint16_t level) { return static_cast<std::uint8_t>(level >> 8); });
  return result;
} catch (const invalid_input& problem) {
  reject("{}: {}", file.string(), problem.what());
}

memory load_image(const std::filesystem::path& file, const input_layout& input,
                  const image_options& options) {
  const image_axes axes = find_axes(input);
  const pixel_options& values = options.values;
  const bool is_real = data_type_traits::is_floating_point(input.data_type);
  if (!is_real && (!values.mean.empty() || !values.deviation.empty() || values.white != 1)) {
    reject("--range, --mean and --std need an input of floats; this one is {}", input.to_string());
  }
  const std::vector<double> mean = per_channel("--mean", values.mean, 0, axes.channels);
  const std::vector<double> deviation = per_channel("--std", values.deviation, 1, axes.channels);
  if (std::ranges::min(deviation) <= 0) reject("--std must be above 0");

  std::vector<plane> planes = to_planes(decode_image(file), axes.channels);
  if (values.reverses_channels) std::ranges::reverse(planes);
  for (plane& channel : planes) bring_to_size(channel, input, axes, options);

  const std::size_t pixels = planes.front().values.size();
  const bool channels_last = axes.channel > axes.y;
  std::vector<double> numbers(pixels * axes.channels);
  for (std::size_t channel = 0; channel < axes.channels; ++channel) {
    for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
      const double level = planes[channel].values[pixel];
      numbers[channels_last ? pixel * axes.channels + channel : channel * pixels + pixel] =
          is_real ? (level * values.white - mean[channel]) / deviation[channel] : std::round(level * 255);
    }
  }

  tensor shape = tensor::filled(input.shape.size(), 1);
  shape[axes.channel] = std::ssize(planes);
  shape[axes.y] = planes.front().size.height;
  shape[axes.y + 1] = planes.front().size.width;
  return from_numbers({input.data_type, shape}, numbers);
}

}  // namespace clinfer::cli
