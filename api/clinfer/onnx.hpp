/// @file
/// For programs that hold an ONNX graph themselves, and hand clinfer the parts that it can run.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "clinfer/export.hpp"
#include "clinfer/topology.hpp"

namespace clinfer {

/// The contents of a model's files of external data, by the locations that the model gives.
using onnx_data = std::map<std::string, std::span<const std::byte>>;

/// Reads an ONNX model from memory, with its external data. Large weights are not copied, so the bytes of
/// `data` must stay as they are while the topology is used. A `program` does not refer to them.
CLINFER_API topology load_onnx_with_data(std::span<const std::byte> bytes, const onnx_data& data);

/// For each node of the model's main graph, in the file's order, why clinfer cannot read it, or an empty text
/// if it can. Shapes play no part, so a `program` or a run may still refuse a node.
/// A refused node is no reason to refuse its readers, provided that the graph's outputs declare the types of
/// what it yields.
/// @throws invalid_input if the model as a whole is damaged.
CLINFER_API std::vector<std::string> review_onnx(std::span<const std::byte> bytes,
                                                 const onnx_data& data = {});

}  // namespace clinfer
