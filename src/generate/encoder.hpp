// The encoder of a model that has one.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "clinfer/generate.hpp"

namespace clinfer::generating {

struct encoding {
  memory states;                   // (batch, positions, width), on the device.
  std::vector<std::int64_t> mask;  // 1 for each position, and 0 for padding.
};

class encoder {
 public:
  encoder(const engine& device, const topology& model, build_options options);

  encoding encode(const memory& features);
  encoding encode(std::span<const token_list> texts);

 private:
  bool has_input(const primitive_id& id) const;
  memory run();

  network network_;
};

}  // namespace clinfer::generating
