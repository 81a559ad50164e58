// What the compiler knows of a device.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "clinfer/engine.hpp"

namespace clinfer {

enum class dialect : std::uint8_t {
  opencl,
  cuda,
  hip,
  opencl_for_cuda,  // Compiled as OpenCL C, which NVIDIA's driver can do alone, and launched by CUDA.
};

struct device_caps {
  device_info info;
  dialect language = dialect::opencl;
  // The local memory that a kernel may take, which can exceed what the driver reports.
  std::int64_t kernel_local_bytes = 0;
  // A kernel can be given a plain pointer into a buffer only at multiples of so many bytes.
  std::int64_t pointer_alignment = 1;
  // The floats in a CPU device's vector register.
  int vector_width = 1;
  // Intel's GPUs count several compute units for each processor that runs whole work-groups.
  int units_per_processor = 1;
  // NVIDIA's compute capability, as in 90, if kernels may hold inline PTX; otherwise 0.
  int ptx_architecture = 0;
  // Whether a launch can start while the one before it runs: CUDA's programmatic dependent launch.
  bool overlaps_launches = false;
  // Whether kernels can describe tensors to Hopper's copy engine, TMA.
  bool has_tensor_maps = false;
  // AMD's, as in 0x90a for gfx90a, if kernels may call its compiler's built-in functions; otherwise 0.
  int gfx_architecture = 0;
  // The size of the sub-groups that Intel's matrix units need; 0 without them.
  int xmx_width = 0;
  // Whether there are Intel's sub-groups of 16, with block reads.
  bool has_block_reads = false;
  // Whether a CPU has the AVX-512 instruction that sums four products of bytes.
  bool has_vnni = false;
  // Whether several threads may build kernels at once, and gain by it.
  bool builds_in_parallel = false;
  // Whether the driver compiles a kernel once more when its grid first grows long, as PoCL does.
  bool recompiles_long_grids = false;
  bool has_doubles = true;
  // True of CPU devices and integrated GPUs.
  bool shares_host_memory = false;

  bool is_cpu() const { return info.type == device_type::cpu; }
  bool compiles_opencl() const { return language == dialect::opencl || language == dialect::opencl_for_cuda; }
  // Whether the host may read memory that kernels write, with no copy between.
  bool kernels_reach_host() const { return language != dialect::opencl; }
  // The work-groups that can run together and write to each other's local memory. Only CUDA launches those.
  std::int64_t largest_cluster() const {
    return ptx_architecture >= 90 && language != dialect::opencl ? 8 : 1;
  }
  std::int64_t processors() const { return info.compute_units / units_per_processor; }
};

// From a name such as "gfx90a:sramecc+:xnack-"; 0 for any other.
int gfx_architecture_named(std::string_view name);

// The names of the cores that the hardware has, best first. A back end adds those of its libraries.
std::vector<std::string> matrix_cores_of(const device_caps& device);

}  // namespace clinfer
