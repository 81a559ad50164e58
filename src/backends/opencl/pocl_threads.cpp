// PoCL's own pinning takes the first cores of the machine, whichever the process was given. It does not name
// its threads either, so they are sent a native kernel each, in which they confine themselves.
#include "backends/opencl/pocl_threads.hpp"
#include "backends/opencl/native_kernel.hpp"
#include "os/environment.hpp"
#include "os/machine.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <vector>

namespace clinfer::backend::opencl {
namespace {

// Holds each thread until all have come, so that none runs two of the kernels.
class thread_meeting {
 public:
  explicit thread_meeting(int count) : count_(count) {}

  void attend() {
    std::unique_lock lock(mutex_);
    const int thread = arrived_++;
    all_arrived_.notify_all();
    // Some are busy with the application's work, or the device has no such threads. All stay as they are.
    if (!all_arrived_.wait_until(lock, deadline_, [&] { return arrived_ == count_; })) is_called_off_ = true;
    const std::vector<int> allowed = os::cores_of_thread();
    if (!is_called_off_ && pins_ && !allowed.empty())
      os::confine_thread(share_of_cores(allowed, thread, count_));
  }

  bool has_met() {
    const std::scoped_lock lock(mutex_);
    return arrived_ == count_ && !is_called_off_;
  }

 private:
  int count_;
  bool pins_ = os::environment("POCL_AFFINITY").empty();
  std::chrono::steady_clock::time_point deadline_ =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
  std::mutex mutex_;
  std::condition_variable all_arrived_;
  int arrived_ = 0;
  bool is_called_off_ = false;
};

bool call_meeting(cl_context context, cl_device_id device, int count) {
  std::vector<owned<cl_command_queue>> queues(static_cast<std::size_t>(count));
  for (auto& queue : queues) queue = create("create a queue", clCreateCommandQueue, context, device, 0);
  // A failure below costs only speed, but might leave kernels that run after this function.
  static thread_meeting meeting(count);
  auto attend = [] { meeting.attend(); };
  for (const auto& queue : queues) {
    enqueue_native(queue.get(), attend);
    clFlush(queue.get());
  }
  for (const auto& queue : queues) clFinish(queue.get());
  return meeting.has_met();
}

}  // namespace

std::vector<int> share_of_cores(std::span<const int> allowed, int thread, int count) {
  const int shares = std::min(count, static_cast<int>(allowed.size()));
  std::vector<int> own;
  for (int place = 0; const int core : allowed) {
    if (place++ % shares == thread % shares) own.push_back(core);
  }
  return own;
}

bool spread_pocl_threads(cl_context context, cl_device_id device, int count) {
  if (count == 1) {
    return (query<cl_device_exec_capabilities>(clGetDeviceInfo, device, CL_DEVICE_EXECUTION_CAPABILITIES) &
            CL_EXEC_NATIVE_KERNEL) != 0;
  }
  static auto* const met = call_meeting(context, device, count) ? device : nullptr;
  return device == met;
}

}  // namespace clinfer::backend::opencl
