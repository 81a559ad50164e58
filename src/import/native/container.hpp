// The outside of a .clinfer file: safetensors, with a version and a checksum.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/host_tensor.hpp"

namespace clinfer::native {

struct array {
  value_type description;
  std::string_view bytes;
};

using named_arrays = std::vector<std::pair<std::string, array>>;

array array_of(std::string_view bytes);

// A file's bytes in pieces, so that weights are not copied on their way to it. It refers to the arrays'
// bytes.
class container {
 public:
  explicit container(named_arrays arrays);
  std::vector<std::string_view> pieces() const;

 private:
  std::string header_;
  std::vector<std::string_view> contents_;
  std::string checksum_;
};

// The arrays by name, once the whole file has proved sound. They refer to `file`.
std::map<std::string, array> open_container(std::string_view file);

// What ends a file that starts with these pieces.
std::string checksum_of(std::span<const std::string_view> pieces);

}  // namespace clinfer::native
