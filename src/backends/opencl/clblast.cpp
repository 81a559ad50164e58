#include <clblast.h>

#include <limits>
#include <string>
#include <unordered_map>

#include "backends/opencl/matrix_library.hpp"
#include "core/errors.hpp"

namespace clinfer::backend::opencl {
namespace {

// A matrix in CLBlast's terms.
struct operand {
  operand(const library_product::matrix& matrix, matrix_place place)
      : buffer(place.buffer),
        offset(place.offset),
        pitch(static_cast<std::size_t>(matrix.pitch)),
        stride(static_cast<std::size_t>(matrix.batch_stride)),
        transposition(matrix.transposed ? clblast::Transpose::kYes : clblast::Transpose::kNo) {
    const auto elements = query<std::size_t>(clGetMemObjectInfo, buffer, CL_MEM_SIZE) / sizeof(float);
    require<unsupported>(elements <= std::numeric_limits<cl_int>::max(),
                         "CLBlast indexes with 32 bits, but a buffer has {} elements", elements);
  }

  cl_mem buffer;
  std::size_t offset;
  std::size_t pitch;
  std::size_t stride;
  clblast::Transpose transposition;
};

void check_library(clblast::StatusCode status) {
  if (status == clblast::StatusCode::kSuccess) return;
  fail<device_error>("CLBlast failed to multiply matrices: {}", status_name(static_cast<cl_int>(status)));
}

// For larger products, CLBlast 1.5's batched routine changes to kernels that can ignore offsets and strides.
bool can_batch(cl_command_queue queue, std::size_t multiplications) {
  std::unordered_map<std::string, std::size_t> parameters;
  check_library(
      clblast::RetrieveParameters(query<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE),
                                  "GemmRoutine", clblast::Precision::kSingle, parameters));
  const std::size_t edge = parameters["XGEMM_MIN_INDIRECT_SIZE"];
  return multiplications < edge * edge * edge;
}

}  // namespace

bool has_matrix_library() {
  return true;
}

void enqueue_product(cl_command_queue queue, const library_product& product, matrix_place left,
                     matrix_place right, matrix_place result) {
  const auto batches = static_cast<std::size_t>(product.batches);
  const auto m = static_cast<std::size_t>(product.rows);
  const auto n = static_cast<std::size_t>(product.columns);
  const auto k = static_cast<std::size_t>(product.depth);
  const operand a(product.left, left);
  const operand b(product.right, right);
  const operand c(product.result, result);

  if (batches > 1 && can_batch(queue, m * n * k)) {
    check_library(clblast::GemmStridedBatched(clblast::Layout::kRowMajor, a.transposition, b.transposition, m,
                                              n, k, 1.0F, a.buffer, a.offset, a.pitch, a.stride, b.buffer,
                                              b.offset, b.pitch, b.stride, 0.0F, c.buffer, c.offset, c.pitch,
                                              c.stride, batches, &queue));
    return;
  }
  for (std::size_t batch = 0; batch < batches; ++batch) {
    check_library(clblast::Gemm(clblast::Layout::kRowMajor, a.transposition, b.transposition, m, n, k, 1.0F,
                                a.buffer, a.offset + batch * a.stride, a.pitch, b.buffer,
                                b.offset + batch * b.stride, b.pitch, 0.0F, c.buffer,
                                c.offset + batch * c.stride, c.pitch, &queue));
  }
}

}  // namespace clinfer::backend::opencl
