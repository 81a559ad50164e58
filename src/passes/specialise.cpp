#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "ops/ops.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// Adds one node of the program to a plan's graph: checked, and then folded, expanded or kept.
class expander final : public ops::builder {
 public:
  expander(graph& network, std::vector<std::string> labels) : network_(network), labels_(std::move(labels)) {}

  value add(const primitive& unbound, const std::vector<value>& all_inputs) override {
    const std::size_t count = std::min(all_inputs.size(), ops::operand_limit(unbound));
    const std::span<const value> inputs = std::span(all_inputs).first(count);
    const auto bound_inputs = values_of(std::span(all_inputs).subspan(count));
    require<unsupported>(bound_inputs.has_value(), "its shape depends on a result of the device");
    const primitive operation = ops::bind(unbound, *bound_inputs);

    std::vector<value_type> types;
    types.reserve(count);
    for (const value input : inputs) types.push_back(type_of(input));
    const value_type result = ops::infer(operation, types);

    if (result.shape.count() == 0) return constant(host_tensor(result.type, result.shape));
    if (const auto values = values_of(inputs)) return constant(ops::evaluate(operation, *values));
    // Formats are the compiler's to choose, and a plan is told those of its outputs.
    if (std::holds_alternative<reorder>(operation) && result == types[0]) return inputs[0];
    if (const auto defined = ops::expand(operation, *this, inputs)) {
      require<internal_error>(type_of(*defined) == result, "its definition gives {} {} instead of {} {}",
                              type_of(*defined).type, type_of(*defined).shape, result.type, result.shape);
      return *defined;
    }
    return network_.add({operation, {inputs.begin(), inputs.end()}, labels_, result});
  }

  value constant(const host_tensor& values) override { return network_.add_constant(values, labels_); }

  value_type type_of(value which) const override { return network_[which].value; }

  std::optional<host_tensor> known(value which) const override {
    const host_tensor* values = network_[which].constant();
    return values != nullptr ? std::optional(*values) : std::nullopt;
  }

 private:
  std::optional<std::vector<host_tensor>> values_of(std::span<const value> inputs) const {
    std::vector<host_tensor> values;
    for (const value input : inputs) {
      if (network_[input].constant() == nullptr) return std::nullopt;
      values.push_back(*network_[input].constant());
    }
    return values;
  }

  graph& network_;
  std::vector<std::string> labels_;
};

}  // namespace

graph specialise(const graph& network, std::span<const plan_input> inputs) {
  return rewrite(network, [&](graph& result, node current, node_id) {
    if (const primitive* operation = current.operation()) {
      return expander(result, std::move(current.labels)).add(*operation, current.inputs);
    }
    if (const auto* input = std::get_if<input_node>(&current.kind)) {
      const plan_input& given = inputs[input->index];
      if (given.values) return result.add_constant(*given.values, std::move(current.labels));
      current.value = {given.description.data_type, given.description.size};
    }
    return result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
