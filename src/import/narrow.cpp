#include "import/narrow.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

namespace clinfer {
namespace {

constexpr auto narrow_types = std::to_array<narrow_type>({
    {"int4", 4, data_types::i8, -8, 7},
    {"uint4", 4, data_types::u8, 0, 15},
    {"int2", 2, data_types::i8, -2, 1},
    {"uint2", 2, data_types::u8, 0, 3},
    {"float8e4m3fn", 8, data_types::f16, -448, 448, 3, 7, special_codes::all_ones},
    {"float8e4m3fnuz", 8, data_types::f16, -240, 240, 3, 8, special_codes::negative_zero},
    {"float8e5m2", 8, data_types::f16, -57344, 57344, 2, 15, special_codes::as_in_ieee},
    {"float8e5m2fnuz", 8, data_types::f16, -57344, 57344, 2, 16, special_codes::negative_zero},
    {"float8e8m0", 8, data_types::f32, 0x1p-127, 0x1p127, 0, 127, special_codes::all_ones},
    {"float6e2m3", 6, data_types::f16, -7.5, 7.5, 3, 1},
    {"float6e3m2", 6, data_types::f16, -28, 28, 2, 3},
    {"float4e2m1", 4, data_types::f16, -6, 6, 1, 1},
});

// As if every code were a number.
double magnitude_of(const narrow_type& type, int code) {
  if (type.mantissa_bits == 0) return std::ldexp(1, code - type.bias);
  const int steps = 1 << type.mantissa_bits;
  const int exponent = code / steps;
  return std::ldexp(code % steps + (exponent > 0 ? steps : 0),
                    std::max(exponent, 1) - type.bias - type.mantissa_bits);
}

double meaning_of(const narrow_type& type, int code) {
  const int codes = 1 << type.bits;
  if (!data_type_traits::is_floating_point(type.holder)) return code > type.highest ? code - codes : code;

  constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
  const bool is_negative = type.lowest < 0 && code >= codes / 2;
  const int rest = is_negative ? code - codes / 2 : code;
  if (type.specials == special_codes::negative_zero && is_negative && rest == 0) return not_a_number;
  double magnitude = magnitude_of(type, rest);
  if (magnitude > type.highest) {
    const bool is_infinite =
        type.specials == special_codes::as_in_ieee && rest % (1 << type.mantissa_bits) == 0;
    magnitude = is_infinite ? std::numeric_limits<double>::infinity() : not_a_number;
  }
  return is_negative ? -magnitude : magnitude;
}

std::size_t code_at(std::string_view bytes, std::size_t index, unsigned bits) {
  const std::size_t first = index * bits / 8;
  const auto byte = [&](std::size_t place) -> std::size_t {
    return place < bytes.size() ? static_cast<unsigned char>(bytes[place]) : 0U;
  };
  return (byte(first) | byte(first + 1) << 8U) >> (index * bits % 8) & ((1U << bits) - 1);
}

// The row-major place in `shape` of the element at `index` within a box.
std::size_t place_in_whole(const tensor& shape, const box& part, std::int64_t index) {
  std::int64_t place = 0;
  std::int64_t pitch = 1;
  for (std::size_t axis = shape.rank(); axis-- > 0;) {
    place += (part.start[axis] + index % part.size[axis]) * pitch;
    index /= part.size[axis];
    pitch *= shape[axis];
  }
  return static_cast<std::size_t>(place);
}

}  // namespace

const narrow_type* find_narrow_type(std::string_view name) {
  const auto* found = std::ranges::find(narrow_types, name, &narrow_type::name);
  return found != narrow_types.end() ? found : nullptr;
}

host_tensor unpack(const narrow_type& type, const tensor& shape, std::string_view bytes, const box& wanted) {
  host_tensor meanings(type.holder, {std::int64_t{1} << type.bits});
  for (int code = 0; code < meanings.count(); ++code) meanings.set_real(code, meaning_of(type, code));
  host_tensor result(type.holder, wanted.size);
  const std::int64_t run = shape.rank() == 0 ? 1 : wanted.size[shape.rank() - 1];
  detail::with_element_type(type.holder, [&]<class Element>(Element /*example*/) {
    const std::span table = meanings.elements<Element>();
    Element* const elements = result.elements<Element>().data();
    for (std::int64_t first = 0; first < result.count(); first += run) {
      std::size_t place = place_in_whole(shape, wanted, first);
      for (std::int64_t index = first; index < first + run; ++index)
        elements[index] = table[code_at(bytes, place++, type.bits)];
    }
  });
  return result;
}

}  // namespace clinfer
