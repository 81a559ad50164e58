#include "import/onnx/packed.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "import/compositions.hpp"
#include "import/elements.hpp"

namespace clinfer::onnx {
namespace {

constexpr std::int64_t block_elements = 32;  // In most formats.

// Takes the fields of all blocks, one after the other. Each has a row for each block.
class block_reader {
 public:
  block_reader(layer_draft& node, value blocks) : node_(&node), blocks_(blocks) {}

  value bytes(std::int64_t count) {
    next_ += count;
    return node_->convert(sliced(*node_, blocks_, 1, next_ - count, next_), data_types::i32);
  }

  value half() {
    const value low = bytes(1);
    const value bits = node_->apply(eltwise_mode::sum, low, node_->apply(eltwise_mode::prod, bytes(1), 256));
    return node_->widen(node_->add(bit_cast{data_types::f16}, {node_->convert(bits, data_types::u16)}));
  }

  // The low halves of 16 bytes, and then the high ones.
  value nibbles() {
    const value pairs = bytes(block_elements / 2);
    return node_->add(concatenation{1}, {node_->apply(eltwise_mode::bit_and, pairs, 15),
                                         node_->apply(eltwise_mode::shift_right, pairs, 4)});
  }

  // The fifth bits come before the others.
  value five_bits() {
    using enum eltwise_mode;
    const value places = node_->convert(node_->constant(axes_between(0, 8)), data_types::i32);
    const value shifted = node_->apply(shift_right, unsqueezed(*node_, bytes(4), {2}), places);
    const value fifth = node_->add(reshape{{0, block_elements}}, {node_->apply(bit_and, shifted, 1)});
    return node_->apply(sum, node_->apply(prod, fifth, 16), nibbles());
  }

 private:
  layer_draft* node_;
  value blocks_;
  std::int64_t next_ = 0;
};

value looked_up(layer_draft& node, const std::vector<double>& table, value codes) {
  return node.add(
      gather{}, {node.constant(host_tensor::from_reals(data_types::f32, {std::ssize(table)}, table)), codes});
}

template <value (block_reader::*Levels)(), int Middle>
value centred_block(layer_draft& node, block_reader& fields) {
  const value scale = fields.half();
  return node.apply(eltwise_mode::prod, scale,
                    node.widen(node.apply(eltwise_mode::sub, (fields.*Levels)(), Middle)));
}

template <value (block_reader::*Levels)()>
value shifted_block(layer_draft& node, block_reader& fields) {
  const value scale = fields.half();
  const value least = fields.half();
  return node.apply(eltwise_mode::sum, node.apply(eltwise_mode::prod, scale, node.widen((fields.*Levels)())),
                    least);
}

value block_of_bytes(layer_draft& node, block_reader& fields) {
  const value scale = fields.half();
  return node.apply(eltwise_mode::prod, scale,
                    node.widen(node.convert(fields.bytes(block_elements), data_types::i8)));
}

value non_linear_block(layer_draft& node, block_reader& fields) {
  const value scale = fields.half();
  const std::vector<double> levels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return node.apply(eltwise_mode::prod, scale, looked_up(node, levels, fields.nibbles()));
}

// The format doubles the levels and halves the scale, and has neither NaN nor a negative zero.
value block_of_floats(layer_draft& node, block_reader& fields) {
  std::vector<double> powers(256);
  for (int exponent = -128; double& power : powers) power = std::ldexp(1.0, exponent++);
  const value scale = looked_up(node, powers, fields.bytes(1));
  const std::vector<double> levels{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  return node.apply(eltwise_mode::prod, scale, looked_up(node, levels, fields.nibbles()));
}

// 16 runs of 16 levels of two bits. Each run has a scale and an offset of four bits.
value block_of_runs(layer_draft& node, block_reader& fields) {
  using enum eltwise_mode;
  const value pairs = fields.bytes(16);
  const value planes = node.add(reshape{{0, 2, 1, 32}}, {fields.bytes(64)});
  const value shifts =
      node.constant(host_tensor::from_integers(data_types::i32, {4, 1}, integers{0, 2, 4, 6}));
  const value levels =
      node.add(reshape{{0, 16, 16}}, {node.apply(bit_and, node.apply(shift_right, planes, shifts), 3)});
  const auto scaled = [&](value steps) {
    return unsqueezed(node, node.apply(prod, fields.half(), node.widen(steps)), {2});
  };
  const value scales = scaled(node.apply(bit_and, pairs, 15));
  const value offsets = scaled(node.apply(shift_right, pairs, 4));
  return node.apply(sub, node.apply(prod, scales, node.widen(levels)), offsets);
}

struct block_format {
  std::string_view name;
  std::int64_t bytes;
  value (*decode)(layer_draft&, block_reader&);
  std::int64_t elements = block_elements;
};

constexpr auto block_formats = std::to_array<block_format>({
    {"gguf:q4_0", 18, centred_block<&block_reader::nibbles, 8>},
    {"gguf:q4_1", 20, shifted_block<&block_reader::nibbles>},
    {"gguf:q5_0", 22, centred_block<&block_reader::five_bits, 16>},
    {"gguf:q5_1", 24, shifted_block<&block_reader::five_bits>},
    {"gguf:q8_0", 34, block_of_bytes},
    {"gguf:q2_k", 84, block_of_runs, 256},
    {"gguf:iq4_nl", 18, non_linear_block},
    {"gguf:mxfp4", 17, block_of_floats},
});

}  // namespace

void dequantise_packed(node_context& node) {
  const auto name = node.required<std::string_view>("format");
  const auto* format = std::ranges::find(block_formats, name, &block_format::name);
  require<unsupported>(format != block_formats.end(), "format = {}", name);
  const auto sizes = node.required<integers>("shape");
  require(!sizes.empty() && std::ranges::min(sizes) >= 0 && sizes.back() % format->elements == 0,
          "the shape must end in a multiple of {}, and have no negative size", format->elements);
  require(node.input(0).type == data_types::u8, "the data is {}; expected u8", node.input(0).type);
  block_reader fields(
      node, reshaped(node, node.input(0), {stored_shape(sizes).count() / format->elements, format->bytes}));
  const value decoded = reshaped(node, format->decode(node, fields), {node.constant(sizes)});
  node.output(node.convert(decoded, node.type("output_dtype", data_types::f32)));
}

}  // namespace clinfer::onnx
