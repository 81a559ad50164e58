#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "tune/channel.hpp"

namespace clinfer::tuner {

// Where a child finds its end of the channel. Drivers print to the standard streams.
inline constexpr int channel_descriptor = 3;

// A process that is killed with this object. It has a process group of its own, so Ctrl-C spares it.
class child_process {
 public:
  explicit child_process(std::vector<std::string> command);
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

}  // namespace clinfer::tuner
