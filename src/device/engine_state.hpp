// What stands behind the public `engine` handle.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

#include "backends/device.hpp"
#include "clinfer/engine.hpp"
#include "core/access.hpp"
#include "device/kernel_cache.hpp"

namespace clinfer::detail {

// Any thread may use it.
struct engine_state {
  engine_state(std::shared_ptr<backend::device> opened, const engine_configuration& configuration);

  // The same device and kernels, for the library's own small checks. Its memory is neither counted nor
  // limited.
  engine unmetered() const;

  backend::device& device() const;
  const device_caps& caps() const;

  // Uninitialised, and counted against the engine's limit until it is released.
  std::shared_ptr<backend::buffer> allocate(std::size_t bytes);
  std::shared_ptr<backend::buffer> upload(std::span<const std::byte> bytes);
  std::shared_ptr<backend::buffer> allocate_zeros(std::size_t bytes);
  void write(backend::buffer& destination, std::size_t offset, std::span<const std::byte> bytes);

  // Spins no longer than the configuration allows.
  void wait(backend::event& done) const;
  bool is_lost();

  kernel_cache& kernels() { return *kernels_; }
  const engine_configuration& configuration() const { return configuration_; }
  engine_statistics statistics() const;

 private:
  class memory_meter;

  std::shared_ptr<backend::device> device_;
  engine_configuration configuration_;
  std::shared_ptr<memory_meter> meter_;  // Shared with the buffers, which may outlive the engine.
  std::shared_ptr<kernel_cache> kernels_;
  std::mutex transfers_mutex_;
  std::unique_ptr<backend::queue> transfers_;
  std::shared_ptr<backend::buffer> probe_;  // Made at once, so that a full device does not seem lost.
  bool is_lost_ = false;
};

}  // namespace clinfer::detail
