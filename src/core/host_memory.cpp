#include "core/host_memory.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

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

void fail_for_host_memory(std::string_view action) {
  rlimit limit{};
  const bool is_limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  fail<out_of_memory>(
      "the host has too little memory to {}{}", action,
      is_limited ? fmt::format(" (`ulimit -v` allows this process {} MiB)", limit.rlim_cur >> 20U) : "");
}

}  // namespace clinfer
