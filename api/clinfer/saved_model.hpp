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

/// Replaces the file in one step, so that a failure or a crash leaves it as it was. Saving vouches for
/// the model's code: this user's later loads on this machine will run it.
/// @throws invalid_input if it has the extension of another kind of model.
CLINFER_API void save(const std::filesystem::path& file, const model_package& model);
CLINFER_API void save(const std::filesystem::path& file, const topology& network);
/// The bytes that `save` would write.
CLINFER_API std::vector<std::byte> serialize(const model_package& model);

/// The file may come from anyone; see `load_options::trusted`.
/// @throws invalid_input if it is missing, cut short, damaged or of another kind.
/// @throws unsupported if a later release has written what this one does not know.
CLINFER_API model_package load_clinfer(const std::filesystem::path& file, const load_options& options = {});
/// The same from memory. The model does not refer to `bytes` afterwards.
CLINFER_API model_package load_clinfer(std::span<const std::byte> bytes, const load_options& options = {});

/// Leaves out a model's code even if this user saved it: its kernels will be built anew.
/// @throws invalid_input if it has a `custom` primitive.
CLINFER_API void drop_code(model_package& model);

}  // namespace clinfer
