// Constants of double. No kernel computes in that type, so what a model does with them is worked out as it is
// read.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "clinfer/primitives.hpp"
#include "core/host_tensor.hpp"

namespace clinfer {

// A constant with all its digits.
struct exact_constant {
  host_tensor values;
  bool is_double = false;  // Then `values` holds their bits, as i64.

  host_tensor converted(data_types type) const;
};

// Whether every element of the result is a copy of an input's, so that it is the same to round first.
bool only_moves(const primitive& operation);

// The result in double precision. There is none if it is large, or unless the primitive converts, moves or
// works element by element.
std::optional<exact_constant> evaluate_exactly(const primitive& operation,
                                               const std::vector<exact_constant>& inputs);

}  // namespace clinfer
