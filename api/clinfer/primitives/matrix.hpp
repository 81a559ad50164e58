/// @file
/// Matrix products.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace clinfer {

/// Multiplies each batch item, flattened, by the rows of the weights. The result is (b, outputs).
/// Inputs: data (b, ...), weights (outputs, ...), [bias (outputs)].
struct fully_connected {
  bool operator==(const fully_connected&) const = default;
};

/// alpha * A * B + beta * C, where the product is NumPy's `matmul`: leading axes broadcast, and a vector
/// stands for a row (A) or a column (B). Transposing swaps an operand's last two axes, and leaves a vector as
/// it is. Inputs: A, B, [C], which broadcasts to the product's shape and is not read if beta is 0.
/// A and B in i8 or u8 give sums in i32, and take neither alpha nor C. Wider integers wrap, and need an alpha
/// and a beta that are whole numbers.
struct gemm {
  bool transpose_a = false;
  bool transpose_b = false;
  float alpha = 1;
  float beta = 1;
  bool operator==(const gemm&) const = default;
};

/// Sums of products in NumPy's notation, as in "bij,bjk->bik" or "...ii". Operands are contracted from the
/// left. Inputs: one tensor for each term.
struct einsum {
  std::string equation{};
  bool operator==(const einsum&) const = default;
};

/// The stages of attention, in the order of their computation.
enum class attention_result : std::uint8_t { scaled_scores, capped_scores, masked_scores, weights, output };

/// softmax(scale * Q * transposed K + mask) * V. Leading axes broadcast, and K and V may have fewer heads
/// than Q: each of theirs then serves a run of Q's. A query that may see no key gives 0.
/// Inputs: Q (..., heads, queries, depth), K (..., heads, keys, depth), V (..., heads, keys, width), lengths
/// if `has_lengths`, [mask]. The lengths are integers that broadcast to (..., heads); the keys from there on
/// take no part, even with an `unseen_bias`. The mask broadcasts to (..., heads, queries, keys); it is added,
/// or is true where a key may be seen.
struct attention {
  std::optional<float> scale{};    ///< If empty, 1 / sqrt(depth).
  bool causal = false;             ///< Whether a query sees only the keys up to its own position.
  std::int64_t causal_offset = 0;  ///< The position of the first query.
  float soft_cap = 0;  ///< Unless 0, a score s becomes soft_cap * tanh(s / soft_cap) before it is masked.
  attention_result result = attention_result::output;
  bool has_lengths = false;
  /// Whether the queries are the last of the keys, as in a decoder. Their positions then grow by the length,
  /// or else the number of keys, less the number of queries.
  bool follows_past = false;
  /// Unless 0, a causal query sees only so many keys, its own included.
  std::int64_t window = 0;
  /// What is added, in place of the mask, to the score of a key that is not seen. If empty, -infinity.
  /// Exporters write the lowest float, which differs only where the mask hides all other keys too.
  std::optional<float> unseen_bias{};
  /// Whether a query whose weights are NaN gives 0, as behind the guard that PyTorch exports.
  bool zeroes_nan_rows = false;
  bool operator==(const attention&) const = default;
};

}  // namespace clinfer
