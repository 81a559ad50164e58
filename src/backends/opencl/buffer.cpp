#include <algorithm>

#include "backends/opencl/objects.hpp"
#include "core/errors.hpp"

namespace clinfer::backend::opencl {
namespace {

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

// A blocking write promises only that the source may be reused; other queues need the write to have ended.
cl_int write_and_wait(cl_command_queue queue, cl_mem destination, std::size_t offset,
                      std::span<const std::byte> source) {
  if (source.empty()) return CL_SUCCESS;
  cl_event done = nullptr;
  const cl_int status = clEnqueueWriteBuffer(queue, destination, CL_TRUE, offset, source.size(),
                                             source.data(), 0, nullptr, &done);
  const owned<cl_event> held(done);
  return status == CL_SUCCESS ? clWaitForEvents(1, &done) : status;
}

}  // namespace

opencl_buffer::opencl_buffer(std::shared_ptr<const connection> owner, std::size_t bytes)
    : owner_(std::move(owner)), size_(bytes), serial_(next_serial()) {
  const device_info& info = owner_->caps.info;
  // A driver that allocates on first use could accept any size here.
  cl_int status = CL_INVALID_BUFFER_SIZE;
  if (bytes <= info.global_memory_bytes) {
    const std::size_t never_empty = std::max<std::size_t>(bytes, 1);
    handle_.reset(clCreateBuffer(owner_->context.get(), CL_MEM_READ_WRITE, never_empty, nullptr, &status));
  }
  if (status != CL_SUCCESS) {
    fail_to(fmt::format("allocate {} bytes on {}, which has {} and allows {} in one buffer", bytes, info.id,
                        info.global_memory_bytes, info.max_allocation_bytes),
            status);
  }
}

const opencl_buffer& opencl_buffer::from(const buffer& storage, const connection& owner) {
  const auto* result = dynamic_cast<const opencl_buffer*>(&storage);
  require<internal_error>(result != nullptr && result->owner_.get() == &owner,
                          "a buffer belongs to another device");
  result->require_intact();
  return *result;
}

void opencl_buffer::read(cl_command_queue queue, std::size_t offset, std::span<std::byte> destination) const {
  require_range(offset, destination.size());
  if (destination.empty()) return;
  check(clEnqueueReadBuffer(queue, handle(), CL_TRUE, offset, destination.size(), destination.data(), 0,
                            nullptr, nullptr),
        "copy from the device");
}

void opencl_buffer::write(cl_command_queue queue, std::size_t offset,
                          std::span<const std::byte> source) const {
  require_range(offset, source.size());
  check(write_and_wait(queue, handle(), offset, source), "copy to the device");
}

std::shared_ptr<void> opencl_buffer::map(bool writable) {
  {
    const std::scoped_lock lock(mapping_mutex_);
    require_intact();
    if (mappings_ == 0) {
      std::vector<std::byte> contents(size_);
      read(owner_->mapping_queue.get(), 0, contents);
      host_copy_ = std::move(contents);
    }
    ++mappings_;
    if (writable) ++writable_mappings_;
  }
  return {host_copy_.data(), [self = shared_from_this(), writable](void*) { self->unmap(writable); }};
}

void opencl_buffer::unmap(bool writable) {
  const std::scoped_lock lock(mapping_mutex_);
  if (writable && --writable_mappings_ == 0) {
    write_back_status_ = write_and_wait(owner_->mapping_queue.get(), handle(), 0, host_copy_);
  }
  if (--mappings_ == 0) host_copy_ = std::vector<std::byte>();
}

void opencl_buffer::require_range(std::size_t offset, std::size_t bytes) const {
  require<internal_error>(offset <= size_ && bytes <= size_ - offset, "{} bytes at {} leave a buffer of {}",
                          bytes, offset, size_);
}

void opencl_buffer::require_intact() const {
  check(write_back_status_, "copy a mapped buffer back to the device");
}

}  // namespace clinfer::backend::opencl
