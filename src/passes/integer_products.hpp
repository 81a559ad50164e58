#pragma once

#include <optional>

#include "passes/linear_form.hpp"

namespace clinfer::passes {

// Adds a convolution or a gemm of integers in place of `product`, and gives the form that has its value. If
// only the right operand is integers, and those are weights, they stay bytes in a product of floats.
std::optional<linear_form> multiply_integers(graph& network, const node& product, const linear_form* left,
                                             const linear_form& right);

// The result of a sum over the depth of packed weights, which is known from their packing.
std::optional<host_tensor> known_sums(const graph& network, const node& reduction);

}  // namespace clinfer::passes
