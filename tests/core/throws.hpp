#pragma once

#include <gmock/gmock.h>

#include <string>

#include "clinfer/error.hpp"

namespace clinfer {

// Matches a function that throws an `Error` whose message holds `text`.
template <class Error = invalid_input>
auto throws(const std::string& text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

}  // namespace clinfer
