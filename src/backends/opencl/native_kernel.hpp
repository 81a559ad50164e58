// Functions of the host as commands of a queue.
#pragma once

#include <atomic>
#include <type_traits>

#include "backends/opencl/objects.hpp"

namespace clinfer::backend::opencl {

// The driver's own locks order a native kernel after its enqueuing and before its event. A call of this on
// each side of them makes that an order in C++ too, which ThreadSanitizer can see.
inline void pass_through_driver() {
  static std::atomic<unsigned> passages;
  passages.fetch_add(1, std::memory_order_acq_rel);
}

// OpenCL calls a copy of the function. In that, it replaces the member `buffer` by the buffer's address.
template <class Function>
  requires std::is_trivially_copyable_v<Function>
cl_int enqueue_native(cl_command_queue queue, Function& work, cl_event* done = nullptr,
                      void** buffer = nullptr) {
  const auto call = [](void* copy) {
    pass_through_driver();
    (*static_cast<Function*>(copy))();
    pass_through_driver();
  };
  auto* const handle = buffer != nullptr ? static_cast<cl_mem>(*buffer) : nullptr;
  const void* place = static_cast<const void*>(buffer);
  pass_through_driver();
  return buffer != nullptr
             ? clEnqueueNativeKernel(queue, call, &work, sizeof work, 1, &handle, &place, 0, nullptr, done)
             : clEnqueueNativeKernel(queue, call, &work, sizeof work, 0, nullptr, nullptr, 0, nullptr, done);
}

}  // namespace clinfer::backend::opencl
