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

/// Draws a token for each row from softmax(logits / temperature): of the `top_k` likeliest, or of all for 0,
/// the fewest whose share reaches `top_p` take part. A temperature of 0 gives the likeliest. The result is
/// (...) in i64, and is -1 for a row that has a NaN, or nothing but -infinity.
/// Inputs: logits (..., vocabulary), numbers in [0, 1) (...), and one value each: temperature, top_k, top_p.
struct token_choice {
  bool operator==(const token_choice&) const = default;
};

}  // namespace clinfer
