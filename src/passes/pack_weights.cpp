#include <algorithm>
#include <map>
#include <utility>

#include "core/utility.hpp"
#include "ops/deconvolution.hpp"
#include "passes/expander.hpp"
#include "passes/formats.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

bool is_packable(const node& product, const host_tensor& weights) {
  if (!data_type_traits::is_floating_point(weights.type()) || weights.count() == 0) return false;
  if (product.as<convolution>() != nullptr || product.as<deconvolution>() != nullptr)
    return weights.shape().rank() >= 3;
  return product.as<gemm>() != nullptr && weights.shape().rank() >= 2;
}

// A fully connected layer with constant weights is a gemm whatever its input's shape.
void restate_as_gemm(graph& network, node& layer) {
  const host_tensor* weights = network[layer.inputs[1]].constant();
  if (weights == nullptr || weights->shape().rank() < 2 || weights->count() == 0) return;
  const std::int64_t outputs = weights->shape()[0];
  // Gemm would broadcast a bias that the layer must refuse.
  if (layer.inputs.size() > 2) {
    const host_tensor* bias = network[layer.inputs[2]].constant();
    if (bias == nullptr || bias->shape() != tensor{outputs}) return;
  }
  layer.inputs[1] = network.add_constant(weights->with_shape({outputs, weights->count() / outputs}));
  layer.inputs[0] = network.add({reshape{{0, -1}}, {layer.inputs[0]}, layer.labels});
  layer.kind = gemm{.transpose_b = true};
}

// Starts each output's weights on a boundary of 16 bytes, so that GPUs read them in whole vectors.
std::int64_t align_outputs(view& elements, std::size_t output_axis, std::int64_t size) {
  constexpr std::int64_t vector = 8;
  const std::int64_t depth = elements.axes[output_axis].stride;
  if (depth <= 1 || elements.axes[output_axis].size == 1) return round_up(size, vector);
  for (view_axis& axis : elements.axes) {
    if (axis.stride >= depth) axis.stride = axis.stride / depth * round_up(depth, vector);
  }
  return size / depth * round_up(depth, vector);
}

struct packing {
  arrangement order;
  data_types precision;
  bool operator==(const packing&) const = default;
};

std::size_t pack(const node& product, const host_tensor& weights, const packing& wanted, const target& device,
                 const weights_sink& keep) {
  const data_types type =
      wanted.precision == data_types::f16 && fits_f16(weights) ? data_types::f16 : data_types::f32;
  packed_weights packed{type, dense_view(weights.shape(), wanted.order), true};
  std::int64_t size = dense_size(weights.shape(), wanted.order);
  if (!device.is_cpu && wanted.order.blocks.empty()) {
    const auto* matrix = product.as<gemm>();
    const std::size_t output_axis =
        matrix != nullptr ? weights.shape().rank() - (matrix->transpose_b ? 2 : 1) : 0;
    size = align_outputs(packed.elements, output_axis, size);
  }
  // A CPU kernel may read one vector past the last output.
  constexpr std::int64_t spare = 16;
  const host_tensor buffer(packed.type, {size + spare});
  write_view(buffer.bytes().data(), packed.elements, weights.converted(packed.type));
  return keep(packed, buffer.bytes());
}

node pack_phases(const deconvolution& operation, const node& source, data_types precision,
                 const target& device, const weights_sink& keep) {
  graph scratch;
  expander builder(scratch, {});
  const host_tensor phases =
      builder.known(ops::phase_weights(operation, builder, builder.constant(*source.constant()))).value();
  const node product{convolution{.groups = operation.groups}};
  const arrangement order = weights_format(*product.operation(), phases.shape(), device);
  return {weights_node{pack(product, phases, {order, precision}, device, keep), source.value.shape},
          {},
          source.labels,
          phases.description()};
}

}  // namespace

graph pack_weights(const graph& network, const target& device, const weights_sink& keep) {
  // Tied weights are packed once for each format that they are read in.
  std::map<node_id, std::vector<std::pair<packing, node_id>>> packings;

  return rewrite(network, [&](graph& result, node current, node_id) {
    if (current.inputs.size() < 2) return result.add(std::move(current));
    if (current.as<fully_connected>() != nullptr) restate_as_gemm(result, current);
    const node source = result[current.inputs[1]];
    if (source.constant() == nullptr || !is_packable(current, *source.constant())) {
      return result.add(std::move(current));
    }
    const bool is_kept = device.keeps_in_f32(current) || device.keeps_in_f32(source);
    const data_types precision = is_kept ? data_types::f32 : device.precision;
    if (const auto* operation = current.as<deconvolution>()) {
      current.inputs[1] = result.add(pack_phases(*operation, source, precision, device, keep));
      return result.add(std::move(current));
    }
    const packing wanted{weights_format(*current.operation(), source.value.shape, device), precision};
    auto& known = packings[current.inputs[1]];
    auto found = std::ranges::find(known, wanted, &std::pair<packing, node_id>::first);
    if (found == known.end()) {
      const weights_node packed{pack(current, *source.constant(), wanted, device, keep)};
      found = known.insert(found, {wanted, result.add({packed, {}, source.labels, source.value})});
    }
    current.inputs[1] = found->second;
    return result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
