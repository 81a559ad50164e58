// The formats in which the kernels are fast.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "graph/schedule.hpp"
#include "passes/pipeline.hpp"

namespace clinfer::passes {

// For what convolution and pooling read and write: features innermost on a GPU, in blocks of 16 on a CPU.
arrangement activation_format(const tensor& shape, const target& device);

// For the second input of a convolution, or of a gemm. It depends on nothing that a plan can change.
arrangement weights_format(const primitive& product, const tensor& shape, const target& device);

// The format to which an input of `reader` must be copied first, or nothing if the kernel reads it well as it
// is. The kernels rely on this for where blocks may be; the rest is for speed.
std::optional<arrangement> required_format(const primitive& reader, std::size_t input, const view& elements,
                                           const target& device);

// Whether a product that multiplies in `type` should get a copy of its input in that type.
bool needs_conversion(const primitive& product, std::size_t input, const operand& stored, data_types type,
                      const target& device);

bool fits_f16(const host_tensor& values);

}  // namespace clinfer::passes
