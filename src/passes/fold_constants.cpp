#include <algorithm>
#include <utility>

#include "clinfer/error.hpp"
#include "ops/ops.hpp"
#include "passes/block_weights.hpp"
#include "passes/keep_quantised.hpp"
#include "passes/passes.hpp"
#include "passes/quantised_weights.hpp"

namespace clinfer::passes {
namespace {

class folder {
 public:
  folder(graph& network, kept_weights kept) : network_(network), kept_(kept) {}

  node_id add(node current) {
    if (current.operation() == nullptr || !ops::has_reference(*current.operation()))
      return network_.add(std::move(current));
    if (kept_ != kept_weights::none && decodes_constants(network_, current))
      return network_.add(std::move(current));
    try {
      if (kept_ == kept_weights::blocks_and_bytes) {
        if (as_quantised_weights(network_, current)) return network_.add(std::move(current));
        const auto add_folded = [this](node next) { return add(std::move(next)); };
        if (const auto kept = keep_quantised(network_, current, add_folded)) return *kept;
      }
      const auto is_known = [&](node_id input) {
        return network_[input].constant() != nullptr || as_quantised_weights(network_, network_[input]) ||
               (decodes_constants(network_, network_[input]) && !passes_on_blocks(current));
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
    for (const node_id input : current.inputs) {
      const node& source = network_[input];
      values.push_back(source.is<block_dequantize>() ? evaluate(source) : value_of(network_, input).value());
    }
    return ops::bind_and_evaluate(*current.operation(), values);
  }

  graph& network_;
  kept_weights kept_;
};

}  // namespace

graph fold_constants(const graph& network, kept_weights kept) {
  return rewrite(network, [&](graph& result, node current, node_id) {
    return folder(result, kept).add(std::move(current));
  });
}

}  // namespace clinfer::passes
