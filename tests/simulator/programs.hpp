// Kernels as shared libraries, built by the host's compiler.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "simulator/instructions.hpp"

namespace simulator {

struct program {
  std::string text;
  std::string log{};
  std::string image{};  // Empty until it is built.

  bool build();
};

struct kernel_module {
  explicit kernel_module(const void* image);
  kernel_module(const kernel_module&) = delete;
  kernel_module& operator=(const kernel_module&) = delete;
  ~kernel_module();

  // False if it has no such kernel.
  bool select(const std::string& entry);
  std::vector<std::uint64_t> copy_arguments(void** parameters) const;
  void run(triple groups, int group_size, unsigned local_bytes,
           const std::vector<std::uint64_t>& words) const;

  int allowed_local_bytes = 48 << 10;

 private:
  int file_;
  void* library_;
  void (*call_)(const std::uint64_t*) = nullptr;
  const char* (*sizes_)() = nullptr;
};

}  // namespace simulator
