#include "backends/opencl/pocl_code.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <cstring>

#include "backends/opencl/pocl.hpp"

namespace clinfer::backend::opencl {
namespace {

// What a kernel's record in a binary has after its name. The sizes of its local arrays follow.
struct kernel_record {
  std::uint32_t parameters;
  std::uint32_t local_arrays;
  std::array<std::uint64_t, 3> group_size;
};

// What a work-group asks about its launch. The rest serves printf, and differs between releases.
struct launch_context {
  std::array<std::uint64_t, 3> groups;
  std::array<std::uint64_t, 3> offset;
  std::array<std::uint64_t, 3> group_size;
  std::array<std::uint64_t, 16> rest;
};

// Zeros where the bytes run out.
template <class Value>
Value take_value(std::string_view& bytes) {
  Value value{};
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

std::string bytes_of_count(std::size_t count) {
  const auto narrow = static_cast<std::uint32_t>(count);
  return {reinterpret_cast<const char*>(&narrow), sizeof narrow};
}

// The header names the program's place in PoCL's folder. The code for any size of work-group is always there.
std::string library_file(std::string_view binary, const std::string& entry) {
  constexpr std::size_t place_start = 36;
  const std::string_view place = binary.substr(place_start, binary.find('\0', place_start) - place_start);
  return fmt::format("{0}/{1}/{2}/0-0-0/{2}.so", pocl_folder(), place, entry);
}

}  // namespace

bool has_known_pocl_code(const std::string& driver_version) {
  const int release = std::atoi(driver_version.c_str());
  return sizeof(void*) == sizeof(std::uint64_t) && (release == 3 || (release >= 5 && release <= 7));
}

std::shared_ptr<const pocl_code> pocl_code::find(std::string_view binary, const std::string& entry,
                                                 std::size_t parameters) {
  const std::string name = bytes_of_count(entry.size()) + entry;
  const std::size_t place = binary.find(name + bytes_of_count(parameters));
  if (!binary.starts_with("poclbin") || place == std::string_view::npos) return nullptr;
  std::string_view rest = binary.substr(place + name.size());
  const auto record = take_value<kernel_record>(rest);
  if (parameters > most_parameters || record.local_arrays > most_local_arrays || record.group_size[1] != 1 ||
      record.group_size[2] != 1)
    return nullptr;

  const std::optional<os::shared_library> library = os::shared_library::load(library_file(binary, entry));
  if (!library) return nullptr;
  const auto code = std::make_shared<pocl_code>(*library);
  library->find_if_present(code->run_group_, fmt::format("_pocl_kernel_{}_workgroup", entry));
  code->parameters_ = parameters;
  code->group_size_ = static_cast<int>(record.group_size[0]);
  for (std::uint32_t array = 0; array < record.local_arrays; ++array) {
    code->local_starts_.push_back(code->local_bytes_);
    code->local_bytes_ += (take_value<std::uint64_t>(rest) / local_alignment + 1) * local_alignment;
  }
  return code->run_group_ != nullptr ? code : nullptr;
}

void pocl_code::run(std::span<const std::uint64_t> words, std::byte* local_memory,
                    const std::array<std::int64_t, 3>& grid, std::int64_t first, std::int64_t end) const {
  // NOLINTBEGIN(*-member-init): only their starts are read.
  std::array<const void*, most_parameters + most_local_arrays> arguments;
  std::array<std::byte*, most_local_arrays> local_arrays;
  // NOLINTEND(*-member-init)
  for (std::size_t index = 0; index < parameters_; ++index) arguments[index] = &words[index];
  for (std::size_t index = 0; index < local_starts_.size(); ++index) {
    local_arrays[index] = local_memory + local_starts_[index];
    arguments[parameters_ + index] = static_cast<const void*>(&local_arrays[index]);
  }

  const auto size = [](std::int64_t count) { return static_cast<std::size_t>(count); };
  const auto [width, height, depth] = std::array{size(grid[0]), size(grid[1]), size(grid[2])};
  launch_context context{{width, height, depth}, {}, {size(group_size_), 1, 1}, {}};
  std::size_t x = size(first) % width;
  std::size_t y = size(first) / width % height;
  std::size_t z = size(first) / width / height;
  for (std::int64_t group = first; group < end; ++group) {
    run_group_(arguments.data(), &context, x, y, z);
    if (++x < width) continue;
    x = 0;
    if (++y < height) continue;
    y = 0;
    ++z;
  }
}

}  // namespace clinfer::backend::opencl
