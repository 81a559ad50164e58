// Random weights in blocks.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "core/utility.hpp"
#include "support/test_case.hpp"

namespace clinfer::test {

struct block_format {
  std::int64_t bits = 4;
  std::int64_t block = 32;
  data_types scales = f32;
  std::optional<data_types> zero_points{};
  double size = 1;  // Of a sum over a row, beside that of its terms.
};

// A `block_dequantize` of constants, of the shape (rows, depth).
inline primitive_id weights_in_blocks(test_case& net, std::int64_t rows, std::int64_t depth,
                                      const block_format& form = {}) {
  const std::int64_t blocks = divide_up(depth, form.block);
  const double top = (1 << form.bits) - 1;
  const double scale = form.size * 2 / top / std::sqrt(static_cast<double>(depth));
  std::vector inputs{net.constant(net.random(u8, {rows, blocks * form.block * form.bits / 8}, 0, 255)),
                     net.constant(net.random(form.scales, {rows, blocks}, -2 * scale, 2 * scale))};
  if (form.zero_points) inputs.push_back(net.constant(net.random(*form.zero_points, {rows, blocks}, 0, top)));
  return net.add(block_dequantize{form.bits, form.block, depth}, inputs);
}

}  // namespace clinfer::test
