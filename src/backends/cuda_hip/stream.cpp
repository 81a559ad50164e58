#include "backends/cuda_hip/stream.hpp"

#include <algorithm>
#include <cstring>

namespace clinfer::backend::cuda_hip {

owned<event_handle> make_event(const connection& owner, bool is_timed) {
  return create(owner, "create an event", owner.calls.create_event, owner.calls.destroy_event,
                is_timed ? 0 : untimed_event);
}

stream::stream(std::shared_ptr<const connection> owner)
    : owner_(std::move(owner)),
      handle_(create(*owner_, "create a stream", owner_->calls.create_stream, owner_->calls.destroy_stream,
                     non_blocking_stream)) {}

stream::~stream() {
  const current_device current(*owner_);
  owner_->calls.wait_for_stream(handle());
}

stream::staging_area& stream::area_for(std::size_t offset) {
  staging_area& area = areas_.at(offset / piece_bytes % areas_.size());
  if (!area.memory) {
    area.copied = make_event(*owner_, false);
    area.memory = create(*owner_, "allocate pinned memory", owner_->calls.allocate_pinned,
                         owner_->calls.free_pinned, piece_bytes, 0U);
  }
  return area;
}

void stream::write(device_address destination, std::span<const std::byte> source) {
  const current_device current(*owner_);
  const driver_calls& calls = owner_->calls;
  const auto check = [&](status result) { owner_->check(result, "copy to the device"); };
  for (std::size_t offset = 0; offset < source.size(); offset += piece_bytes) {
    const std::size_t bytes = std::min(piece_bytes, source.size() - offset);
    const staging_area& area = area_for(offset);
    if (offset >= areas_.size() * piece_bytes) check(calls.wait_for_event(area.copied.get()));
    std::memcpy(area.memory.get(), source.data() + offset, bytes);
    check(calls.copy_to_device(destination + offset, area.memory.get(), bytes, handle()));
    check(calls.record_event(area.copied.get(), handle()));
  }
  finish();
}

void stream::read(device_address source, std::span<std::byte> destination) {
  const current_device current(*owner_);
  const driver_calls& calls = owner_->calls;
  const auto check = [&](status result) { owner_->check(result, "copy from the device"); };
  const auto bytes_at = [&](std::size_t offset) {
    return std::min(piece_bytes, destination.size() - offset);
  };
  const auto request = [&](std::size_t offset) {
    if (offset >= destination.size()) return;
    const staging_area& area = area_for(offset);
    check(calls.copy_to_host(area.memory.get(), source + offset, bytes_at(offset), handle()));
    check(calls.record_event(area.copied.get(), handle()));
  };
  request(0);
  for (std::size_t offset = 0; offset < destination.size(); offset += piece_bytes) {
    request(offset + piece_bytes);
    const staging_area& area = area_for(offset);
    check(calls.wait_for_event(area.copied.get()));
    std::memcpy(destination.data() + offset, area.memory.get(), bytes_at(offset));
  }
}

void stream::finish() const {
  const current_device current(*owner_);
  owner_->check(owner_->calls.wait_for_stream(handle()), "finish a stream's work");
}

}  // namespace clinfer::backend::cuda_hip
