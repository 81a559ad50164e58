// Usage: speak_sentence VOICE.onnx PHONEMES OUT.wav
//
// Speaks with one of piper's voices, such as en_US-ljspeech-medium, whose VOICE.onnx.json must lie beside it.
// The phonemes are those that `espeak-ng -q --ipa` prints for a sentence, as in "həlˈəʊ wˈɜːld."
#include <algorithm>
#include <clinfer/clinfer.hpp>
#include <iostream>
#include <map>
#include <regex>

#include "lines.hpp"

using namespace clinfer;

namespace {

// An application would read the settings with its JSON library.
float number_in(const std::string& settings, const std::string& key) {
  std::smatch found;
  if (!std::regex_search(settings, found, std::regex('"' + key + R"(":\s*([0-9.]+))")))
    throw std::runtime_error("the voice's settings have no " + key);
  return std::stof(found[1]);
}

// Each character is a phoneme, and has a blank after it. Those that the voice does not know are left out.
std::vector<std::int64_t> ids_of(const std::string& phonemes, const std::string& settings) {
  std::map<std::string, std::int64_t> known;
  const std::regex entry(R"re("\\?([^"\\]{1,4}|")":\s*\[\s*(\d+))re");
  for (std::sregex_iterator next(settings.begin(), settings.end(), entry), end; next != end; ++next)
    known[next->str(1)] = std::stoll(next->str(2));

  std::vector<std::int64_t> ids{known.at("^"), known.at("_")};
  for (std::size_t start = 0; start < phonemes.size(); ++start) {
    const auto found = std::ranges::find_if(known, [&](const auto& each) {
      return std::string_view(phonemes).substr(start).starts_with(each.first);
    });
    if (found != known.end()) ids.insert(ids.end(), {found->second, known.at("_")});
  }
  ids.push_back(known.at("$"));
  return ids;
}

// One channel of 16 bits.
void write_wav(const std::string& file, const memory& sound, std::int64_t rate) {
  std::ofstream wav(file, std::ios::binary);
  const auto put = [&](std::int64_t number, int bytes) {
    for (int place = 0; place < bytes; ++place) wav.put(static_cast<char>(number >> 8 * place));
  };
  const std::int64_t size = 2 * sound.count();
  wav << "RIFF";
  put(36 + size, 4);
  wav << "WAVEfmt ";
  put(16, 4);
  put(1, 2);  // Plain samples.
  put(1, 2);  // Channels.
  put(rate, 4);
  put(2 * rate, 4);
  put(2, 2);
  put(16, 2);
  wav << "data";
  put(size, 4);
  for (const float sample : sound.pointer<const float>())
    put(static_cast<std::int64_t>(std::clamp(sample, -1.0F, 1.0F) * 32767), 2);
  if (!wav.flush()) throw std::runtime_error("cannot write " + file);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 4) throw std::runtime_error("usage: speak_sentence VOICE.onnx PHONEMES OUT.wav");
  std::string settings;
  for (const std::string& line : read_lines(arguments[1] + std::string(".json"))) settings += line;
  const std::vector<std::int64_t> ids = ids_of(arguments[2], settings);
  const std::int64_t length = std::ssize(ids);
  const std::vector scales{number_in(settings, "noise_scale"), number_in(settings, "length_scale"),
                           number_in(settings, "noise_w")};

  network run(engine(), load(arguments[1]));
  run.set_input_data("input", memory::attach({data_types::i64, {1, length}}, ids.data(), ids.size()));
  run.set_input_data("input_lengths", memory::attach({data_types::i64, {1}}, &length, 1));
  run.set_input_data("scales", memory::attach({data_types::f32, {3}}, scales.data(), scales.size()));
  // The model decides as it runs how long each phoneme lasts, and the result has that length.
  const memory sound = run.execute().at("output").get_memory();

  const float rate = number_in(settings, "sample_rate");
  write_wav(arguments[3], sound, static_cast<std::int64_t>(rate));
  std::cout << static_cast<float>(sound.count()) / rate << " seconds\n";
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
