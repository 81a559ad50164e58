// Constant integers under a `dequantize`, which a program keeps apart for as long as they may stay bytes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace clinfer::passes {

// (integers - zero_point) * scale. All three have one rank, of 2 or more.
struct quantised_weights {
  host_tensor integers;
  host_tensor scale;
  host_tensor zero_point;

  // Whether scale and zero point vary along no other axis.
  bool varies_only_along(std::size_t axis) const;
};

std::optional<quantised_weights> as_quantised_weights(const graph& network, const node& which);
// Of a constant or of quantised weights.
std::optional<host_tensor> value_of(const graph& network, node_id id);
node_id add_dequantize(graph& network, const quantised_weights& weights,
                       const std::vector<std::string>& labels);

// Constant u8 integers or zero points as i8, less 128.
host_tensor as_signed(const host_tensor& bytes);
// The same weights in i8, and without a zero point if they then fit: that spares a product.
quantised_weights as_signed(const quantised_weights& weights);
// With size 1 on the axes along which it does not change.
host_tensor compacted(const host_tensor& values);

}  // namespace clinfer::passes
