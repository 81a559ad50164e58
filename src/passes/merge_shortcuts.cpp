// A residual block that widens its input ends in the sum of two pointwise convolutions. That is one
// convolution of both their inputs side by side, which spares the wide tensor between them a trip through
// memory.
#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "clinfer/error.hpp"
#include "ops/window.hpp"
#include "passes/passes.hpp"
#include "passes/plain_weights.hpp"

namespace clinfer::passes {
namespace {

// One for each spatial axis.
using strides = std::vector<std::int64_t>;

// Those of a convolution that makes ceil(n / stride) positions of any n.
std::optional<strides> strides_of(const convolution& form, const tensor& weights) {
  std::vector<ops::window_axis> window;
  try {
    window = ops::window_of(form, weights, weights);
  } catch (const error&) {
    // A plan reports whether this is a fault.
    return std::nullopt;
  }
  strides found;
  for (const ops::window_axis& axis : window) {
    if (form.auto_pad == auto_pad_mode::none && axis.pad + axis.pad_end != (axis.size - 1) * axis.dilation)
      return std::nullopt;
    found.push_back(axis.stride);
  }
  return found;
}

struct pointwise {
  node product;
  host_tensor weights;
  strides steps;

  std::int64_t outputs() const { return weights.shape()[0]; }
  std::int64_t features() const { return weights.shape()[1]; }
  bool skips_positions() const {
    return std::ranges::any_of(steps, [](std::int64_t step) { return step != 1; });
  }
};

std::optional<pointwise> as_pointwise(const graph& network, const node& product) {
  const host_tensor* weights = plain_weights(network, product);
  if (weights == nullptr || weights->count() != weights->shape()[0] * weights->shape()[1])
    return std::nullopt;
  const auto steps = strides_of(*product.as<convolution>(), weights->shape());
  return steps ? std::optional(pointwise{product, *weights, *steps}) : std::nullopt;
}

// A program has no shapes, and a sum may broadcast. So the layers between the two inputs must prove that both
// convolutions see the same positions.
bool spans_block(const graph& network, const pointwise& shortcut, const pointwise& last) {
  constexpr int most_layers = 8;
  strides left = shortcut.steps;
  std::int64_t features = last.features();
  node_id id = last.product.inputs[0];
  for (int layers = 0; id != shortcut.product.inputs[0]; ++layers, id = network[id].inputs[0]) {
    const node& layer = network[id];
    if (layers == most_layers) return false;
    // A sine may be rounded to 16 bits where its argument may not, so they cannot share a buffer.
    if (layer.is<activation>() && layer.inputs.size() == 1 && !is_periodic(layer)) continue;
    if (!layer.is<convolution>() || layer.inputs.size() < 2) return false;
    const host_tensor* weights = network[layer.inputs[1]].constant();
    const auto steps = weights ? strides_of(*layer.as<convolution>(), weights->shape()) : std::nullopt;
    const std::int64_t groups = layer.as<convolution>()->groups;
    if (!steps || steps->size() != left.size() || weights->shape()[0] != features || groups < 1 ||
        groups > features)
      return false;
    for (std::size_t axis = 0; axis < left.size(); ++axis) {
      if (left[axis] % (*steps)[axis] != 0) return false;
      left[axis] /= (*steps)[axis];
    }
    features = weights->shape()[1] * groups;
  }
  return features == shortcut.features() && left == last.steps && !last.skips_positions();
}

// Then the inputs cost less traffic than the tensor that is spared, even where they are copied.
bool widens(const pointwise& shortcut, const pointwise& last) {
  // The second input must start where kernels can read whole vectors.
  return shortcut.outputs() == last.outputs() && shortcut.features() + last.features() < last.outputs() &&
         shortcut.features() % features_of_chunk == 0 && last.features() % features_of_chunk == 0;
}

node_id add_used_positions(graph& network, const pointwise& shortcut) {
  const node_id input = shortcut.product.inputs[0];
  if (!shortcut.skips_positions()) return input;
  crop used{.steps = shortcut.steps};
  for (std::size_t axis = 0; axis < shortcut.steps.size(); ++axis) {
    used.starts.push_back(0);
    used.ends.push_back(std::numeric_limits<std::int64_t>::max());
    used.axes.push_back(static_cast<std::int64_t>(axis) + 2);
  }
  return network.add({used, {input}, shortcut.product.labels});
}

node_id add_as_one(graph& network, const pointwise& shortcut, const pointwise& last, const node& sum) {
  // Only automatic padding takes an empty axis.
  node merged{convolution{.auto_pad = last.product.as<convolution>()->auto_pad}};
  std::vector<double> bias(static_cast<std::size_t>(last.outputs()));
  std::vector<std::string> labels_of_weights;
  for (const node* product : {&shortcut.product, &last.product}) {
    std::ranges::copy(product->labels, std::back_inserter(merged.labels));
    std::ranges::copy(network[product->inputs[1]].labels, std::back_inserter(labels_of_weights));
    if (product->inputs.size() == 3)
      std::ranges::transform(network[product->inputs[2]].constant()->reals(), bias, bias.begin(),
                             std::plus());
  }
  const node_id used = add_used_positions(network, shortcut);
  merged.inputs = {
      network.add({concatenation{1}, {last.product.inputs[0], used}, merged.labels}),
      network.add_constant(ops::evaluate(concatenation{1}, std::array{last.weights, shortcut.weights}),
                           labels_of_weights),
      network.add_constant(host_tensor::from_reals(data_types::f32, {last.outputs()}, bias))};
  std::ranges::copy(sum.labels, std::back_inserter(merged.labels));
  return network.add(std::move(merged));
}

}  // namespace

graph merge_shortcuts(const graph& network) {
  const readers uses(network);
  return rewrite(network, [&](graph& result, node current, node_id id) {
    const bool adds_two =
        current.is<eltwise>() && current.as<eltwise>()->mode == eltwise_mode::sum &&
        current.inputs.size() == 2 &&
        std::ranges::all_of(network[id].inputs, [&](node_id each) { return uses.has_one(each); });
    if (!adds_two) return result.add(std::move(current));
    const auto first = as_pointwise(result, result[current.inputs[0]]);
    const auto second = as_pointwise(result, result[current.inputs[1]]);
    if (first && second && widens(*first, *second)) {
      if (spans_block(result, *first, *second)) return add_as_one(result, *first, *second, current);
      if (spans_block(result, *second, *first)) return add_as_one(result, *second, *first, current);
    }
    return result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
