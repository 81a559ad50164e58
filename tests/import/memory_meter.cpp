// The linker sends `operator new` and `calloc` here. Replacing them instead would displace a sanitizer's own.
#include "import/memory_meter.hpp"

#include <new>

namespace clinfer::test {
namespace {

thread_local memory_meter* active = nullptr;

}  // namespace

memory_meter::memory_meter(std::size_t most_bytes, std::size_t most_bytes_a_tensor)
    : most_bytes_(most_bytes), most_bytes_a_tensor_(most_bytes_a_tensor) {
  active = this;
}

memory_meter::~memory_meter() {
  active = nullptr;
}

void memory_meter::add(std::size_t bytes, bool is_tensor) {
  if (bytes > most_bytes_ - bytes_ || (is_tensor && bytes > most_bytes_a_tensor_)) throw std::bad_alloc();
  bytes_ += bytes;
}

void* real_new(std::size_t bytes) __asm__("__real__Znwm");
void* metered_new(std::size_t bytes) __asm__("__wrap__Znwm");
void* real_calloc(std::size_t count, std::size_t size) __asm__("__real_calloc");
void* metered_calloc(std::size_t count, std::size_t size) __asm__("__wrap_calloc");

void* metered_new(std::size_t bytes) {
  if (active != nullptr) active->add(bytes, false);
  return real_new(bytes);
}

// Host tensors come from here. No exception may leave it, and they throw `std::bad_alloc` for null.
void* metered_calloc(std::size_t count, std::size_t size) try {
  if (active != nullptr) active->add(count * size, true);
  return real_calloc(count, size);
} catch (const std::bad_alloc&) {
  return nullptr;
}

}  // namespace clinfer::test
