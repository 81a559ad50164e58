// Tensors that stay on the device between runs.
//
// ONNX Runtime knows a tensor by its address, but OpenCL's buffers have none, and the size of a result is
// known only once it is computed. So the allocator hands out addresses that lead nowhere, and each stands for
// the `memory` that was last written there. A result thus becomes a tensor without a copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>

#include "clinfer/memory.hpp"
#include "ort/api.hpp"

namespace clinfer::ort {

// It tells this provider's memory from that of others. No maker of PCI devices has it.
inline constexpr std::uint32_t vendor_id = 0x1C11F;

// Any thread may use it.
class device_tensors : public OrtAllocator {
 public:
  device_tensors();

  const OrtMemoryInfo* memory_info() const { return info_; }
  // The caller owns it, and it must not outlive this object.
  OrtDataTransferImpl* make_transfer();

  // Its first bytes are those of the tensor.
  memory read(std::span<const std::byte> place);
  // What was copied from the host moves to the device once a second run reads it.
  memory read_for_run(std::span<const std::byte> place, const layout& description, const engine& device);
  void write(std::span<const std::byte> place, const memory& values);
  void write_copy(std::span<const std::byte> place, std::span<const std::byte> source);

 private:
  struct entry {
    memory values;
    std::size_t runs = 0;
  };
  // ONNX Runtime may lay several tensors into one allocation.
  struct allocation {
    std::size_t bytes;
    std::map<std::uintptr_t, entry> tensors{};
  };

  void* allocate(std::size_t bytes);
  void release(void* address);
  allocation& allocation_of(std::span<const std::byte> place);
  entry& entry_at(std::span<const std::byte> place);

  Ort::MemoryInfo info_;
  std::mutex mutex_;
  std::uintptr_t next_address_ = std::uintptr_t{1} << 62U;  // No process can map it.
  std::map<std::uintptr_t, allocation> allocations_;
};

// Copies as many bytes as `destination` has.
void copy_out(const memory& values, std::span<const std::byte> destination);

}  // namespace clinfer::ort
