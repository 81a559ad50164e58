// What stands behind the public `memory` handle.
#pragma once

#include <memory>

#include "backends/device.hpp"
#include "clinfer/memory.hpp"
#include "core/host_tensor.hpp"
#include "device/engine_state.hpp"

namespace clinfer {

// The buffer of a memory that an engine allocated; null for host memory.
const std::shared_ptr<backend::buffer>& buffer_of(const memory& values);
// As `memory::allocate`, without the filling.
memory allocate_uninitialised(const engine& device, const layout& description);
// Whether a `pointer` to it is alive, or any other copy of the handle.
bool is_mapped(const memory& values);
bool is_shared(const memory& values);
// Whether its buffer is the application's.
bool is_adopted(const memory& values);

enum class use : std::uint8_t { read, write };
// Makes later users wait for `done`, which supersedes the earlier events of the same queue.
void note_use(const memory& values, use kind, const backend::queue& user,
              std::shared_ptr<backend::event> done);
// Has `user` wait for the runs on other queues that write it, and before a write for those that read it too.
void order_after_other_users(const memory& values, use kind, backend::queue& user);
// Whether all runs that use it have ended, and the wait for that.
bool is_idle(const memory& values);
void wait_until_idle(const memory& values);

// The logical elements. Row-major host memory is shared, not copied, so the result is only as lasting and
// as constant as the memory is.
host_tensor to_host_tensor(const memory& values);
// Host memory that shares the tensor's elements.
memory to_memory(const host_tensor& values);

}  // namespace clinfer
