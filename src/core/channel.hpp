// Messages between two processes.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "core/descriptor.hpp"

namespace clinfer {

// The other process has ended, or has stopped answering.
class lost_contact : public std::exception {};

class channel {
 public:
  // Called ten times a second during a wait, which it may end by throwing.
  using waiting = std::function<void()>;

  explicit channel(descriptor socket) : socket_(std::move(socket)) {}

  void send(std::string_view message, const waiting& meanwhile = {}) const;
  std::string receive(const waiting& meanwhile = {}) const;
  // Returns when the other end is closed. Another thread may use the channel meanwhile.
  void wait_for_hang_up() const;

 private:
  void write(std::span<const char> bytes, const waiting& meanwhile) const;
  void read(std::span<char> bytes, const waiting& meanwhile) const;
  void wait_for(short events, const waiting& meanwhile) const;

  descriptor socket_;
};

}  // namespace clinfer
