#include <algorithm>
#include <utility>

#include "clinfer/error.hpp"
#include "ops/ops.hpp"
#include "passes/keep_quantised.hpp"
#include "passes/passes.hpp"
#include "passes/quantised_weights.hpp"

namespace clinfer::passes {
namespace {

class folder {
 public:
  folder(graph& network, bool keeps_quantised) : network_(network), keeps_quantised_(keeps_quantised) {}

  node_id add(node current) {
    if (current.operation() == nullptr || !ops::has_reference(*current.operation()))
      return network_.add(std::move(current));
    try {
      if (keeps_quantised_) {
        if (as_quantised_weights(network_, current)) return network_.add(std::move(current));
        const auto add_folded = [this](node next) { return add(std::move(next)); };
        if (const auto kept = keep_quantised(network_, current, add_folded)) return *kept;
      }
      const auto is_known = [&](node_id input) {
        return network_[input].constant() != nullptr || as_quantised_weights(network_, network_[input]);
      };
      if (std::ranges::all_of(current.inputs, is_known))
        return network_.add_constant(evaluate(current), current.labels);
    } catch (const error&) {  // NOLINT(bugprone-empty-catch)
      // It may lie in a branch that is never taken. A plan that needs it meets the same error.
    }
    return network_.add(std::move(current));
  }

 private:
  host_tensor evaluate(const node& current) const {
    std::vector<host_tensor> values;
    values.reserve(current.inputs.size());
    for (const node_id input : current.inputs) values.push_back(value_of(network_, input).value());
    return ops::bind_and_evaluate(*current.operation(), values);
  }

  graph& network_;
  bool keeps_quantised_;
};

}  // namespace

graph fold_constants(const graph& network, bool keeps_quantised) {
  return rewrite(network, [&](graph& result, node current, node_id) {
    return folder(result, keeps_quantised).add(std::move(current));
  });
}

}  // namespace clinfer::passes
