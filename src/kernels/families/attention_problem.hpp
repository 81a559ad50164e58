// A step of attention as its kernels see it, and the source that they all start with.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/utility.hpp"
#include "kernels/expression.hpp"

namespace clinfer::kernels {

// One of Q, K, V and the result, as batches of lines: one line of features for each query or key.
struct attention_tensor {
  std::string_view name;
  operand stored;
  std::vector<view_axis> batches;  // A head that serves several is a block without a stride.
  view_axis lines;
  view_axis features;

  // The batches and then the lines.
  std::vector<view_axis> rows() const;
  // Whether it holds floats or halves, and each eight features are whole aligned chunks of 16 bytes.
  bool lies_in_chunks() const;
};

struct attention_problem {
  explicit attention_problem(const step& work);

  // Whether matrix units can read Q, K and V.
  bool has_chunks_of_halves() const;
  std::int64_t widest() const { return std::max(depth, value_depth); }
  extent multiply_adds() const {
    return batches * queries.lines.size * keys.lines.size * (depth + value_depth);
  }
  extent tiles_of(std::int64_t query_tile) const {
    return batches * divide_up(queries.lines.size, query_tile);
  }

  attention_tensor queries;
  attention_tensor keys;
  attention_tensor values;
  attention_tensor result;
  std::optional<std::vector<view_axis>> lengths;  // Over the batches.
  extent batches;
  // Registers hold a line, so these cannot vary.
  std::int64_t depth;
  std::int64_t value_depth;
  data_types product_type;
};

// The sizes for which configs are ranked, with typical ones in place of those that vary.
struct nominal_attention {
  nominal_attention(const step& work, std::int64_t typical_length);

  bool is_causal;
  std::int64_t batches = 1;
  std::int64_t queries;
  std::int64_t keys;
};

bool is_attention(const step& work);

// Defines the tensors, their sizes and the score's terms, and includes attention/scores.cl. Packs lie along
// `pack_axis` of the scores. `asks_for_unseen` is whether the kernel can go on over keys that it has skipped.
void start_attention(source_builder& source, const step& work, const attention_problem& problem,
                     std::size_t pack_axis, bool asks_for_unseen);
// The same for a kernel whose work-groups take tiles of queries; see attention/query_tiles.cl.
void start_query_tiles(source_builder& source, const step& work, const attention_problem& problem,
                       std::int64_t query_tile, std::size_t pack_axis, const device_caps& device);
// Whether such a kernel leaves out the tiles of keys that no query sees.
bool skips_unseen(const attention& rule, bool asks_for_unseen);

// Whether all that the terms read is the same along this axis of the scores.
bool operands_repeat_along(const step& work, std::size_t axis);
bool queries_share_operands(const step& work);
// Whether the terms only shrink a product, add to it or replace it. A score that is vast and negative for one
// product is then so for all.
bool terms_only_mask(const step& work);

double operations_of(const step& work, const attention_problem& problem);

}  // namespace clinfer::kernels
