// Ownership, errors and queries over OpenCL's C API.
#pragma once

#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "backends/opencl/loader.hpp"

namespace clinfer::backend::opencl {

struct release {
  void operator()(cl_context object) const { clReleaseContext(object); }
  void operator()(cl_mem object) const { clReleaseMemObject(object); }
  void operator()(cl_program object) const { clReleaseProgram(object); }
  void operator()(cl_kernel object) const { clReleaseKernel(object); }
  void operator()(cl_event object) const { clReleaseEvent(object); }
  // Work that is left running can crash a driver as the process exits.
  void operator()(cl_command_queue object) const {
    clFinish(object);
    clReleaseCommandQueue(object);
  }
};

template <class Object>
using owned = std::unique_ptr<std::remove_pointer_t<Object>, release>;

// As in "CL_OUT_OF_RESOURCES (-5)".
std::string status_name(cl_int status);
// Throws `device_error`. `action` completes "OpenCL failed to".
[[noreturn]] void fail_to(std::string_view action, cl_int status);

inline void check(cl_int status, std::string_view action) {
  if (status != CL_SUCCESS) fail_to(action, status);
}

// Calls one of the clCreate functions, which take the address of their status last.
template <class Function, class... Arguments>
auto create(std::string_view action, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  auto* object = function(arguments..., &status);
  check(status, action);
  return owned<decltype(object)>(object);
}

// Takes a share in an object of the application's, by one of the clRetain functions.
template <class Function, class Object>
owned<Object> retained(Function function, Object object) {
  check(function(object), "retain an object");
  return owned<Object>(object);
}

// Calls one of the clGet...Info functions. `keys` are the objects and then the property's name.
template <class Value, class Function, class... Keys>
Value query(Function function, Keys... keys) {
  constexpr std::string_view action = "answer a query";
  Value value{};
  if constexpr (requires { value.resize(0); }) {
    std::size_t size = 0;
    check(function(keys..., 0, nullptr, &size), action);
    value.resize(size / sizeof value[0]);
    check(function(keys..., size, value.data(), nullptr), action);
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): OpenCL's handles are pointers, passed by value.
    check(function(keys..., sizeof value, static_cast<void*>(&value), nullptr), action);
  }
  if constexpr (std::is_same_v<Value, std::string>) {
    // Drivers end their texts with a NUL, and some pad them.
    value.erase(value.find_last_not_of(std::string_view("\0\n ", 3)) + 1);
    value.erase(0, value.find_first_not_of(' '));
  }
  return value;
}

}  // namespace clinfer::backend::opencl
