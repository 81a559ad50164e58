// Matrix units load eight halves at a time. A convolution whose features are no multiple of that loads them
// one by one, at a sixth of the speed, so a large one gains by zeros after its input's features and its
// weights'.
#include <array>
#include <utility>

#include "core/utility.hpp"
#include "passes/passes.hpp"
#include "passes/plain_weights.hpp"

namespace clinfer::passes {
namespace {

bool gains_by_padding(const tensor& weights) {
  // The products of each input element that repay its copy.
  constexpr std::int64_t least_uses = 512;
  // Images and videos have a kernel of their own.
  constexpr std::int64_t least_features = 5;
  return weights[1] % features_of_chunk != 0 && weights[1] >= least_features &&
         weights.count() / weights[1] >= least_uses;
}

}  // namespace

graph pad_features(const graph& network) {
  return rewrite(network, [](graph& result, node current, node_id) {
    const host_tensor* given = plain_weights(result, current);
    if (given == nullptr || !gains_by_padding(given->shape())) return result.add(std::move(current));
    const node weights = result[current.inputs[1]];
    tensor zeros = given->shape();
    zeros[1] = features_of_chunk - zeros[1] % features_of_chunk;
    const std::array parts{*given, host_tensor(given->type(), zeros)};
    current.inputs[1] = result.add_constant(ops::evaluate(concatenation{1}, parts), weights.labels);
    current.inputs[0] =
        result.add({border{.pads = {0, zeros[1]}, .axes = {1}}, {current.inputs[0]}, current.labels});
    return result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
