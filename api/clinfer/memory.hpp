/// @file
/// Buffers, on a device or on the host, and access to their elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include "clinfer/engine.hpp"
#include "clinfer/export.hpp"
#include "clinfer/layout.hpp"

namespace clinfer {

namespace detail {
struct memory_state;
}

/// A buffer's elements in host memory, margins included, for as long as this object or a copy of it lives.
template <class T>
class pointer {
 public:
  std::size_t size() const { return size_; }
  T* data() const& { return data_.get(); }
  T* begin() const& { return data(); }
  T* end() const& { return data() + size_; }
  T& operator[](std::size_t index) const& { return data()[index]; }

  // An address taken from a temporary would outlive the mapping.
  T* data() const&& = delete;
  T* begin() const&& = delete;
  T* end() const&& = delete;
  T& operator[](std::size_t index) const&& = delete;

 private:
  friend class memory;
  pointer(std::shared_ptr<T> mapping, std::size_t size) : data_(std::move(mapping)), size_(size) {}

  std::shared_ptr<T> data_;
  std::size_t size_;
};

/// A buffer and its layout. Copies share the buffer.
class CLINFER_API memory {
 public:
  /// On a device. Elements start as zero, margins as the padding's filling value.
  static memory allocate(const engine& device, const layout& description);
  /// On the host, filled in the same way.
  static memory allocate(const layout& description);

  /// Wraps `count` elements of host storage, which must outlive the memory. `T` must be the layout's
  /// element type or `std::byte`; if it is const, the memory can only be read.
  template <class T>
  static memory attach(const layout& description, T* data, std::size_t count) {
    check_element_type<T>(description);
    return attach_bytes(description, data, count * sizeof(T), !std::is_const_v<T>);
  }

  /// Maps the buffer, once the runs that use it have ended. `T` must be the layout's element type or
  /// `std::byte`; make it const to read only, which spares the copy back to the device. If the run that
  /// wrote it has failed and has not said so yet, this throws as `event::wait` does.
  template <class T>
  clinfer::pointer<T> pointer() const {
    check_element_type<T>(get_layout());
    return {std::static_pointer_cast<T>(map(!std::is_const_v<T>)), size() / sizeof(T)};
  }

  const layout& get_layout() const;
  /// The logical elements.
  std::int64_t count() const { return get_layout().count(); }
  /// The buffer's bytes.
  std::size_t size() const { return get_layout().bytes_count(); }
  bool is_allocated_by(const engine& device) const;
  /// Buffers that were adopted apart count as the same if they overlap.
  bool is_the_same_buffer(const memory& other) const;

  friend bool operator==(const memory&, const memory&) = default;

 private:
  friend struct detail::access;
  explicit memory(std::shared_ptr<detail::memory_state> state) : state_(std::move(state)) {}

  template <class T>
  static void check_element_type(const layout& description) {
    if constexpr (!std::is_same_v<const T, const std::byte>) {
      check_element_type(description, type_to_data_type<T>::value);
    }
  }
  static void check_element_type(const layout& description, data_types requested);
  static memory attach_bytes(const layout& description, const void* data, std::size_t bytes, bool writable);
  std::shared_ptr<void> map(bool writable) const;

  std::shared_ptr<detail::memory_state> state_;
};

}  // namespace clinfer
