#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "clinfer/load.hpp"
#include "clinfer/topology.hpp"
#include "options.hpp"

namespace clinfer::cli {

struct named_input {
  std::string name;
  std::vector<memory> tensors;  // Just one, unless it is a sequence.
  bool is_sequence = false;
};

// What becomes of an input that has no file.
enum class missing_input : std::uint8_t { is_an_error, is_random };

// Every file that the command reads. Some of the paths are empty.
std::vector<std::filesystem::path> files_read(const model_package& model, const options& given);

// Those of the model's feedable constants that -i names.
std::vector<primitive_id> fed_constants(const model_package& model, const options& given);

// Notes the shapes of the inputs that are tensors.
void note_shapes(const std::vector<named_input>& inputs, std::map<primitive_id, tensor>& shapes);

// A Darknet network is read for one input size: that of --shape, else that of a tensor file, else its own.
darknet_options darknet_size(const options& given);

// Host memory for each of the model's inputs, in their order, but for the absent ones. `saved_shapes` serve
// where nothing else gives a size.
std::vector<named_input> make_inputs(const topology& model, const options& given, missing_input policy,
                                     const std::map<primitive_id, tensor>& saved_shapes = {});

// The same for each set of shapes, where --shape is repeated. Files belong to the first, and a set takes the
// sizes that it does not give from the one before it.
std::vector<std::vector<named_input>> make_input_sets(const model_package& model, options given);

}  // namespace clinfer::cli
