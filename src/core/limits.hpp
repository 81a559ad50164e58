// What a model may ask for. docs/models.md states these; each lies well above any real model.
#pragma once

#include <cstddef>
#include <cstdint>

namespace clinfer::limits {

inline constexpr std::size_t most_nodes = 1'000'000;
// Attributes, connections and the entries of lists. Each takes a byte or two in a file, and dozens in memory.
inline constexpr std::size_t most_entries = 10'000'000;
// Names and other text, but no weights.
inline constexpr std::size_t most_text_bytes = std::size_t{256} << 20U;
// Each level takes stack.
inline constexpr int most_nesting = 32;
// How many times over the constants may cover the files that they lie in.
inline constexpr std::size_t most_overlap = 16;

// Of a tensor that a file holds or declares, or that the host computes. Kernels can index no more.
inline constexpr std::int64_t most_elements = std::int64_t{1} << 31U;
// Of any other, which may be a view or fused away. Sizes can then be added and doubled without a check.
inline constexpr std::int64_t most_unstored_elements = std::int64_t{1} << 48U;
// Of a sequence. Each tensor has a buffer of its own.
inline constexpr std::size_t most_sequence_tensors = std::size_t{1} << 20U;

// From this size of its files on, a model's weights are read only when they are needed.
inline constexpr std::size_t large_model_bytes = std::size_t{64} << 20U;

}  // namespace clinfer::limits
