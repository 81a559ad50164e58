#include "import/interpreter.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <stdexcept>

#include "clinfer/load.hpp"
#include "core/memory_state.hpp"
#include "passes/passes.hpp"

namespace clinfer::test {
namespace {

graph graph_of(const topology& model) {
  return passes::drop_dead_nodes(from_topology(model, model.get_output_ids()));
}

graph specialised(const graph& network, const std::vector<host_tensor>& inputs,
                  const std::vector<bool>& is_bound) {
  std::vector<passes::plan_input> given;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    given.push_back({to_memory(inputs[index]).get_layout()});
    if (is_bound[index]) given.back().values = inputs[index];
  }
  return passes::drop_dead_nodes(passes::expand_definitions(network, given, nullptr));
}

// With every input bound, all of a graph folds.
std::vector<host_tensor> evaluate(const graph& network, const std::vector<host_tensor>& inputs) {
  const graph folded = specialised(network, inputs, std::vector(inputs.size(), true));
  std::vector<host_tensor> outputs;
  outputs.reserve(folded.outputs.size());
  for (const node_id output : folded.outputs) outputs.push_back(std::get<host_tensor>(folded[output].kind));
  return outputs;
}

void check_count(const topology& model, std::size_t count) {
  if (model.get_input_ids().size() != count) throw std::logic_error("the number of inputs is wrong");
}

}  // namespace

topology import_bytes(const std::string& bytes) {
  return load_onnx(std::as_bytes(std::span(bytes)));
}

std::vector<host_tensor> interpret(const topology& model, const std::vector<host_tensor>& inputs) {
  check_count(model, inputs.size());
  if (fits_one_plan(model)) return evaluate(graph_of(model), inputs);
  std::vector<host_tensor> outputs;
  for (const host_value& each : interpret_values(model, {inputs.begin(), inputs.end()}))
    outputs.push_back(std::get<host_tensor>(each));
  return outputs;
}

std::vector<host_value> interpret_values(const topology& model, const std::vector<host_value>& inputs) {
  check_count(model, inputs.size());
  std::map<primitive_id, host_value> known;
  for (const primitive_id& id : model.get_input_ids()) known.emplace(id, inputs[known.size()]);
  return evaluate_values(model, known, model.get_output_ids());
}

bool fits_one_plan(const topology& model) {
  return std::ranges::none_of(model.get_nodes(), [](const topology::node& each) {
    if (const auto* input = std::get_if<input_layout>(&each.definition))
      return input->is_sequence || input->is_optional;
    const auto* operation = std::get_if<primitive>(&each.definition);
    return operation != nullptr && ops::steers(*operation) && !std::holds_alternative<branch>(*operation);
  });
}

std::vector<host_tensor> interpret_plan(const topology& model, const std::vector<host_tensor>& inputs) {
  check_count(model, inputs.size());
  const graph network = graph_of(model);
  return evaluate(specialised(network, inputs, passes::find_bound_inputs(network, inputs.size())), inputs);
}

}  // namespace clinfer::test
