/// @file
/// A kernel of the user's own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "clinfer/data_types.hpp"
#include "clinfer/tensor.hpp"

namespace clinfer {

/// Runs OpenCL C source. The kernel's parameters are a global pointer to each input, then one to the result,
/// all of which it must write. All are dense and row-major, and keep their types under any precision. Nothing
/// checks what the kernel does, and the host cannot run it. Inputs: one or more tensors.
struct custom {
  std::string source{};
  std::string entry_point{};
  std::optional<data_types> data_type{};  ///< Of the result. If empty, the first input's.
  std::optional<tensor> shape{};          ///< Likewise.
  /// Up to three. If empty, one work item for each element of the result.
  std::vector<std::int64_t> global_size{};
  std::vector<std::int64_t> local_size{};  ///< Each divides its global size. If empty, the library chooses.
  bool operator==(const custom&) const = default;
};

}  // namespace clinfer
