// ONNX Runtime's tensors, and what its graphs declare about them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clinfer/topology.hpp"
#include "ort/api.hpp"

namespace clinfer::ort {

// A tensor as ONNX Runtime holds it.
struct tensor_view {
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  std::span<const std::int64_t> shape{};
  std::span<const std::byte> bytes{};  // None for strings.
  bool is_on_device = false;           // Then its address is only a key; see device_tensors.hpp.
};

tensor_view view_of(const OrtValue* value);

struct declaration {
  std::string name;
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;  // Unless it is a tensor.
  std::optional<std::vector<dimension>> shape{};

  // Whether it can pass between ONNX Runtime and a network.
  bool is_plain_tensor() const;
  bool admits(std::span<const std::int64_t> sizes) const;
};

// Null if the graph does not know it.
Ort::ConstTypeInfo type_of(Ort::ConstValueInfo value);
declaration declaration_of(Ort::ConstValueInfo value);
// Of a constant, or the default of an input.
tensor_view contents_of(Ort::ConstValueInfo value);
// Its inputs, and the values around it that its subgraphs read.
std::vector<Ort::ConstValueInfo> values_read_by(Ort::ConstNode node);

// Null if the node has none.
Ort::ConstOpAttr attribute_named(Ort::ConstNode node, std::string_view name);

}  // namespace clinfer::ort
