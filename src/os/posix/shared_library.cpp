#include "os/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <string_view>

#include "clinfer/error.hpp"
#include "os/posix/calls.hpp"

namespace clinfer::os {

std::optional<shared_library> shared_library::held(void* loaded, const std::string& name) {
  if (loaded == nullptr) return std::nullopt;
  shared_library library(loaded, name);
  library.use_locale_ = dlsym(loaded, "uselocale");
  return library;
}

// Its own copy of libc has no character tables for the thread until the thread's locale is set.
void shared_library::adopt_thread() const {
  const auto use_locale = reinterpret_cast<void* (*)(void*)>(use_locale_);
  if (use_locale != nullptr) use_locale(use_locale(nullptr));
}

std::optional<shared_library> shared_library::load(const std::string& name) {
  return held(name.empty() ? nullptr : open_in_application(name.c_str()), name);
}

std::optional<shared_library> shared_library::of_application() {
  return held(open_in_application(nullptr), "");
}

std::optional<shared_library> shared_library::load_apart(const std::string& name) {
  return held(open_apart(name), name);
}

std::optional<shared_library> shared_library::load_beside(const std::string& name) const {
  return held(open_beside(loaded_, name), name);
}

std::optional<shared_library> shared_library::already_loaded(const std::string& name) {
  return held(dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD), name);
}

void shared_library::require_absent(const std::string& name) {
  const std::string_view reason = dlerror();
  if (!tells_of_absence(reason, name))
    throw device_error(fmt::format("{} is installed, but cannot be loaded: {}", name, reason));
}

void shared_library::unload() const {
  dlclose(loaded_);
}

void* shared_library::address_if_present(const std::string& name) const {
  return dlsym(loaded_, name.c_str());
}

}  // namespace clinfer::os
