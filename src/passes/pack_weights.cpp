#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <mutex>
#include <numeric>
#include <utility>

#include "core/deferred.hpp"
#include "core/utility.hpp"
#include "ops/deconvolution.hpp"
#include "ops/operands.hpp"
#include "passes/expander.hpp"
#include "passes/formats.hpp"
#include "passes/passes.hpp"
#include "passes/quantised_weights.hpp"
#include "passes/tables.hpp"

namespace clinfer::passes {
namespace {

// The convolution or gemm whose kernel will read a node's second input, if that has this shape.
std::optional<primitive> product_of(const node& reader, const tensor& weights) {
  if (weights.count() == 0) return std::nullopt;
  if (const auto* operation = reader.as<convolution>(); operation != nullptr && weights.rank() >= 3)
    return *operation;
  if (const auto* operation = reader.as<gemm>(); operation != nullptr && weights.rank() >= 2)
    return *operation;
  if (const auto* operation = reader.as<integer_gemm>(); operation != nullptr && weights.rank() >= 2)
    return gemm{operation->transpose_a, operation->transpose_b};
  return std::nullopt;
}

std::size_t output_axis_of(const primitive& product, const tensor& weights) {
  const auto* matrix = std::get_if<gemm>(&product);
  return matrix != nullptr ? weights.rank() - (matrix->transpose_b ? 2 : 1) : 0;
}

// A fully connected layer with constant weights is a gemm whatever its input's shape.
void restate_as_gemm(graph& network, node& layer) {
  const auto quantised = as_quantised_weights(network, network[layer.inputs[1]]);
  const host_tensor* weights = quantised && quantised->varies_only_along(0)
                                   ? &quantised->integers
                                   : network[layer.inputs[1]].constant();
  if (weights == nullptr || weights->shape().rank() < 2 || weights->count() == 0) return;
  if (!quantised && !ops::is_float(weights->type())) return;
  // Gemm would broadcast a bias that the layer must refuse.
  if (layer.inputs.size() > 2) {
    const host_tensor* bias = network[layer.inputs[2]].constant();
    if (bias == nullptr || bias->shape() != tensor{weights->shape()[0]}) return;
  }
  const auto as_matrix = [](const host_tensor& values) {
    return values.with_shape({values.shape()[0], values.count() / values.shape()[0]});
  };
  layer.inputs[1] =
      quantised
          ? add_dequantize(
                network, {as_matrix(*weights), as_matrix(quantised->scale), as_matrix(quantised->zero_point)},
                std::vector(network[layer.inputs[1]].labels))
          : network.add_constant(as_matrix(*weights));
  layer.inputs[0] = network.add({reshape{{0, -1}}, {layer.inputs[0]}, layer.labels});
  layer.kind = gemm{.transpose_b = true};
}

// A guess at whether a plan will find integers behind a product's input. A wrong one costs a copy of the
// weights.
bool seems_quantised(const graph& network, node_id id) {
  for (int steps = 0; steps < longest_view_chain && !network[id].inputs.empty(); ++steps) {
    const node& current = network[id];
    if (current.as<dequantize>() != nullptr) return true;
    const auto* window = current.as<pooling>();
    const auto* sampling = current.as<resample>();
    const bool only_moves =
        (window != nullptr && window->mode == pooling_mode::max) ||
        (sampling != nullptr && sampling->mode == interpolation::nearest) ||
        current.is<reorder, reshape, squeeze, unsqueeze, permute, crop, split, concatenation>();
    if (!only_moves) break;
    id = current.inputs[0];
  }
  return false;
}

host_tensor sums_over_depth(const host_tensor& integers, const primitive& product) {
  const tensor& shape = integers.shape();
  // A convolution's depth is all its last axes together.
  const bool is_gemm = std::holds_alternative<gemm>(product);
  const std::size_t axis = is_gemm ? 2 * shape.rank() - 3 - output_axis_of(product, shape) : 1;
  const ops::lines depth(is_gemm ? shape : tensor{shape[0], shape.count() / shape[0]}, axis);
  tensor outputs = is_gemm ? shape : tensor(ops::line_shape(shape[0], 0, shape.rank()));
  outputs[axis] = 1;
  std::vector<std::int64_t> sums(static_cast<std::size_t>(depth.count));
  const auto add_up = [&](auto elements) {
    for (std::int64_t line = 0; line < depth.count; ++line) {
      const auto* first = elements.data() + depth.at(line, 0);
      for (std::int64_t place = 0; place < depth.size; ++place)
        sums[static_cast<std::size_t>(line)] += first[place * depth.pitch];
    }
  };
  if (integers.type() == data_types::i8) {
    add_up(integers.elements<const std::int8_t>());
  } else {
    add_up(integers.elements<const std::uint8_t>());
  }
  return host_tensor::from_integers(data_types::i32, outputs, sums);
}

std::vector<double> sums_of_sizes(const host_tensor& floats, std::size_t output_axis) {
  const std::int64_t run = ops::axes_between(floats.shape(), output_axis + 1).count();
  std::vector<double> sums(static_cast<std::size_t>(floats.shape()[output_axis]));
  const auto size_of = [](float each) { return static_cast<double>(std::abs(each)); };
  const float* next = floats.elements<const float>().data();
  for (std::int64_t rest = floats.count(); rest > 0; rest -= run * std::ssize(sums)) {
    for (double& sum : sums) {
      sum += run == 1 ? size_of(*next) : std::transform_reduce(next, next + run, 0.0, std::plus(), size_of);
      next += run;
    }
  }
  return sums;
}

double largest_sum_of_sizes(const host_tensor& weights, std::size_t output_axis) {
  std::mutex mutex;
  std::vector<double> sums(static_cast<std::size_t>(weights.shape()[output_axis]));
  const std::vector<box> slices = slices_of(weights.shape());
  for_each_part(weights, slices, [&](std::size_t index, const host_tensor& part) {
    const std::vector<double> own = sums_of_sizes(part.converted(data_types::f32), output_axis);
    const auto first = sums.begin() + slices[index].start[output_axis];
    const std::scoped_lock lock(mutex);
    std::transform(own.begin(), own.end(), first, first, std::plus());
  });
  // NaN counts as the largest.
  return std::ranges::any_of(sums, [](double sum) { return std::isnan(sum); }) ? HUGE_VAL
                                                                               : std::ranges::max(sums);
}

// Starts each output's weights on a boundary of 16 bytes, so that GPUs read them in whole vectors.
std::int64_t align_outputs(view& elements, std::size_t output_axis, std::int64_t size, std::int64_t vector) {
  const std::int64_t depth = elements.axes[output_axis].stride;
  if (depth <= 1 || elements.axes[output_axis].size == 1) return round_up(size, vector);
  for (view_axis& axis : elements.axes) {
    if (axis.stride >= depth) axis.stride = axis.stride / depth * round_up(depth, vector);
  }
  return size / depth * round_up(depth, vector);
}

struct packing {
  arrangement order;
  std::size_t output_axis;
  data_types type;  // Floats that f16 cannot hold stay in f32.
  bool operator==(const packing&) const = default;
};

std::size_t pack(const host_tensor& weights, const packing& wanted, const target& device,
                 const weights_sink& keep) {
  const data_types type =
      wanted.type == data_types::f16 && !fits_f16(weights) ? data_types::f32 : wanted.type;
  packed_weights packed{type, dense_view(weights.shape(), wanted.order), true};
  std::int64_t size = dense_size(weights.shape(), wanted.order);
  if (!device.is_cpu && wanted.order.blocks.empty())
    size = align_outputs(packed.elements, wanted.output_axis, size, ops::is_byte(type) ? 16 : 8);
  // A CPU kernel may read one vector past the last output.
  const std::int64_t spare = ops::is_byte(type) ? 64 : 16;
  return keep(packed, size + spare, weights);
}

class weights_packer {
 public:
  weights_packer(const target& device, const weights_sink& keep) : device_(device), keep_(keep) {}

  // The node that `reader` should read in place of its second input.
  std::optional<node_id> replacement(graph& network, node& reader) {
    const node source = network[reader.inputs[1]];
    if (const auto weights = as_quantised_weights(network, source))
      return of_quantised(network, reader, *weights);
    if (source.constant() == nullptr || source.value.type == data_types::f64) return std::nullopt;
    const host_tensor& weights = *source.constant();
    const bool is_kept = device_.keeps_in_f32(reader) || device_.keeps_in_f32(source);
    const data_types precision = is_kept ? data_types::f32 : device_.precision;
    if (const auto* operation = reader.as<deconvolution>()) {
      const bool is_packable =
          ops::is_float(weights.type()) && weights.count() != 0 && weights.shape().rank() >= 3;
      if (!is_packable) return std::nullopt;
      const std::vector<node_id> parts = add_phases(network, *operation, source, precision);
      reader.inputs.insert(reader.inputs.begin() + 2, parts.begin() + 1, parts.end());
      return parts.front();
    }
    const std::optional<primitive> product = product_of(reader, weights.shape());
    if (!product) return std::nullopt;
    if (ops::is_float(weights.type()))
      return add_packed(network, reader.inputs[1], weights, *product, precision, weights_use::floats);
    if (!ops::is_byte(weights.type())) return std::nullopt;
    // With a zero point to take up the difference, they can be the i8 that a CPU's instructions want.
    const host_tensor* zero_point =
        reader.inputs.size() == 4 ? network[reader.inputs[3]].constant() : nullptr;
    const bool turns_signed = zero_point != nullptr && zero_point->type() == weights.type();
    if (turns_signed) reader.inputs[3] = network.add_constant(as_signed(*zero_point));
    const host_tensor integers = turns_signed ? as_signed(weights) : weights;
    return add_packed(network, reader.inputs[1], integers, *product, integers.type(), weights_use::integers);
  }

  // The node of a table that is also the transposed B of this product. Its rows are looked up in that format.
  node_id tied_table(graph& network, node_id table, const node& lookup, const node& product) {
    const bool is_kept =
        device_.keeps_in_f32(lookup) || device_.keeps_in_f32(product) || device_.keeps_in_f32(network[table]);
    const host_tensor weights = *network[table].constant();
    return add_packed(network, table, weights, *product.operation(),
                      is_kept ? data_types::f32 : device_.precision, weights_use::floats);
  }

 private:
  std::optional<node_id> of_quantised(graph& network, const node& reader, const quantised_weights& weights) {
    const std::optional<primitive> product = product_of(reader, weights.integers.shape());
    if (!product || !weights.varies_only_along(output_axis_of(*product, weights.integers.shape())))
      return std::nullopt;
    node restated = network[reader.inputs[1]];
    const weights_use use =
        seems_quantised(network, reader.inputs[0]) ? weights_use::integers : weights_use::bytes_as_floats;
    const auto [integers, scale, zero_point] = as_signed(weights);
    restated.inputs = {add_packed(network, reader.inputs[1], integers, *product, data_types::i8, use),
                       network.add_constant(scale), network.add_constant(zero_point)};
    return network.add(std::move(restated));
  }

  std::vector<node_id> add_phases(graph& network, const deconvolution& operation, const node& source,
                                  data_types precision) const {
    graph scratch;
    expander builder(scratch, {});
    std::vector<node_id> parts;
    for (const auto part : ops::phase_weights(operation, builder, builder.constant(*source.constant()))) {
      const host_tensor phases = builder.known(part).value();
      const arrangement order = weights_format(convolution{.groups = operation.groups}, phases.shape(),
                                               weights_use::floats, device_);
      parts.push_back(
          network.add({weights_node{pack(phases, {order, 0, precision}, device_, keep_), source.value.shape},
                       {},
                       source.labels,
                       phases.description()}));
    }
    return parts;
  }

  // `weights` stand for node `id`. Tied ones are packed once for each format that they are read in.
  node_id add_packed(graph& network, node_id id, const host_tensor& weights, const primitive& product,
                     data_types type, weights_use use) {
    const tensor& shape = weights.shape();
    const packing wanted{weights_format(product, shape, use, device_), output_axis_of(product, shape), type};
    auto& known = packings_[id];
    const auto found = std::ranges::find(known, wanted, &std::pair<packing, node_id>::first);
    if (found != known.end()) return found->second;
    weights_node packed{pack(weights, wanted, device_, keep_)};
    if (ops::is_byte(type)) packed.depth_sums = sums_over_depth(weights, product);
    if (type == data_types::f16) packed.gain = largest_sum_of_sizes(weights, wanted.output_axis);
    return known.emplace_back(wanted, network.add({packed, {}, network[id].labels, weights.description()}))
        .second;
  }

  const target& device_;
  const weights_sink& keep_;
  std::map<node_id, std::vector<std::pair<packing, node_id>>> packings_;
};

// The product that has a large matrix of floats as its transposed B, if one has.
const node* product_of_table(const graph& network, const readers& uses, node_id table) {
  const host_tensor* values = network[table].constant();
  if (values == nullptr || values->shape().rank() != 2 || !is_worth_packing(*values) ||
      !ops::is_float(values->type()) || values->type() == data_types::f64)
    return nullptr;
  for (const node_id id : uses.of(table)) {
    const node& reader = network[id];
    if (reader.is<gemm>() && reader.as<gemm>()->transpose_b && reader.inputs.size() >= 2 &&
        reader.inputs[1] == table)
      return &reader;
  }
  return nullptr;
}

}  // namespace

graph pack_weights(const graph& network, const target& device, const weights_sink& keep) {
  weights_packer packer(device, keep);
  const readers uses(network);
  return rewrite(network, [&](graph& result, node current, node_id id) {
    if (current.inputs.size() < 2) return result.add(std::move(current));
    if (const std::optional<std::size_t> place = table_of_rows(current)) {
      if (const node* product = product_of_table(network, uses, network[id].inputs[*place]))
        current.inputs[*place] = packer.tied_table(result, current.inputs[*place], current, *product);
    }
    if (current.as<fully_connected>() != nullptr) restate_as_gemm(result, current);
    if (const auto packed = packer.replacement(result, current)) current.inputs[1] = *packed;
    return result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
