// Built kernels and remembered facts: in this process first, then on disk.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/device.hpp"

namespace clinfer {

class disk_cache;

// Any thread may use it.
class kernel_cache {
 public:
  // The kernels that stay built whether or not a program still holds them.
  static constexpr std::size_t recent_kernels = 512;

  // `disk` may be null.
  kernel_cache(std::shared_ptr<backend::device> device, std::shared_ptr<disk_cache> disk);

  std::vector<std::shared_ptr<const backend::kernel>> build(std::span<const kernel_source* const> sources);
  std::optional<std::string> recall(std::string_view key);
  void remember(std::string_view key, std::string_view value);

  std::size_t compiled_count() const { return compiled_; }
  std::size_t loaded_count() const { return loaded_; }

 private:
  struct entry;

  std::shared_ptr<entry> entry_for(const std::string& key);
  void complete(entry& wanted, const kernel_source& source);
  std::shared_ptr<const backend::kernel> load(const std::string& key, const kernel_source& source);
  std::shared_ptr<const backend::kernel> compile(const std::string& key, const kernel_source& source);

  std::shared_ptr<backend::device> device_;
  std::shared_ptr<disk_cache> disk_;
  std::string identity_;  // Of the library and the device; part of every key.
  std::atomic<std::size_t> compiled_ = 0;
  std::atomic<std::size_t> loaded_ = 0;

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<entry>> entries_;
  std::uint64_t uses_ = 0;
  std::map<std::string, std::string> facts_;
};

}  // namespace clinfer
