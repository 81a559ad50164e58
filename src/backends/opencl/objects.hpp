// The objects that the files of this back end share.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/device.hpp"
#include "backends/mirrored_buffer.hpp"
#include "backends/opencl/api.hpp"
#include "core/errors.hpp"

namespace clinfer::backend::opencl {

class pocl_code;

// Where a buffer of a CPU device lies, or null until a run has found that out.
using host_address = std::atomic<std::byte*>;

// An open device. Every other object keeps it alive.
struct connection {
  cl_device_id device;
  device_caps caps;
  owned<cl_context> context;
  owned<cl_command_queue> mapping_queue;  // Runs no kernels, so that a mapping waits for none.
  std::string build_options;
  bool is_pocl;
  // Only where runs are as in pocl_runs.hpp. It works out of order.
  owned<cl_command_queue> helpers_queue;
  // After the queue, which unmaps its blocks.
  std::unique_ptr<mirror_pool> mirrors = std::make_unique<mirror_pool>();

  // Throws unless the driver's compiler has the disk and the memory that it needs.
  void require_room_to_build() const;

  // The handle of an object of the application's, which must be of this context.
  template <class Handle, class Native, class Function>
  Handle member(const Native& given, std::string_view type, Function describe, cl_uint context_key) const {
    auto* const handle = handle_in<Handle>(given, type);
    require(handle != nullptr, "{} is needed, but the handle is null", type);
    require(query<cl_context>(describe, handle, context_key) == context.get(),
            "{} of another context cannot be used; make the engine with adopt_context", type);
    return handle;
  }
};

class opencl_buffer final : public mirrored_buffer {
 public:
  opencl_buffer(std::shared_ptr<const connection> owner, std::size_t bytes);
  opencl_buffer(std::shared_ptr<const connection> owner, std::size_t bytes, native_buffer given);

  location where() const override { return {whole_, start_}; }
  bool is_writable() const override { return is_writable_; }
  native_buffer native() const override { return handle(); }

  // Throws unless `storage` was allocated through `owner` and holds all that was written to it.
  static const opencl_buffer& from(const buffer& storage, const connection& owner);
  cl_mem handle() const { return handle_.get(); }
  // The buffer of which it may be a part, as in `where`.
  cl_mem whole() const { return whole_; }
  const std::shared_ptr<host_address>& address_of_whole() const { return address_; }
  owned<cl_mem> part(std::size_t offset, std::size_t bytes) const;
  // Unlike its address or its handle, this is never given to a later buffer. It is not 0.
  std::uint64_t serial() const { return serial_; }

  // These two return when the copy is done.
  void read(cl_command_queue queue, std::size_t offset, std::span<std::byte> destination) const;
  void write(cl_command_queue queue, std::size_t offset, std::span<const std::byte> source) const;

 private:
  // Waits for the queue and gives the buffer's start, if the host is known to reach that.
  std::byte* start_on_host_after(cl_command_queue queue) const;
  mirror_pool::block borrow_mirror(std::size_t bytes) const override;
  void download(std::span<std::byte> destination, bool is_borrowed) const override;
  void upload(std::span<const std::byte> source, bool is_borrowed) const override;

  std::shared_ptr<const connection> owner_;
  std::uint64_t serial_;
  owned<cl_mem> handle_;
  // OpenCL has no parts of parts, so these say where a sub-buffer lies.
  cl_mem whole_ = nullptr;
  std::size_t start_ = 0;
  std::shared_ptr<host_address> address_ = std::make_shared<host_address>();
  bool is_writable_ = true;
};

class opencl_kernel final : public kernel {
 public:
  // `known_binary`, unless empty, stands in for what the driver would answer.
  opencl_kernel(std::shared_ptr<const connection> owner, owned<cl_program> program, std::string entry,
                std::string known_binary = {});

  std::string binary() const override;
  int max_group_size() const override { return max_group_size_; }

  // 0 unless its source names one.
  int required_group_size() const;
  // Arguments belong to a kernel object, so each recorded launch has its own.
  owned<cl_kernel> instantiate() const;
  // For PoCL's CPU device, which finishes building the kernel for it. It may be null.
  std::shared_ptr<const pocl_code> code_on_host() const;

 private:
  std::shared_ptr<const connection> owner_;
  owned<cl_program> program_;
  std::string entry_;
  std::string known_binary_;
  int max_group_size_ = 0;
  mutable std::mutex mutex_;
  mutable std::optional<std::shared_ptr<const pocl_code>> code_on_host_;
};

std::shared_ptr<const opencl_kernel> compile_kernel(std::shared_ptr<const connection> owner,
                                                    const kernel_source& source,
                                                    std::string_view more_options = {});
std::shared_ptr<const opencl_kernel> load_kernel(std::shared_ptr<const connection> owner,
                                                 const std::string& entry, std::string_view binary);

// For NVIDIA's PTX.
kernel_finisher start_assembling(const std::shared_ptr<const connection>& owner);

// In a context of its own, unless one is given.
std::shared_ptr<device> make_device(cl_device_id id, device_caps caps, cl_context given = nullptr);
std::unique_ptr<queue> make_queue(std::shared_ptr<const connection> owner, bool profiling);
std::unique_ptr<queue> adopt_queue(std::shared_ptr<const connection> owner, native_queue given,
                                   bool profiling);

}  // namespace clinfer::backend::opencl
