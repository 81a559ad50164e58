#include "clinfer/engine.hpp"

#include <algorithm>
#include <cstdlib>
#include <system_error>

#include "device/disk_cache.hpp"
#include "device/engine_state.hpp"

namespace clinfer {
namespace {

namespace fs = std::filesystem;

// Empty if it is not set.
std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path default_cache_folder() {
  if (const fs::path chosen = environment("CLINFER_CACHE"); !chosen.empty()) return chosen;
  if (const fs::path caches = environment("XDG_CACHE_HOME"); caches.is_absolute()) return caches / "clinfer";
  if (const fs::path home = environment("HOME"); !home.empty()) return home / ".cache" / "clinfer";
  return {};
}

std::shared_ptr<disk_cache> open_disk_cache(const engine_configuration& configuration) {
  if (!configuration.use_cache) return nullptr;
  // Absolute, since the application may change its working directory.
  std::error_code no_folder;
  const fs::path folder = fs::absolute(
      configuration.cache_directory.empty() ? default_cache_folder() : configuration.cache_directory,
      no_folder);
  return folder.empty() ? nullptr : std::make_shared<disk_cache>(folder);
}

}  // namespace

namespace detail {

class engine_state::memory_meter {
 public:
  void add(std::uint64_t bytes) {
    const std::scoped_lock lock(mutex_);
    totals_.device_bytes += bytes;
    totals_.peak_device_bytes = std::max(totals_.peak_device_bytes, totals_.device_bytes);
  }

  void remove(std::uint64_t bytes) {
    const std::scoped_lock lock(mutex_);
    totals_.device_bytes -= bytes;
  }

  engine_statistics totals() const {
    const std::scoped_lock lock(mutex_);
    return totals_;
  }

 private:
  mutable std::mutex mutex_;
  engine_statistics totals_;
};

engine_state::engine_state(std::shared_ptr<backend::device> opened, const engine_configuration& configuration)
    : device_(std::move(opened)),
      configuration_(configuration),
      meter_(std::make_shared<memory_meter>()),
      kernels_(device_, open_disk_cache(configuration)),
      transfers_(device_->make_queue(false)) {}

backend::device& engine_state::device() const {
  return *device_;
}

const device_caps& engine_state::caps() const {
  return device_->caps();
}

std::shared_ptr<backend::buffer> engine_state::allocate(std::size_t bytes) {
  std::shared_ptr<backend::buffer> storage = device_->allocate(bytes);
  backend::buffer* const address = storage.get();
  meter_->add(bytes);
  return {address, [held = std::move(storage), meter = meter_, bytes](backend::buffer*) mutable {
            held.reset();
            meter->remove(bytes);
          }};
}

std::shared_ptr<backend::buffer> engine_state::upload(std::span<const std::byte> bytes) {
  auto storage = allocate(bytes.size());
  const std::scoped_lock lock(transfers_mutex_);
  transfers_->write(*storage, 0, bytes);
  return storage;
}

std::shared_ptr<backend::buffer> engine_state::allocate_zeros(std::size_t bytes) {
  auto storage = allocate(bytes);
  const std::scoped_lock lock(transfers_mutex_);
  transfers_->fill(*storage, std::byte{0});
  transfers_->finish();
  return storage;
}

engine_statistics engine_state::statistics() const {
  engine_statistics result = meter_->totals();
  result.kernels_built = kernels_.compiled_count();
  result.kernels_cached = kernels_.loaded_count();
  return result;
}

}  // namespace detail

device_list list_devices() {
  backend::discovery found = backend::discover_devices();
  device_list result{.devices = {}, .unavailable = std::move(found.unavailable)};
  for (device_caps& device : found.devices) result.devices.push_back(std::move(device.info));
  return result;
}

engine::engine(std::string_view device, const engine_configuration& configuration)
    : state_(std::make_shared<detail::engine_state>(
          backend::open_device(device.empty() ? environment("CLINFER_DEVICE") : device), configuration)) {}

const device_info& engine::get_info() const {
  return state_->caps().info;
}

engine_statistics engine::get_statistics() const {
  return state_->statistics();
}

}  // namespace clinfer
