/// @file
/// What a model will take of a device's memory.
#pragma once

#include <cstdint>
#include <map>

#include "clinfer/export.hpp"
#include "clinfer/program.hpp"

namespace clinfer {

struct memory_needs {
  std::uint64_t program_bytes = 0;  ///< The weights, once for all networks.
  std::uint64_t network_bytes = 0;  ///< Each network's arena and workspace.
  std::uint64_t tensor_bytes = 0;   ///< One set of inputs and outputs.

  /// With one network. The driver's own memory, and that of a vendor's library, come on top.
  std::uint64_t total_bytes() const { return program_bytes + network_bytes + tensor_bytes; }
};

/// Plans as a network would, but allocates nothing on the device and builds no kernel.
/// @param input_shapes For each input that has a symbolic dimension.
/// @throws unsupported if the values of an input decide a shape.
CLINFER_API memory_needs get_memory_needs(const engine& device, const topology& description,
                                          const std::map<primitive_id, tensor>& input_shapes = {},
                                          const build_options& options = {});

}  // namespace clinfer
