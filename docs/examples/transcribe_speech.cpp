// Usage: transcribe_speech FOLDER SOUND.wav
//
// Writes down what is said, with Whisper as `optimum-cli export onnx --model openai/whisper-tiny FOLDER`
// writes it. A longer sound is cut every 30 seconds, even within a word.
#include <clinfer/clinfer.hpp>
#include <filesystem>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "wav.hpp"

using namespace clinfer;

namespace {

constexpr std::int64_t rate = 16000;
constexpr std::int64_t window = 400;
constexpr std::int64_t hop = 160;
constexpr std::int64_t frames = 3000;
constexpr std::int64_t frequencies = window / 2 + 1;

nlohmann::json read_json(const std::filesystem::path& file) {
  std::ifstream text(file);
  if (!text) throw std::runtime_error("cannot read " + file.string());
  return nlohmann::json::parse(text);
}

template <class Function>
memory tabulated(std::int64_t rows, std::int64_t columns, Function value_at) {
  memory table = memory::allocate({data_types::f32, {rows, columns}});
  for (std::int64_t place = 0; float& value : table.pointer<float>()) {
    const auto [row, column] = std::div(place++, columns);
    value = static_cast<float>(value_at(static_cast<double>(row), static_cast<double>(column)));
  }
  return table;
}

// Triangles of equal area on Slaney's scale, which is linear up to 1000 Hz and logarithmic from there on.
memory mel_filters(std::int64_t bands) {
  const double growth = std::log(6.4) / 27;
  const double highest = 15 + std::log(rate / 2000.0) / growth;
  const auto corner = [&](double number) {
    const double mel = highest * number / static_cast<double>(bands + 1);
    return mel < 15 ? mel * 200 / 3 : 1000 * std::exp((mel - 15) * growth);
  };
  return tabulated(bands, frequencies, [&](double band, double bin) {
    const double hertz = bin * rate / window;
    const double rise = (hertz - corner(band)) / (corner(band + 1) - corner(band));
    const double fall = (corner(band + 2) - hertz) / (corner(band + 2) - corner(band + 1));
    return std::max(std::min(rise, fall), 0.0) * 2 / (corner(band + 2) - corner(band));
  });
}

// From 30 seconds of sound to what Whisper's encoder takes.
topology log_mel_spectrogram(std::int64_t bands) {
  topology net;
  const auto add = [&](const primitive& operation, const std::vector<primitive_id>& inputs) {
    return net.add(std::to_string(net.get_nodes().size()), operation, inputs);
  };
  auto x = net.input("sound", {data_types::f32, {frames * hop}});
  // A window is two and a half hops, so three rows of hops side by side hold all windows.
  x = add(border{border_mode::mirror_101, {window / 2, 2 * hop - window / 2}}, {x});
  x = add(reshape{{frames + 2, hop}}, {x});
  x = add(concatenation{1}, {add(crop{{0}, {frames}}, {x}), add(crop{{1}, {frames + 1}}, {x}),
                             add(crop{{2, 0}, {frames + 2, window - 2 * hop}}, {x})});
  const auto hann = [](double place, double) {
    return (1 - std::cos(2 * std::numbers::pi * place / window)) / 2;
  };
  x = add(eltwise{eltwise_mode::prod},
          {add(unsqueeze{{2}}, {x}), net.data("hann", tabulated(window, 1, hann))});
  x = add(reduce{reduce_mode::sum_square, {2}, false}, {add(fourier_transform{.one_sided = true}, {x})});
  x = add(gemm{.transpose_b = true}, {net.data("filters", mel_filters(bands)), x});
  x = add(activation{activation_func::log}, {add(activation{activation_func::clamp, 1e-10F, INFINITY}, {x})});
  x = add(activation{activation_func::linear, std::numbers::log10e_v<float> / 4, 1}, {x});
  // What is 80 dB below the loudest counts as silence.
  const auto silence = add(activation{activation_func::linear, 1, -2}, {add(reduce{reduce_mode::max}, {x})});
  net.add("features", unsqueeze{{0}}, {add(eltwise{eltwise_mode::max}, {x, silence})});
  return net;
}

// The vocabulary spells each byte as a letter: a visible one as itself, and the others as U+0100 and so on.
std::map<std::int64_t, std::string> read_vocabulary(const std::filesystem::path& file) {
  std::map<int, char> bytes;
  for (int byte = 0, spare = 256; byte < 256; ++byte) {
    const bool is_visible = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    bytes[is_visible ? byte : spare++] = static_cast<char>(byte);
  }
  std::map<std::int64_t, std::string> texts;
  for (const auto& [word, id] : read_json(file).get<std::map<std::string, std::int64_t>>()) {
    for (std::size_t place = 0; place < word.size(); ++place) {
      int letter = static_cast<std::uint8_t>(word[place]);
      if (letter >= 128) letter = (letter & 31) << 6 | (word[++place] & 63);
      texts[id] += bytes.at(letter);
    }
  }
  return texts;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) throw std::runtime_error("usage: transcribe_speech FOLDER SOUND.wav");
  const std::filesystem::path folder = arguments[1];
  std::vector<float> sound = read_wav(arguments[2], rate);
  const nlohmann::json config = read_json(folder / "config.json");
  const nlohmann::json settings = read_json(folder / "generation_config.json");
  auto vocabulary = read_vocabulary(folder / "vocab.json");

  const engine device("", {.takes_fastest_back_end = true});
  network spectrogram(device, log_mel_spectrogram(config.at("num_mel_bins")));
  const std::int64_t context = config.at("max_target_positions");
  generator whisper(
      device, load(folder / "encoder_model.onnx"), load(folder / "decoder_model_merged.onnx"),
      {.build = {.precision = device.get_info().type == device_type::gpu ? data_types::f16 : data_types::f32},
       .context_length = context,
       .suppressed_tokens = settings.at("suppress_tokens").get<token_list>(),
       .suppressed_first_tokens = settings.at("begin_suppress_tokens").get<token_list>()});

  const std::int64_t end_of_text = settings.at("eos_token_id");
  const auto print = [&](std::size_t /*prompt*/, std::int64_t token) {
    if (token < end_of_text) std::cout << vocabulary[token] << std::flush;
    return true;
  };
  constexpr auto samples = static_cast<std::size_t>(frames * hop);
  sound.resize((sound.size() + samples - 1) / samples * samples);
  for (std::size_t start = 0; start < sound.size(); start += samples) {
    spectrogram.set_input_data("sound",
                               memory::attach({data_types::f32, {frames * hop}}, &sound[start], samples));
    whisper.encode(spectrogram.execute().at("features").get_pending_memory());
    token_list prompt{settings.at("decoder_start_token_id").get<std::int64_t>()};
    if (settings.value("is_multilingual", false)) {
      prompt.push_back(whisper.generate(prompt, {.max_tokens = 1}).front());  // The language that it hears.
      prompt.push_back(settings.at("task_to_id").at("transcribe"));
    }
    prompt.push_back(settings.at("no_timestamps_token_id"));
    whisper.generate(prompt, {.max_tokens = context, .stop_tokens = {end_of_text}, .on_token = print});
  }
  std::cout << '\n';
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
