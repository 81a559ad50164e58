// Reading OpenVINO IR: document.hpp parses the XML, graph.cpp walks the layers, and operations.hpp says what
// each one means.
#pragma once

#include <functional>
#include <string_view>

#include "clinfer/topology.hpp"
#include "import/files.hpp"

namespace clinfer::openvino {

// From the contents of the .xml and the .bin file.
topology read_model(std::string_view xml, std::string_view weights);
// The .bin is opened only for a model that has constants.
topology read_model(std::string_view xml, const std::function<mapped_file()>& open_weights);

}  // namespace clinfer::openvino
