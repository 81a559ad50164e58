/// @file
/// clinfer's own file, which docs/model-file.md specifies.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <span>
#include <vector>

#include "clinfer/export.hpp"
#include "clinfer/load.hpp"
#include "clinfer/program.hpp"
#include "clinfer/topology.hpp"

namespace clinfer {

/// What a `.clinfer` file holds. Run it with `program(device, model.network, model.options)`.
struct saved_model {
  topology network;
  /// To start at once, those of `program::get_prebuilt_options`. The callback is not saved.
  build_options options{};
  /// The shapes that it was prepared for. Others work as well, and may build kernels.
  std::map<primitive_id, tensor> input_shapes{};
  detector_settings detection{};
};

/// Replaces the file in one step, so that a failure or a crash leaves it as it was.
CLINFER_API void save(const std::filesystem::path& file, const saved_model& model);
CLINFER_API void save(const std::filesystem::path& file, const topology& network);
/// The bytes that `save` would write.
CLINFER_API std::vector<std::byte> serialize(const saved_model& model);

/// The file may hold code, in `options.binaries` and in `custom` primitives. Nothing else in it is trusted.
/// @throws invalid_input if it is missing, cut short, damaged or of another kind.
/// @throws unsupported if a later release has written what this one does not know.
CLINFER_API saved_model load_saved_model(const std::filesystem::path& file);
/// The same from memory. The model does not refer to `bytes` afterwards.
CLINFER_API saved_model load_saved_model(std::span<const std::byte> bytes);

/// Reads a model of any kind as `load` does, with the settings that its file has.
CLINFER_API saved_model load_model(const std::filesystem::path& model,
                                   const std::filesystem::path& weights = {});

}  // namespace clinfer
