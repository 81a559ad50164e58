/// @file
/// The operations that a topology is made of. Each is a plain struct of attributes; its comment lists its
/// inputs, optional ones in brackets. Each yields one tensor unless it says otherwise.
///
/// Lists that have one entry an axis run outermost first, as tensors do: y before x. A negative axis counts
/// from the end. Shapes broadcast as in NumPy.
///
/// Floats of different types may be mixed. The result then has the first input's type in products,
/// normalisations and wherever the other inputs are parameters of the first. Elsewhere it is f32, or f64 if
/// an input is. Other types must match. Primitives with windows, samples, boxes, levels or recurrence take no
/// f64.
///
/// An input marked *bound* is a scalar or vector that replaces the attribute of the same name, unless it has
/// no elements. The host reads its values, and waits for the device if they are computed from data.
#pragma once

#include <variant>

#include "clinfer/primitives/control.hpp"
#include "clinfer/primitives/custom.hpp"
#include "clinfer/primitives/decoding.hpp"
#include "clinfer/primitives/detection.hpp"
#include "clinfer/primitives/generators.hpp"
#include "clinfer/primitives/indexing.hpp"
#include "clinfer/primitives/matrix.hpp"
#include "clinfer/primitives/normalization.hpp"
#include "clinfer/primitives/pointwise.hpp"
#include "clinfer/primitives/quantization.hpp"
#include "clinfer/primitives/recurrent.hpp"
#include "clinfer/primitives/reductions.hpp"
#include "clinfer/primitives/sampling.hpp"
#include "clinfer/primitives/sequences.hpp"
#include "clinfer/primitives/shapes.hpp"
#include "clinfer/primitives/signals.hpp"
#include "clinfer/primitives/sliding.hpp"

namespace clinfer {

using primitive = std::variant<
    convolution, deconvolution, pooling, pooling_indices, max_unpooling, average_unpooling, fully_connected,
    gemm, einsum, attention, activation, activation_grad, eltwise, gated_activation, gated_activation_grad,
    select, scale, reorder, reduce, arg_reduce, top_k, cumulative_sum, softmax, batch_norm, layer_norm,
    rms_norm, group_norm, mvn, normalize, lrn, reshape, squeeze, unsqueeze, permute, crop, split,
    concatenation, broadcast, tile, border, depth_to_space, space_to_depth, triangle, branch, shape_of, take,
    gather, gather_elements, gather_nd, embedding, scatter, scatter_nd, range, random_tensor, one_hot,
    resample, grid_sample, roi_pooling, roi_align, recurrent, box_suppression, non_max_suppression, prior_box,
    detection_output, proposal, custom, quantize, dequantize, fake_quantize, dynamic_quantize,
    integer_convolution, integer_gemm, non_zero, bit_cast, recurrence, fourier_transform, loop_index,
    loop_variable, loop, nth_result, absent, is_present, sequence_of, sequence_insert, sequence_erase,
    sequence_at, sequence_length, sequence_join, block_dequantize, cache_update, token_choice>;

}  // namespace clinfer
