#include "faults/injector.hpp"

#include <dlfcn.h>

#include <atomic>
#include <mutex>
#include <optional>

namespace clinfer::faults {
namespace {

struct fault {
  int calls_left;
  bool lasts;
  std::string first_call{};
};

std::mutex fault_mutex;
std::optional<fault> armed;
std::atomic<long> objects = 0;

}  // namespace

void fail_after(int calls, bool lasts) {
  const std::scoped_lock lock(fault_mutex);
  armed = fault{calls, lasts};
}

std::string disarm() {
  const std::scoped_lock lock(fault_mutex);
  std::string call = armed ? armed->first_call : "";
  armed.reset();
  return call;
}

long live_objects() {
  return objects;
}

bool must_fail(std::string_view call) {
  const std::scoped_lock lock(fault_mutex);
  if (!armed) return false;
  const int left = armed->calls_left--;
  if (left == 0) armed->first_call = call;
  return left == 0 || (left < 0 && armed->lasts);
}

void count_objects(long change) {
  objects += change;
}

std::string library_path() {
  Dl_info place{};
  dladdr(&objects, &place);
  return place.dli_fname;
}

}  // namespace clinfer::faults
