// Elements as files store them, which is in more types than clinfer computes in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "clinfer/data_types.hpp"
#include "clinfer/tensor.hpp"
#include "core/host_tensor.hpp"
#include "import/files.hpp"

namespace clinfer {

enum class stored_type : std::uint8_t { boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64 };

std::size_t size_of(stored_type type);
// The narrowest type that holds every value, but for f64 (rounded to f32) and u64 (i64).
data_types loaded_type(stored_type type);

stored_type stored_as(data_types type);

// The type to read a model's constant as. It keeps the bits of doubles, for `exact_constant`.
stored_type exactly(stored_type type);

// A shape that a file declares, with negative sizes for unknown ones. Throws `unsupported` past the highest
// rank, and `invalid_input` past the most elements.
tensor stored_shape(std::span<const std::int64_t> dimensions);

// Copies row-major, little-endian elements. Nothing is allocated unless `bytes` has exactly the right size.
host_tensor decode(stored_type type, const tensor& shape, std::string_view bytes);

// The same for bytes that lie in `file`, unless that is null. The weights of a large model are deferred.
// `model_bytes` are those of all its files so far, if it has several.
host_tensor decode(stored_type type, const tensor& shape, std::string_view bytes, const mapped_file* file,
                   std::size_t model_bytes = 0);

}  // namespace clinfer
