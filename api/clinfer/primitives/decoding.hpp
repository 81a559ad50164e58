/// @file
/// What a decoder does between its tokens.
#pragma once

#include <cstdint>

namespace clinfer {

/// A copy of a cache, lengthened with zeros along `axis` if it is shorter than `length`, in which each batch
/// item has its entries from its own start on. If the cache is state and the result its next value, only the
/// entries are written. Entries that end beyond the result are `invalid_input`.
/// Inputs: cache (b, ...), entries of the same shape but along `axis`, starts (b) in i32 or i64, [length
/// (bound)].
struct cache_update {
  std::int64_t axis = -2;
  std::int64_t length = 0;
  bool wraps = false;  ///< Whether entries go on at the beginning, in place of ending beyond the result.
  bool operator==(const cache_update&) const = default;
};

/// Draws a token for each row from softmax(logits / temperature). Only the `top_k` likeliest take part, and
/// of those the fewest whose share reaches `top_p`. The result is (...) in i64. Inputs: logits (...,
/// vocabulary), a number in [0, 1) for each row (...), temperature, top_k, top_p. The last three hold one
/// value each. A temperature of 0 gives the first of the likeliest, and a `top_k` of 0 means all.
struct token_choice {
  bool operator==(const token_choice&) const = default;
};

}  // namespace clinfer
