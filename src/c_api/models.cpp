#include <algorithm>
#include <utility>

#include "c_api/handles.hpp"
#include "clinfer/saved_model.hpp"

using namespace clinfer::c_api;

namespace clinfer::c_api {
namespace {

port describe_port(const primitive_id& id, const output_layout& known) {
  port made{known.shape.value_or(std::vector<dimension>())};
  for (const dimension& axis : made.dimensions) {
    made.shape.push_back(axis.is_symbolic ? -1 : axis.size);
    made.symbols.push_back(axis.symbol.c_str());
  }
  made.info.name = id.c_str();
  made.info.shape = made.shape.data();
  made.info.symbols = made.symbols.data();
  made.info.rank = known.shape ? std::ssize(made.shape) : -1;
  made.info.type = known.data_type ? number_of(*known.data_type) : CLINFER_UNKNOWN_TYPE;
  return made;
}

port describe_input(const topology::node& input) {
  const auto& declared = std::get<input_layout>(input.definition);
  const bool takes_any_shape = declared.is_sequence && declared.shape.empty();
  port made = describe_port(
      input.id, {declared.data_type, takes_any_shape ? std::nullopt : std::optional(declared.shape)});
  made.info.is_sequence = declared.is_sequence;
  made.info.is_optional = declared.is_optional;
  return made;
}

std::vector<port> describe_outputs(const clinfer_model& model) {
  const auto inferred = infer_output_layouts(model.value.description, model.output_ids);
  std::vector<port> ports;
  for (const primitive_id& id : model.output_ids) {
    output_layout known = inferred.at(id);
    if (const auto declared = model.value.declared_outputs.find(id);
        declared != model.value.declared_outputs.end()) {
      if (!known.data_type) known.data_type = declared->second.data_type;
      if (!known.shape) known.shape = declared->second.shape;
    }
    ports.push_back(describe_port(id, known));
  }
  return ports;
}

clinfer_model* make_model_handle(model_package package, const settings& chosen) {
  if (!chosen.outputs.empty()) package.options.outputs = chosen.outputs;
  std::unique_ptr<clinfer_model> made(new clinfer_model{{}, std::move(package)});
  const topology& description = made->value.description;
  const build_options& options = made->value.options;
  made->output_ids = options.outputs.empty() ? description.get_output_ids() : options.outputs;
  for (const primitive_id& id : description.get_input_ids())
    made->inputs.push_back(
        describe_input(*std::ranges::find(description.get_nodes(), id, &topology::node::id)));
  return made.release();
}

model_package read_bytes(std::string_view format, std::span<const std::byte> data,
                         std::span<const std::byte> weights, const load_options& options) {
  if (format == "darknet") return load_darknet(data, weights);
  if (format == "openvino") {
    model_package model{load_openvino(data, weights)};
    if (options.keeps_past) {
      for (const auto& [past, present] : find_pasts(model.description))
        model.description.state(past, present);
    }
    return model;
  }
  require(format == "onnx" || format == "clinfer",
          "the format \"{}\" is not onnx, clinfer, openvino or darknet", format);
  require(weights.empty(), "the format {} takes no separate weights", format);
  return format == "onnx" ? load_onnx_package(data, options) : load_clinfer(data, options);
}

}  // namespace
}  // namespace clinfer::c_api

clinfer_status clinfer_model_load(const char* path, const char* weights, const clinfer_options* options,
                                  clinfer_model** model, clinfer_error** error) {
  return guarded(model, error, [&] {
    const settings& chosen = settings_of(options);
    return make_model_handle(load_package(path_of(not_null(path, "path")),
                                          path_of(weights == nullptr ? "" : weights), chosen.load),
                             chosen);
  });
}

clinfer_status clinfer_model_load_bytes(const char* format, const void* data, int64_t bytes,
                                        const void* weights, int64_t weight_bytes,
                                        const clinfer_options* options, clinfer_model** model,
                                        clinfer_error** error) {
  return guarded(model, error, [&] {
    const settings& chosen = settings_of(options);
    return make_model_handle(read_bytes(not_null(format, "format"), bytes_of(data, bytes, "data"),
                                        bytes_of(weights, weight_bytes, "weights"), chosen.load),
                             chosen);
  });
}

clinfer_status clinfer_model_count_inputs(const clinfer_model* model, int64_t* count, clinfer_error** error) {
  return guarded(count, error, [&] { return std::ssize(checked(model, "model").inputs); });
}

clinfer_status clinfer_model_count_outputs(const clinfer_model* model, int64_t* count,
                                           clinfer_error** error) {
  return guarded(count, error, [&] { return std::ssize(checked(model, "model").output_ids); });
}

clinfer_status clinfer_model_get_input(const clinfer_model* model, int64_t index,
                                       const clinfer_port_info** info, clinfer_error** error) {
  return guarded(info, error, [&] { return &item_of(checked(model, "model").inputs, index).info; });
}

clinfer_status clinfer_model_get_output(const clinfer_model* model, int64_t index,
                                        const clinfer_port_info** info, clinfer_error** error) {
  return guarded(info, error, [&] {
    const std::scoped_lock lock(checked(model, "model").outputs_mutex);
    if (model->outputs.empty()) model->outputs = describe_outputs(*model);
    return &item_of(model->outputs, index).info;
  });
}

void clinfer_model_release(clinfer_model* model) {
  release(model);
}
