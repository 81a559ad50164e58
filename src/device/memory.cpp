#include "clinfer/memory.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <map>
#include <mutex>
#include <optional>

#include "clinfer/interop.hpp"
#include "core/errors.hpp"
#include "core/view.hpp"
#include "device/memory_state.hpp"

namespace clinfer {
namespace detail {

struct memory_state {
  explicit memory_state(const layout& described) : description(described) {}

  layout description;
  // On a device:
  std::optional<engine> owner;
  std::shared_ptr<backend::buffer> buffer;
  bool is_adopted = false;
  // On the host:
  std::shared_ptr<std::byte> host_bytes;
  bool is_writable = true;

  std::atomic<int> pointers = 0;
  std::atomic<bool> has_given_handle = false;
  std::mutex uses_mutex;
  struct last_events {
    std::shared_ptr<backend::event> any;
    std::shared_ptr<backend::event> write;
  };
  std::map<const backend::queue*, last_events> last_uses;
  std::shared_ptr<checked_run> writer;
  std::vector<std::weak_ptr<checked_run>> readers;
};

}  // namespace detail

namespace {

using detail::access;
using detail::memory_state;

memory on_host(const layout& description, std::shared_ptr<std::byte> bytes, bool is_writable) {
  auto state = std::make_shared<memory_state>(description);
  state->host_bytes = std::move(bytes);
  state->is_writable = is_writable;
  return access::make<memory>(std::move(state));
}

std::shared_ptr<std::byte> share_bytes(const host_tensor& values) {
  return {std::make_shared<host_tensor>(values), values.bytes().data()};
}

bool starts_as_zeros(const layout& description) {
  const padding& margins = description.data_padding;
  return !margins || std::bit_cast<std::uint32_t>(margins.filling_value()) == 0;
}

// The whole buffer as one row. What only rounds it up to whole blocks is zero.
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

// The events that a use must follow.
std::vector<std::shared_ptr<backend::event>> events_before(const memory& values, use kind,
                                                           const backend::queue* except = nullptr) {
  memory_state& state = *access::state(values);
  std::vector<std::shared_ptr<backend::event>> events;
  const std::scoped_lock lock(state.uses_mutex);
  for (const auto& [user, last] : state.last_uses) {
    const auto& done = kind == use::write ? last.any : last.write;
    if (user != except && done) events.push_back(done);
  }
  return events;
}

std::vector<std::shared_ptr<checked_run>> unsettled_users(const memory& values) {
  memory_state& state = *access::state(values);
  const std::scoped_lock lock(state.uses_mutex);
  std::vector<std::shared_ptr<checked_run>> runs;
  const auto add = [&](std::shared_ptr<checked_run> run) {
    if (run && !run->is_settled()) runs.push_back(std::move(run));
  };
  add(state.writer);
  for (const std::weak_ptr<checked_run>& reader : state.readers) add(reader.lock());
  return runs;
}

bool overlap(const backend::buffer& one, const backend::buffer& other) {
  const auto [space, start] = one.where();
  const auto [other_space, other_start] = other.where();
  return space == other_space && start < other_start + other.size() && other_start < start + one.size();
}

// What the copies of one `pointer` share.
class mapping {
 public:
  mapping(std::shared_ptr<memory_state> state, bool writable)
      : state_(std::move(state)),
        bytes_(state_->buffer ? state_->buffer->map(writable) : state_->host_bytes) {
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

memory memory::allocate(const engine& device, const layout& description) {
  detail::engine_state& allocator = *access::state(device);
  return memory_on(device, description,
                   starts_as_zeros(description) ? allocator.allocate_zeros(description.bytes_count())
                                                : allocator.upload(initial_contents(description).bytes()));
}

memory memory::allocate(const layout& description) {
  return on_host(description, share_bytes(initial_contents(description)), true);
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
  return on_host(description, std::shared_ptr<std::byte>(std::shared_ptr<void>(), storage), writable);
}

void memory::check_element_type(const layout& description, data_types requested) {
  require(requested == description.data_type, "the memory holds {}, but the C++ type stores {}",
          description.data_type, requested);
}

std::shared_ptr<void> memory::map(bool writable) const {
  require(!writable || state_->is_writable,
          "the memory wraps const storage, so its pointer must be to const");
  wait_until_idle(*this);
  if (const std::shared_ptr<checked_run> writer = doubtful_writer(*this)) writer->require_success();
  const auto mapped = std::make_shared<mapping>(state_, writable);
  return {mapped, mapped->data()};
}

const layout& memory::get_layout() const {
  return state_->description;
}

bool memory::is_allocated_by(const engine& device) const {
  return state_->owner == device;
}

bool memory::is_the_same_buffer(const memory& other) const {
  if (state_ == other.state_) return true;
  if (state_->buffer && other.state_->buffer) return overlap(*state_->buffer, *other.state_->buffer);
  return state_->host_bytes && state_->host_bytes == other.state_->host_bytes;
}

memory adopt_buffer(const engine& device, const layout& description, native_buffer buffer,
                    std::shared_ptr<const void> owner) {
  const auto both =
      std::make_shared<std::pair<std::shared_ptr<const void>, std::shared_ptr<backend::buffer>>>(
          std::move(owner), access::state(device)->device().adopt(buffer, description.bytes_count()));
  memory adopted = memory_on(device, description, {both, both->second.get()});
  access::state(adopted)->is_adopted = true;
  return adopted;
}

native_buffer get_native(const memory& values) {
  require(buffer_of(values) != nullptr, "the memory is on the host, so it has no handle of a driver");
  access::state(values)->has_given_handle = true;
  for (const std::shared_ptr<checked_run>& run : unsettled_users(values)) run->expose();
  return buffer_of(values)->native();
}

memory memory_on(const engine& device, const layout& description, std::shared_ptr<backend::buffer> buffer) {
  auto state = std::make_shared<memory_state>(description);
  state->owner = device;
  state->buffer = std::move(buffer);
  return access::make<memory>(std::move(state));
}

const std::shared_ptr<backend::buffer>& buffer_of(const memory& values) {
  return access::state(values)->buffer;
}

memory allocate_uninitialised(const engine& device, const layout& description) {
  return memory_on(device, description, access::state(device)->allocate(description.bytes_count()));
}

bool is_mapped(const memory& values) {
  return access::state(values)->pointers > 0;
}

bool is_shared(const memory& values) {
  return access::state(values).use_count() > 1;
}

bool is_adopted(const memory& values) {
  return access::state(values)->is_adopted;
}

bool is_exposed(const memory& values) {
  return is_adopted(values) || access::state(values)->has_given_handle;
}

std::shared_ptr<checked_run> doubtful_writer(const memory& values) {
  memory_state& state = *access::state(values);
  const std::scoped_lock lock(state.uses_mutex);
  return state.writer && state.writer->is_doubtful() ? state.writer : nullptr;
}

void take_from_runs(const memory& values) {
  for (const std::shared_ptr<checked_run>& run : unsettled_users(values)) run->give_up(*buffer_of(values));
}

void note_use(const memory& values, use kind, const backend::queue& user,
              std::shared_ptr<backend::event> done, const std::shared_ptr<checked_run>& run) {
  memory_state& state = *access::state(values);
  const std::scoped_lock lock(state.uses_mutex);
  if (kind == use::write) {
    state.writer = run;
    state.readers.clear();
  } else if (run) {
    std::erase_if(state.readers, [](const std::weak_ptr<checked_run>& reader) { return reader.expired(); });
    state.readers.push_back(run);
  }
  const auto [entry, is_new_user] = state.last_uses.try_emplace(&user);
  if (kind == use::write) entry->second.write = done;
  entry->second.any = std::move(done);
  // Networks come and go, and their events must not pile up.
  if (is_new_user) {
    std::erase_if(state.last_uses,
                  [&](const auto& other) { return other.first != &user && other.second.any->is_complete(); });
  }
}

void order_after_other_users(const memory& values, use kind, backend::queue& user) {
  for (const auto& done : events_before(values, kind, &user)) {
    if (!done->is_complete()) user.wait_for(*done);
  }
}

bool is_idle(const memory& values) {
  return std::ranges::all_of(events_before(values, use::write), &backend::event::is_complete);
}

void wait_until_idle(const memory& values) {
  for (const auto& done : events_before(values, use::write))
    access::state(*access::state(values)->owner)->wait(*done);
  for (const std::shared_ptr<checked_run>& run : unsettled_users(values)) run->settle();
}

host_tensor to_host_tensor(const memory& values) {
  const memory_state& state = *access::state(values);
  const layout& description = state.description;
  const view elements = view_of(description);
  if (state.host_bytes && elements.offset == 0 && is_contiguous(elements, description.count())) {
    return {description.data_type, description.size, state.host_bytes};
  }
  const auto bytes = values.pointer<const std::byte>();
  return read_view(bytes.data(), description.data_type, elements);
}

memory to_memory(const host_tensor& values) {
  return on_host(layout(values.type(), values.shape()), share_bytes(values), true);
}

}  // namespace clinfer
