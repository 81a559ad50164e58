// Matrices of constants under a `block_dequantize`, which stay as small as they are on the device.
#pragma once

#include <optional>
#include <vector>

#include "passes/passes.hpp"

namespace clinfer::passes {

struct block_weights {
  block_dequantize form;
  std::vector<host_tensor> inputs;  // Its codes, its scales and any zero points.
  node_id source;                   // The `block_dequantize`.
  data_types type;                  // After any conversion.
  bool is_transposed;

  std::int64_t rows() const { return inputs[0].shape()[0]; }
};

bool decodes_constants(const graph& network, const node& which);
// Whether it may lie between a `block_dequantize` and the kernel that decodes for it, or be that kernel.
bool passes_on_blocks(const node& reader);

// What the node is, if it is such a matrix or its transposition, and kernels can decode its blocks.
std::optional<block_weights> as_block_weights(const graph& network, node_id id);

// The node of their records, with the rows first.
node pack_records(const block_weights& weights, data_types precision, const weights_sink& keep);

}  // namespace clinfer::passes
