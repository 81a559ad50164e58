#include "backends/shared_library.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "core/errors.hpp"

namespace clinfer::backend {
namespace {

// The variables as they first are. Like the libraries that read them, they are never freed.
char** lasting_environment() {
  static auto& variables = *[] {
    auto* const copy = new std::vector<char*>;
    for (char** each = environ; each != nullptr && *each != nullptr; ++each) copy->push_back(strdup(*each));
    copy->push_back(nullptr);
    return copy;
  }();
  return variables.data();
}

std::filesystem::path find_library_folder() noexcept {
  Dl_info found{};
  if (dladdr(reinterpret_cast<void*>(&library_folder), &found) == 0) return {};
  const std::filesystem::path file = found.dli_fname;
  std::error_code ignored;
  return file.has_parent_path() ? canonical(file, ignored).parent_path() : std::filesystem::path();
}

// As the library is loaded, since the loader's name for it may be relative to the working directory.
const std::filesystem::path own_folder = find_library_folder();

}  // namespace

const std::filesystem::path& library_folder() {
  return own_folder;
}

shared_library::shared_library(void* handle, std::string name)
    : handle_(handle),
      name_(std::move(name)),
      use_locale_(reinterpret_cast<decltype(use_locale_)>(dlsym(handle, "uselocale"))) {}

// Its own copy of libc has no character tables for the thread until the thread's locale is set.
void shared_library::adopt_thread() const {
  if (use_locale_ != nullptr) use_locale_(use_locale_(nullptr));
}

std::optional<shared_library> shared_library::load_among(long space, const std::string& name) {
  void* const handle = dlmopen(space, name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) return std::nullopt;
  return shared_library(handle, name);
}

std::optional<shared_library> shared_library::load(const std::string& name) {
  return load_among(LM_ID_BASE, name);
}

std::optional<shared_library> shared_library::load_apart(const std::string& name) {
  std::optional<shared_library> library = load_among(LM_ID_NEWLM, name);
  // Its own copy of libc points to our list of variables, which the application's next setenv may free.
  if (library) *static_cast<char***>(library->address_of("environ")) = lasting_environment();
  return library;
}

std::optional<shared_library> shared_library::already_loaded(const std::string& name) {
  void* const handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return std::nullopt;
  return shared_library(handle, name);
}

// The loader's message begins with the file at fault, and with the bare name only if it found none.
void shared_library::require_absent(const std::string& name) {
  const std::string_view reason = dlerror();
  require<device_error>(reason.starts_with(name + ": "), "{} is installed, but cannot be loaded: {}", name,
                        reason);
}

std::optional<shared_library> shared_library::load_beside(const std::string& name) const {
  Lmid_t space = LM_ID_BASE;
  dlinfo(handle_, RTLD_DI_LMID, &space);
  return load_among(space, name);
}

void* shared_library::address_if_present(const std::string& name) const {
  return dlsym(handle_, name.c_str());
}

void* shared_library::address_of(const std::string& name) const {
  void* const address = dlsym(handle_, name.c_str());
  require<device_error>(address != nullptr, "{} is too old, as it lacks {}", name_, name);
  return address;
}

}  // namespace clinfer::backend
