/// @file
/// Reading models.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "clinfer/export.hpp"
#include "clinfer/memory.hpp"
#include "clinfer/topology.hpp"

namespace clinfer {

/// Reads a model, whose kind its extension tells: `.onnx`.
/// @throws invalid_input if the file is missing, damaged or of another kind.
/// @throws unsupported with everything that the model uses and clinfer lacks.
CLINFER_API topology load(const std::filesystem::path& model);

/// Reads an ONNX model from memory. The topology does not refer to `bytes` afterwards.
/// A model with external data has to be loaded by its path.
CLINFER_API topology load_onnx(std::span<const std::byte> bytes);

/// Reads one tensor into host memory, from NumPy's `.npy` or ONNX's `.pb`. Floats that
/// `data_types` lacks become f32, 16-bit integers i32, and wider unsigned ones i64.
CLINFER_API memory load_tensor(const std::filesystem::path& file);

/// Writes a memory's logical elements as `.npy`.
CLINFER_API void save_tensor(const std::filesystem::path& file, const memory& values);

}  // namespace clinfer
