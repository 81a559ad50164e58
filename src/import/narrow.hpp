// Numbers of 8 bits or fewer that no kernel computes in. They are held exactly in a wider type.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/host_tensor.hpp"

namespace clinfer {

// The codes of a float that are no numbers.
enum class special_codes : std::uint8_t {
  none,
  all_ones,       // That is NaN, with either sign.
  negative_zero,  // That is NaN.
  as_in_ieee,
};

struct narrow_type {
  std::string_view name;  // ONNX's.
  unsigned bits;
  data_types holder;
  double lowest;
  double highest;
  // The rest is for floats. One without a mantissa is a power of two, with no sign and no zero.
  int mantissa_bits = 0;
  int bias = 0;
  special_codes specials = special_codes::none;
};

// Null if there is none of this name.
const narrow_type* find_narrow_type(std::string_view name);

// The type of elements as a model names it.
struct model_type {
  model_type(data_types type) : held_as(type) {}
  model_type(const narrow_type& type) : held_as(type.holder), narrow(&type) {}

  data_types held_as;
  const narrow_type* narrow = nullptr;
};

// `bytes` holds enough codes, one after the other from the lowest bit on.
host_tensor unpack(const narrow_type& type, const tensor& shape, std::string_view bytes, const box& wanted);

}  // namespace clinfer
