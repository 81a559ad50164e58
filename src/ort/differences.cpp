#include "ort/differences.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "ort/tensors.hpp"

namespace clinfer::ort {
namespace {

using integers = std::vector<std::int64_t>;

// Empty unless it is a constant.
integers known_indices(Ort::ConstValueInfo value) {
  if (value == nullptr || !value.IsConstantInitializer()) return {};
  const tensor_view contents = contents_of(value);
  const auto listed = [&]<class Index>(Index /*type*/) {
    const auto* first = reinterpret_cast<const Index*>(contents.bytes.data());
    return integers(first, first + contents.bytes.size() / sizeof(Index));
  };
  return contents.type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32 ? listed(std::int32_t{})
                                                              : listed(std::int64_t{});
}

bool slices_backward_to_largest(const std::vector<Ort::ConstValueInfo>& inputs) {
  if (inputs.size() < 5) return false;
  const integers ends = known_indices(inputs[2]);
  const integers steps = known_indices(inputs[4]);
  for (std::size_t axis = 0; axis < std::min(ends.size(), steps.size()); ++axis) {
    const bool is_largest = ends[axis] == std::numeric_limits<std::int32_t>::max() ||
                            ends[axis] == std::numeric_limits<std::int64_t>::max();
    if (is_largest && steps[axis] < 0) return true;
  }
  return false;
}

bool dilates_other_than_images(Ort::ConstNode node) {
  integers dilations;
  if (const Ort::ConstOpAttr given = attribute_named(node, "dilations"))
    check(given.GetValueArray(dilations));
  return dilations.size() != 2 && std::ranges::any_of(dilations, [](std::int64_t each) { return each != 1; });
}

bool interpolates_integers(Ort::ConstNode node, const declaration& data) {
  std::string mode = "nearest";
  if (const Ort::ConstOpAttr given = attribute_named(node, "mode")) check(given.GetValue(mode));
  return mode != "nearest" && (data.type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8 ||
                               data.type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8 ||
                               data.type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32);
}

}  // namespace

std::string_view difference_of(Ort::ConstNode node) {
  if (!node.GetDomain().empty()) return {};
  const std::string operation = node.GetOperatorType();
  const std::vector<Ort::ConstValueInfo> inputs = node.GetInputs();
  if (attribute_named(node, "seed") != nullptr) return "random numbers with a seed";
  if (operation == "Slice" && slices_backward_to_largest(inputs))
    return "a backward Slice that ends at the largest integer";
  if (operation == "Col2Im" && dilates_other_than_images(node))
    return "a dilated Col2Im of other than two axes";
  if (operation == "NonZero" && declaration_of(inputs.at(0)).admits({})) return "NonZero of a scalar";
  if (operation == "Loop" && (inputs.size() < 2 || inputs[1] == nullptr)) return "a Loop without a condition";
  if ((operation == "Resize" || operation == "Upsample") &&
      interpolates_integers(node, declaration_of(inputs.at(0))))
    return "the interpolation of integers";
  return {};
}

}  // namespace clinfer::ort
