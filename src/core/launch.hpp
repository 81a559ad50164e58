// The work that the compiler gives to a back end.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "clinfer/data_types.hpp"
#include "core/device_caps.hpp"

namespace clinfer {

struct kernel_source {
  std::string entry;
  std::string text;  // It needs no build options.
  bool operator==(const kernel_source&) const = default;
};

// A place in one of the buffers that a run is given. A kernel takes it as two parameters: a pointer to the
// buffer, and a 64-bit offset in bytes.
struct buffer_reference {
  std::size_t slot = 0;
  std::int64_t byte_offset = 0;
};

// A range that a kernel takes as one pointer. It starts at a multiple of the device's `pointer_alignment`.
struct plain_pointer {
  buffer_reference start;
  std::int64_t bytes = 0;
};

// The words of 64 bits in which kernels tell the host of faults. They are zero when a run starts. Where
// kernels reach the host, the back end gives the slot its memory; elsewhere the slot is bound like any other.
struct report_range {
  std::size_t slot = 0;
  std::size_t words = 0;

  std::size_t bytes() const { return words * sizeof(std::int64_t); }
};

// Work-items in one to three dimensions. Without `local`, the driver chooses the work-groups.
struct work_range {
  std::vector<std::int64_t> global;
  std::vector<std::int64_t> local;
};

using kernel_argument = std::variant<buffer_reference, plain_pointer, std::int32_t, std::int64_t, float>;

struct kernel_launch {
  kernel_source source;
  std::vector<kernel_argument> arguments;
  std::array<std::int64_t, 3> groups{1, 1, 1};
  int group_size = 1;                       // Work-groups have one dimension.
  std::optional<work_range> users_range{};  // Of a kernel that the user wrote, in place of those two.
  std::int64_t large_local_bytes = 0;       // On CUDA the launch supplies them.
  // It may start before the launch before it has finished, since the kernel waits for that by itself.
  bool starts_early = false;
  bool lets_next_start_early = true;

  bool is_empty() const { return groups[0] == 0 || groups[1] == 0 || groups[2] == 0; }
};

// `batches` products of matrices by CLBlast, cuBLAS or hipBLAS: result = left * right.
struct library_product {
  struct matrix {
    buffer_reference start;
    bool transposed = false;  // Stored column by column.
    std::int64_t pitch = 0;   // Between stored rows, in elements.
    std::int64_t batch_stride = 0;
  };
  std::int64_t batches = 1;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;
  matrix left;
  matrix right;
  matrix result;  // In f32, and never transposed.
  data_types operand_type = data_types::f32;
};

// A convolution over two dimensions by cuDNN or MIOpen. The tensors have one type, with sums in f32.
struct library_convolution {
  struct operand {
    buffer_reference start;
    std::array<int, 4> sizes{};  // Batch or output, feature, y, x.
    std::array<int, 4> strides{};
  };
  data_types type = data_types::f32;
  operand input;
  operand weights;  // Dense, with the features innermost.
  operand result;
  std::array<int, 2> pad{};
  std::array<int, 2> stride{};
  std::array<int, 2> dilation{};
  int groups = 1;
};

using launch = std::variant<kernel_launch, library_product, library_convolution>;

}  // namespace clinfer
