// A library that is loaded at run time. It is never unloaded, since drivers do not survive that.
#pragma once

#include <clocale>
#include <filesystem>
#include <optional>
#include <string>

namespace clinfer::backend {

// The folder that clinfer itself was loaded from. Empty if that is not known.
const std::filesystem::path& library_folder();

class shared_library {
 public:
  static std::optional<shared_library> load(const std::string& name);
  // With copies of its own of every library that it needs.
  static std::optional<shared_library> load_apart(const std::string& name);
  // Among the same copies as this one.
  std::optional<shared_library> load_beside(const std::string& name) const;
  static std::optional<shared_library> already_loaded(const std::string& name);
  // Straight after a load has failed, throws `device_error` if it was not for want of the file.
  static void require_absent(const std::string& name);

  // A library that was loaded apart crashes on other threads than that which loaded it, until they call this.
  void adopt_thread() const;

  // Throws `device_error` if there is no such function.
  template <class Function>
  void find(Function*& function, const std::string& name) const {
    function = reinterpret_cast<Function*>(address_of(name));
  }

  // Null if there is no such function.
  template <class Function>
  void find_if_present(Function*& function, const std::string& name) const {
    function = reinterpret_cast<Function*>(address_if_present(name));
  }

 private:
  shared_library(void* handle, std::string name);
  static std::optional<shared_library> load_among(long space, const std::string& name);
  void* address_if_present(const std::string& name) const;
  void* address_of(const std::string& name) const;

  void* handle_;
  std::string name_;
  locale_t (*use_locale_)(locale_t);
};

}  // namespace clinfer::backend
