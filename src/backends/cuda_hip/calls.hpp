// The calls that CUDA and HIP have in common, declared here so that the build needs neither's headers.
#pragma once

#include <cstddef>

namespace clinfer::backend::cuda_hip {

// CUDA and HIP number these alike.
using status = int;
inline constexpr status success = 0;
inline constexpr status invalid_value = 1;
inline constexpr status no_room = 2;
inline constexpr status driver_too_old = 35;
inline constexpr status no_device = 100;
inline constexpr status invalid_kernel_image = 218;
inline constexpr status not_ready = 600;
inline constexpr status compilation_failed = 6;  // Of NVRTC and hipRTC.

inline constexpr unsigned non_blocking_stream = 1;
inline constexpr unsigned untimed_event = 2;
inline constexpr int relaxed_capture = 2;
inline constexpr int active_capture = 1;
inline constexpr int function_max_threads = 0;
inline constexpr int pointer_device_ordinal = 9;

using device_address = std::byte*;
using stream_handle = struct opaque_stream*;
using event_handle = struct opaque_event*;
using module_handle = struct opaque_module*;
using function_handle = struct opaque_function*;
using graph_handle = struct opaque_graph*;
using node_handle = struct opaque_node*;
using executable_handle = struct opaque_executable*;
using program_handle = struct opaque_program*;

struct driver_calls {
  status (*allocate)(device_address*, std::size_t);
  status (*free)(device_address);
  status (*pointer_attribute)(void*, int attribute, device_address);
  status (*allocate_pinned)(void**, std::size_t, unsigned flags);
  status (*free_pinned)(void*);
  status (*copy_to_device)(device_address, const void*, std::size_t, stream_handle);
  status (*copy_to_host)(void*, device_address, std::size_t, stream_handle);
  status (*fill)(device_address, unsigned char, std::size_t, stream_handle);

  status (*create_stream)(stream_handle*, unsigned flags);
  status (*destroy_stream)(stream_handle);
  status (*wait_for_stream)(stream_handle);
  status (*wait_for_device)();
  status (*hold_stream)(stream_handle, event_handle until, unsigned flags);

  status (*create_event)(event_handle*, unsigned flags);
  status (*destroy_event)(event_handle);
  status (*record_event)(event_handle, stream_handle);
  status (*query_event)(event_handle);
  status (*wait_for_event)(event_handle);
  status (*milliseconds_between)(float*, event_handle, event_handle);

  status (*load_module)(module_handle*, const void* image);
  status (*unload_module)(module_handle);
  status (*find_function)(function_handle*, module_handle, const char*);
  status (*function_attribute)(int*, int attribute, function_handle);

  status (*begin_capture)(stream_handle, int mode);
  status (*end_capture)(stream_handle, graph_handle*);
  status (*destroy_graph)(graph_handle);
  status (*instantiate)(executable_handle*, graph_handle, unsigned long long flags);
  status (*destroy_executable)(executable_handle);
  status (*launch_executable)(executable_handle, stream_handle);
};

// NVRTC or hipRTC.
struct compiler_calls {
  status (*version)(int* major, int* minor);
  const char* (*status_name)(status);
  status (*create_program)(program_handle*, const char* text, const char* name, int header_count,
                           const char* const* headers, const char* const* header_names);
  status (*destroy_program)(program_handle*);
  status (*compile)(program_handle, int option_count, const char* const* options);
  status (*log_size)(program_handle, std::size_t*);
  status (*log)(program_handle, char*);
  status (*binary_size)(program_handle, std::size_t*);
  status (*binary)(program_handle, char*);
};

}  // namespace clinfer::backend::cuda_hip
