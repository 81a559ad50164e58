/// @file
/// Element types, and their correspondence with C++ types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "clinfer/half.hpp"

namespace clinfer {

/// A `boolean` takes one byte, which holds 0 or 1.
enum class data_types : std::uint8_t { i8, u8, f16, f32, i32, i64, boolean };

/// The C++ type that stores one element.
template <data_types Type>
struct data_type_to_type {
  using type = std::tuple_element_t<
      static_cast<std::size_t>(Type),
      std::tuple<std::int8_t, std::uint8_t, half_t, float, std::int32_t, std::int64_t, bool>>;
};

/// The element type that `T` stores. It has no `value` for any other C++ type.
template <class T>
struct type_to_data_type {};
template <>
struct type_to_data_type<std::int8_t> : std::integral_constant<data_types, data_types::i8> {};
template <>
struct type_to_data_type<std::uint8_t> : std::integral_constant<data_types, data_types::u8> {};
template <>
struct type_to_data_type<half_t> : std::integral_constant<data_types, data_types::f16> {};
template <>
struct type_to_data_type<float> : std::integral_constant<data_types, data_types::f32> {};
template <>
struct type_to_data_type<std::int32_t> : std::integral_constant<data_types, data_types::i32> {};
template <>
struct type_to_data_type<std::int64_t> : std::integral_constant<data_types, data_types::i64> {};
template <>
struct type_to_data_type<bool> : std::integral_constant<data_types, data_types::boolean> {};
template <class T>
struct type_to_data_type<const T> : type_to_data_type<T> {};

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
  static constexpr std::size_t size_of(data_types type) {
    switch (type) {
      case data_types::f16: return 2;
      case data_types::f32:
      case data_types::i32: return 4;
      case data_types::i64: return 8;
      default: return 1;
    }
  }

  static constexpr std::size_t align_of(data_types type) { return size_of(type); }

  static constexpr bool is_floating_point(data_types type) {
    return type == data_types::f16 || type == data_types::f32;
  }

  static constexpr std::string_view name(data_types type) {
    switch (type) {
      case data_types::i8: return "i8";
      case data_types::u8: return "u8";
      case data_types::f16: return "f16";
      case data_types::f32: return "f32";
      case data_types::i32: return "i32";
      case data_types::i64: return "i64";
      case data_types::boolean: return "boolean";
    }
    return "invalid";
  }
};

}  // namespace clinfer
