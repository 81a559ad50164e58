#include "backends/opencl/pocl.hpp"

#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <system_error>

#include "backends/opencl/capabilities.hpp"
#include "core/errors.hpp"
#include "core/host_memory.hpp"
#include "os/drivers.hpp"
#include "os/environment.hpp"
#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/paths.hpp"
#include "os/private_files.hpp"

namespace clinfer::backend::opencl {
namespace {

namespace fs = std::filesystem;

constexpr const char* folder_variable = "POCL_CACHE_DIR";
// One kernel's build, and the code that PoCL adds as a plan's kernels first run.
constexpr std::uint64_t least_disk_bytes = std::uint64_t{8} << 20U;
constexpr std::uint64_t ample_disk_bytes = std::uint64_t{64} << 20U;
constexpr std::size_t compiler_bytes = std::size_t{256} << 20U;

// Why PoCL could not work there. A folder that is yet to be made is judged by its nearest parent.
std::optional<std::string> obstacle_in(const fs::path& folder, std::uint64_t needed_bytes) {
  std::error_code ignored;
  fs::path existing = fs::absolute(folder, ignored);
  while (existing.has_relative_path() && !fs::exists(existing, ignored)) existing = existing.parent_path();
  return os::obstacle_to_code_in(existing, needed_bytes);
}

void choose_pocl_folder(const fs::path& cache) {
  if (!os::environment(folder_variable).empty()) return;
  const os::pocl_default usual = os::default_of_pocl();
  std::vector<fs::path> places = os::temporary_folders();
  places.insert(places.begin(), cache);
  for (const std::uint64_t needed_bytes : {ample_disk_bytes, least_disk_bytes}) {
    // PoCL would run the code that other users have left.
    if (!usual.is_shared_by_users && !obstacle_in(os::path_of(usual.folder), needed_bytes)) return;
    for (const fs::path& place : places) {
      const fs::path parent = os::own_part_of(place);
      const fs::path folder = parent / "pocl";
      if (!place.is_absolute() || obstacle_in(folder, needed_bytes)) continue;
      if (!os::make_private_folder(parent) || !os::make_private_folder(folder)) continue;
      os::set_variable(folder_variable, os::text_of(folder));
      return;
    }
  }
}

// LLVM's bitcode has its text in fields of 7 or 8 bits that start at any bit, the lowest first.
class bit_string {
 public:
  explicit bit_string(std::string& bytes) : bytes_(bytes) {}

  void blank_out(std::string_view text, std::size_t width) {
    for (std::size_t start = 0; start + text.size() * width <= 8 * bytes_.size(); ++start) {
      if (!holds(text, width, start)) continue;
      for (std::size_t bit = 0; bit < text.size() * width; ++bit) {
        if (at(start + bit) != bit_of('x', bit % width)) flip(start + bit);
      }
    }
  }

 private:
  static bool bit_of(char byte, std::size_t bit) {
    return (static_cast<unsigned char>(byte) >> bit & 1) != 0;
  }
  bool at(std::size_t bit) const { return bit_of(bytes_[bit / 8], bit % 8); }
  void flip(std::size_t bit) { bytes_[bit / 8] = static_cast<char>(bytes_[bit / 8] ^ (1 << bit % 8)); }

  bool holds(std::string_view text, std::size_t width, std::size_t position) const {
    for (const char letter : text) {
      for (std::size_t bit = 0; bit < width; ++bit) {
        if (at(position++) != bit_of(letter, bit)) return false;
      }
    }
    return true;
  }

  std::string& bytes_;
};

}  // namespace

void give_pocl_a_folder(const fs::path& cache) {
  static std::once_flag once;
  std::call_once(once, choose_pocl_folder, cache);
}

std::string pocl_folder() {
  const std::string chosen = os::environment(folder_variable);
  return chosen.empty() ? os::default_of_pocl().folder : chosen;
}

bool is_pocl(cl_platform_id platform) {
  return query<std::string>(clGetPlatformInfo, platform, CL_PLATFORM_NAME) == pocl_platform;
}

std::string_view pocl_assembly_option(const std::string& driver_version) {
  const int release = std::atoi(driver_version.c_str());
  if (release == 3 || release >= 7) return "";
  return release >= 5 ? " -DKEEPS_ASSEMBLY_APART" : " -DREFUSES_ASSEMBLY";
}

void require_pocl_folder() {
  const std::string folder = pocl_folder();
  if (const std::optional<std::string> obstacle = obstacle_in(os::path_of(folder), least_disk_bytes)) {
    fail<device_error>("PoCL cannot build kernels in {}: {}; set {} to a folder that it can write to", folder,
                       *obstacle, folder_variable);
  }
}

void require_pocl_memory(std::string_view action) {
  if (!os::host_has_room(compiler_bytes)) fail_for_host_memory(action);
}

void ask_pocl_for_launch_code(int group_size) {
  if (os::environment("POCL_WORK_GROUP_SPECIALIZATION") == "0" || group_size == 0) return;
  os::set_variable("POCL_BINARY_SPECIALIZE_WG", fmt::format("{}-1-1-goffs0-smallgrid", group_size));
}

void hide_pocl_folder(std::string& binary) {
  const std::string name = pocl_folder() + "/tempfile";
  for (const std::size_t width : {7, 8}) bit_string(binary).blank_out(name, width);
}

}  // namespace clinfer::backend::opencl
