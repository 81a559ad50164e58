#include "import/onnx/blocks.hpp"

#include <array>
#include <bit>

#include "core/limits.hpp"
#include "core/utility.hpp"
#include "import/blocks.hpp"
#include "import/compositions.hpp"
#include "ops/operands.hpp"
#include "ops/ops.hpp"

namespace clinfer::onnx {
namespace {

void check_blocks(std::int64_t bits, std::int64_t block_size) {
  require<unsupported>(bits == 2 || bits == 4 || bits == 8, "bits = {}", bits);
  require(block_size >= 16 && block_size <= limits::most_elements &&
              std::has_single_bit(static_cast<std::uint64_t>(block_size)),
          "block_size is {}; expected a power of two from 16 on", block_size);
}

std::int64_t positive_size(node_context& node, std::string_view name) {
  const auto size = node.required<std::int64_t>(name);
  require(size > 0 && size <= limits::most_elements, "{} is {}; expected 1 to {}", name, size,
          limits::most_elements);
  return size;
}

// Zero points are packed as codes are, with each row filled up to whole bytes.
value unpacked_zero_points(node_context& node, value packed, std::int64_t bits, std::int64_t rows,
                           std::int64_t blocks) {
  const std::int64_t bytes = divide_up(blocks * bits, 8);
  const value lines = reshaped(node, packed, {rows, bytes});
  if (bits == 8) return lines;
  const value column = node.constant(integers{rows, 1});
  const value numbers =
      node.add(block_dequantize{bits, bytes * 8 / bits, blocks},
               {lines, filled(node, data_types::f32, 1, column), filled(node, data_types::u8, 0, column)});
  return node.convert(numbers, data_types::u8);
}

// The matrix of so many rows of codes. Its inputs may have any shapes of the right sizes.
value decoded_rows(node_context& node, const block_dequantize& form, std::int64_t rows, value codes,
                   value scales, std::optional<value> zero_points) {
  require(codes.type == data_types::u8 && codes.narrow == nullptr, "the codes are not packed in uint8");
  const std::int64_t blocks = divide_up(form.depth, form.block_size);
  std::vector inputs{reshaped(node, codes, {rows, blocks * form.block_size * form.bits / 8}),
                     reshaped(node, scales, {rows, blocks})};
  if (zero_points) {
    inputs.push_back(is_real(*zero_points)
                         ? reshaped(node, *zero_points, {rows, blocks})
                         : unpacked_zero_points(node, *zero_points, form.bits, rows, blocks));
  }
  return node.add(form, inputs);
}

// A table that is tied to a MatMulNBits is a reshaping of that one's codes.
std::optional<tensor> shape_of_constant(node_context& node, value data) {
  if (const auto values = node.known(data)) return values->shape();
  for (const bool zero_copies : {true, false}) {
    const reshape operation{.zero_copies = zero_copies};
    const std::vector<value> sources = node.operands_of(data, operation);
    if (sources.size() == 2 && node.known(sources[0]) && node.known(sources[1]))
      return ops::bind_and_evaluate(operation, std::array{*node.known(sources[0]), *node.known(sources[1])})
          .shape();
  }
  return std::nullopt;
}

value table_of_packed_bytes(node_context& node, const dequantize& layout, std::int64_t bits) {
  value codes = node.input(0);
  const std::optional<tensor> shape = shape_of_constant(node, codes);
  require<unsupported>(shape && shape->count() != 0, "data that is empty or is no constant");
  const bool is_along_rows = ops::resolve_axis(layout.axis, shape->rank()) + 1 == shape->rank();
  require<unsupported>(is_along_rows, "uint8 data whose quantize_axis is not its last");
  integers sizes = shape->sizes();
  const std::int64_t rows = shape->count() / sizes.back();
  const std::int64_t missing = round_up(sizes.back(), layout.block_size * bits / 8) - sizes.back();
  if (missing != 0) codes = node.add(border{.pads = {0, missing}, .axes = {-1}}, {codes});
  sizes.back() *= 8 / bits;
  const value table = decoded_rows(node, {bits, layout.block_size, sizes.back()}, rows, codes, node.input(2),
                                   node.optional_input(3));
  return sizes.size() == 2 ? table : reshaped(node, table, {node.constant(sizes)});
}

value table_of_levels(node_context& node, const dequantize& layout) {
  std::vector inputs{node.input(0), node.input(2)};
  const std::optional<value> zero_points = node.optional_input(3);
  if (const auto table = dequantised_blocks(node, layout, inputs[0], inputs[1], zero_points)) return *table;
  if (zero_points) inputs.push_back(*zero_points);
  return node.add(layout, inputs);
}

}  // namespace

std::optional<value> dequantised_blocks(node_context& node, const dequantize& layout, value levels,
                                        value scales, std::optional<value> zero_points) {
  const std::optional<host_tensor> matrix = node.known(levels);
  // Bytes with a scale for each output are as small already, and may be multiplied as integers.
  if (!matrix || matrix->shape().rank() != 2 || !ops::is_byte(levels.type) || !node.known(scales) ||
      (zero_points && (!node.known(*zero_points) || zero_points->type != levels.type ||
                       zero_points->narrow != levels.narrow)) ||
      (layout.block_size == 0 && levels.narrow == nullptr) || layout.axis < -2 || layout.axis > 1)
    return std::nullopt;
  const std::size_t axis = ops::resolve_axis(layout.axis, 2);
  blocked_matrix blocks{*matrix,
                        levels.narrow != nullptr ? levels.narrow->bits : 8,
                        axis,
                        layout.block_size,
                        *node.known(scales),
                        zero_points ? node.known(*zero_points) : std::nullopt};
  if (layout.block_size == 0) {
    const tensor line{matrix->shape()[axis]};
    if (blocks.scales.shape() != line || (zero_points && blocks.zero_points->shape() != line))
      return std::nullopt;
    blocks.axis = 1 - axis;
    blocks.block_size = matrix->shape()[blocks.axis];
    blocks.scales = blocks.scales.with_shape(ops::line_shape(line[0], axis, 2));
    if (zero_points) blocks.zero_points = blocks.zero_points->with_shape(blocks.scales.shape());
  }
  const std::optional<value> result = add_blocks(node, blocks);
  if (result) node.graph().supersede({levels, scales, zero_points.value_or(levels)});
  return result;
}

void multiply_by_blocks(node_context& node) {
  const block_dequantize form{node.integer("bits", 4), node.required<std::int64_t>("block_size"),
                              positive_size(node, "K")};
  const std::int64_t columns = positive_size(node, "N");
  node.ignore({"accuracy_level"});  // It only permits less accuracy.
  if (node.integer("weight_prepacked", 0) != 0) node.refuse("weight_prepacked");
  if (node.optional_input(4)) node.refuse("g_idx");
  check_blocks(form.bits, form.block_size);
  std::vector operands{
      node.input(0), decoded_rows(node, form, columns, node.input(1), node.input(2), node.optional_input(3))};
  if (const auto bias = node.optional_input(5)) operands.push_back(*bias);
  node.output(gemm{.transpose_b = true}, operands);
}

void gather_blocks(node_context& node) {
  const dequantize layout{node.integer("quantize_axis", 1), node.integer("block_size", 128)};
  const gather lookup{node.integer("gather_axis", 0)};
  const std::int64_t bits = node.integer("bits", 4);
  check_blocks(bits, layout.block_size);
  const value table = node.input(0).narrow != nullptr ? table_of_levels(node, layout)
                                                      : table_of_packed_bytes(node, layout, bits);
  node.output(lookup, {table, node.input(1)});
}

}  // namespace clinfer::onnx
