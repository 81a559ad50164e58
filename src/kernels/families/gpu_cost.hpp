// The cost model that the families for GPUs share. Its rates and latencies are those of one processor, in
// cycles and in amounts for each cycle. Each rate is the device's peak times the share of it that the kernels
// reach. Those shares and the latencies are fitted to tools/bench/sweep.cpp's times for ResNet-50,
// MobileNetV2, BERT and ViT on an H100. The costs of crowding and of epilogues are fitted to the
// benchmark suite's fitted models on an H200.
#pragma once

#include <cstdint>

#include "kernels/device_rates.hpp"
#include "kernels/families/gpu_tile.hpp"

namespace clinfer::kernels {

// What depends on the way that a kernel stages its operands.
struct staging_rates {
  device_rates peak;
  double local_bytes;  // Read by the matrix cores.
  double cache_bytes;  // From the second-level cache.
  double epilogue_bytes;
  double partial_sum_bytes;
  double group_start;
  double first_tile_latency;
  double load_latency;
  double barrier_latency;
  double vector_issue;
  double epilogue_byte_latency;
  double join_latency;
};

// For operands that asynchronous copies bring, and for those that pass through registers.
staging_rates ring_rates(const device_caps& device);
staging_rates register_rates(const device_caps& device);

// The share of the processors that ask the cache at once.
double crowding_by(std::int64_t groups, const device_caps& device);

// Of one iteration's products, which count `density` elements of the depth as one.
double multiply_cycles(const gpu_tile& tile, int density, const staging_rates& rates);

// A launch in which each work-group sums one tile, or one of the `split` parts of its depth.
struct tiled_launch {
  std::int64_t tiles;
  int split;
  std::int64_t iterations;
  std::int64_t local_bytes;
  double iteration_work;     // The time that it takes of the unit.
  double iteration_latency;  // The time that it takes alone.
};
double launch_cycles(const product_sizes& problem, const gpu_tile& tile, const tiled_launch& launch,
                     const staging_rates& rates, const device_caps& device);

}  // namespace clinfer::kernels
