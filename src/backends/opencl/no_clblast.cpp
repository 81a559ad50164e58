#include "backends/opencl/matrix_library.hpp"
#include "core/errors.hpp"

namespace clinfer::backend::opencl {

bool has_matrix_library() {
  return false;
}

void enqueue_product(cl_command_queue /*queue*/, const library_product& /*product*/, matrix_place /*left*/,
                     matrix_place /*right*/, matrix_place /*result*/) {
  fail<unsupported>("this copy of clinfer was built without CLBlast");
}

}  // namespace clinfer::backend::opencl
