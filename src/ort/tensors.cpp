#include "ort/tensors.hpp"

#include <algorithm>

namespace clinfer::ort {

tensor_view view_of(const OrtValue* value) {
  const OrtApi& api = Ort::GetApi();
  tensor_view view;
  const std::int64_t* sizes = nullptr;
  std::size_t rank = 0;
  Ort::ThrowOnError(api.GetTensorElementTypeAndShapeDataReference(value, &view.type, &sizes, &rank));
  view.shape = {sizes, rank};
  const OrtEpApi& providers = Ort::GetEpApi();
  view.is_on_device = providers.MemoryDevice_GetDeviceType(providers.Value_GetMemoryDevice(value)) !=
                      OrtMemoryInfoDeviceType_CPU;
  if (view.type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) return view;
  const Ort::ConstValue elements(value);
  view.bytes = {static_cast<const std::byte*>(elements.GetTensorRawData()), elements.GetTensorSizeInBytes()};
  return view;
}

// The types after bf16 have eight bits or fewer, and a network holds them in wider ones.
bool declaration::is_plain_tensor() const {
  return type == ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16 ||
         (type >= ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT && type <= ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64 &&
          type != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
}

bool declaration::admits(std::span<const std::int64_t> sizes) const {
  return shape && std::ranges::equal(*shape, sizes, &dimension::admits);
}

Ort::ConstTypeInfo type_of(Ort::ConstValueInfo value) {
  const OrtTypeInfo* type = nullptr;
  const Ort::Status status(Ort::GetApi().GetValueInfoTypeInfo(value, &type));
  return Ort::ConstTypeInfo(status.IsOK() ? type : nullptr);
}

declaration declaration_of(Ort::ConstValueInfo value) {
  declaration result{value.GetName()};
  const Ort::ConstTypeInfo type = type_of(value);
  if (type == nullptr || type.GetONNXType() != ONNX_TYPE_TENSOR) return result;
  const Ort::ConstTensorTypeAndShapeInfo info = type.GetTensorTypeAndShapeInfo();
  result.type = info.GetElementType();
  if (!info.HasShape()) return result;
  const std::vector<std::int64_t> sizes = info.GetShape();
  const std::vector<const char*> symbols = info.GetSymbolicDimensions();
  result.shape.emplace();
  for (std::size_t axis = 0; axis < sizes.size(); ++axis)
    result.shape->push_back(sizes[axis] >= 0 ? dimension(sizes[axis]) : dimension(symbols[axis]));
  return result;
}

tensor_view contents_of(Ort::ConstValueInfo value) {
  Ort::ConstValue contents;
  check(value.GetInitializer(contents));
  return view_of(contents);
}

std::vector<Ort::ConstValueInfo> values_read_by(Ort::ConstNode node) {
  std::vector<Ort::ConstValueInfo> values = node.GetImplicitInputs();
  for (const Ort::ConstValueInfo& input : node.GetInputs()) {
    if (input != nullptr) values.push_back(input);
  }
  return values;
}

Ort::ConstOpAttr attribute_named(Ort::ConstNode node, std::string_view name) {
  for (const Ort::ConstOpAttr& attribute : node.GetAttributes()) {
    if (attribute.GetName() == name) return attribute;
  }
  return Ort::ConstOpAttr(nullptr);
}

}  // namespace clinfer::ort
