#include "ort/part_model.hpp"

#include "clinfer/onnx.hpp"

namespace clinfer::ort {

std::map<std::string, Ort::ConstValueInfo> values_by_name(Ort::ConstGraph part) {
  std::map<std::string, Ort::ConstValueInfo> values;
  for (const Ort::ConstNode& node : part.GetNodes()) {
    for (const Ort::ConstValueInfo& value : values_read_by(node)) values.emplace(value.GetName(), value);
  }
  return values;
}

part_model ports_of(Ort::ConstGraph part, Ort::ConstNode fused_node) {
  const std::map<std::string, Ort::ConstValueInfo> values = values_by_name(part);
  part_model model;
  std::size_t place = 0;
  for (const Ort::ConstValueInfo& input : fused_node.GetInputs()) {
    const bool is_constant = values.at(input.GetName()).IsConstantInitializer();
    (is_constant ? model.constants : model.inputs).push_back({declaration_of(input), place++});
  }
  for (const Ort::ConstValueInfo& output : fused_node.GetOutputs())
    model.outputs.push_back({declaration_of(output), model.outputs.size()});
  return model;
}

std::vector<tensor_view> constants_of(Ort::ConstGraph part, const part_model& model) {
  const std::map<std::string, Ort::ConstValueInfo> values = values_by_name(part);
  std::vector<tensor_view> contents;
  contents.reserve(model.constants.size());
  for (const port& each : model.constants) contents.push_back(contents_of(values.at(each.value.name)));
  return contents;
}

model_writer write_part(const part_model& model, std::span<const declaration> inputs,
                        std::span<const tensor_view> constants) {
  model_writer writer;
  writer.add_nodes(model.nodes);
  for (const declaration& input : inputs) writer.add_input(input);
  for (std::size_t index = 0; index < constants.size(); ++index)
    writer.add_constant(model.constants[index].value.name, constants[index]);
  for (const port& output : model.outputs) writer.add_output(output.value);
  return writer;
}

program compile_part(const engine& device, const part_model& model, std::span<const declaration> inputs,
                     std::span<const tensor_view> constants) {
  const model_writer writer = write_part(model, inputs, constants);
  return {device, load_onnx_with_data(bytes_of(writer.model(model.versions)), writer.data()), model.options};
}

}  // namespace clinfer::ort
