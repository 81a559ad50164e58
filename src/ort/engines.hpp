// The devices that the sessions of a process share.
#pragma once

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

 private:
  using engine_map = std::map<std::pair<std::string, std::string>, engine>;  // By device and cache.

  std::mutex mutex_;
  std::unique_ptr<engine_map> engines_ = std::make_unique<engine_map>();
};

}  // namespace clinfer::ort
