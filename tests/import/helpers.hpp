// A matcher for errors. The command line's tests share it.
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "support/scratch_folder.hpp"

namespace clinfer::test {

// The message of the `Error` that `action` throws.
template <class Error, class Action>
std::string message_of(Action action) {
  try {
    action();
  } catch (const Error& problem) {
    return problem.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return {};
}

}  // namespace clinfer::test
