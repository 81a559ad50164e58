#include "import/onnx/packed.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "import/compositions.hpp"
#include "import/elements.hpp"

namespace clinfer::onnx {
namespace {

// Reads the same bytes of all blocks. Each result is a matrix with a row for each block.
class block_reader {
 public:
  block_reader(node_context& node, value blocks, std::int64_t count)
      : node_(node), blocks_(blocks), count_(count) {}

  value bytes(std::int64_t start, std::int64_t length) const {
    return node_.convert(sliced(node_, blocks_, 1, start, start + length), data_types::i32);
  }
  value signed_bytes(std::int64_t start, std::int64_t length) const {
    return node_.convert(node_.convert(bytes(start, length), data_types::i8), data_types::i32);
  }
  // Each run of `run` bytes gives the lowest `bits` of all its bytes, then the next ones, and so on.
  value fields(std::int64_t start, std::int64_t length, std::int64_t bits, std::int64_t run) const {
    integers shifts;
    for (std::int64_t shift = 0; shift < 8; shift += bits) shifts.push_back(shift);
    const value runs = reshaped(node_, bytes(start, length), {count_, length / run, 1, run});
    const value shifted = node_.apply(
        eltwise_mode::shift_right, runs,
        node_.constant(host_tensor::from_integers(data_types::i32, {std::ssize(shifts), 1}, shifts)));
    return reshaped(node_, below(shifted, std::int64_t{1} << bits), {count_, length * 8 / bits});
  }
  value half(std::int64_t start) const {
    const value bits = node_.convert(stacked(bytes(start, 1), bytes(start + 1, 1), 256), data_types::u16);
    return node_.widen(node_.add(bit_cast{data_types::f16}, {bits}));
  }
  value single(std::int64_t start) const {
    value bits = signed_bytes(start + 3, 1);
    for (std::int64_t byte = 2; byte >= 0; --byte) bits = stacked(bytes(start + byte, 1), bits, 256);
    return node_.add(bit_cast{data_types::f32}, {bits});
  }

  value stacked(value low, value high, double weight) const {
    return node_.apply(eltwise_mode::sum, low, node_.apply(eltwise_mode::prod, high, weight));
  }
  value below(value numbers, std::int64_t power_of_two) const {
    return node_.apply(eltwise_mode::bit_and, numbers, static_cast<double>(power_of_two - 1));
  }
  value above(value numbers, double bits) const {
    return node_.apply(eltwise_mode::shift_right, numbers, bits);
  }
  value minus(value numbers, double zero_point) const {
    return node_.apply(eltwise_mode::sub, numbers, zero_point);
  }
  value minus(value numbers, value terms) const { return by_parts(eltwise_mode::sub, numbers, terms); }
  value plus(value numbers, value terms) const { return by_parts(eltwise_mode::sum, numbers, terms); }
  value times(value numbers, value factors) const { return by_parts(eltwise_mode::prod, numbers, factors); }
  value beside(value left, value right) const { return node_.add(concatenation{1}, {left, right}); }
  value looked_up(const std::vector<double>& table, value codes) const {
    const value entries =
        node_.constant(host_tensor::from_reals(data_types::f32, {std::ssize(table)}, table));
    return node_.add(gather{}, {entries, codes});
  }

 private:
  // In f32. Each column of `operands` serves an equal part of the block.
  value by_parts(eltwise_mode mode, value numbers, value operands) const {
    const value parts = size_along(node_, operands, 1);
    const value width = size_along(node_, numbers, 1);
    const value cut = reshaped(node_, node_.convert(numbers, data_types::f32),
                               {count_, parts, node_.apply(eltwise_mode::div, width, parts)});
    return reshaped(node_, node_.apply(mode, cut, unsqueezed(node_, operands, {2})), {count_, width});
  }

  node_context& node_;
  value blocks_;
  std::int64_t count_;
};

value five_bits(const block_reader& in, std::int64_t start) {
  return in.stacked(in.fields(start + 4, 16, 4, 16), in.fields(start, 4, 1, 1), 16);
}

// Twelve bytes hold eight scales and eight minima, of six bits each.
value with_scales_and_minima(const block_reader& in, value levels) {
  const auto six_bits = [&](std::int64_t start, value later_low) {
    const value first = in.bytes(start, 4);
    return in.beside(in.below(first, 64), in.stacked(later_low, in.above(first, 6), 16));
  };
  const value scales = six_bits(4, in.below(in.bytes(12, 4), 16));
  const value minima = six_bits(8, in.above(in.bytes(12, 4), 4));
  return in.minus(in.times(levels, in.times(scales, in.half(0))), in.times(minima, in.half(2)));
}

value q2_k(const block_reader& in) {
  const value scales = in.times(in.below(in.bytes(0, 16), 16), in.half(80));
  return in.minus(in.times(in.fields(16, 64, 2, 32), scales),
                  in.times(in.above(in.bytes(0, 16), 4), in.half(82)));
}

value q3_k(const block_reader& in) {
  const value levels = in.minus(in.stacked(in.fields(32, 64, 2, 32), in.fields(0, 32, 1, 32), 4), 4);
  const value scales = in.minus(in.stacked(in.fields(96, 8, 4, 8), in.fields(104, 4, 2, 4), 16), 32);
  return in.times(levels, in.times(scales, in.half(108)));
}

value q5_k(const block_reader& in) {
  return with_scales_and_minima(in, in.stacked(in.fields(48, 128, 4, 32), in.fields(16, 32, 1, 32), 16));
}

value q6_k(const block_reader& in) {
  const value levels = in.minus(in.stacked(in.fields(0, 128, 4, 64), in.fields(128, 64, 2, 32), 16), 32);
  return in.times(levels, in.times(in.signed_bytes(192, 16), in.half(208)));
}

value uneven_levels(const block_reader& in, value codes) {
  return in.looked_up({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, codes);
}

value iq4_xs(const block_reader& in) {
  const value scales = in.minus(in.stacked(in.fields(4, 4, 4, 1), in.fields(2, 2, 2, 1), 16), 32);
  return in.times(uneven_levels(in, in.fields(8, 128, 4, 16)), in.times(scales, in.half(0)));
}

// The levels are twice the 4-bit floats, so that the largest scale stays finite.
value mxfp4(const block_reader& in) {
  std::vector<double> scales;
  for (int exponent = -128; exponent < 128; ++exponent) scales.push_back(std::ldexp(1.0, exponent));
  const value levels =
      in.looked_up({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, in.fields(1, 16, 4, 16));
  return in.times(levels, in.looked_up(scales, in.bytes(0, 1)));
}

struct block_format {
  std::string_view name;
  std::int64_t elements;
  std::int64_t bytes;
  value (*decode)(const block_reader&);
};

constexpr auto block_formats = std::to_array<block_format>({
    {"gguf:iq4_nl", 32, 18,
     [](const block_reader& in) { return in.times(uneven_levels(in, in.fields(2, 16, 4, 16)), in.half(0)); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:mxfp4", 32, 17, mxfp4},
    {"gguf:q1_0", 128, 18,
     [](const block_reader& in) {
       return in.times(in.looked_up({-1, 1}, in.fields(2, 16, 1, 1)), in.half(0));
     }},
    {"gguf:q2_0", 64, 18,
     [](const block_reader& in) { return in.times(in.minus(in.fields(2, 16, 2, 1), 1), in.half(0)); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_0", 32, 18,
     [](const block_reader& in) { return in.times(in.minus(in.fields(2, 16, 4, 16), 8), in.half(0)); }},
    {"gguf:q4_1", 32, 20,
     [](const block_reader& in) {
       return in.plus(in.times(in.fields(4, 16, 4, 16), in.half(0)), in.half(2));
     }},
    {"gguf:q4_k", 256, 144,
     [](const block_reader& in) { return with_scales_and_minima(in, in.fields(16, 128, 4, 32)); }},
    {"gguf:q5_0", 32, 22,
     [](const block_reader& in) { return in.times(in.minus(five_bits(in, 2), 16), in.half(0)); }},
    {"gguf:q5_1", 32, 24,
     [](const block_reader& in) { return in.plus(in.times(five_bits(in, 4), in.half(0)), in.half(2)); }},
    {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_0", 32, 34,
     [](const block_reader& in) { return in.times(in.signed_bytes(2, 32), in.half(0)); }},
    {"gguf:q8_1", 32, 36,
     [](const block_reader& in) { return in.times(in.signed_bytes(4, 32), in.half(0)); }},
    {"gguf:q8_k", 256, 292,
     [](const block_reader& in) { return in.times(in.signed_bytes(4, 256), in.single(0)); }},
    {"gguf:tq2_0", 256, 66,
     [](const block_reader& in) { return in.times(in.minus(in.fields(0, 64, 2, 32), 1), in.half(64)); }},
});

}  // namespace

void dequantise_packed(node_context& node) {
  const auto name = node.required<std::string_view>("format");
  const auto* format = std::ranges::find(block_formats, name, &block_format::name);
  require<unsupported>(format != block_formats.end(), "format = {}", name);
  const auto shape = node.required<integers>("shape");
  require(!shape.empty() && std::ranges::min(shape) >= 0 && shape.back() % format->elements == 0,
          "the shape must end in a multiple of {}, and have no negative size", format->elements);
  const value bytes = node.input(0);
  require(bytes.type == data_types::u8, "the blocks are {}; expected u8", bytes.type);
  const std::int64_t count = stored_shape(shape).count() / format->elements;
  const value weights = format->decode({node, reshaped(node, bytes, {count, format->bytes}), count});
  node.output(node.convert(reshaped(node, weights, {node.constant(shape)}),
                           node.type("output_dtype", data_types::f32)));
}

}  // namespace clinfer::onnx
