/// @file
/// clinfer's own file, which docs/model-file.md specifies.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

#include "clinfer/export.hpp"
#include "clinfer/load.hpp"
#include "clinfer/topology.hpp"

namespace clinfer {

/// Replaces the file in one step, so that a failure or a crash leaves it as it was.
/// @throws invalid_input if it has the extension of another kind of model.
CLINFER_API void save(const std::filesystem::path& file, const model_package& model);
CLINFER_API void save(const std::filesystem::path& file, const topology& network);
/// The bytes that `save` would write.
CLINFER_API std::vector<std::byte> serialize(const model_package& model);

/// The file may hold code; see `drop_code`. Nothing else in it is trusted.
/// @throws invalid_input if it is missing, cut short, damaged or of another kind.
/// @throws unsupported if a later release has written what this one does not know.
CLINFER_API model_package load_clinfer(const std::filesystem::path& file);
/// The same from memory. The model does not refer to `bytes` afterwards.
CLINFER_API model_package load_clinfer(std::span<const std::byte> bytes);

/// Makes a stranger's model safe to run: its kernels will be built anew.
/// @throws invalid_input if it has a `custom` primitive.
CLINFER_API void drop_code(model_package& model);

}  // namespace clinfer
