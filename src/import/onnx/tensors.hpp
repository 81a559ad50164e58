// ONNX's element types, and its tensors wherever their elements lie.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/host_tensor.hpp"
#include "import/doubles.hpp"
#include "import/onnx/onnx.hpp"
#include "import/onnx/proto.hpp"
#include "import/range_reader.hpp"

namespace clinfer::onnx {

// The type that is exactly ONNX's. Throws `unsupported`, with its name, if there is none.
data_types element_type(std::int64_t code);

class tensor_reader {
 public:
  // Without an origin, external data is refused.
  explicit tensor_reader(std::optional<origin> source) : source_(std::move(source)) {}

  // Converts types that clinfer lacks, as `loaded_type` says.
  host_tensor read(const tensor_proto& message);
  // Converts only bfloat16: integers of another width would wrap differently in the model's arithmetic.
  exact_constant read_constant(const tensor_proto& message);

 private:
  host_tensor read_as(stored_type type, const tensor_proto& message);
  const mapped_file& external_file(std::string_view location);

  std::optional<origin> source_;
  std::map<std::filesystem::path, mapped_file> external_files_;
  std::map<std::string_view, const mapped_file*> locations_;  // One file may be spelled in many ways.
  range_reader ranges_;
  std::map<const tensor_proto*, exact_constant> constants_;  // Each call of a function reads them again.
};

}  // namespace clinfer::onnx
