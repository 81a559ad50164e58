#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "core/deferred.hpp"
#include "passes/formats.hpp"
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

// In f32 whatever they were, since the products may leave the range of f16.
host_tensor scaled(const host_tensor& weights, const std::vector<double>& scale) {
  return deferred_change(weights, data_types::f32, [scale](const host_tensor& part, const box& place) {
    host_tensor result = part.converted(data_types::f32);
    const std::int64_t row = result.count() / place.size[0];
    float* next = result.elements<float>().data();
    for (const double factor : std::span(scale).subspan(place.start[0], place.size[0]))
      next = std::transform(next, next + row, next,
                            [&](float each) { return static_cast<float>(each * factor); });
    return result;
  });
}

// Below this f16 loses digits, so an output whose weights are all so small would come out wrong.
bool has_tiny_output(const host_tensor& weights) {
  constexpr float smallest_normal_half = 0x1p-14F;
  std::atomic<bool> has_one = false;
  for_each_part(weights, slices_of(weights.shape(), 0), [&](std::size_t /*index*/, const host_tensor& part) {
    const std::span<const float> all = part.elements<const float>();
    const std::size_t row = all.size() / static_cast<std::size_t>(part.shape()[0]);
    for (std::size_t first = 0; first < all.size(); first += row) {
      const std::span<const float> own = all.subspan(first, row);
      if (std::ranges::all_of(own, [](float weight) { return std::abs(weight) < smallest_normal_half; }) &&
          std::ranges::any_of(own, [](float weight) { return weight != 0; }))
        has_one = true;
    }
  });
  return has_one;
}

std::optional<node_id> fold_into(graph& network, node product, const node& norm, data_types precision) {
  if (product.as<convolution>() == nullptr || product.inputs.size() < 2 || product.inputs.size() > 3) {
    return std::nullopt;
  }
  const host_tensor* weights = network[product.inputs[1]].constant();
  if (weights == nullptr || !data_type_traits::is_floating_point(weights->type()) ||
      weights->shape().rank() < 3 || weights->count() == 0) {
    return std::nullopt;
  }
  const std::int64_t outputs = weights->shape()[0];
  std::optional<affine> map = of_batch_norm(network, norm, outputs);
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
  const host_tensor folded = scaled(*weights, map->scale);
  // The epilogue can apply the factors just as well.
  if (precision == data_types::f16 && (has_tiny_output(folded) || !fits_f16(folded))) return std::nullopt;
  product.inputs = {product.inputs[0], network.add_constant(folded),
                    network.add_constant(host_tensor::from_reals(data_types::f32, {outputs}, map->shift))};
  product.labels.insert(product.labels.end(), norm.labels.begin(), norm.labels.end());
  return network.add(std::move(product));
}

}  // namespace

graph fold_batch_norms(const graph& network, data_types precision) {
  const readers uses(network);
  return rewrite(network, [&](graph& result, node current, node_id id) {
    if (current.as<batch_norm>() != nullptr && !current.inputs.empty() &&
        uses.has_one(network[id].inputs[0])) {
      if (const auto folded = fold_into(result, result[current.inputs[0]], current, precision))
        return *folded;
    }
    return result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
