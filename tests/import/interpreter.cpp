#include "import/interpreter.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "clinfer/load.hpp"
#include "device/memory_state.hpp"
#include "ops/ops.hpp"

namespace clinfer::test {

topology import_bytes(const std::string& bytes) {
  return load_onnx(std::as_bytes(std::span(bytes)));
}

std::vector<host_tensor> interpret(const topology& model, const std::vector<host_tensor>& inputs) {
  std::map<primitive_id, host_tensor> values;
  const auto values_of = [&](const std::vector<primitive_id>& ids) {
    std::vector<host_tensor> found;
    found.reserve(ids.size());
    for (const primitive_id& id : ids) found.push_back(values.at(id));
    return found;
  };

  std::size_t next_input = 0;
  for (const topology::node& node : model.get_nodes()) {
    if (const auto* operation = std::get_if<primitive>(&node.definition)) {
      const std::vector<host_tensor> arguments = values_of(node.inputs);
      const std::span all(arguments);
      const std::size_t operands = std::min(ops::operand_limit(*operation), all.size());
      values.emplace(node.id,
                     ops::evaluate(ops::bind(*operation, all.subspan(operands)), all.first(operands)));
    } else if (const auto* constant = std::get_if<memory>(&node.definition)) {
      values.emplace(node.id, to_host_tensor(*constant));
    } else {
      values.emplace(node.id, inputs.at(next_input++));
    }
  }
  return values_of(model.get_output_ids());
}

}  // namespace clinfer::test
