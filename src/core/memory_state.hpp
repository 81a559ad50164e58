// What stands behind the public `memory` handle, as far as the host is concerned.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "clinfer/memory.hpp"
#include "core/access.hpp"
#include "core/host_tensor.hpp"

namespace clinfer {
namespace detail {

// Elements that lie on a device.
class remote_storage {
 public:
  remote_storage() = default;
  remote_storage(const remote_storage&) = delete;
  remote_storage& operator=(const remote_storage&) = delete;
  virtual ~remote_storage() = default;

  // Waits for the runs that use them. The storage may be larger than the `bytes` that are wanted.
  virtual std::shared_ptr<void> map(std::size_t bytes, bool writable) = 0;
  virtual bool belongs_to(const engine& device) const = 0;
  virtual bool overlaps(const remote_storage& other) const = 0;
};

struct memory_state {
  explicit memory_state(const layout& described) : description(described) {}

  layout description;
  std::unique_ptr<remote_storage> remote;    // Null on the host.
  std::optional<host_tensor> host_elements;  // The whole buffer, in any shape.
  bool is_writable = true;
  std::atomic<int> pointers = 0;
};

}  // namespace detail

bool starts_as_zeros(const layout& description);
// The whole buffer of a new memory, as one row.
host_tensor initial_contents(const layout& description);

// Whether a `pointer` to it is alive, or any other copy of the handle.
bool is_mapped(const memory& values);
bool is_shared(const memory& values);

// The logical elements. Row-major host memory is shared, not copied, so the result is only as lasting and
// as constant as the memory is.
host_tensor to_host_tensor(const memory& values);
// Host memory that shares the tensor's elements.
memory to_memory(const host_tensor& values);

}  // namespace clinfer
