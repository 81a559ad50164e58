/// @file
/// Finding and opening a device.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "clinfer/export.hpp"

namespace clinfer {

namespace detail {
struct access;
struct engine_state;
}  // namespace detail

enum class device_type : std::uint8_t { gpu, cpu, accelerator };

struct device_info {
  std::string id;  ///< What `engine` takes to open it, as in "opencl:0".
  std::string name;
  std::string vendor;
  std::string driver;
  device_type type = device_type::gpu;
  int compute_units = 0;
  int clock_mhz = 0;
  std::uint64_t global_memory_bytes = 0;
  std::uint64_t max_allocation_bytes = 0;
  std::uint64_t local_memory_bytes = 0;
  int max_work_group_size = 0;
  /// The values of `build_options::matrix_core` that this device can take.
  std::vector<std::string> matrix_cores;
};

struct device_list {
  std::vector<device_info> devices;
  /// For each back end or driver that offers no device, the reason.
  std::vector<std::string> unavailable;
};

CLINFER_API device_list list_devices();

struct engine_configuration {
  /// Whether built kernels are kept on disk for later processes.
  bool use_cache = true;
  /// Where they are kept. If empty: `$CLINFER_CACHE`, else `clinfer` in the user's cache folder.
  std::filesystem::path cache_directory{};
  /// The most that `engine_statistics::device_bytes` may reach. Beyond it, allocations throw `out_of_memory`.
  std::optional<std::uint64_t> memory_limit{};
  /// How long a wait for a GPU keeps a core busy before it sleeps. Sleeping sees the end a little later.
  std::chrono::microseconds spin_time = std::chrono::milliseconds(10);
  /// The most processes that may build kernels at once; by default, as many as the cores and the memory
  /// allow. With 0, the engine starts none, and builds in the application's process.
  std::optional<std::size_t> max_builders{};
  /// Whether a GPU that is not named by its id is opened through its fastest back end, which for NVIDIA's is
  /// CUDA. That one runs no `custom` kernels, and shares no objects of OpenCL.
  bool takes_fastest_back_end = false;
};

struct engine_statistics {
  std::size_t kernels_built = 0;   ///< Compiled from source.
  std::size_t kernels_cached = 0;  ///< Loaded from the disk cache or a saved model.
  std::uint64_t device_bytes = 0;  ///< Allocated now. Adopted buffers do not count.
  std::uint64_t peak_device_bytes = 0;
};

/// An open device. Copies share it, and any thread may use it.
class CLINFER_API engine {
 public:
  /// @param device "opencl:N", "cuda:N", "hip:N", "gpu" or "cpu". If empty: `$CLINFER_DEVICE`, else the best
  /// GPU, else a CPU device. CUDA and HIP are chosen by name, where OpenCL has no GPU, or as the
  /// configuration says.
  /// @throws device_error if there is no such device.
  explicit engine(std::string_view device = {}, const engine_configuration& configuration = {});

  const device_info& get_info() const;
  engine_statistics get_statistics() const;
  /// Whether the device has stopped working, as after a kernel's stray access or a driver's reset. It tries
  /// the device, so ask after a `device_error`. A lost engine stays lost.
  bool is_lost() const;

  friend bool operator==(const engine&, const engine&) = default;

 private:
  friend struct detail::access;
  explicit engine(std::shared_ptr<detail::engine_state> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::engine_state> state_;
};

}  // namespace clinfer
