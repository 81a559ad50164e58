#include <cmath>
#include <utility>

#include "passes/expander.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// The scalar constant by which `product` multiplies or divides its other input, as the number of that
// constant.
std::optional<std::size_t> factor_place(const graph& network, const node& product) {
  const auto* operation = product.as<eltwise>();
  if (operation == nullptr ||
      (operation->mode != eltwise_mode::prod && operation->mode != eltwise_mode::div)) {
    return std::nullopt;
  }
  for (std::size_t place = operation->mode == eltwise_mode::div ? 1 : 0; place < 2; ++place) {
    const host_tensor* factor = network[product.inputs[place]].constant();
    const bool is_scalar = factor != nullptr && factor->count() == 1;
    if (is_scalar && network[product.inputs[1 - place]].value == product.value) return place;
  }
  return std::nullopt;
}

// The value without the scalar factors that only this product reads it with, which go into `factor`.
node_id without_factors(graph& result, node_id id, const graph& source, const readers& uses,
                        node_id source_id, double& factor, int depth = 8) {
  const node current = result[id];
  if (depth == 0 || !uses.has_one(source_id) || current.operation() == nullptr) return id;
  const auto input_without_factors = [&](std::size_t input) {
    return without_factors(result, current.inputs[input], source, uses, source[source_id].inputs[input],
                           factor, depth - 1);
  };
  if (const auto place = factor_place(source, source[source_id]);
      place && factor_place(result, current) == place) {
    const double value = result[current.inputs[*place]].constant()->real(0);
    const double joined = current.as<eltwise>()->mode == eltwise_mode::div ? factor / value : factor * value;
    // An extreme factor may be what keeps the product finite.
    if (!(std::abs(joined) > 1e-4 && std::abs(joined) < 1e4)) return id;
    factor = joined;
    return input_without_factors(1 - *place);
  }
  if (current.role() != ops::role::view) return id;
  const node_id input = input_without_factors(0);
  return input == current.inputs[0] ? id : result.add({current.kind, {input}, current.labels, current.value});
}

}  // namespace

graph sink_factors(const graph& network) {
  const readers uses(network);
  return rewrite(network, [&](graph& result, node current, node_id id) {
    if (current.as<gemm>() == nullptr || current.inputs[0] == current.inputs[1] ||
        current.value.type != result[current.inputs[0]].value.type) {
      return result.add(std::move(current));
    }
    double factor = 1;
    for (std::size_t input = 0; input < 2; ++input) {
      current.inputs[input] =
          without_factors(result, current.inputs[input], network, uses, network[id].inputs[input], factor);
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
