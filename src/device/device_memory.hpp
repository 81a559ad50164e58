// A `memory` that lies on a device, and the runs that use it.
#pragma once

#include <memory>

#include "backends/device.hpp"
#include "core/memory_state.hpp"
#include "device/engine_state.hpp"

namespace clinfer {

// A run that may yet prove to have failed, or have to be repeated, as the memories that it uses know it. Any
// thread may use it.
class checked_run {
 public:
  // Waits for it, and repeats it if it must be.
  virtual void settle() = 0;
  virtual bool is_settled() const = 0;
  // Whether it may still fail, or has done so and nobody has been told.
  virtual bool is_doubtful() const = 0;
  // Settles, and throws its failure.
  virtual void require_success() = 0;
  // A later run is about to write to the buffer.
  virtual void give_up(const backend::buffer& used) = 0;
  // The application's own code may use one of its buffers from now on.
  virtual void expose() = 0;

 protected:
  ~checked_run() = default;
};

const std::shared_ptr<backend::buffer>& buffer_of(const memory& values);
// As `memory::allocate`, without the filling.
memory allocate_uninitialised(const engine& device, const layout& description);
// Gives it another layout, which must fit its buffer. Nobody else may hold it.
void reuse_for(const memory& values, const layout& description);
// Whether its buffer is the application's.
bool is_adopted(const memory& values);
// Whether the application's own code can reach it: it is adopted, or its handle has been given out.
bool is_exposed(const memory& values);
// Another memory on a buffer, which knows nothing of the runs that use it.
memory memory_on(const engine& device, const layout& description, std::shared_ptr<backend::buffer> buffer);

enum class use : std::uint8_t { read, write };
// Makes later users wait for `done`, which supersedes the earlier events of the same queue. `run` is null if
// nothing can go wrong in it.
void note_use(const memory& values, use kind, const backend::queue& user,
              std::shared_ptr<backend::event> done, const std::shared_ptr<checked_run>& run);
// The run that wrote it last, unless its contents are known to be good, or the user knows that they are not.
std::shared_ptr<checked_run> doubtful_writer(const memory& values);
// Has the runs that use it give it up.
void take_from_runs(const memory& values);
// Has `user` wait for the runs on other queues that write it, and before a write for those that read it too.
void order_after_other_users(const memory& values, use kind, backend::queue& user);
// Whether all runs that use it have ended, and the wait for that, which also settles them.
bool is_idle(const memory& values);
void wait_until_idle(const memory& values);

}  // namespace clinfer
