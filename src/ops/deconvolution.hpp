// A deconvolution is one ordinary convolution with an output feature for each phase of the stride, whose
// results are then interleaved. These are the two halves of that definition, so that a compiler can do the
// first once.
#pragma once

#include <optional>

#include "ops/ops.hpp"

namespace clinfer::ops {

// The convolution's weights: (outputs * phases, f / groups, window...). They depend on no other input.
builder::value phase_weights(const deconvolution& operation, builder& graph, builder::value weights);

// The rest. `weights` is the shape that `phase_weights` was given; the shapes must have passed `infer`.
builder::value deconvolve(const deconvolution& operation, builder& graph, builder::value data,
                          builder::value phases, const tensor& weights, std::optional<builder::value> bias);

}  // namespace clinfer::ops
