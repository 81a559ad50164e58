// The parts from which a product's kernel is assembled: loader x core x epilogue, of kernels_cl/matmul/.
#pragma once

#include "kernels/product_configs.hpp"
#include "kernels/source_builder.hpp"

namespace clinfer::kernels {

// What every product kernel starts with: the sizes and the operands' indexing. The rows are an argument, so a
// new batch size or sequence length seldom needs a new kernel.
source_builder start_product_source(const step& work, const product_problem& problem,
                                    const product_config& config, const device_caps& device);
void add_expression(source_builder& source, const step& work, const product_problem& problem,
                    const product_config& config);

// The simplest that serves, and the one that serves any convolution.
void add_loader(source_builder& source, const product_problem& problem);
void add_window_loader(source_builder& source, const product_problem& problem);

// Returns the bytes of zeros that it reads in place of the padding.
std::int64_t add_cpu_core(source_builder& source, const product_problem& problem,
                          const product_config& config, const device_caps& device);
void add_gpu_core(source_builder& source, const product_problem& problem, const product_config& config,
                  const device_caps& device);

}  // namespace clinfer::kernels
