#include <algorithm>
#include <utility>

#include "clinfer/error.hpp"
#include "ops/ops.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {

graph fold_constants(const graph& network) {
  return rewrite(network, [](graph& result, node current, node_id) {
    const auto is_constant = [&](node_id input) { return result[input].constant() != nullptr; };
    if (current.operation() == nullptr || !ops::has_reference(*current.operation()) ||
        !std::ranges::all_of(current.inputs, is_constant)) {
      return result.add(std::move(current));
    }
    std::vector<host_tensor> values;
    values.reserve(current.inputs.size());
    for (const node_id input : current.inputs) values.push_back(*result[input].constant());
    const std::size_t operands = std::min(values.size(), ops::operand_limit(*current.operation()));
    try {
      const primitive bound = ops::bind(*current.operation(), std::span(values).subspan(operands));
      return result.add_constant(ops::evaluate(bound, std::span(values).first(operands)), current.labels);
    } catch (const error&) {
      // It may lie in a branch that is never taken. A plan that needs it meets the same error.
      return result.add(std::move(current));
    }
  });
}

}  // namespace clinfer::passes
