#include "core/host_memory.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

#include "core/errors.hpp"

namespace clinfer {

// The pages are never touched, so this costs only the two calls.
bool host_has_room(std::size_t bytes) {
  void* const trial =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (trial == MAP_FAILED) return false;
  munmap(trial, bytes);
  return true;
}

std::uint64_t spare_host_bytes() {
  std::uint64_t spare = std::numeric_limits<std::uint64_t>::max();
  std::ifstream machine("/proc/meminfo");
  for (std::string word; machine >> word;) {
    if (std::uint64_t kibibytes = 0; word == "MemAvailable:" && machine >> kibibytes)
      spare = kibibytes << 10U;
  }
  // The files of both versions of cgroups. What a container uses counts its page cache, so that is not asked.
  for (const char* file : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (std::uint64_t limit = 0; std::ifstream(file) >> limit) spare = std::min(spare, limit / 2);
  }
  return spare;
}

void fail_for_host_memory(std::string_view action) {
  rlimit limit{};
  const bool is_limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  fail<out_of_memory>(
      "the host has too little memory to {}{}", action,
      is_limited ? fmt::format(" (`ulimit -v` allows this process {} MiB)", limit.rlim_cur >> 20U) : "");
}

}  // namespace clinfer
