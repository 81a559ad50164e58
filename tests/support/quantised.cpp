#include "support/quantised.hpp"

#include <cmath>

namespace clinfer::test {
namespace {

std::vector<primitive_id> with_coding(test_case& net, const primitive_id& data, const coding& code) {
  return {data, net.constant(host_tensor::scalar(f32, code.scale)),
          net.constant(host_tensor::scalar(code.type, code.zero_point))};
}

}  // namespace

host_tensor random_levels(test_case& net, data_types type, const tensor& shape) {
  return type == i8 ? net.random(i8, shape, -128, 127) : net.random(u8, shape, 0, 255);
}

primitive_id to_floats(test_case& net, const primitive_id& levels, const coding& code) {
  return net.add(dequantize{}, with_coding(net, levels, code));
}

primitive_id to_quantised(test_case& net, const primitive_id& floats, const coding& code) {
  return net.add(quantize{code.type}, with_coding(net, floats, code));
}

primitive_id rounded(test_case& net, const primitive_id& floats, const coding& code) {
  return to_floats(net, to_quantised(net, floats, code), code);
}

primitive_id quantised_input(test_case& net, const tensor& shape, const coding& code, format order) {
  return to_floats(net, net.input(random_levels(net, code.type, shape), order), code);
}

primitive_id quantised_weights(test_case& net, const tensor& shape, data_types type,
                               std::int64_t output_axis) {
  const std::int64_t outputs = shape[static_cast<std::size_t>(output_axis)];
  const int depth_bits = std::ilogb(shape.count() / outputs) / 2;
  host_tensor scales(f32, {outputs});
  for (std::int64_t output = 0; output < outputs; ++output)
    scales.set_real(output, std::ldexp(1, -7 - depth_bits + static_cast<int>(output % 2)));
  const host_tensor zero_points =
      type == u8 ? net.random(u8, {outputs}, 120, 136) : host_tensor(i8, {outputs});
  return net.add(dequantize{output_axis}, {net.constant(random_levels(net, type, shape)),
                                           net.constant(scales), net.constant(zero_points)});
}

primitive_id exact_bias(test_case& net, std::int64_t outputs) {
  return net.add(dequantize{}, {net.constant(net.random(i32, {outputs}, -500, 500)),
                                net.constant(host_tensor::scalar(f32, 0x1p-10))});
}

}  // namespace clinfer::test
