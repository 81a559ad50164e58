// ONNX's element types, and its tensors wherever their elements lie.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/host_tensor.hpp"
#include "import/narrow.hpp"
#include "import/onnx/onnx.hpp"
#include "import/onnx/proto.hpp"
#include "import/range_reader.hpp"

namespace clinfer::onnx {

// These throw `unsupported`, with the type's name, if there is none. The second takes no narrow type.
model_type type_numbered(std::int64_t code);
data_types element_type(std::int64_t code);

class tensor_reader {
 public:
  // Without an origin, external data is refused unless it is in `data`, which must outlive the reader.
  explicit tensor_reader(std::optional<origin> source, const onnx_data& data = {});

  host_tensor read(const tensor_proto& message);
  // The same, but a message is read only once.
  host_tensor read_constant(const tensor_proto& message);

 private:
  const mapped_file& external_file(std::string_view location);

  std::optional<origin> source_;
  std::map<std::filesystem::path, mapped_file> external_files_;
  std::list<mapped_file> borrowed_files_;
  std::map<std::string_view, const mapped_file*> locations_;  // One file may be spelled in many ways.
  range_reader ranges_;
  std::map<const tensor_proto*, host_tensor> constants_;  // Each call of a function reads them again.
};

}  // namespace clinfer::onnx
