// EPContext nodes, by which a model keeps its parts with their built kernels.
//
// A node holds or names a .clinfer file, so its kernels come under the rule for code in files. The file's
// topology is only constants of bytes: the part's ONNX nodes, the weights of their subgraphs, and the names
// of its ports. The other weights remain the node's inputs. So the part runs wherever the first model did,
// even without a device.
#pragma once

#include <string>

#include "ort/api.hpp"
#include "ort/part.hpp"
#include "ort/part_model.hpp"

namespace clinfer::ort {

bool is_own_context(Ort::ConstNode node);

// Builds the part's kernels, and writes their file unless it is embedded.
Ort::Node write_context(const session_state& session, Ort::ConstGraph graph, Ort::ConstNode fused_node,
                        const part_model& model);
// `graph` holds only the EPContext node.
part_model read_context(const provider_options& options, Ort::ConstGraph graph, Ort::ConstNode fused_node);

}  // namespace clinfer::ort
