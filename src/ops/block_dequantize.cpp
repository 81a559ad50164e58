// Floats from codes of a few bits, with a scale for each block of a row.
#include <algorithm>

#include "core/deferred.hpp"
#include "core/limits.hpp"
#include "core/utility.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

extents with_last_size(extents shape, extent size) {
  shape[shape.rank() - 1] = size;
  return shape;
}

// It reads only the blocks that the part touches.
host_tensor decoded_part(const block_dequantize& operation, tensors inputs, const box& wanted) {
  const auto [bits, block_size, depth] = operation;
  const std::size_t last = wanted.size.rank() - 1;
  const std::int64_t first_block = wanted.start[last] / block_size;
  const std::int64_t blocks = divide_up(wanted.start[last] + wanted.size[last], block_size) - first_block;
  const auto read = [&](const host_tensor& input, std::int64_t for_each_block) {
    box touched = wanted;
    touched.start[last] = first_block * for_each_block;
    touched.size[last] = blocks * for_each_block;
    return input.part(touched);
  };
  const host_tensor codes = read(inputs[0], block_size * bits / 8);
  const std::vector<double> scales = read(inputs[1], 1).reals();
  const std::vector<double> zero_points =
      inputs.size() == 3 ? read(inputs[2], 1).reals() : std::vector<double>(scales.size(), 1 << (bits - 1));

  host_tensor weights(data_types::f32, wanted.size);
  const std::uint8_t* bytes = codes.elements<const std::uint8_t>().data();
  float* next = weights.elements<float>().data();
  const std::int64_t lines = weights.count() / wanted.size[last];
  for (std::int64_t line = 0; line < lines; ++line) {
    const std::int64_t first = line * blocks * block_size + wanted.start[last] % block_size;
    const std::int64_t end = first + wanted.size[last];
    for (std::int64_t place = first; place < end; ++place) {
      const int code = bytes[place * bits / 8] >> (place * bits % 8) & ((1 << bits) - 1);
      const auto block = static_cast<std::size_t>(place / block_size);
      *next++ = static_cast<float>((code - zero_points[block]) * scales[block]);
    }
  }
  return weights.converted(inputs[1].type());
}

}  // namespace

value_type infer(const block_dequantize& operation, types inputs) {
  const auto [bits, block_size, depth] = operation;
  require(bits == 2 || bits == 4 || bits == 8, "a code has {} bits, but should have 2, 4 or 8", bits);
  require_at_least("block_size", block_size, 1);
  require_at_least("depth", depth, 0);
  require<unsupported>(std::max(block_size, depth) <= limits::most_elements, "a row has more than {} codes",
                       limits::most_elements);
  require(block_size * bits % 8 == 0, "a block of {} codes of {} bits does not fill whole bytes", block_size,
          bits);
  const extents& codes = inputs[0].shape;
  require(inputs[0].type == data_types::u8, "the codes are {}, but should be packed in u8", inputs[0].type);
  require(codes.rank() > 0, "the codes are a scalar, but should have a row of bytes");
  require_floats("a scale", inputs.subspan(1, 1));
  const std::int64_t blocks = divide_up(depth, block_size);
  require_shape("codes", codes, with_last_size(codes, blocks * block_size * bits / 8));
  require_shape("scales", inputs[1].shape, with_last_size(codes, blocks));
  if (inputs.size() == 3) {
    require(inputs[2].type == data_types::u8 || inputs[2].type == inputs[1].type,
            "the zero points are {}, but should be u8 or {}, as the scales are", inputs[2].type,
            inputs[1].type);
    require_shape("zero points", inputs[2].shape, inputs[1].shape);
  }
  return {inputs[1].type, with_last_size(codes, depth)};
}

host_tensor evaluate(const block_dequantize& operation, tensors inputs, const value_type& result) {
  const auto make = [operation, all = std::vector(inputs.begin(), inputs.end())](const tensor& /*shape*/,
                                                                                 const box& wanted) {
    return decoded_part(operation, all, wanted);
  };
  if (std::ranges::any_of(inputs, &host_tensor::is_deferred))
    return deferred_from(inputs, result.type, result.shape, {make});
  return decoded_part(operation, inputs, {tensor::filled(result.shape.rank(), 0), result.shape});
}

value expand(const block_dequantize& operation, composer& graph, values inputs) {
  const auto [bits, block_size, depth] = operation;
  std::vector<std::int64_t> shifts;
  for (std::int64_t shift = 0; shift < 8; shift += bits) shifts.push_back(shift);
  const value shifted =
      apply(eltwise_mode::shift_right, inputs[0].to(data_types::i32).then(unsqueeze{{-1}}),
            graph.constant(host_tensor::from_integers(data_types::i32, {std::ssize(shifts)}, shifts)));
  const extents blocks = inputs[1].shape();
  const value codes = apply(eltwise_mode::bit_and, shifted, (1 << bits) - 1)
                          .to(data_types::f32)
                          .reshaped(joined({blocks, {block_size}}));
  const auto of_block = [](value parameter) { return parameter.to(data_types::f32).then(unsqueeze{{-1}}); };
  const value levels = inputs.size() == 3 ? codes - of_block(inputs[2]) : codes - (1 << (bits - 1));
  return (levels * of_block(inputs[1]))
      .to(inputs[1].type())
      .reshaped(with_last_size(blocks, inputs[1].size(-1) * block_size))
      .sliced(-1, 0, depth);
}

}  // namespace clinfer::ops::rules
