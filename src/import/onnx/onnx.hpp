// Reading ONNX: proto.hpp parses the wire format, graph.cpp walks the nodes, and operators.hpp says what
// each one means.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clinfer/load.hpp"
#include "clinfer/onnx.hpp"
#include "core/host_tensor.hpp"
#include "import/files.hpp"

namespace clinfer::onnx {

// The file that a message lies in, beside which its external data is found.
struct origin {
  std::filesystem::path path;
  mapped_file file;
  std::vector<std::filesystem::path>* external_files = nullptr;  // Gets those that are opened.
};

model_package read_model(std::string_view bytes, const std::optional<origin>& source,
                         const load_options& options, const onnx_data& data = {});
std::vector<std::string> review_model(std::string_view bytes, const onnx_data& data);
host_tensor read_tensor(const origin& source);

}  // namespace clinfer::onnx
