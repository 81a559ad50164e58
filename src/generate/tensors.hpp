// Small tensors on the host.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "clinfer/memory.hpp"

namespace clinfer::generating {

template <class Element>
memory tensor_of(const tensor& shape, const std::vector<Element>& values) {
  memory result = memory::allocate({type_to_data_type<Element>::value, shape});
  const auto elements = result.pointer<Element>();
  std::ranges::copy(values, elements.begin());
  return result;
}

// In i32 if that is the type, and else in i64.
inline memory integers_of(data_types type, const tensor& shape, const std::vector<std::int64_t>& values) {
  if (type != data_types::i32) return tensor_of(shape, values);
  return tensor_of(shape, std::vector<std::int32_t>(values.begin(), values.end()));
}

}  // namespace clinfer::generating
