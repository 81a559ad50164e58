// A program must get the results that it got before, even where ONNX Runtime departs from ONNX's
// specification or fills a gap in it. docs/models.md says what clinfer does in those cases.
#pragma once

#include <string_view>

#include "ort/api.hpp"

namespace clinfer::ort {

// The case that the node is, or an empty text.
std::string_view difference_of(Ort::ConstNode node);

}  // namespace clinfer::ort
