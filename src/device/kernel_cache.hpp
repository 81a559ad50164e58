// Built kernels and remembered facts: in this process first, then on disk.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "backends/device.hpp"
#include "clinfer/program.hpp"

namespace clinfer {

class builder_pool;
class disk_cache;

struct build_settings {
  const kernel_binaries* prebuilt = nullptr;
  // Not so for the tuner's candidates, most of which are never needed again.
  bool keeps_on_disk = true;
  std::function<bool(const build_progress&)> on_progress{};
  // If set, a kernel that the driver refuses is null, and this gains its key and the driver's words.
  std::map<std::string, std::string>* refusals = nullptr;
  // Gives the text to compile, if the source is only its key.
  kernel_source (*complete)(const kernel_source&) = nullptr;
  // It leaves half of the cores to the application.
  bool is_in_background = false;
  // Not so for the user's kernels, which may rely on all that the driver's own route offers.
  bool uses_builders = true;
};

// Any thread may use it.
class kernel_cache {
 public:
  // The kernels that stay built whether or not a program still holds them.
  static constexpr std::size_t recent_kernels = 512;

  // The last two may be null.
  kernel_cache(std::shared_ptr<backend::device> device, std::shared_ptr<disk_cache> disk,
               std::shared_ptr<builder_pool> builders = nullptr);

  // The library, the device and its driver: all that a binary depends on besides its source.
  const std::string& identity() const { return identity_; }
  std::string key_of(const kernel_source& source) const;

  // One kernel for each source. Equal sources are built once; those that are not in this process, among the
  // prebuilt ones or on disk are compiled in parallel.
  std::vector<std::shared_ptr<const backend::kernel>> build(std::span<const kernel_source* const> sources,
                                                            const build_settings& settings = {});

  // Whether `build` would have to compile it.
  bool lacks(const std::string& key, const kernel_binaries& prebuilt);
  // Whether a build ends at once when it is cancelled.
  bool has_builders() const;

  // Keeps a kernel on disk that was built without that.
  void store(const std::string& key, const backend::kernel& code);

  // Small facts about this device and driver, such as a self-check's verdict.
  std::optional<std::string> recall(std::string_view key);
  void remember(std::string_view key, std::string_view value);

  std::size_t compiled_count() const { return compiled_; }
  std::size_t loaded_count() const { return loaded_; }

 private:
  struct entry;
  class compilation;

  std::shared_ptr<entry> entry_for(const std::string& key);
  void complete(entry& wanted, const kernel_source& source, const build_settings& settings,
                compilation& compiler, const std::stop_token& stop);
  std::shared_ptr<const backend::kernel> load(const kernel_source& source, std::string_view binary);

  std::shared_ptr<backend::device> device_;
  std::shared_ptr<disk_cache> disk_;
  std::shared_ptr<builder_pool> builders_;
  std::string identity_;
  std::atomic<std::size_t> compiled_ = 0;
  std::atomic<std::size_t> loaded_ = 0;

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<entry>> entries_;
  std::uint64_t uses_ = 0;
  std::map<std::string, std::string> facts_;
};

}  // namespace clinfer
