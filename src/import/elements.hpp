// Elements as files store them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "clinfer/data_types.hpp"
#include "clinfer/tensor.hpp"
#include "core/host_tensor.hpp"
#include "import/files.hpp"
#include "import/narrow.hpp"

namespace clinfer {

// The bytes that so many elements take in a file.
std::size_t stored_size(model_type type, std::int64_t count);

// A shape that a file declares, with negative sizes for unknown ones. Throws `unsupported` past the highest
// rank, and `invalid_input` past the most elements.
tensor stored_shape(std::span<const std::int64_t> dimensions);

// Copies row-major, little-endian elements. Nothing is allocated unless `bytes` has exactly the right size.
host_tensor decode(model_type type, const tensor& shape, std::string_view bytes);

// The same for bytes that lie in `file`, unless that is null. The weights of a large model are deferred.
// `model_bytes` are those of all its files so far, if it has several.
host_tensor decode(model_type type, const tensor& shape, std::string_view bytes, const mapped_file* file,
                   std::size_t model_bytes = 0);

// In the types that most models take, as `load_tensor` says. A value that does not fit is `invalid_input`.
host_tensor in_usual_type(const host_tensor& values);

}  // namespace clinfer
