#pragma once

#include <optional>
#include <vector>

#include "graph/graph.hpp"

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

}  // namespace clinfer::passes
