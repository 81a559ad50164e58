#include "ort/engines.hpp"

#include <unistd.h>

namespace clinfer::ort {

engine_pool::~engine_pool() {
  if (is_inherited()) abandon(engines_);
}

engine engine_pool::open(const provider_options& options) {
  require_own();
  const std::scoped_lock lock(mutex_);
  opener_ = getpid();
  const std::pair key{options.device, options.cache};
  if (const auto found = engines_->find(key); found != engines_->end() && !found->second.is_lost())
    return found->second;
  const bool use_cache = options.cache != "off";
  engine opened(options.device, {.use_cache = use_cache,
                                 .cache_directory = use_cache ? options.cache : "",
                                 .takes_fastest_back_end = true});
  engines_->insert_or_assign(key, opened);
  return opened;
}

bool engine_pool::is_inherited() const {
  return opener_ != 0 && opener_ != getpid();
}

void engine_pool::require_own() const {
  if (is_inherited()) throw device_error("this process was forked from one that had opened a device");
}

}  // namespace clinfer::ort
