// Reading a WAV file of 16 bits.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <numbers>
#include <stdexcept>
#include <string>
#include <vector>

// By a windowed sinc, which also removes what the new rate cannot hold.
inline std::vector<float> resampled(const std::vector<float>& sound, double step) {
  const double band = std::min(1.0, 1 / step);
  const double reach = 16 / band;
  std::vector<float> result(static_cast<std::size_t>(static_cast<double>(sound.size()) / step));
  for (std::size_t place = 0; place < result.size(); ++place) {
    const double centre = static_cast<double>(place) * step;
    const std::size_t end = std::min(static_cast<std::size_t>(centre + reach) + 1, sound.size());
    for (auto source = static_cast<std::size_t>(std::max(centre - reach + 1, 0.0)); source < end; ++source) {
      const double angle = std::numbers::pi * (static_cast<double>(source) - centre);
      const double sinc = angle == 0 ? band : std::sin(angle * band) / angle;
      result[place] += static_cast<float>(sound[source] * sinc * (1 + std::cos(angle / reach)) / 2);
    }
  }
  return result;
}

// The mean of its channels, at this rate.
inline std::vector<float> read_wav(const std::string& file, double rate) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) throw std::runtime_error("cannot read " + file);
  const std::string bytes(std::istreambuf_iterator<char>(stream), {});
  const auto number = [&](std::size_t start, std::size_t size) {
    std::size_t value = 0;
    while (size-- > 0) value = value << 8 | static_cast<std::uint8_t>(bytes.at(start + size));
    return value;
  };
  // Where a chunk's contents start, or 0.
  const auto find = [&](const char* name, std::size_t least) -> std::size_t {
    for (std::size_t start = 12; start + 8 + least <= bytes.size();
         start += 8 + (number(start + 4, 4) + 1) / 2 * 2) {
      if (bytes.compare(start, 4, name) == 0) return start + 8;
    }
    return 0;
  };
  const std::size_t format = find("fmt ", 16);
  const std::size_t data = find("data", 0);
  if (!bytes.starts_with("RIFF") || format == 0 || data == 0 || number(format + 14, 2) != 16 ||
      number(format + 2, 2) == 0 || number(format + 4, 4) < 1000)
    throw std::runtime_error(file + " is no WAV file with samples of 16 bits");

  const std::size_t channels = number(format + 2, 2);
  std::vector<float> sound(std::min(number(data - 4, 4), bytes.size() - data) / 2 / channels);
  for (std::size_t sample = 0; sample < sound.size() * channels; ++sample) {
    const auto level = static_cast<std::int16_t>(number(data + 2 * sample, 2));
    sound[sample / channels] += static_cast<float>(level) / 32768 / static_cast<float>(channels);
  }
  const auto own_rate = static_cast<double>(number(format + 4, 4));
  return own_rate == rate ? sound : resampled(sound, own_rate / rate);
}
