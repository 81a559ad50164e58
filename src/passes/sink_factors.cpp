#include <cmath>
#include <utility>

#include "passes/expander.hpp"
#include "passes/factors.hpp"
#include "passes/match_attention.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// Takes from a product's operands the scalar factors that nothing else reads them with.
class factor_collector {
 public:
  factor_collector(const graph& source, std::span<const data_types> stored)
      : source_(source), stored_(stored), uses_(source) {}

  // The node of `result` without its factors, which go into `factor`. It stands for `source_id` of the
  // source. Unless `keeps_type`, it may be stored in another type.
  node_id strip(graph& result, node_id id, node_id source_id, bool keeps_type, double& factor,
                int depth = longest_view_chain) const {
    node current = result[id];
    const node& original = source_[source_id];
    if (depth == 0 || !uses_.has_one(source_id) || current.operation() == nullptr) return id;
    if (current.role() == ops::role::view) {
      const node_id input =
          strip(result, current.inputs[0], original.inputs[0], keeps_type, factor, depth - 1);
      return std::exchange(current.inputs[0], input) == input ? id : result.add(std::move(current));
    }
    const std::optional<scaling> before = as_scaling(source_, original);
    const std::optional<scaling> now = as_scaling(result, current);
    if (!before || !now || now->place != before->place) return id;
    const double joined = factor * now->factor;
    // An extreme factor may be what keeps even an f32 product finite.
    const bool is_moderate = std::abs(joined) > 1e-4 && std::abs(joined) < 1e4;
    if (!is_moderate || (keeps_type && stored_[original.inputs[now->place]] != stored_[source_id])) return id;
    factor = joined;
    return strip(result, current.inputs[now->place], original.inputs[now->place], keeps_type, factor,
                 depth - 1);
  }

 private:
  const graph& source_;
  std::span<const data_types> stored_;
  readers uses_;
};

}  // namespace

graph sink_factors(const graph& network, std::span<const data_types> stored) {
  const factor_collector factors(network, stored);
  return rewrite(network, [&](graph& result, node current, node_id id) {
    if (!current.is<gemm, attention>() || current.inputs[0] == current.inputs[1] ||
        current.value.type != result[current.inputs[0]].value.type) {
      return result.add(std::move(current));
    }
    // Attention reads the keys for one query as they are stored, so it would be a waste to scale them first.
    const extents& left = result[current.inputs[0]].value.shape;
    const bool has_one_query = left.rank() > 3 && is_surely_equal(left[left.rank() - 2], 1);
    double factor = 1;
    for (std::size_t input = 0; input < 2; ++input) {
      current.inputs[input] = factors.strip(result, current.inputs[input], network[id].inputs[input],
                                            input == 0 || !has_one_query, factor);
    }
    if (current.is<attention>()) {
      attention rule = weighted_sum_of(network, id).rule;
      rule.scale = static_cast<float>(*rule.scale * factor);
      current.kind = rule;
      return result.add(std::move(current));
    }
    expander builder(result, current.labels);
    const data_types type = current.value.type;
    const node_id product = result.add(std::move(current));
    if (factor == 1) return product;
    const node_id scaled =
        builder.add(eltwise{eltwise_mode::prod},
                    {product, builder.constant(host_tensor::scalar(data_types::f32, factor))});
    return builder.add(reorder{type}, {scaled});
  });
}

}  // namespace clinfer::passes
