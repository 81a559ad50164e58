/// @file
/// Element types, and their correspondence with C++ types.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "clinfer/bfloat.hpp"
#include "clinfer/half.hpp"

namespace clinfer {

/// A `boolean` takes one byte, which holds 0 or 1.
enum class data_types : std::uint8_t { i8, u8, f16, f32, i32, i64, boolean, bf16, i16, u16, u32, u64, f64 };

namespace detail {

template <class Element>
struct type_row {
  using element = Element;
  std::string_view name;
  char kind;  // As NumPy has it: b, i, u or f.
};

// In the order of `data_types`. The names in files, kernels and Python follow from it.
inline constexpr std::tuple type_table{
    type_row<std::int8_t>{"i8", 'i'},    type_row<std::uint8_t>{"u8", 'u'},
    type_row<half_t>{"f16", 'f'},        type_row<float>{"f32", 'f'},
    type_row<std::int32_t>{"i32", 'i'},  type_row<std::int64_t>{"i64", 'i'},
    type_row<bool>{"boolean", 'b'},      type_row<bfloat_t>{"bf16", 'f'},
    type_row<std::int16_t>{"i16", 'i'},  type_row<std::uint16_t>{"u16", 'u'},
    type_row<std::uint32_t>{"u32", 'u'}, type_row<std::uint64_t>{"u64", 'u'},
    type_row<double>{"f64", 'f'}};

template <class Row>
using element_of = typename std::remove_cvref_t<Row>::element;

struct type_facts {
  data_types type;
  std::string_view name;
  char kind;
  std::size_t bytes;
};

inline constexpr std::array all_types = std::apply(
    [](auto... rows) {
      std::uint8_t next = 0;
      return std::array{
          type_facts{data_types{next++}, rows.name, rows.kind, sizeof(element_of<decltype(rows)>)}...};
    },
    type_table);

constexpr type_facts facts_of(data_types type) {
  const auto place = static_cast<std::size_t>(type);
  return place < all_types.size() ? all_types.at(place) : type_facts{type, "invalid", '?', 1};
}

// The number of rows if there is none for it.
template <class T>
inline constexpr std::size_t place_of_type = std::apply(
    [](auto... rows) {
      std::size_t place = 0;
      std::ignore = ((std::is_same_v<const T, const element_of<decltype(rows)>> || ++place == 0) || ...);
      return place;
    },
    type_table);

// Calls `visitor` with a value of the C++ type that stores `type`. Says whether there is one.
template <class Visitor>
bool with_element_type(data_types type, Visitor visitor) {
  const auto visit_if_wanted = [&]<class Element>(type_row<Element> /*row*/) {
    if (place_of_type<Element> != static_cast<std::size_t>(type)) return false;
    visitor(Element{});
    return true;
  };
  return std::apply([&](auto... rows) { return (visit_if_wanted(rows) || ...); }, type_table);
}

}  // namespace detail

/// The C++ type that stores one element.
template <data_types Type>
struct data_type_to_type {
  using type = detail::element_of<decltype(std::get<static_cast<std::size_t>(Type)>(detail::type_table))>;
};

/// The element type that `T` stores. It has no `value` for any other C++ type.
template <class T>
struct type_to_data_type {};
template <class T>
  requires(detail::place_of_type<T> < detail::all_types.size())
struct type_to_data_type<T>
    : std::integral_constant<data_types, static_cast<data_types>(detail::place_of_type<T>)> {};

/// Whether `T` is exactly the C++ type that stores `type`.
template <class T>
constexpr bool data_type_match(data_types type) {
  if constexpr (requires { type_to_data_type<T>::value; }) {
    return type == type_to_data_type<T>::value;
  } else {
    return false;
  }
}

struct data_type_traits {
  /// Whether it is i8 or u8.
  static constexpr bool is_quantized(data_types type) {
    return type == data_types::i8 || type == data_types::u8;
  }
  static constexpr bool is_floating_point(data_types type) { return detail::facts_of(type).kind == 'f'; }
  static constexpr bool is_unsigned(data_types type) { return detail::facts_of(type).kind == 'u'; }
  static constexpr std::size_t size_of(data_types type) { return detail::facts_of(type).bytes; }
  static constexpr std::size_t align_of(data_types type) { return size_of(type); }
  static constexpr std::string_view name(data_types type) { return detail::facts_of(type).name; }
};

}  // namespace clinfer
