#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/channel.hpp"

namespace clinfer {

// Where a child finds its end of the channel. Drivers print to the standard streams.
inline constexpr int channel_descriptor = 3;

// A process that is killed with this object. It has a process group of its own, so Ctrl-C spares it.
class child_process {
 public:
  enum class errors : std::uint8_t { shown, hidden };

  // Throws `invalid_input` if it cannot be started.
  explicit child_process(std::vector<std::string> command, errors messages = errors::shown);
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;
  ~child_process() { stop(); }

  const channel& link() const { return *link_; }
  // Kills it if it still runs, and says how it ended.
  std::string stop();

 private:
  pid_t id_ = 0;
  std::optional<channel> link_;
};

// The child's end of its channel. Throws `invalid_input` if this process is no such child. From then on, it
// ends as soon as its parent hangs up, whatever it is doing.
const channel& link_to_parent();

}  // namespace clinfer
