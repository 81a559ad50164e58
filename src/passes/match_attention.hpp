#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/graph.hpp"
#include "graph/schedule.hpp"

namespace clinfer::passes {

// A product whose left operand is a softmax over the last axis, which nothing else reads.
struct attention_match {
  node_id scores;                // The softmax's input.
  std::vector<node_id> softmax;  // All nodes between the scores and the product.
  bool zeroes_nan_rows;          // Exporters replace the NaN of a fully masked row by 0.
  bool zeroes_masked_rows;       // The primitive does so too, but leaves any other NaN.
};

std::optional<attention_match> match_attention(const graph& network, const readers& uses, node_id product);

// Whether the attention kernels can take the product that gives these scores, and the one that they weigh.
bool fits_attention(const graph& network, node_id first_product, node_id second_product);

// Of an `attention` node: the shape of its scores, and what its kernel does with them.
extents scores_shape(const graph& network, node_id id);
step::weighted_sum weighted_sum_of(const graph& network, node_id id);
// Its inputs from the mask on, of which there is one or none.
std::span<const node_id> mask_of(const node& which);

}  // namespace clinfer::passes
