// The overloads that make a primitive, defined side by side in its family's file. ops.cpp finds them here.
//
//   signature_of  Required. The other overloads see only as many inputs as it allows.
//   expand        Its definition; needed unless it is always of the core.
//   infer         Its checks and shape rule.
//   evaluate      Its host reference, for checked inputs and a result that has elements.
//   bind          If it has bound inputs.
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

#include "ops/composer.hpp"
#include "ops/ops.hpp"

namespace clinfer::ops::rules {

using types = std::span<const value_type>;
using tensors = std::span<const host_tensor>;
using value = builder::value;
using values = std::span<const value>;

inline constexpr std::size_t any_number = std::numeric_limits<std::size_t>::max();

struct signature {
  std::string_view name;
  std::size_t fewest_operands;
  std::size_t most_operands;
  std::optional<role> core_role{};  // Empty if `expand` always replaces the primitive.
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
inline constexpr signature signature_of<pooling>{"pooling", 1, 1, role::head};
value_type infer(const pooling& operation, types inputs);
host_tensor evaluate(const pooling& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const pooling& operation, composer& graph, values inputs);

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

// pointwise.cpp

template <>
inline constexpr signature signature_of<activation>{"activation", 1, 1, role::pointwise};
value_type infer(const activation& operation, types inputs);
host_tensor evaluate(const activation& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const activation& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<eltwise>{"eltwise", 2, any_number, role::pointwise};
value_type infer(const eltwise& operation, types inputs);
host_tensor evaluate(const eltwise& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const eltwise& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<select>{"select", 3, 3, role::pointwise};
value_type infer(const select& operation, types inputs);
host_tensor evaluate(const select& operation, tensors inputs, const value_type& result);

template <>
inline constexpr signature signature_of<reorder>{"reorder", 1, 1, role::pointwise};
value_type infer(const reorder& operation, types inputs);
host_tensor evaluate(const reorder& operation, tensors inputs, const value_type& result);

// statistics.cpp

template <>
inline constexpr signature signature_of<reduce>{"reduce", 1, 1, role::reduction};
void bind(reduce& operation, tensors inputs);
value_type infer(const reduce& operation, types inputs);
host_tensor evaluate(const reduce& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const reduce& operation, composer& graph, values inputs);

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

// views.cpp

template <>
inline constexpr signature signature_of<reshape>{"reshape", 1, 1, role::view};
void bind(reshape& operation, tensors inputs);
value_type infer(const reshape& operation, types inputs);
host_tensor evaluate(const reshape& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const reshape& operation, composer& graph, values inputs);
std::optional<view> apply_view(const reshape& operation, const view& input);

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
view apply_view(const permute& operation, const view& input);

template <>
inline constexpr signature signature_of<crop>{"crop", 1, 1, role::view};
void bind(crop& operation, tensors inputs);
value_type infer(const crop& operation, types inputs);
host_tensor evaluate(const crop& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const crop& operation, composer& graph, values inputs);
std::optional<view> apply_view(const crop& operation, const view& input);

template <>
inline constexpr signature signature_of<broadcast>{"broadcast", 1, 1, role::view};
void bind(broadcast& operation, tensors inputs);
value_type infer(const broadcast& operation, types inputs);
host_tensor evaluate(const broadcast& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const broadcast& operation, composer& graph, values inputs);
view apply_view(const broadcast& operation, const view& input);

// indexing.cpp

template <>
inline constexpr signature signature_of<concatenation>{"concatenation", 1, any_number, role::concatenation};
value_type infer(const concatenation& operation, types inputs);
host_tensor evaluate(const concatenation& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const concatenation& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<gather>{"gather", 2, 2, role::head};
value_type infer(const gather& operation, types inputs);
host_tensor evaluate(const gather& operation, tensors inputs, const value_type& result);
std::optional<value> expand(const gather& operation, composer& graph, values inputs);

template <>
inline constexpr signature signature_of<shape_of>{"shape_of", 1, 1};
value_type infer(const shape_of& operation, types inputs);
host_tensor evaluate(const shape_of& operation, tensors inputs, const value_type& result);
value expand(const shape_of& operation, composer& graph, values inputs);

}  // namespace clinfer::ops::rules
