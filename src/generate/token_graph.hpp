// A decoder, extended so that one run gives the next token and needs nothing but the token before it.
#pragma once

#include <cstdint>

#include "clinfer/generate.hpp"

namespace clinfer::generating {

// The graph's inputs, and then its outputs.
namespace port {
inline constexpr const char* ids = "generator/ids";  // (batch, tokens)
// The settings share two tensors, as the host waits for each that it sends. A row of the first has how many
// positions are padding, the length at which the prompt ends, and top_k. A row of the second has the
// temperature, top_p, and a random number for each position.
inline constexpr const char* integers = "generator/integers";
inline constexpr const char* reals = "generator/reals";
inline constexpr const char* encoded = "encoder_hidden_states";
inline constexpr const char* encoder_mask = "encoder_attention_mask";

inline constexpr const char* tokens = "generator/tokens";  // (batch, 1)
// The same again. The host could not read what the next run reads without waiting for that run.
inline constexpr const char* next_ids = "generator/next_ids";
inline constexpr const char* no_logits = "generator/no_logits";  // (0, 1, vocabulary), which takes no wait.
}  // namespace port

// How prompts of unequal lengths share a batch.
enum class alignment : std::uint8_t {
  masked,   // They are padded on the left.
  counted,  // The model only counts its mask, and appends to each item's own length.
  none,     // They start together, and the longer ones are fed token by token while the others are answered.
};

struct decoder_traits {
  alignment aligns = alignment::none;
  bool takes_pieces = false;  // Whether several tokens may follow a past.
  bool reads_encoder = false;
  bool reads_encoder_mask = false;
};

struct token_graph {
  topology description;
  decoder_traits traits;
};

token_graph extend_decoder(const topology& decoder, const generator_options& options);

}  // namespace clinfer::generating
