#pragma once

#include <utility>

namespace clinfer::detail {

// Opens the public handles to the library's own code.
struct access {
  template <class Handle>
  static auto& state(Handle& handle) {
    return handle.state_;
  }
  template <class Handle, class State>
  static Handle make(State state) {
    return Handle(std::move(state));
  }
};

}  // namespace clinfer::detail
