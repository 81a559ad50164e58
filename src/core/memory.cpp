#include "clinfer/memory.hpp"

#include <bit>
#include <optional>

#include "core/errors.hpp"
#include "core/memory_state.hpp"
#include "core/view.hpp"

namespace clinfer {
namespace {

using detail::access;
using detail::memory_state;

memory on_host(const layout& description, const host_tensor& elements, bool is_writable) {
  auto state = std::make_shared<memory_state>(description);
  state->host_elements = elements;
  state->is_writable = is_writable;
  return access::make<memory>(std::move(state));
}

std::shared_ptr<std::byte> share_bytes(const host_tensor& values) {
  return {std::make_shared<host_tensor>(values), values.bytes().data()};
}

// What the copies of one `pointer` share.
class mapping {
 public:
  mapping(std::shared_ptr<memory_state> state, bool writable)
      : state_(std::move(state)),
        bytes_(state_->remote ? state_->remote->map(state_->description.bytes_count(), writable)
                              : share_bytes(state_->host_elements.value())) {
    ++state_->pointers;
  }
  mapping(const mapping&) = delete;
  mapping& operator=(const mapping&) = delete;
  ~mapping() {
    bytes_.reset();  // The memory counts as mapped until the writes have reached the device.
    --state_->pointers;
  }

  void* data() const { return bytes_.get(); }

 private:
  std::shared_ptr<memory_state> state_;
  std::shared_ptr<void> bytes_;
};

bool is_contiguous(const view& elements, std::int64_t count) {
  const std::optional<view> row = reshaped(elements, {count});
  return row && row->axes[0] == view_axis{.size = count, .stride = 1};
}

}  // namespace

bool starts_as_zeros(const layout& description) {
  const padding& margins = description.data_padding;
  return !margins || std::bit_cast<std::uint32_t>(margins.filling_value()) == 0;
}

// What only rounds it up to whole blocks is zero.
host_tensor initial_contents(const layout& description) {
  const data_types type = description.data_type;
  host_tensor contents(type, {description.get_linear_size()});
  if (starts_as_zeros(description)) return contents;

  const tensor extent = description.get_buffer_size();
  const host_tensor filling = host_tensor::scalar(type, description.data_padding.filling_value());
  std::byte* const buffer = contents.bytes().data();
  write_view(buffer, view_of(layout(type, description.format, extent)),
             read_view(filling.bytes().data(), type, broadcast_to(view{}, extent)));
  write_view(buffer, view_of(description), host_tensor(type, description.size));
  return contents;
}

memory memory::allocate(const layout& description) {
  return on_host(description, initial_contents(description), true);
}

memory memory::attach_bytes(const layout& description, const void* data, std::size_t bytes, bool writable) {
  require(bytes == description.bytes_count(), "the layout {} takes {} bytes, but the storage has {}",
          description.to_string(), description.bytes_count(), bytes);
  require(data != nullptr || bytes == 0, "the storage for {} is a null pointer", description.to_string());
  const std::size_t alignment = data_type_traits::align_of(description.data_type);
  require(reinterpret_cast<std::uintptr_t>(data) % alignment == 0,
          "the storage for {} must be aligned to {} bytes", description.to_string(), alignment);
  // `map` guards const storage. The pointer has no owner, since the storage is the caller's.
  auto* const storage = static_cast<std::byte*>(const_cast<void*>(data));
  const std::shared_ptr<std::byte> unowned(std::shared_ptr<void>(), storage);
  return on_host(description, {description.data_type, {description.get_linear_size()}, unowned}, writable);
}

void memory::check_element_type(const layout& description, data_types requested) {
  require(requested == description.data_type, "the memory holds {}, but the C++ type stores {}",
          description.data_type, requested);
}

std::shared_ptr<void> memory::map(bool writable) const {
  require(!writable || state_->is_writable,
          "the memory wraps const storage, so its pointer must be to const");
  const auto mapped = std::make_shared<mapping>(state_, writable);
  return {mapped, mapped->data()};
}

const layout& memory::get_layout() const {
  return state_->description;
}

bool memory::is_allocated_by(const engine& device) const {
  return state_->remote && state_->remote->belongs_to(device);
}

bool memory::is_the_same_buffer(const memory& other) const {
  if (state_ == other.state_) return true;
  if (state_->remote && other.state_->remote) return state_->remote->overlaps(*other.state_->remote);
  const auto identity_of = [](const memory_state& state) {
    return state.host_elements ? state.host_elements->identity() : nullptr;
  };
  return identity_of(*state_) != nullptr && identity_of(*state_) == identity_of(*other.state_);
}

bool is_mapped(const memory& values) {
  return access::state(values)->pointers > 0;
}

bool is_shared(const memory& values) {
  return access::state(values).use_count() > 1;
}

host_tensor to_host_tensor(const memory& values) {
  const memory_state& state = *access::state(values);
  const layout& description = state.description;
  const view elements = view_of(description);
  if (state.host_elements && elements.offset == 0 && is_contiguous(elements, description.count())) {
    const host_tensor& buffer = *state.host_elements;
    if (buffer.count() == description.count()) return buffer.with_shape(description.size);
    return {description.data_type, description.size, share_bytes(buffer)};
  }
  const auto bytes = values.pointer<const std::byte>();
  return read_view(bytes.data(), description.data_type, elements);
}

memory to_memory(const host_tensor& values) {
  return on_host(layout(values.type(), values.shape()), values, true);
}

}  // namespace clinfer
