// The overloads that make a primitive, defined side by side in its family's file. ops.cpp finds them here.
//
//   signature_of  Required. The other overloads see only as many inputs as it allows.
//   expand        Its definition; needed unless it is always of the core.
//   infer         Its checks and shape rule.
//   evaluate      Its host reference, for checked inputs and a result that has elements.
//   bind          If it has bound inputs. The others read one that may vary through `sizes_at`.
//   apply_view    If its role is `view`.
//
// A primitive that `expand` always defines may leave out `infer` and `evaluate`, which then follow the
// definition; its checks go into `expand`.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <string_view>

#include "core/errors.hpp"
#include "ops/composer.hpp"
#include "ops/ops.hpp"

namespace clinfer::ops::rules {

using types = std::span<const value_type>;
using tensors = std::span<const host_tensor>;
using values = std::span<const value>;

inline constexpr std::size_t any_number = std::numeric_limits<std::size_t>::max();

struct signature {
  std::string_view name;
  std::size_t fewest_operands;
  std::size_t most_operands;
  std::optional<role> core_role{};  // Empty if `expand` always replaces the primitive.
  std::uint8_t varying_inputs = 0;  // A bit for each bound input that `may_vary`, the lowest for the first.
  bool steers = false;
};

template <class Primitive>
extern const signature signature_of;

// sliding.cpp

template <>
inline constexpr signature signature_of<convolution>{"convolution", 2, 3, role::product};
value_type infer(const convolution& operation, types inputs);
host_tensor evaluate(const convolution& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const convolution& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<pooling>{"pooling", 1, 1, role::anchor};
value_type infer(const pooling& operation, types inputs);
host_tensor evaluate(const pooling& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const pooling& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<pooling_indices>{"pooling_indices", 1, 1};
value_type infer(const pooling_indices& operation, types inputs);
value expand(const pooling_indices& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<lrn>{"lrn", 1, 1};
value expand(const lrn& operation, composer& graph, values inputs);

// deconvolution.cpp

template <>
inline constexpr signature signature_of<deconvolution>{"deconvolution", 2, 3};
value_type infer(const deconvolution& operation, types inputs);
host_tensor evaluate(const deconvolution& operation, tensors inputs, const value_type& result);
value expand(const deconvolution& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<max_unpooling>{"max_unpooling", 2, 2};
void bind(max_unpooling& operation, tensors inputs);
value expand(const max_unpooling& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<average_unpooling>{"average_unpooling", 1, 1};
value expand(const average_unpooling& operation, composer& graph, values inputs);

// matrix.cpp

template <>
inline constexpr signature signature_of<gemm>{"gemm", 2, 3, role::product};
value_type infer(const gemm& operation, types inputs);
host_tensor evaluate(const gemm& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const gemm& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<fully_connected>{"fully_connected", 2, 3};
value_type infer(const fully_connected& operation, types inputs);
host_tensor evaluate(const fully_connected& operation, tensors inputs, const value_type& result);
value expand(const fully_connected& operation, composer& graph, values inputs);

// attention.cpp

template <>
inline constexpr signature signature_of<attention>{"attention", 3, 5, role::standalone};
value_type infer(const attention& operation, types inputs);
host_tensor evaluate(const attention& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const attention& operation, composer& graph, values inputs);

// cache_update.cpp

template <>
inline constexpr signature signature_of<cache_update>{"cache_update", 3, 3, role::standalone, 0b1};
void bind(cache_update& operation, tensors bound_inputs);
value_type infer(const cache_update& operation, types inputs);
host_tensor evaluate(const cache_update& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const cache_update& operation, composer& graph, values inputs);

// token_choice.cpp

template <>
inline constexpr signature signature_of<token_choice>{"token_choice", 5, 5, role::standalone};
value_type infer(const token_choice& operation, types inputs);
host_tensor evaluate(const token_choice& operation, tensors inputs, const value_type& result);

// block_dequantize.cpp

template <>
inline constexpr signature signature_of<block_dequantize>{"block_dequantize", 2, 3};
value_type infer(const block_dequantize& operation, types inputs);
host_tensor evaluate(const block_dequantize& operation, tensors inputs, const value_type& result);
value expand(const block_dequantize& operation, composer& graph, values inputs);

// einsum.cpp

template <>
inline constexpr signature signature_of<einsum>{"einsum", 1, any_number};
value expand(const einsum& operation, composer& graph, values inputs);

// quantization.cpp

template <>
inline constexpr signature signature_of<quantize>{"quantize", 1, 3, role::pointwise};
value_type infer(const quantize& operation, types inputs);
host_tensor evaluate(const quantize& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const quantize& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<dequantize>{"dequantize", 2, 3};
value expand(const dequantize& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<fake_quantize>{"fake_quantize", 5, 5};
value expand(const fake_quantize& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<dynamic_quantize>{"dynamic_quantize", 1, 1};
value expand(const dynamic_quantize& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<integer_convolution>{"integer_convolution", 2, 4};
value expand(const integer_convolution& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<integer_gemm>{"integer_gemm", 2, 4};
value expand(const integer_gemm& operation, composer& graph, values inputs);

// recurrent.cpp

template <>
inline constexpr signature signature_of<recurrent>{"recurrent", 3, 8};
value_type infer(const recurrent& operation, types inputs);
value expand(const recurrent& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<recurrence>{"recurrence", 6, 6, role::standalone};
value_type infer(const recurrence& operation, types inputs);
host_tensor evaluate(const recurrence& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const recurrence& operation, composer& graph, values inputs);

// signals.cpp

template <>
inline constexpr signature signature_of<fourier_transform>{"fourier_transform", 1, 1};
void bind(fourier_transform& operation, tensors inputs);
value expand(const fourier_transform& operation, composer& graph, values inputs);

// pointwise.cpp

template <>
inline constexpr signature signature_of<activation>{"activation", 1, 1, role::pointwise};
value_type infer(const activation& operation, types inputs);
host_tensor evaluate(const activation& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const activation& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<activation_grad>{"activation_grad", 2, 2};
value expand(const activation_grad& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<eltwise>{"eltwise", 2, any_number, role::pointwise};
value_type infer(const eltwise& operation, types inputs);
host_tensor evaluate(const eltwise& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const eltwise& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<gated_activation>{"gated_activation", 1, 1};
value expand(const gated_activation& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<gated_activation_grad>{"gated_activation_grad", 2, 2};
value expand(const gated_activation_grad& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<select>{"select", 3, 3, role::pointwise};
value_type infer(const select& operation, types inputs);
host_tensor evaluate(const select& operation, tensors inputs, const value_type& result);

template <>
inline constexpr signature signature_of<reorder>{"reorder", 1, 1, role::pointwise};
value_type infer(const reorder& operation, types inputs);
host_tensor evaluate(const reorder& operation, tensors inputs, const value_type& result);

template <>
inline constexpr signature signature_of<bit_cast>{"bit_cast", 1, 1, role::standalone};
value_type infer(const bit_cast& operation, types inputs);
host_tensor evaluate(const bit_cast& operation, tensors inputs, const value_type& result);

// reductions.cpp

template <>
inline constexpr signature signature_of<reduce>{"reduce", 1, 1, role::reduction};
void bind(reduce& operation, tensors inputs);
value_type infer(const reduce& operation, types inputs);
host_tensor evaluate(const reduce& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const reduce& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<arg_reduce>{"arg_reduce", 1, 1};
value expand(const arg_reduce& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<top_k>{"top_k", 1, 1, role::standalone, 0b1};
void bind(top_k& operation, tensors inputs);
value_type infer(const top_k& operation, types inputs);
host_tensor evaluate(const top_k& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const top_k& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<cumulative_sum>{"cumulative_sum", 1, 1, role::standalone};
void bind(cumulative_sum& operation, tensors inputs);
value_type infer(const cumulative_sum& operation, types inputs);
host_tensor evaluate(const cumulative_sum& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const cumulative_sum& operation, composer& graph, values inputs);

// normalization.cpp

template <>
inline constexpr signature signature_of<softmax>{"softmax", 1, 1};
value_type infer(const softmax& operation, types inputs);
host_tensor evaluate(const softmax& operation, tensors inputs, const value_type& result);
value expand(const softmax& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<batch_norm>{"batch_norm", 3, 5};
value_type infer(const batch_norm& operation, types inputs);
host_tensor evaluate(const batch_norm& operation, tensors inputs, const value_type& result);
value expand(const batch_norm& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<scale>{"scale", 2, 3};
value expand(const scale& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<layer_norm>{"layer_norm", 1, 3};
value expand(const layer_norm& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<rms_norm>{"rms_norm", 1, 2};
value expand(const rms_norm& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<group_norm>{"group_norm", 1, 3};
value expand(const group_norm& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<mvn>{"mvn", 1, 1};
value expand(const mvn& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<normalize>{"normalize", 1, 2};
value expand(const normalize& operation, composer& graph, values inputs);

// views.cpp

template <>
inline constexpr signature signature_of<reshape>{"reshape", 1, 1, role::view, 0b1};
void bind(reshape& operation, tensors inputs);
value_type infer(const reshape& operation, types inputs);
host_tensor evaluate(const reshape& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const reshape& operation, composer& graph, values inputs);
std::optional<view> apply_view(const reshape& operation, types inputs, const view& input);

template <>
inline constexpr signature signature_of<squeeze>{"squeeze", 1, 1};
void bind(squeeze& operation, tensors inputs);
value_type infer(const squeeze& operation, types inputs);
host_tensor evaluate(const squeeze& operation, tensors inputs, const value_type& result);
value expand(const squeeze& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<unsqueeze>{"unsqueeze", 1, 1};
void bind(unsqueeze& operation, tensors inputs);
value_type infer(const unsqueeze& operation, types inputs);
host_tensor evaluate(const unsqueeze& operation, tensors inputs, const value_type& result);
value expand(const unsqueeze& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<permute>{"permute", 1, 1, role::view};
value_type infer(const permute& operation, types inputs);
host_tensor evaluate(const permute& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const permute& operation, composer& graph, values inputs);
view apply_view(const permute& operation, types inputs, const view& input);

template <>
inline constexpr signature signature_of<crop>{"crop", 1, 1, role::view, 0b11};
void bind(crop& operation, tensors inputs);
value_type infer(const crop& operation, types inputs);
host_tensor evaluate(const crop& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const crop& operation, composer& graph, values inputs);
std::optional<view> apply_view(const crop& operation, types inputs, const view& input);

template <>
inline constexpr signature signature_of<broadcast>{"broadcast", 1, 1, role::view, 0b1};
void bind(broadcast& operation, tensors inputs);
value_type infer(const broadcast& operation, types inputs);
host_tensor evaluate(const broadcast& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const broadcast& operation, composer& graph, values inputs);
view apply_view(const broadcast& operation, types inputs, const view& input);

// shapes.cpp

template <>
inline constexpr signature signature_of<concatenation>{"concatenation", 1, any_number, role::concatenation};
value_type infer(const concatenation& operation, types inputs);
host_tensor evaluate(const concatenation& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const concatenation& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<split>{"split", 1, 1, {}, 0b1};
void bind(split& operation, tensors inputs);
value expand(const split& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<tile>{"tile", 1, 1, {}, 0b1};
void bind(tile& operation, tensors inputs);
value expand(const tile& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<border>{"border", 1, 1, {}, 0b1};
void bind(border& operation, tensors inputs);
value expand(const border& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<depth_to_space>{"depth_to_space", 1, 1};
value expand(const depth_to_space& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<space_to_depth>{"space_to_depth", 1, 1};
value expand(const space_to_depth& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<triangle>{"triangle", 1, 1, {}, 0b1};
void bind(triangle& operation, tensors inputs);
value expand(const triangle& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<branch>{"branch", 2, 2};
void bind(branch& operation, tensors inputs);
value expand(const branch& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<shape_of>{"shape_of", 1, 1};
value_type infer(const shape_of& operation, types inputs);
host_tensor evaluate(const shape_of& operation, tensors inputs, const value_type& result);
value expand(const shape_of& operation, composer& graph, values inputs);

// indexing.cpp

template <>
inline constexpr signature signature_of<take>{"take", 2, any_number, role::lookup};
value_type infer(const take& operation, types inputs);
host_tensor evaluate(const take& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const take& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<gather>{"gather", 2, 2};
value_type infer(const gather& operation, types inputs);
host_tensor evaluate(const gather& operation, tensors inputs, const value_type& result);
value expand(const gather& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<gather_elements>{"gather_elements", 2, 2};
value expand(const gather_elements& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<gather_nd>{"gather_nd", 2, 2};
value expand(const gather_nd& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<embedding>{"embedding", 2, 3};
value expand(const embedding& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<non_zero>{"non_zero", 1, 1, role::standalone};
value_type infer(const non_zero& operation, types inputs);
host_tensor evaluate(const non_zero& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const non_zero& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<scatter>{"scatter", 3, 3, role::standalone};
value_type infer(const scatter& operation, types inputs);
host_tensor evaluate(const scatter& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const scatter& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<scatter_nd>{"scatter_nd", 3, 3};
value expand(const scatter_nd& operation, composer& graph, values inputs);

// generators.cpp

template <>
inline constexpr signature signature_of<range>{"range", 0, 0, {}, 0b111};
void bind(range& operation, tensors inputs);
value_type infer(const range& operation, types inputs);
host_tensor evaluate(const range& operation, tensors inputs, const value_type& result);
value expand(const range& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<random_tensor>{"random_tensor", 0, 0, role::standalone, 0b1};
void bind(random_tensor& operation, tensors inputs);
value_type infer(const random_tensor& operation, types inputs);
host_tensor evaluate(const random_tensor& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const random_tensor& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<one_hot>{"one_hot", 1, 1, {}, 0b1};
void bind(one_hot& operation, tensors inputs);
value expand(const one_hot& operation, composer& graph, values inputs);

// resample.cpp

template <>
inline constexpr signature signature_of<resample>{"resample", 1, 1, {}, 0b100};
void bind(resample& operation, tensors inputs);
value_type infer(const resample& operation, types inputs);
value expand(const resample& operation, composer& graph, values inputs);

// sampling.cpp

template <>
inline constexpr signature signature_of<grid_sample>{"grid_sample", 2, 2};
value expand(const grid_sample& operation, composer& graph, values inputs);

// regions.cpp

template <>
inline constexpr signature signature_of<roi_pooling>{"roi_pooling", 2, 2, role::standalone};
value_type infer(const roi_pooling& operation, types inputs);
host_tensor evaluate(const roi_pooling& operation, tensors inputs, const value_type& result);

template <>
inline constexpr signature signature_of<roi_align>{"roi_align", 3, 3, role::standalone};
value_type infer(const roi_align& operation, types inputs);
host_tensor evaluate(const roi_align& operation, tensors inputs, const value_type& result);

// detection.cpp

template <>
inline constexpr signature signature_of<box_suppression>{"box_suppression", 2, 2, role::standalone};
value_type infer(const box_suppression& operation, types inputs);
host_tensor evaluate(const box_suppression& operation, tensors inputs, const value_type& result);

template <>
inline constexpr signature signature_of<non_max_suppression>{"non_max_suppression", 2, 2};
void bind(non_max_suppression& operation, tensors inputs);
value expand(const non_max_suppression& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<prior_box>{"prior_box", 2, 2};
value expand(const prior_box& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<detection_output>{"detection_output", 3, 3};
value expand(const detection_output& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<proposal>{"proposal", 3, 3};
value expand(const proposal& operation, composer& graph, values inputs);

// custom.cpp

template <>
inline constexpr signature signature_of<custom>{"custom", 1, any_number, role::standalone};
value_type infer(const custom& operation, types inputs);
host_tensor evaluate(const custom& operation, tensors inputs, const value_type& result);

// These only steer, and graph/walker.cpp gives them their meaning.

template <>
inline constexpr signature signature_of<loop_index>{
    .name = "loop_index", .fewest_operands = 0, .most_operands = 0, .steers = true};
template <>
inline constexpr signature signature_of<loop_variable>{
    .name = "loop_variable", .fewest_operands = 1, .most_operands = 1, .steers = true};
template <>
inline constexpr signature signature_of<loop>{
    .name = "loop", .fewest_operands = 2, .most_operands = any_number, .steers = true};
template <>
inline constexpr signature signature_of<nth_result>{
    .name = "nth_result", .fewest_operands = 1, .most_operands = 1, .steers = true};
template <>
inline constexpr signature signature_of<absent>{
    .name = "absent", .fewest_operands = 0, .most_operands = 0, .steers = true};
template <>
inline constexpr signature signature_of<is_present>{
    .name = "is_present", .fewest_operands = 1, .most_operands = 1, .steers = true};
template <>
inline constexpr signature signature_of<sequence_of>{
    .name = "sequence_of", .fewest_operands = 0, .most_operands = any_number, .steers = true};
template <>
inline constexpr signature signature_of<sequence_insert>{
    .name = "sequence_insert", .fewest_operands = 2, .most_operands = 3, .steers = true};
template <>
inline constexpr signature signature_of<sequence_erase>{
    .name = "sequence_erase", .fewest_operands = 1, .most_operands = 2, .steers = true};
template <>
inline constexpr signature signature_of<sequence_at>{
    .name = "sequence_at", .fewest_operands = 2, .most_operands = 2, .steers = true};
template <>
inline constexpr signature signature_of<sequence_length>{
    .name = "sequence_length", .fewest_operands = 1, .most_operands = 1, .steers = true};
template <>
inline constexpr signature signature_of<sequence_join>{
    .name = "sequence_join", .fewest_operands = 1, .most_operands = 2, .steers = true};

template <class Primitive>
  requires(signature_of<Primitive>.steers)
value expand(const Primitive& /*operation*/, composer& /*graph*/, values /*inputs*/) {
  fail<unsupported>("{} cannot be part of a plan", signature_of<Primitive>.name);
}

}  // namespace clinfer::ops::rules
