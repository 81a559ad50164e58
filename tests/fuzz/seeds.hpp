// Small valid inputs for the fuzzer to start from.
#pragma once

#include <string>
#include <vector>

#include "clinfer/topology.hpp"

namespace clinfer::test::fuzz {

std::vector<std::string> onnx_seeds();
// The smaller of ONNX's own cases, where they are installed, with some or all inputs made constant. Not all
// of them are supported.
std::vector<std::string> onnx_conformance_seeds();
// As .npy and as ONNX's .pb.
std::vector<std::string> tensor_seeds();
// The XML, a zero byte, and the weights.
std::vector<std::string> openvino_seeds();
std::vector<std::string> cfg_seeds();
// For `weighted_cfg`, which has every kind of stored parameter.
std::vector<std::string> weights_seeds();
std::string weighted_cfg();
std::vector<std::string> saved_seeds();
std::string saved_form(const topology& network);

}  // namespace clinfer::test::fuzz
