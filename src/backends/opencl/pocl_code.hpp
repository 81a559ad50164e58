// PoCL makes a shared library of each kernel, with a function that runs one work-group. It does not document
// that function, so this is only for the releases on which it has been tried.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "os/shared_library.hpp"

namespace clinfer::backend::opencl {

bool has_known_pocl_code(const std::string& driver_version);

class pocl_code {
 public:
  // Of a kernel whose binary PoCL has made or loaded, and so has in its folder. Null unless all is as
  // expected, and the kernel requires a size of work-group.
  static std::shared_ptr<const pocl_code> find(std::string_view binary, const std::string& entry,
                                               std::size_t parameters);

  explicit pocl_code(os::shared_library library) : library_(std::move(library)) {}
  pocl_code(const pocl_code&) = delete;
  pocl_code& operator=(const pocl_code&) = delete;
  ~pocl_code() { library_.unload(); }

  std::size_t parameters() const { return parameters_; }
  int group_size() const { return group_size_; }
  std::size_t local_bytes() const { return local_bytes_; }

  // Runs the groups from `first` up to `end`. Each parameter has a word, and a narrower one lies at its
  // start. `local_memory` is aligned to `local_alignment`.
  void run(std::span<const std::uint64_t> words, std::byte* local_memory,
           const std::array<std::int64_t, 3>& grid, std::int64_t first, std::int64_t end) const;

  static constexpr std::size_t most_parameters = 512;
  static constexpr std::size_t local_alignment = 128;

 private:
  static constexpr std::size_t most_local_arrays = 32;

  os::shared_library library_;
  void (*run_group_)(const void* const* arguments, void* context, std::size_t x, std::size_t y,
                     std::size_t z) = nullptr;
  std::size_t parameters_ = 0;
  int group_size_ = 0;
  std::vector<std::size_t> local_starts_;  // Of its arrays, which are further parameters.
  std::size_t local_bytes_ = 0;
};

}  // namespace clinfer::backend::opencl
