#include "ort/cpu_part.hpp"

#include <onnxruntime_session_options_config_keys.h>

#include <string>

namespace clinfer::ort {
namespace {

Ort::Value borrowed_value(const tensor_view& view) {
  const Ort::MemoryInfo host = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  // A session only reads its inputs and its constants.
  return Ort::Value::CreateTensor(host, const_cast<std::byte*>(view.bytes.data()), view.bytes.size(),
                                  view.shape.data(), view.shape.size(), view.type);
}

std::vector<const char*> port_names(const std::vector<port>& ports) {
  std::vector<const char*> names;
  names.reserve(ports.size());
  for (const port& each : ports) names.push_back(each.value.name.c_str());
  return names;
}

}  // namespace

cpu_part::cpu_part(const part_model& model, const call& first)
    : model_(model), constants_(first.inputs_on_host(model.constants)) {
  std::vector<declaration> inputs;
  inputs.reserve(model.inputs.size());
  for (const port& input : model.inputs) inputs.push_back({input.value.name, input.value.type});
  const model_writer writer = write_part(model, inputs, constants_.views);

  std::vector<std::string> names;
  std::vector<Ort::Value> weights;
  for (const auto& [name, contents] : writer.external_weights()) {
    names.push_back(name);
    weights.push_back(borrowed_value(contents));
  }
  Ort::SessionOptions options;
  if (!names.empty()) options.AddExternalInitializers(names, weights);
  // Its errors reach the application as statuses, and its threads must leave the cores to the outer
  // session's.
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  options.AddConfigEntry(kOrtSessionOptionsConfigForceSpinningStop, "1");
  const std::string bytes = writer.model(model.versions);
  session_ = Ort::Session(environment_, bytes.data(), bytes.size(), options);
}

void cpu_part::run(const call& tensors) {
  const host_tensors given = tensors.inputs_on_host(model_.inputs);
  std::vector<Ort::Value> inputs;
  inputs.reserve(given.views.size());
  for (const tensor_view& view : given.views) inputs.push_back(borrowed_value(view));
  const std::vector<Ort::Value> outputs =
      session_.Run(Ort::RunOptions(nullptr), port_names(model_.inputs).data(), inputs.data(), inputs.size(),
                   port_names(model_.outputs).data(), model_.outputs.size());
  for (std::size_t index = 0; index < outputs.size(); ++index)
    tensors.set_output(model_.outputs[index], view_of(outputs[index]));
}

}  // namespace clinfer::ort
