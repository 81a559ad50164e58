// Darknet's .cfg and .weights files. docs/darknet.md says what they mean.
#pragma once

#include <string_view>

#include "clinfer/load.hpp"
#include "import/files.hpp"

namespace clinfer::darknet {

struct weights_source {
  std::string_view bytes;
  std::string_view name = "the weights";  // For errors.
  const mapped_file* file = nullptr;      // That holds `bytes`, if any does.
};

model_package read_model(std::string_view cfg, const weights_source& weights, const darknet_options& options);

}  // namespace clinfer::darknet
