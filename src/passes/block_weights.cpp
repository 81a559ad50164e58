#include "passes/block_weights.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/deferred.hpp"
#include "core/utility.hpp"
#include "ops/operands.hpp"

namespace clinfer::passes {
namespace {

constexpr std::int64_t record_alignment = 16;

bool widens_floats(const node& which) {
  return which.is<reorder>() && *which.as<reorder>() == reorder{data_types::f32};
}

// The view that a chain of nodes, listed from its end, has of a dense matrix.
std::optional<view> seen_through(const graph& network, std::span<const node_id> chain, const view& matrix) {
  std::optional<view> seen = matrix;
  for (auto id = chain.rbegin(); seen && id != chain.rend(); ++id) {
    const node& current = network[*id];
    if (current.is<reorder>()) continue;
    std::vector<host_tensor> bound;
    for (const node_id input : std::span(current.inputs).subspan(1)) {
      if (network[input].constant() == nullptr) return std::nullopt;
      bound.push_back(*network[input].constant());
    }
    seen = ops::apply_view(ops::bind(*current.operation(), bound), {}, *seen);
  }
  return seen;
}

// A kernel's vector must not straddle two blocks.
bool has_even_blocks(const block_dequantize& form) {
  return form.block_size >= 16 && std::has_single_bit(static_cast<std::uint64_t>(form.block_size));
}

box rows_of(const host_tensor& matrix, const box& wanted) {
  return {{wanted.start[0], 0}, {wanted.size[0], matrix.shape()[1]}};
}

// What the scales and zero points allow, whatever the codes are.
struct weight_bounds {
  double largest = 0;
  double gain = 0;  // As in `weights_node`.
  double sum_of_scales = 0;

  void add(const weight_bounds& other) {
    *this = {std::max(largest, other.largest), std::max(gain, other.gain),
             sum_of_scales + other.sum_of_scales};
  }
};

weight_bounds bounds_of_rows(const block_weights& weights, const host_tensor& scales, const box& rows) {
  const double top = (1 << weights.form.bits) - 1;
  const std::vector<double> zero_points =
      weights.inputs.size() == 3 ? weights.inputs[2].part(rows).reals() : std::vector<double>();
  const std::vector<double> factors = scales.reals();
  const auto blocks = static_cast<std::size_t>(rows.size[1]);
  weight_bounds found;
  double gain = 0;
  for (std::size_t block = 0; block < factors.size(); ++block) {
    const double zero = zero_points.empty() ? (top + 1) / 2 : zero_points[block];
    const double size = std::abs(factors[block]) * std::max(std::abs(zero), std::abs(top - zero));
    gain = (block % blocks == 0 ? 0 : gain) + size * static_cast<double>(weights.form.block_size);
    const bool fits = !std::isnan(size) && std::abs(zero) <= largest_half;
    found.add({fits ? size : HUGE_VAL, gain, std::abs(factors[block])});
  }
  return found;
}

weight_bounds bounds_of(const block_weights& weights) {
  const std::vector<box> slices = slices_of(weights.inputs[1].shape(), 0);
  std::vector<weight_bounds> parts(slices.size());
  for_each_part(weights.inputs[1], slices, [&](std::size_t index, const host_tensor& scales) {
    parts[index] = bounds_of_rows(weights, scales, slices[index]);
  });
  weight_bounds all;
  for (const weight_bounds& part : parts) all.add(part);
  return all;
}

weight_encoding encoding_of(const block_weights& weights, data_types scale_type) {
  const auto bytes_of = [&](data_types type) {
    return static_cast<std::int64_t>(checked_bytes(type, weights.inputs[1].shape()[1]));
  };
  weight_encoding encoding{
      .bits = weights.form.bits,
      .block = has_even_blocks(weights.form) ? weights.form.block_size : weights.form.depth,
      .scales_start = round_up(weights.inputs[0].shape()[1], record_alignment)};
  if (weights.inputs.size() == 3)
    encoding.zero_point_type = weights.inputs[2].type() == data_types::u8 ? data_types::u8 : scale_type;
  encoding.zero_points_start = encoding.scales_start + bytes_of(scale_type);
  encoding.row_bytes = round_up(
      encoding.zero_points_start + (encoding.zero_point_type ? bytes_of(*encoding.zero_point_type) : 0),
      record_alignment);
  return encoding;
}

// The records' bytes, as a deferred matrix of the scales' type.
host_tensor records_of(const block_weights& weights, const weight_encoding& encoding, data_types type) {
  const auto make = [inputs = weights.inputs, encoding, type](const tensor& shape, const box& wanted) {
    const host_tensor records(type, {wanted.size[0], shape[1]});
    const auto fill = [&](const host_tensor& source, data_types stored, std::int64_t start) {
      const box rows = rows_of(source, wanted);
      const auto size = static_cast<std::int64_t>(data_type_traits::size_of(stored));
      write_view(records.bytes().data() + start,
                 {0, {{rows.size[0], encoding.row_bytes / size}, {rows.size[1], 1}}},
                 source.part(rows).converted(stored));
    };
    fill(inputs[0], data_types::u8, 0);
    fill(inputs[1], type, encoding.scales_start);
    if (encoding.zero_point_type) fill(inputs[2], *encoding.zero_point_type, encoding.zero_points_start);
    return wanted.size[1] == shape[1] ? records : records.part({{0, wanted.start[1]}, wanted.size});
  };
  const auto size = static_cast<std::int64_t>(data_type_traits::size_of(type));
  return {type, {weights.rows(), encoding.row_bytes / size}, element_recipe{make}};
}

}  // namespace

bool decodes_constants(const graph& network, const node& which) {
  return which.is<block_dequantize>() && std::ranges::all_of(which.inputs, [&](node_id input) {
           return network[input].constant() != nullptr;
         });
}

bool passes_on_blocks(const node& reader) {
  return widens_floats(reader) || reader.is<reshape, permute, gemm, gather, embedding>();
}

std::optional<block_weights> as_block_weights(const graph& network, node_id id) try {
  std::vector<node_id> chain;
  for (; !decodes_constants(network, network[id]); id = network[id].inputs[0]) {
    const bool is_link = widens_floats(network[id]) || network[id].is<reshape, permute>();
    if (!is_link || network[id].inputs.empty() || std::ssize(chain) == longest_view_chain)
      return std::nullopt;
    chain.push_back(id);
  }
  const node& source = network[id];
  const block_dequantize& form = *source.as<block_dequantize>();
  const value_type value = ops::infer(form, network.types_of(source.inputs));
  if (value.shape.rank() != 2 || value.shape.count() == 0) return std::nullopt;
  if (!has_even_blocks(form) && form.block_size < form.depth) return std::nullopt;

  const view matrix = dense_view(value.shape, row_major(2));
  const std::optional<view> seen = seen_through(network, chain, matrix);
  const auto is_seen = [&](const view& wanted) {
    return seen && seen->shape() == wanted.shape() && same_elements(*seen, wanted);
  };
  if (!is_seen(matrix) && !is_seen({0, {matrix.axes[1], matrix.axes[0]}})) return std::nullopt;
  const bool is_widened =
      std::ranges::any_of(chain, [&](node_id link) { return network[link].is<reorder>(); });
  block_weights found{form, {}, id, is_widened ? data_types::f32 : value.type, !is_seen(matrix)};
  for (const node_id input : source.inputs) found.inputs.push_back(*network[input].constant());
  return found;
} catch (const error&) {
  return std::nullopt;  // A plan that needs it meets the same error.
}

node pack_records(const block_weights& weights, data_types precision, const weights_sink& keep) {
  weights_node packed{};
  data_types type = weights.inputs[1].type() == data_types::f16 ? data_types::f16 : data_types::f32;
  if (precision == data_types::f16) {
    const weight_bounds bounds = bounds_of(weights);
    if (bounds.largest <= largest_half) packed.gain = bounds.gain;
    // Below this f16 has fewer digits, and a code multiplies their loss.
    constexpr double least_normal_half = 0x1p-14;
    const double mean_scale = bounds.sum_of_scales / static_cast<double>(weights.inputs[1].count());
    if (packed.gain && mean_scale >= least_normal_half) type = data_types::f16;
  }
  const weight_encoding encoding = encoding_of(weights, type);
  const view codes{0, {{weights.rows(), encoding.row_bytes * 8 / encoding.bits}, {weights.form.depth, 1}}};
  const host_tensor records = records_of(weights, encoding, type);
  packed.index = keep({type, codes, false, encoding}, records.count(), records);
  return {.kind = packed, .value = {weights.type, codes.shape()}};
}

}  // namespace clinfer::passes
