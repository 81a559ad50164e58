/// @file
/// The types and shapes of a model's outputs, before any run.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "clinfer/export.hpp"
#include "clinfer/topology.hpp"

namespace clinfer {

/// What is known of an output, or of the tensors in one that is a sequence.
struct output_layout {
  std::optional<data_types> data_type{};
  /// A symbol is the label of the inputs' axes of that size, another name from the model's file, or empty.
  std::optional<std::vector<dimension>> shape{};

  bool operator==(const output_layout&) const = default;
};

/// Works them out for these nodes from the types and shapes of the inputs. No device is needed. It learns
/// nothing of a node that follows a loop, a sequence, or a shape or branch that the data decides, nor of one
/// that needs its symbolic inputs to have particular sizes. `model_package::declared_outputs` may know those.
/// @throws invalid_input if there is no such node.
CLINFER_API std::map<primitive_id, output_layout> infer_output_layouts(const topology& description,
                                                                       const std::vector<primitive_id>& ids);

}  // namespace clinfer
