// Decides which nodes of a graph the provider takes, and why it leaves the others.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "ort/api.hpp"
#include "ort/journal.hpp"
#include "ort/onnx_writer.hpp"

namespace clinfer::ort {

struct claim_rules {
  std::string provider;
  std::size_t min_nodes = 0;
  // Whether ONNX Runtime hands a fused node the values that only its subgraphs read.
  bool passes_captured_values = false;
  std::string refusal{};  // Of all nodes but EPContext ones.
};

struct claims {
  std::vector<std::vector<const OrtNode*>> parts;
  std::vector<left_node> left;
};

// ONNX Runtime offers subgraphs before the graph around them, and a graph again once it has expanded
// functions. The nodes that were fused then become members of larger parts.
claims find_claims(Ort::ConstGraph graph, node_writer& writer, const claim_rules& rules);

}  // namespace clinfer::ort
