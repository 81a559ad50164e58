// What stands behind the public `engine` handle.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/device.hpp"
#include "clinfer/engine.hpp"
#include "device/kernel_cache.hpp"

namespace clinfer::detail {

// Opens the public handles to the library's own code.
struct access {
  template <class Handle>
  static auto& state(Handle& handle) {
    return handle.state_;
  }
  template <class Handle, class State>
  static Handle make(State state) {
    return Handle(std::move(state));
  }
};

// Any thread may use it.
struct engine_state {
  engine_state(std::shared_ptr<backend::device> opened, const engine_configuration& configuration);

  backend::device& device() const;
  const device_caps& caps() const;

  // Uninitialised, and counted in the engine's statistics until it is released.
  std::shared_ptr<backend::buffer> allocate(std::size_t bytes);
  std::shared_ptr<backend::buffer> upload(std::span<const std::byte> bytes);
  std::shared_ptr<backend::buffer> allocate_zeros(std::size_t bytes);

  // One kernel for each source. Equal sources are built once; those in neither this process nor the disk
  // cache are compiled in parallel.
  std::vector<std::shared_ptr<const backend::kernel>> build(std::span<const kernel_source* const> sources);

  // Small facts about this device and driver, such as a self-check's verdict, kept beside the kernels.
  std::optional<std::string> recall(std::string_view key);
  void remember(std::string_view key, std::string_view value);

  engine_statistics statistics() const;

 private:
  class memory_meter;

  std::shared_ptr<backend::device> device_;
  std::shared_ptr<memory_meter> meter_;  // Shared with the buffers, which may outlive the engine.
  kernel_cache kernels_;
  std::mutex transfers_mutex_;
  std::unique_ptr<backend::queue> transfers_;
};

}  // namespace clinfer::detail
