// The pinned memory in which kernels report to the host. A run without faults never touches it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "backends/cuda_hip/connection.hpp"

namespace clinfer::backend::cuda_hip {

// Each run that is under way has a block of its own. Any thread may use it.
class report_pool {
 public:
  struct block {
    owned<void*> memory;
    std::span<std::int64_t> words;
  };

  // All zeros. It is the one that came back last if that is large enough, since a graph holds its address.
  block take(const connection& owner, std::size_t words);
  // Once no kernel can write to it.
  void give_back(block used);

 private:
  std::mutex mutex_;
  std::vector<block> free_;
};

// A block that a run has taken.
struct report_loan {
  std::shared_ptr<report_pool> lender;
  report_pool::block block;
  std::size_t words = 0;  // Those in use.
};

}  // namespace clinfer::backend::cuda_hip
