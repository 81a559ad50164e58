// A deconvolution is ordinary convolutions with an output feature for each phase of the stride, whose results
// are then interleaved. Phases that read the same inputs share a convolution, so there is only one if the
// stride divides the window. The others are not filled up with weights of 0, which would spread a NaN.
// These are the two halves of that definition, so that a compiler can do the first once.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ops/ops.hpp"

namespace clinfer::ops {

// Each convolution's weights: (outputs * phases, f / groups, window...). They depend on no other input.
std::vector<builder::value> phase_weights(const deconvolution& operation, builder& graph,
                                          builder::value weights);

// The rest. `weights` is the shape that `phase_weights` was given; the shapes must have passed `infer`.
builder::value deconvolve(const deconvolution& operation, builder& graph, builder::value data,
                          std::span<const builder::value> phases, const extents& weights,
                          std::optional<builder::value> bias);

}  // namespace clinfer::ops
