// A recorded launch of a kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backends/opencl/objects.hpp"

namespace clinfer::backend::opencl {

// What a slot stands for in one run.
struct bound_slot {
  const opencl_buffer* storage = nullptr;
  std::int64_t byte_offset = 0;
};

// Throws if the slot has no buffer.
const bound_slot& slot_in(std::span<const bound_slot> slots, std::size_t number);

// It remembers what its kernel object holds, and sets only what differs. OpenCL copies the arguments as it
// enqueues a launch, so runs that have started keep theirs.
class kernel_step {
 public:
  kernel_step(const kernel_launch& work, const opencl_kernel& code);

  // OpenCL 1.2 would refuse such a launch, so it is neither bound nor enqueued.
  bool is_empty() const { return is_empty_; }
  void update(const kernel_launch& work);
  void bind(std::span<const bound_slot> slots);
  // Null unless `needs_event`.
  owned<cl_event> enqueue(cl_command_queue queue, bool needs_event) const;

 private:
  struct parameter {
    kernel_argument argument;
    cl_uint index;
    // The range that the kernel object holds. A serial of 0 stands for none.
    std::uint64_t serial = 0;
    std::int64_t byte_offset = 0;
    std::int64_t bytes = 0;
    owned<cl_mem> part{};  // OpenCL has pointers only to buffers, so a plain pointer's range becomes one.
  };

  void set_range(const kernel_launch& work);
  void bind(parameter& target, const buffer_reference& place, const bound_slot& slot);
  void bind(parameter& target, const plain_pointer& range, const bound_slot& slot);

  owned<cl_kernel> object_;
  std::string entry_;
  std::vector<parameter> parameters_;
  std::vector<std::size_t> global_size_;
  std::vector<std::size_t> local_size_;  // Empty if the driver chooses.
  bool is_empty_ = false;
};

}  // namespace clinfer::backend::opencl
