// Quantised layers for test cases. Scales are powers of two, so that every way to compute one is exact.
#pragma once

#include "support/test_case.hpp"

namespace clinfer::test {

struct coding {
  data_types type = u8;
  double scale = 0x1p-7;
  int zero_point = 0;
};

// Over the whole range of i8 or u8.
host_tensor random_levels(test_case& net, data_types type, const tensor& shape);

primitive_id to_floats(test_case& net, const primitive_id& levels, const coding& code);
primitive_id to_quantised(test_case& net, const primitive_id& floats, const coding& code);
// Quantises and dequantises.
primitive_id rounded(test_case& net, const primitive_id& floats, const coding& code);
primitive_id quantised_input(test_case& net, const tensor& shape, const coding& code, format order = {});

// With a scale for each output, and in u8 a zero point too. A product with them keeps the size of its input.
primitive_id quantised_weights(test_case& net, const tensor& shape, data_types type = i8,
                               std::int64_t output_axis = 0);
primitive_id exact_bias(test_case& net, std::int64_t outputs);

}  // namespace clinfer::test
