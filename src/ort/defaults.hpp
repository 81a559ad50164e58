// Many exporters list the weights among a model's inputs, which lets a run replace them. Hardly any run does,
// and as inputs they would be copied to the device each time, and never packed. So a part that is given its
// defaults takes them for constants.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "ort/api.hpp"
#include "ort/call.hpp"
#include "ort/part_model.hpp"

namespace clinfer::ort {

class input_defaults {
 public:
  input_defaults(Ort::ConstGraph part, Ort::ConstNode fused_node, const part_model& model);

  // The same part, with those inputs among its constants.
  part_model frozen(part_model model) const;
  // Any thread may ask.
  bool are_given(const call& tensors);

 private:
  struct fingerprint {
    std::vector<std::int64_t> shape;
    const std::byte* address;
    std::size_t digest;
  };

  std::vector<port> ports_;
  std::vector<fingerprint> defaults_;
  std::atomic<bool> has_matched_ = false;
};

}  // namespace clinfer::ort
