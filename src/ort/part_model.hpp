// A part as it outlives ONNX Runtime's graph. The main graph's constants are not in it: they remain inputs of
// the fused node, so ONNX Runtime keeps the only copy on the host, in the model's mapped file if they are
// external data.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "clinfer/program.hpp"
#include "ort/api.hpp"
#include "ort/onnx_writer.hpp"
#include "ort/tensors.hpp"

namespace clinfer::ort {

struct port {
  declaration value;
  std::size_t place;  // Among the fused node's inputs, or its outputs.
};

struct part_model {
  std::string versions{};
  written_nodes nodes{};
  std::vector<port> inputs{};
  std::vector<port> constants{};
  std::vector<port> outputs{};
  build_options options{};
};

// What its nodes read. The fused node's own values belong to no graph, and do not know of constants.
std::map<std::string, Ort::ConstValueInfo> values_by_name(Ort::ConstGraph part);
// With its ports alone, under the names that the graph has for them.
part_model ports_of(Ort::ConstGraph part, Ort::ConstNode fused_node);
// In the order of `part_model::constants`. They last as long as the graph.
std::vector<tensor_view> constants_of(Ort::ConstGraph part, const part_model& model);

// `inputs` and `constants` are in the order of the ports.
model_writer write_part(const part_model& model, std::span<const declaration> inputs,
                        std::span<const tensor_view> constants);
program compile_part(const engine& device, const part_model& model, std::span<const declaration> inputs,
                     std::span<const tensor_view> constants);

}  // namespace clinfer::ort
