#include "backends/opencl/pocl.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <system_error>

#include "core/descriptor.hpp"
#include "core/errors.hpp"
#include "core/host_memory.hpp"
#include "core/private_files.hpp"

namespace clinfer::backend::opencl {
namespace {

namespace fs = std::filesystem;

constexpr const char* folder_variable = "POCL_CACHE_DIR";
// One kernel's build, and the code that PoCL adds as a plan's kernels first run.
constexpr std::uint64_t least_disk_bytes = std::uint64_t{8} << 20U;
constexpr std::uint64_t ample_disk_bytes = std::uint64_t{64} << 20U;
constexpr std::size_t compiler_bytes = std::size_t{256} << 20U;

// Spelled as PoCL spells it.
std::string pocl_folder() {
  if (const std::string_view chosen = environment(folder_variable); !chosen.empty())
    return std::string(chosen);
  const char* const name = environment("POCL_KERNEL_CACHE") == "0" ? "pocl/uncached" : "pocl/kcache";
  if (const std::string_view caches = environment("XDG_CACHE_HOME"); !caches.empty())
    return fmt::format("{}/{}", caches, name);
  const char* const home = std::getenv("HOME");
  return home != nullptr ? fmt::format("{}/.cache/{}", home, name) : fmt::format("/tmp/{}", name);
}

// Why PoCL could not work there. A folder that is yet to be made is judged by its nearest parent.
std::optional<std::string> obstacle_in(const fs::path& folder, std::uint64_t needed_bytes) {
  std::error_code ignored;
  fs::path existing = fs::absolute(folder, ignored);
  while (existing.has_relative_path() && !fs::exists(existing, ignored)) existing = existing.parent_path();

  // Only a write meets a quota.
  std::string name = existing / ".clinfer-XXXXXX";
  const descriptor trial(mkostemp(name.data(), O_CLOEXEC));
  const std::array<char, 4096> block{};
  struct statvfs disk{};
  if (!trial.is_open() || unlink(name.c_str()) != 0 || write(trial.get(), block.data(), block.size()) < 0 ||
      fstatvfs(trial.get(), &disk) != 0)
    return std::generic_category().message(errno);
  if ((disk.f_flag & ST_NOEXEC) != 0) return "its file system is mounted noexec";
  // A file system without a size, such as ramfs, reports no blocks.
  if (disk.f_blocks != 0 && std::uint64_t{disk.f_bavail} * disk.f_frsize < needed_bytes)
    return fmt::format("its disk has less than {} MiB free", needed_bytes >> 20U);
  return std::nullopt;
}

void choose_pocl_folder(const fs::path& cache) {
  if (!environment(folder_variable).empty()) return;
  // Without these PoCL would share /tmp/pocl with all users, and run the code that it finds there.
  const bool has_home = !environment("XDG_CACHE_HOME").empty() || !environment("HOME").empty();
  for (const std::uint64_t needed_bytes : {ample_disk_bytes, least_disk_bytes}) {
    if (has_home && !obstacle_in(pocl_folder(), needed_bytes)) return;
    for (const fs::path& place : {cache, fs::path(environment("TMPDIR")), fs::path("/tmp"),
                                  fs::path("/var/tmp"), fs::path("/dev/shm")}) {
      const fs::path parent = own_part_of(place);
      const fs::path folder = parent / "pocl";
      if (!place.is_absolute() || obstacle_in(folder, needed_bytes)) continue;
      if (!make_private_folder(parent) || !make_private_folder(folder)) continue;
      setenv(folder_variable, folder.c_str(), 1);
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

bool is_pocl(cl_platform_id platform) {
  return query<std::string>(clGetPlatformInfo, platform, CL_PLATFORM_NAME) == "Portable Computing Language";
}

bool pocl_takes_assembly(const std::string& driver_version) {
  const int release = std::atoi(driver_version.c_str());
  return release == 3 || release >= 7;
}

void require_pocl_folder() {
  const std::string folder = pocl_folder();
  if (const std::optional<std::string> obstacle = obstacle_in(folder, least_disk_bytes)) {
    fail<device_error>("PoCL cannot build kernels in {}: {}; set {} to a folder that it can write to", folder,
                       *obstacle, folder_variable);
  }
}

void require_pocl_memory(std::string_view action) {
  if (!host_has_room(compiler_bytes)) fail_for_host_memory(action);
}

void ask_pocl_for_launch_code(int group_size) {
  if (environment("POCL_WORK_GROUP_SPECIALIZATION") == "0" || group_size == 0) return;
  setenv("POCL_BINARY_SPECIALIZE_WG", fmt::format("{}-1-1-goffs0-smallgrid", group_size).c_str(), 1);
}

void hide_pocl_folder(std::string& binary) {
  const std::string name = pocl_folder() + "/tempfile";
  for (const std::size_t width : {7, 8}) bit_string(binary).blank_out(name, width);
}

}  // namespace clinfer::backend::opencl
