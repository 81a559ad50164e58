// Throwing the library's exceptions with formatted messages.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "clinfer/error.hpp"
#include "clinfer/tensor.hpp"

template <>
struct fmt::formatter<clinfer::tensor> : fmt::formatter<fmt::string_view> {
  auto format(const clinfer::tensor& value, format_context& context) const {
    return formatter<fmt::string_view>::format(value.to_string(), context);
  }
};

template <>
struct fmt::formatter<clinfer::data_types> : fmt::formatter<fmt::string_view> {
  auto format(clinfer::data_types type, format_context& context) const {
    return formatter<fmt::string_view>::format(clinfer::data_type_traits::name(type), context);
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
