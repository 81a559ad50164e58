#pragma once

#include <cstddef>
#include <limits>

namespace clinfer::test {

// While it lives, it adds up what this thread's C++ code allocates, whether or not that is freed again.
class memory_meter {
 public:
  static constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

  // An allocation that would pass either bound throws `std::bad_alloc`.
  explicit memory_meter(std::size_t most_bytes = unlimited, std::size_t most_bytes_a_tensor = unlimited);
  memory_meter(const memory_meter&) = delete;
  memory_meter& operator=(const memory_meter&) = delete;
  ~memory_meter();

  std::size_t bytes() const { return bytes_; }
  void add(std::size_t bytes, bool is_tensor);

 private:
  std::size_t most_bytes_;
  std::size_t most_bytes_a_tensor_;
  std::size_t bytes_ = 0;
};

}  // namespace clinfer::test
