#include "os/shared_library.hpp"

#include <fmt/core.h>

#include "clinfer/error.hpp"
#include "os/windows/calls.hpp"

namespace clinfer::os {
namespace {

// A bare name is looked for beside the program and in the system's folder. The working directory and the PATH
// are left out, as others may be able to write there.
HMODULE open_library(const std::filesystem::path& file) {
  const DWORD beside_itself = file.is_absolute() ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0;
  return LoadLibraryExW(std::filesystem::path(file).make_preferred().c_str(), nullptr,
                        LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | beside_itself);
}

}  // namespace

std::optional<shared_library> shared_library::held(void* loaded, const std::string& name) {
  if (loaded == nullptr) return std::nullopt;
  return shared_library(loaded, name);
}

// Each library is bound to those that it was linked with, so none is loaded apart.
void shared_library::adopt_thread() const {}

std::optional<shared_library> shared_library::load(const std::string& name) {
  return held(name.empty() ? nullptr : open_library(widened(name)), name);
}

std::optional<shared_library> shared_library::of_application() {
  return held(GetModuleHandleW(nullptr), "");
}

std::optional<shared_library> shared_library::load_apart(const std::string& name) {
  return load(name);
}

std::optional<shared_library> shared_library::load_beside(const std::string& name) const {
  return load(name);
}

std::optional<shared_library> shared_library::already_loaded(const std::string& name) {
  HMODULE module = nullptr;
  GetModuleHandleExW(0, widened(name).c_str(), &module);
  return held(module, name);
}

// The error is the same whether the file is missing or one that it needs, so the file is asked for as data.
void shared_library::require_absent(const std::string& name) {
  const std::error_code cause = last_error();
  HMODULE data = LoadLibraryExW(widened(name).c_str(), nullptr,
                                LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_AS_DATAFILE);
  if (data == nullptr) return;
  FreeLibrary(data);
  throw device_error(fmt::format("{} is installed, but cannot be loaded: {}", name, cause.message()));
}

void shared_library::unload() const {
  FreeLibrary(static_cast<HMODULE>(loaded_));
}

void* shared_library::address_if_present(const std::string& name) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(loaded_), name.c_str()));
}

}  // namespace clinfer::os
