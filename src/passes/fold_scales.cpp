#include <algorithm>
#include <cmath>
#include <utility>

#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// x * scale + shift, for each output of a convolution.
struct affine {
  std::vector<double> scale;
  std::vector<double> shift;
};

// A constant that holds one float for each of `outputs` features. Anything else is left for the plan to
// judge.
std::optional<std::vector<double>> per_feature(const node& source, std::int64_t outputs) {
  const host_tensor* values = source.constant();
  if (values == nullptr || !data_type_traits::is_floating_point(values->type())) return std::nullopt;
  if (values->shape() != tensor{outputs}) return std::nullopt;
  return values->reals();
}

std::optional<affine> of_batch_norm(const graph& network, const node& norm, std::int64_t outputs) {
  if (norm.inputs.size() < 3 || norm.inputs.size() > 5) return std::nullopt;
  const auto count = static_cast<std::size_t>(outputs);
  // Mean, variance, scale and shift; the last two are optional.
  std::vector<std::vector<double>> statistics{{}, {}, std::vector(count, 1.0), std::vector(count, 0.0)};
  for (std::size_t input = 1; input < norm.inputs.size(); ++input) {
    auto values = per_feature(network[norm.inputs[input]], outputs);
    if (!values) return std::nullopt;
    statistics[input - 1] = std::move(*values);
  }
  affine map{std::move(statistics[2]), std::move(statistics[3])};
  for (std::size_t output = 0; output < count; ++output) {
    map.scale[output] /= std::sqrt(statistics[1][output] + norm.as<batch_norm>()->epsilon);
    map.shift[output] -= statistics[0][output] * map.scale[output];
  }
  return map;
}

std::optional<affine> of_factor(const node& factor, const host_tensor& weights) {
  const host_tensor* values = factor.constant();
  if (values == nullptr || values->type() != data_types::f32) return std::nullopt;
  const std::size_t rank = weights.shape().rank();
  const std::int64_t outputs = weights.shape()[0];
  const tensor& shape = values->shape();
  const bool is_scalar = values->count() == 1 && shape.rank() <= rank;
  const bool is_per_feature = values->count() == outputs &&
                              (shape.rank() == rank || shape.rank() + 1 == rank) &&
                              shape[shape.rank() + 1 - rank] == outputs;
  if (!is_scalar && !is_per_feature) return std::nullopt;
  affine map{values->reals(), std::vector(static_cast<std::size_t>(outputs), 0.0)};
  if (is_scalar) map.scale.assign(map.shift.size(), values->real(0));
  return map;
}

// What `reader` does to the result of a convolution with these weights, its input number `place`.
std::optional<affine> affine_map(const graph& network, const node& reader, std::size_t place,
                                 const host_tensor& weights) {
  if (reader.as<batch_norm>() != nullptr && place == 0) {
    return of_batch_norm(network, reader, weights.shape()[0]);
  }
  const auto* operation = reader.as<eltwise>();
  if (operation != nullptr && operation->mode == eltwise_mode::prod && reader.inputs.size() == 2) {
    return of_factor(network[reader.inputs[1 - place]], weights);
  }
  return std::nullopt;
}

// In f32 whatever they were, since the products may leave the range of f16.
host_tensor scaled(const host_tensor& weights, const std::vector<double>& scale) {
  const host_tensor wide = weights.converted(data_types::f32);
  host_tensor result(data_types::f32, weights.shape());
  const std::span<const float> from = wide.elements<const float>();
  const std::span<float> to = result.elements<float>();
  const std::size_t row = from.size() / scale.size();
  for (std::size_t output = 0; output < scale.size(); ++output) {
    for (std::size_t index = output * row; index < (output + 1) * row; ++index) {
      to[index] = static_cast<float>(from[index] * scale[output]);
    }
  }
  return result;
}

std::optional<node_id> fold_into(graph& network, node product, const node& reader, std::size_t place) {
  if (product.as<convolution>() == nullptr || product.inputs.size() < 2 || product.inputs.size() > 3) {
    return std::nullopt;
  }
  const host_tensor* weights = network[product.inputs[1]].constant();
  if (weights == nullptr || !data_type_traits::is_floating_point(weights->type()) ||
      weights->shape().rank() < 3 || weights->count() == 0) {
    return std::nullopt;
  }
  const std::int64_t outputs = weights->shape()[0];
  std::optional<affine> map = affine_map(network, reader, place, *weights);
  if (!map || !std::ranges::all_of(map->scale, [](double factor) { return std::isfinite(factor); })) {
    return std::nullopt;
  }
  if (product.inputs.size() == 3) {
    const auto bias = per_feature(network[product.inputs[2]], outputs);
    if (!bias) return std::nullopt;
    for (std::size_t output = 0; output < bias->size(); ++output) {
      map->shift[output] += (*bias)[output] * map->scale[output];
    }
  }
  product.inputs = {product.inputs[0], network.add_constant(scaled(*weights, map->scale)),
                    network.add_constant(host_tensor::from_reals(data_types::f32, {outputs}, map->shift))};
  product.labels.insert(product.labels.end(), reader.labels.begin(), reader.labels.end());
  const node_id folded = network.add(std::move(product));
  // An f32 factor widens f16 data, whereas a convolution keeps its data's type.
  return reader.as<eltwise>() != nullptr ? network.add({reorder{data_types::f32}, {folded}, reader.labels})
                                         : folded;
}

}  // namespace

graph fold_scales(const graph& network) {
  const readers uses(network);
  return rewrite(network, [&](graph& result, node current, node_id id) {
    for (std::size_t place = 0; place < std::min<std::size_t>(current.inputs.size(), 2); ++place) {
      if (!uses.has_one(network[id].inputs[place])) continue;
      if (const auto folded = fold_into(result, result[current.inputs[place]], current, place))
        return *folded;
    }
    return result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
