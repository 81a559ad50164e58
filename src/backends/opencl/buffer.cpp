#include <algorithm>

#include "backends/opencl/objects.hpp"
#include "backends/opencl/pocl.hpp"
#include "core/errors.hpp"

namespace clinfer::backend::opencl {
namespace {

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

// Drivers pin the mapping of such a buffer, and copy to and from it directly. Null if this one has no room.
mirror_pool::block allocate_pinned(const connection& owner, std::size_t bytes) {
  cl_int status = CL_SUCCESS;
  owned<cl_mem> pinned(clCreateBuffer(owner.context.get(), CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes,
                                      nullptr, &status));
  if (status != CL_SUCCESS) return nullptr;
  auto* const queue = owner.mapping_queue.get();
  void* const address = clEnqueueMapBuffer(queue, pinned.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes,
                                           0, nullptr, nullptr, &status);
  if (status != CL_SUCCESS) return nullptr;
  return {static_cast<std::byte*>(address), [queue, held = std::move(pinned)](std::byte* mapped) {
            clEnqueueUnmapMemObject(queue, held.get(), mapped, 0, nullptr, nullptr);
          }};
}

}  // namespace

opencl_buffer::opencl_buffer(std::shared_ptr<const connection> owner, std::size_t bytes)
    : mirrored_buffer(bytes), owner_(std::move(owner)), serial_(next_serial()) {
  const device_info& info = owner_->caps.info;
  // A driver that allocates on first use could accept any size here.
  cl_int status = CL_INVALID_BUFFER_SIZE;
  if (bytes <= info.global_memory_bytes) {
    const std::size_t never_empty = std::max<std::size_t>(bytes, 1);
    // Otherwise PoCL allocates on first use, and aborts if it cannot.
    const cl_mem_flags flags =
        CL_MEM_READ_WRITE | (owner_->is_pocl && owner_->caps.is_cpu() ? CL_MEM_ALLOC_HOST_PTR : 0);
    handle_.reset(clCreateBuffer(owner_->context.get(), flags, never_empty, nullptr, &status));
  }
  if (status != CL_SUCCESS) {
    fail_to(fmt::format("allocate {} bytes on {}, which has {} and allows {} in one buffer", bytes, info.id,
                        info.global_memory_bytes, info.max_allocation_bytes),
            status);
  }
  // PoCL finishes building a kernel as that first runs, when all buffers exist.
  if (owner_->is_pocl) require_pocl_memory(fmt::format("allocate {} bytes on {}", bytes, info.id));
  whole_ = handle();
}

opencl_buffer::opencl_buffer(std::shared_ptr<const connection> owner, std::size_t bytes, native_buffer given)
    : mirrored_buffer(bytes),
      owner_(std::move(owner)),
      serial_(next_serial()),
      handle_(retained(clRetainMemObject,
                       owner_->member<cl_mem>(given, "a cl_mem", clGetMemObjectInfo, CL_MEM_CONTEXT))),
      start_(query<std::size_t>(clGetMemObjectInfo, handle(), CL_MEM_OFFSET)) {
  require(query<cl_mem_object_type>(clGetMemObjectInfo, handle(), CL_MEM_TYPE) == CL_MEM_OBJECT_BUFFER,
          "the cl_mem is an image, and not a buffer");
  const auto room = query<std::size_t>(clGetMemObjectInfo, handle(), CL_MEM_SIZE);
  require(bytes <= room, "the layout takes {} bytes, but the cl_mem has {}", bytes, room);
  // Such a device works on the host's storage where it lies, and kernels count on aligned vectors.
  const auto host =
      reinterpret_cast<std::uintptr_t>(query<void*>(clGetMemObjectInfo, handle(), CL_MEM_HOST_PTR));
  const auto alignment = static_cast<std::size_t>(owner_->caps.pointer_alignment);
  require(!owner_->caps.shares_host_memory || host % alignment == 0,
          "the cl_mem uses host memory that is not aligned to {} bytes", alignment);

  auto* const whole = query<cl_mem>(clGetMemObjectInfo, handle(), CL_MEM_ASSOCIATED_MEMOBJECT);
  whole_ = whole != nullptr ? whole : handle();

  const auto flags = query<cl_mem_flags>(clGetMemObjectInfo, handle(), CL_MEM_FLAGS);
  require((flags & CL_MEM_WRITE_ONLY) == 0,
          "the cl_mem is CL_MEM_WRITE_ONLY, but kernels read even their outputs");
  is_writable_ = (flags & CL_MEM_READ_ONLY) == 0;
}

owned<cl_mem> opencl_buffer::part(std::size_t offset, std::size_t bytes) const {
  const cl_buffer_region region{start_ + offset, bytes};
  return create("point into a buffer", clCreateSubBuffer, whole_, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
}

const opencl_buffer& opencl_buffer::from(const buffer& storage, const connection& owner) {
  const auto* result = dynamic_cast<const opencl_buffer*>(&storage);
  require<internal_error>(result != nullptr && result->owner_.get() == &owner,
                          "a buffer belongs to another device");
  result->require_intact();
  return *result;
}

// A command for the copy would have to wake one of PoCL's threads, and then the caller.
std::byte* opencl_buffer::start_on_host_after(cl_command_queue queue) const {
  std::byte* const whole = *address_;
  if (whole == nullptr) return nullptr;
  check(clFinish(queue), "finish a queue's work");
  return whole + start_;
}

void opencl_buffer::read(cl_command_queue queue, std::size_t offset, std::span<std::byte> destination) const {
  require_range(offset, destination.size());
  if (destination.empty()) return;
  if (const std::byte* start = start_on_host_after(queue)) {
    std::copy_n(start + offset, destination.size(), destination.begin());
    return;
  }
  check(clEnqueueReadBuffer(queue, handle(), CL_TRUE, offset, destination.size(), destination.data(), 0,
                            nullptr, nullptr),
        "copy from the device");
}

void opencl_buffer::write(cl_command_queue queue, std::size_t offset,
                          std::span<const std::byte> source) const {
  require_range(offset, source.size());
  if (source.empty()) return;
  if (std::byte* start = start_on_host_after(queue)) {
    std::ranges::copy(source, start + offset);
    return;
  }
  cl_event done = nullptr;
  check(
      clEnqueueWriteBuffer(queue, handle(), CL_TRUE, offset, source.size(), source.data(), 0, nullptr, &done),
      "copy to the device");
  const owned<cl_event> held(done);
  // A blocking write promises only that the source may be reused; other queues need the write to have ended.
  check(clWaitForEvents(1, &done), "copy to the device");
}

mirror_pool::block opencl_buffer::borrow_mirror(std::size_t bytes) const {
  return owner_->mirrors->borrow(bytes, [&](std::size_t size) {
    return owner_->caps.shares_host_memory ? allocate_on_host(size) : allocate_pinned(*owner_, size);
  });
}

void opencl_buffer::download(std::span<std::byte> destination, bool /*is_borrowed*/) const {
  read(owner_->mapping_queue.get(), 0, destination);
}

void opencl_buffer::upload(std::span<const std::byte> source, bool /*is_borrowed*/) const {
  write(owner_->mapping_queue.get(), 0, source);
}

}  // namespace clinfer::backend::opencl
