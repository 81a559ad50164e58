// Throwing the library's exceptions with formatted messages.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "clinfer/error.hpp"
#include "clinfer/tensor.hpp"

// These take no format specification: the formatters that apply one need the far heavier fmt/format.h.
template <>
struct fmt::formatter<clinfer::tensor> {
  static constexpr auto parse(format_parse_context& context) { return context.begin(); }
  static auto format(const clinfer::tensor& value, format_context& context) {
    return fmt::format_to(context.out(), "{}", value.to_string());
  }
};

template <>
struct fmt::formatter<clinfer::data_types> {
  static constexpr auto parse(format_parse_context& context) { return context.begin(); }
  static auto format(clinfer::data_types type, format_context& context) {
    return fmt::format_to(context.out(), "{}", clinfer::data_type_traits::name(type));
  }
};

namespace clinfer {

template <class Error = invalid_input, class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw Error(fmt::format(message, std::forward<Arguments>(arguments)...));
}

template <class Error = invalid_input, class... Arguments>
void require(bool condition, fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  if (!condition) fail<Error>(message, std::forward<Arguments>(arguments)...);
}

// Call it inside a handler: throws the caught `error` again as the same kind, with "context: " in front.
[[noreturn]] void rethrow_in(std::string_view context);

}  // namespace clinfer
