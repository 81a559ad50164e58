// With x and w for integers, zx and zw for their zero points and n for the depth,
//
//   sum (x - zx)(w - zw) = sum x w - zw sum x - zx (sum w - n zw)
//
// Padding holds zx, so this is right at the borders too.
#include "passes/integer_products.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/operands.hpp"
#include "passes/expander.hpp"

namespace clinfer::passes {
namespace {

// Those of the right operand.
std::vector<std::int64_t> depth_axes(const node& product, std::size_t rank) {
  return product.as<gemm>() != nullptr ? ops::axis_range(rank - 2, rank - 1) : ops::axis_range(1, rank);
}

extents without_depth(extents shape, std::span<const std::int64_t> axes) {
  for (const std::int64_t axis : axes) shape[static_cast<std::size_t>(axis)] = 1;
  return shape;
}

std::optional<host_tensor> sums_of_weights(const graph& network, node_id id) {
  if (const auto* weights = std::get_if<weights_node>(&network[id].kind)) return weights->depth_sums;
  if (network[id].as<permute>() == nullptr) return std::nullopt;
  const auto sums = sums_of_weights(network, network[id].inputs[0]);
  return sums ? std::optional(ops::evaluate(*network[id].operation(), std::array{*sums})) : std::nullopt;
}

// The same weights as floats, which a product's kernel converts as it reads them.
std::optional<node_id> read_as_floats(graph& network, node_id id) {
  node twin = network[id];
  if (twin.as<permute>() != nullptr) {
    const std::optional<node_id> source = read_as_floats(network, twin.inputs[0]);
    if (!source) return std::nullopt;
    twin.inputs = {*source};
  } else if (!std::holds_alternative<weights_node>(twin.kind)) {
    return std::nullopt;
  }
  twin.value.type = data_types::f32;
  return network.add(std::move(twin));
}

class product_writer {
 public:
  product_writer(graph& network, const node& product, const linear_form::part& right)
      : network_(network),
        product_(product),
        builder_(network, product.labels),
        right_(right),
        weights_(network[right.source].value.shape),
        axes_(depth_axes(product, weights_.rank())),
        outputs_(without_depth(weights_, axes_)) {}

  bool is_constant_along_depth() const {
    return !(weights_.count() / outputs_.count()).varies() &&
           ops::broadcasts_to(right_.factor.shape(), outputs_) &&
           ops::broadcasts_to(right_.zero.shape(), outputs_);
  }

  bool takes(const linear_form::part& left) const {
    const data_types type = network_[left.source].value.type;
    const double zero = uniform_value(left.zero).value_or(ops::infinity) - lowest_integer(type);
    const double largest_weight = network_[right_.source].value.type == data_types::i8 ? 128 : 255;
    const bool may_overflow = depth() * 255 * largest_weight >= 0x1p31;
    return zero >= 0 && zero <= 255 && !may_overflow && factor_of(left).has_value();
  }

  linear_form of_integers(const linear_form::part& left) {
    const double zero = left.zero.real(0);
    primitive operation = *product_.operation();
    if (auto* window = std::get_if<convolution>(&operation)) window->pad_value = static_cast<float>(zero);
    const host_tensor factor = *factor_of(left) * along_result(right_.factor);
    linear_form result = multiplied(operation, left.source, right_.source, factor);
    if (zero == 0) return result;

    const host_tensor correction = linear_form::number(-zero) * factor;
    host_tensor known = linear_form::number(-depth()) * along_result(right_.zero);
    if (const auto sums = sums_of_weights(network_, right_.source)) {
      known = known + along_result(*sums);
    } else {
      const ops::value integers(builder_, right_.source);
      const ops::value on_device = integers.to(data_types::i32).reduced(reduce_mode::sum, axes_);
      result.parts.push_back(
          {.source = on_device.reshaped(result_shape_of(outputs_)).id(), .factor = correction});
    }
    result.offset = known * correction;
    return result;
  }

  std::optional<linear_form> of_floats() {
    const std::optional<node_id> weights = read_as_floats(network_, right_.source);
    if (!weights) return std::nullopt;
    // A sum of integers can leave the range of f16.
    const node_id left = ops::value(builder_, product_.inputs[0]).to(data_types::f32).id();
    return multiplied(*product_.operation(), left, *weights, along_result(right_.factor));
  }

 private:
  double depth() const { return static_cast<double>(weights_.count() / outputs_.count()); }

  // The shape in which one value for each output meets the result.
  extents result_shape_of(const extents& shape) const {
    return product_.as<gemm>() != nullptr ? shape : ops::line_shape(shape.count(), 1, weights_.rank());
  }

  host_tensor along_result(const host_tensor& values) const {
    return values.with_shape(result_shape_of(values.shape()));
  }

  // The left operand's factor, if it does not vary along the depth.
  std::optional<host_tensor> factor_of(const linear_form::part& left) const {
    if (const auto single = uniform_value(left.factor)) return linear_form::number(*single);
    extents allowed = network_[left.source].value.shape;
    if (const auto* window = product_.as<convolution>()) {
      const bool keeps_features = weights_[1] == 1 && weights_[0] == window->groups;
      allowed = ops::line_shape(keeps_features ? window->groups : 1, 1, allowed.rank());
    } else {
      allowed[allowed.rank() - 1] = 1;
    }
    return ops::broadcasts_to(left.factor.shape(), allowed) ? std::optional(left.factor) : std::nullopt;
  }

  // factor * (sum x w - zw sum x)
  linear_form multiplied(const primitive& operation, node_id left, node_id right, const host_tensor& factor) {
    linear_form result{.parts = {{.source = builder_.add(operation, {left, right}), .factor = factor}},
                       .labels = product_.labels};
    if (uniform_value(right_.zero) == 0) return result;
    // One output serves all that read the same features.
    extents shape = weights_;
    if (product_.as<gemm>() != nullptr) {
      shape = {weights_[weights_.rank() - 2], 1};
    } else if (product_.as<convolution>()->groups == 1) {
      shape[0] = 1;
    }
    const host_tensor ones = ops::stretched(host_tensor::scalar(network_[right].value.type, 1), shape);
    result.parts.push_back({.source = builder_.add(operation, {left, builder_.constant(ones)}),
                            .factor = linear_form::number(-1) * along_result(right_.zero) * factor});
    return result;
  }

  graph& network_;
  const node& product_;
  expander builder_;
  linear_form::part right_;
  extents weights_;
  std::vector<std::int64_t> axes_;
  extents outputs_;  // The shape of the weights without their depth.
};

}  // namespace

std::optional<linear_form> multiply_integers(graph& network, const node& product, const linear_form* left,
                                             const linear_form& right) {
  const linear_form::part* weights = right.integers(network);
  if (weights == nullptr || !ops::is_float(product.value.type)) return std::nullopt;
  product_writer writer(network, product, *weights);
  if (!writer.is_constant_along_depth()) return std::nullopt;
  const linear_form::part* data = left != nullptr ? left->integers(network) : nullptr;
  return data != nullptr && writer.takes(*data) ? writer.of_integers(*data) : writer.of_floats();
}

std::optional<host_tensor> known_sums(const graph& network, const node& reduction) {
  const node& terms = network[reduction.inputs[0]];
  if (reduction.as<reduce>()->mode != reduce_mode::sum || terms.as<reorder>() == nullptr) return std::nullopt;
  const std::optional<host_tensor> sums = sums_of_weights(network, terms.inputs[0]);
  return sums && sums->description() == reduction.value ? sums : std::nullopt;
}

}  // namespace clinfer::passes
