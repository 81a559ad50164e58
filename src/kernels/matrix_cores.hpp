// The ways in which a device can multiply matrices.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace clinfer::kernels {

enum class matrix_core : std::uint8_t {
  cpu,
  wgmma,
  mma,
  mfma,
  wmma,
  xmx,
  sub_group,
  portable,
  clblast,
  cublas,
  cudnn
};

// Where a core's operands wait to be multiplied.
enum class staging : std::uint8_t {
  none,
  floats,  // In two stages of local memory, filled through registers.
  halves,  // The same in f16.
  ring,    // In f16, in a ring of stages that asynchronous copies fill.
};

struct core_traits {
  std::string_view name;
  kernels::staging staging = staging::none;
  // It rests on a vendor's instructions, and so must pass a self-check.
  bool is_vendors = false;
  bool is_library = false;

  bool needs_f16() const { return staging == staging::halves || staging == staging::ring; }
};

const core_traits& traits_of(matrix_core core);
std::string_view name_of(matrix_core core);
std::optional<matrix_core> core_named(std::string_view name);

}  // namespace clinfer::kernels
