// What the compiler and the back ends say to each other: a device's capabilities, and work to run on it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "clinfer/engine.hpp"

namespace clinfer {

enum class dialect : std::uint8_t { opencl, cuda };

struct device_caps {
  device_info info;
  dialect language = dialect::opencl;
  // The local memory that a kernel may declare statically, which can exceed what the driver reports.
  std::int64_t static_local_bytes = 0;
  // The floats in a CPU device's vector register.
  int vector_width = 1;
  // NVIDIA's compute capability, as in 90, if kernels may hold inline PTX; otherwise 0.
  int ptx_architecture = 0;
  // Whether several threads may build kernels at once, and gain by it.
  bool builds_in_parallel = false;
  // Whether the back end runs `library_product`.
  bool has_matrix_library = false;
  // True of CPU devices and integrated GPUs.
  bool shares_host_memory = false;

  bool is_cpu() const { return info.type == device_type::cpu; }
};

// Starts a line of inline PTX that only the sm_90a target accepts. It is a comment to a compiler that cannot
// be given that target; the back end then removes it from the PTX and changes the target itself.
inline constexpr const char* sm90a_marker = "//sm_90a ";

struct kernel_source {
  std::string entry;
  std::string text;  // Complete, prelude included; it needs no build options.
  bool operator==(const kernel_source&) const = default;
};

// A place in one of the buffers that a run is given. A kernel takes it as two parameters: a pointer to the
// buffer, and a 64-bit offset in bytes.
struct buffer_reference {
  std::size_t slot = 0;
  std::int64_t byte_offset = 0;
};

// A range that a kernel takes as one pointer. It starts at a multiple of `pointer_alignment`.
struct plain_pointer {
  buffer_reference start;
  std::int64_t bytes = 0;
};
inline constexpr std::int64_t pointer_alignment = 512;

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
};

// `batches` products of f32 matrices by the back end's own library: result = left * right.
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
  matrix result;  // Never transposed.
};

using launch = std::variant<kernel_launch, library_product>;

}  // namespace clinfer
