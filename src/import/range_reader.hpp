#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>
#include <tuple>

#include "import/elements.hpp"
#include "import/files.hpp"

namespace clinfer {

// Copies constants out of files in which any number of them may name the same bytes. Equal ranges share one
// copy. Ranges that merely overlap would let a small file fill the memory, so they are limited.
class range_reader {
 public:
  // Call it once for each file.
  void add_file(std::size_t bytes) { file_bytes_ += bytes; }
  // As `decode`. `mapping` holds `range`, unless it is null.
  host_tensor read(model_type type, const tensor& shape, std::string_view range, const mapped_file* mapping);

 private:
  std::map<std::tuple<const char*, std::size_t, data_types, const narrow_type*, std::int64_t>, host_tensor>
      copies_;
  std::size_t file_bytes_ = 0;
  std::size_t copied_bytes_ = 0;
};

}  // namespace clinfer
