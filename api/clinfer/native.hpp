/// @file
/// The drivers' own handles, declared so that no vendor's header is needed. interop.hpp has their uses.
#pragma once

#include <variant>

/// @cond
// NOLINTBEGIN(readability-identifier-naming): the names are the vendors'.
struct _cl_command_queue;
struct _cl_event;
struct _cl_mem;
struct CUevent_st;
struct CUstream_st;
struct ihipEvent_t;
struct ihipStream_t;
// NOLINTEND(readability-identifier-naming)
/// @endcond

namespace clinfer {

/// A `cl_mem`, or an address on a CUDA or HIP device.
using native_buffer = std::variant<_cl_mem*, void*>;
/// A `cl_command_queue`, `cudaStream_t` or `hipStream_t`.
using native_queue = std::variant<_cl_command_queue*, CUstream_st*, ihipStream_t*>;
/// A `cl_event`, `cudaEvent_t` or `hipEvent_t`.
using native_event = std::variant<_cl_event*, CUevent_st*, ihipEvent_t*>;

}  // namespace clinfer
