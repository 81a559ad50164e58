// A library that is loaded at run time. It stays unless it is told to go, which drivers do not survive.
#pragma once

#include <optional>
#include <string>
#include <utility>

namespace clinfer::os {

class shared_library {
 public:
  static std::optional<shared_library> load(const std::string& name);
  // The program, with the libraries that it has linked or preloaded where the system looks through them.
  static std::optional<shared_library> of_application();
  // With copies of its own of every library that it needs, where the system can do that.
  static std::optional<shared_library> load_apart(const std::string& name);
  // Among the same copies as this one.
  std::optional<shared_library> load_beside(const std::string& name) const;
  static std::optional<shared_library> already_loaded(const std::string& name);
  // Straight after a load has failed, throws `device_error` if it was not for want of the file.
  static void require_absent(const std::string& name);

  // A library that was loaded apart crashes on other threads than that which loaded it, until they call this.
  void adopt_thread() const;

  // Undoes one load. Neither this nor its copies may be used afterwards.
  void unload() const;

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
  shared_library(void* loaded, std::string name) : loaded_(loaded), name_(std::move(name)) {}
  static std::optional<shared_library> held(void* loaded, const std::string& name);
  void* address_if_present(const std::string& name) const;
  void* address_of(const std::string& name) const;

  void* loaded_;
  std::string name_;
  void* use_locale_ = nullptr;  // The function of that name in its own copy of libc.
};

}  // namespace clinfer::os
