// Matrix products through CLBlast, where it is installed.
#pragma once

#include <cstddef>

#include "backends/opencl/api.hpp"
#include "core/launch.hpp"

namespace clinfer::backend::opencl {

struct matrix_place {
  cl_mem buffer;
  std::size_t offset;  // In elements.
};

bool has_matrix_library(cl_device_id device);
// The product must have a result with elements. The first of a kind builds kernels, for seconds.
void enqueue_product(cl_command_queue queue, const library_product& product, matrix_place left,
                     matrix_place right, matrix_place result);

}  // namespace clinfer::backend::opencl
