// A decoder of one layer in the spellings of several exporters, and what it must answer.
#pragma once

#include <cstdint>
#include <vector>

#include "clinfer/generate.hpp"

namespace clinfer::test {

enum class decoder_spelling : std::uint8_t {
  optimum,   // A mask, positions, and pasts that are concatenated.
  genai,     // A mask that is only counted, and caches that are updated at each item's length.
  stateful,  // As optimum's, but with state that `beam_idx` gathers.
  merged,    // No mask, and a branch that computes an encoder's keys only once.
};

inline constexpr std::int64_t tiny_vocabulary = 23;
inline constexpr std::int64_t tiny_context = 24;

// Where its last token is `huge_token`, a value inside it overflows f16.
topology tiny_decoder(decoder_spelling spelling, std::int64_t huge_token = -1);
topology tiny_encoder();

// By plain loops over all tokens, with no past. `text` is the encoder's.
std::vector<double> tiny_logits(const token_list& tokens, const token_list& text = {});

}  // namespace clinfer::test
