#include "ort/defaults.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <string_view>

namespace clinfer::ort {
namespace {

// ONNX Runtime does not say which inputs a run has replaced. It moves small defaults, so those are compared
// in every run. A large one stays where the graph had it, unless it is external data.
constexpr std::size_t most_compared_bytes = 1024;

std::size_t digest_of(const tensor_view& values) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(values.bytes.data()), values.bytes.size()});
}

bool is_external(Ort::ConstValueInfo value) {
  Ort::ExternalInitializerInfo file(nullptr);
  check(value.GetExternalInitializerInfo(file));
  return file != nullptr;
}

}  // namespace

input_defaults::input_defaults(Ort::ConstGraph part, Ort::ConstNode fused_node, const part_model& model) {
  const std::map<std::string, Ort::ConstValueInfo> values = values_by_name(part);
  const std::vector<Ort::ConstValueInfo> inputs = fused_node.GetInputs();
  for (const port& input : model.inputs) {
    const Ort::ConstValueInfo value = values.at(inputs[input.place].GetName());
    if (!value.IsOptionalGraphInput()) continue;
    const tensor_view contents = contents_of(value);
    if (contents.bytes.size() > most_compared_bytes && is_external(value)) continue;
    ports_.push_back(input);
    defaults_.push_back(
        {{contents.shape.begin(), contents.shape.end()}, contents.bytes.data(), digest_of(contents)});
  }
}

part_model input_defaults::frozen(part_model model) const {
  std::erase_if(model.inputs, [&](const port& input) {
    return std::ranges::count(ports_, input.place, &port::place) != 0;
  });
  model.constants.insert(model.constants.end(), ports_.begin(), ports_.end());
  return model;
}

bool input_defaults::are_given(const call& tensors) {
  const std::vector<tensor_view> given = tensors.inputs(ports_);
  for (std::size_t index = 0; index < given.size(); ++index) {
    const fingerprint& usual = defaults_[index];
    const bool is_large = given[index].bytes.size() > most_compared_bytes;
    if (given[index].is_on_device || !std::ranges::equal(given[index].shape, usual.shape)) return false;
    if (is_large && given[index].bytes.data() != usual.address) return false;
    if ((!is_large || !has_matched_) && digest_of(given[index]) != usual.digest) return false;
  }
  has_matched_ = true;
  return true;
}

}  // namespace clinfer::ort
