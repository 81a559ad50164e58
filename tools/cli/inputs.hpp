#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "clinfer/topology.hpp"
#include "options.hpp"

namespace clinfer::cli {

struct named_memory {
  std::string name;
  memory values;
};

// What becomes of an input that has no file.
enum class missing_input : std::uint8_t { is_an_error, is_random };

// Host memory for each of the model's inputs, in their order.
std::vector<named_memory> make_inputs(const topology& model, const options& given, missing_input policy);

}  // namespace clinfer::cli
