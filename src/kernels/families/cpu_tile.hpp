// The sums that a CPU holds in its registers: the core of its plain, Winograd and chained kernels.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/families/product_source.hpp"

namespace clinfer::kernels {

struct cpu_tile {
  int rows;
  int columns;

  // As in "cpu 6x64".
  std::string name() const;
  kernel_options options() const;
  double cycles_over(double depth, const device_caps& device) const;
};

// For a product of so many rows.
std::vector<cpu_tile> cpu_tiles(std::int64_t rows, const device_caps& device);

// Defines `sum_tile`, and gives the bytes of zeros that it needs.
std::int64_t add_cpu_core(source_builder& source, const product_problem& problem, const cpu_tile& tile,
                          const device_caps& device);

}  // namespace clinfer::kernels
