#include "core/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>

namespace clinfer {
namespace {

using length_bytes = std::array<char, sizeof(std::uint64_t)>;

std::size_t bytes_moved(ssize_t result) {
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  if (result <= 0) throw lost_contact();
  return static_cast<std::size_t>(result);
}

}  // namespace

void channel::send(std::string_view message, const waiting& meanwhile) const {
  write(std::bit_cast<length_bytes>(std::uint64_t{message.size()}), meanwhile);
  write(message, meanwhile);
}

std::string channel::receive(const waiting& meanwhile) const {
  length_bytes length{};
  read(length, meanwhile);
  std::string message(std::bit_cast<std::uint64_t>(length), '\0');
  read(message, meanwhile);
  return message;
}

void channel::wait_for_hang_up() const {
  wait_for(POLLRDHUP, {});
}

void channel::write(std::span<const char> bytes, const waiting& meanwhile) const {
  while (!bytes.empty()) {
    wait_for(POLLOUT, meanwhile);
    bytes = bytes.subspan(
        bytes_moved(::send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL)));
  }
}

void channel::read(std::span<char> bytes, const waiting& meanwhile) const {
  while (!bytes.empty()) {
    wait_for(POLLIN, meanwhile);
    bytes = bytes.subspan(bytes_moved(recv(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT)));
  }
}

void channel::wait_for(short events, const waiting& meanwhile) const {
  pollfd watched{socket_.get(), events, 0};
  while (poll(&watched, 1, meanwhile ? 100 : -1) <= 0) {
    if (meanwhile) meanwhile();
  }
}

}  // namespace clinfer
