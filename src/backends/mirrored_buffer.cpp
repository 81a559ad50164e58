#include "backends/mirrored_buffer.hpp"

#include <new>

#include "core/errors.hpp"
#include "core/host_memory.hpp"

namespace clinfer::backend {

std::shared_ptr<void> mirrored_buffer::map(std::size_t bytes, bool writable) try {
  require_intact();
  require_range(0, bytes);
  {
    const std::scoped_lock lock(mutex_);
    if (mappings_ == 0) {
      std::vector<std::byte> contents(bytes);
      download(contents);
      host_copy_ = std::move(contents);
    }
    require<internal_error>(bytes == host_copy_.size(), "{} bytes of a buffer are wanted while {} are mapped",
                            bytes, host_copy_.size());
    ++mappings_;
    if (writable) ++writable_mappings_;
  }
  return {host_copy_.data(), [self = shared_from_this(), writable](void*) { self->unmap(writable); }};
} catch (const std::bad_alloc&) {
  fail_for_host_memory(fmt::format("map a buffer of {} bytes", bytes));
}

void mirrored_buffer::unmap(bool writable) {
  const std::scoped_lock lock(mutex_);
  try {
    if (writable && --writable_mappings_ == 0) upload(host_copy_);
  } catch (const device_error&) {
    failure_ = std::current_exception();
    has_failed_ = true;
  }
  if (--mappings_ == 0) host_copy_ = std::vector<std::byte>();
}

void mirrored_buffer::require_range(std::size_t offset, std::size_t bytes) const {
  require<internal_error>(offset <= size_ && bytes <= size_ - offset, "{} bytes at {} leave a buffer of {}",
                          bytes, offset, size_);
}

void mirrored_buffer::require_intact() const {
  if (!has_failed_) return;
  const std::scoped_lock lock(mutex_);
  std::rethrow_exception(failure_);
}

}  // namespace clinfer::backend
