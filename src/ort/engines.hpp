// The devices that the sessions of a process share.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "clinfer/engine.hpp"
#include "ort/options.hpp"

namespace clinfer::ort {

// Any thread may use it. A device stays open until the plugin is unregistered, as opening one is slow.
class engine_pool {
 public:
  ~engine_pool();

  engine open(const provider_options& options);
  // A driver's threads do not survive a fork, so in the child its calls would hang, even those that release.
  bool is_inherited() const;
  // Throws `device_error` if it is.
  void require_own() const;

 private:
  using engine_map = std::map<std::pair<std::string, std::string>, engine>;  // By device and cache.

  std::mutex mutex_;
  std::atomic<pid_t> opener_ = 0;
  std::unique_ptr<engine_map> engines_ = std::make_unique<engine_map>();
};

// Lets go of an object without ending it.
template <class Object>
void abandon(std::unique_ptr<Object>& object) {
  [[maybe_unused]] const Object* const kept = object.release();
}

}  // namespace clinfer::ort
