/// @file
/// Generating tokens with a language or speech model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clinfer/export.hpp"
#include "clinfer/network.hpp"

namespace clinfer {

namespace detail {
struct generator_state;
}

using token_list = std::vector<std::int64_t>;

/// What holds for all calls of a generator. An export's JSON files have the facts about its model.
struct generator_options {
  /// For the decoder and the encoder. Its `outputs` must be empty.
  build_options build{};
  /// The most tokens that the decoder can take, which its graph does not tell.
  std::optional<std::int64_t> context_length{};
  token_list suppressed_tokens{};        ///< They are never chosen.
  token_list suppressed_first_tokens{};  ///< They are not chosen right after the prompt.
  /// The most tokens of prompts that one run takes, which bounds its arena. If empty, 2048, or 512 on a CPU.
  std::optional<std::int64_t> piece_length{};
  bool profiling = false;  ///< As in `network_options`.
};

struct generate_options {
  /// For each prompt. Room for that many is taken at the start.
  std::int64_t max_tokens = 256;
  float temperature = 0;   ///< With 0, the likeliest token is chosen.
  std::int64_t top_k = 0;  ///< Unless 0, only so many of the likeliest take part.
  float top_p = 1;         ///< Of those, only the fewest whose share reaches this.
  /// Prompt number i of a batch draws the numbers that it would draw alone with `seed + i`.
  std::uint64_t seed = 0;
  token_list stop_tokens{};  ///< Each ends an answer, and is its last token.
  /// Hears of each token, and the number of its prompt, while the device computes the next. If it returns
  /// false, that answer ends. What it throws ends the call, and the generator stays usable. It must not call
  /// the generator.
  std::function<bool(std::size_t, std::int64_t)> on_token{};
};

/// Continues lists of token ids. It takes models as optimum, optimum-intel and onnxruntime-genai export them
/// with a past, and knows their inputs by name. Use it from one thread at a time.
class CLINFER_API generator {
 public:
  /// @throws invalid_input if the model has no token ids, logits or past.
  /// @throws unsupported if it has an input that the generator cannot fill.
  generator(const engine& device, const topology& decoder, const generator_options& options = {});
  /// For a decoder that attends to an encoder's result.
  generator(const engine& device, const topology& encoder, const topology& decoder,
            const generator_options& options = {});
  generator(generator&& other) noexcept;
  generator& operator=(generator&& other) noexcept;
  ~generator();

  /// Runs an encoder that takes one tensor, such as a batch of spectrograms. Its result stays on the device
  /// for all later calls of `generate`, which take one prompt for each item.
  void encode(const memory& features);
  /// The same for an encoder of token ids. The texts may differ in length.
  void encode(std::span<const token_list> texts);

  /// The tokens that follow the prompt. They end early when the context is full.
  /// @throws invalid_input if the prompt is empty, exceeds the context or has an id outside the vocabulary.
  token_list generate(const token_list& prompt, const generate_options& options = {});
  /// Runs the prompts, which may differ in length, as one batch. All may end when the longest fills the
  /// context.
  std::vector<token_list> generate(std::span<const token_list> prompts, const generate_options& options = {});

  /// These describe the decoder's last run, as those of `network` and `event` do.
  std::vector<std::string> get_notes();
  std::vector<profiling_interval> get_profiling_info() const;

 private:
  std::unique_ptr<detail::generator_state> state_;
};

}  // namespace clinfer
