#include "import/layer_draft.hpp"

#include <cmath>
#include <limits>

#include "core/errors.hpp"

namespace clinfer {
namespace {

// As in any conversion to integers, a float stops at the nearest end, and an integer keeps its lowest bits.
draft::value fitted_into(layer_draft& node, draft::value x, const narrow_type& type) {
  using enum eltwise_mode;
  if (data_type_traits::is_floating_point(x.type))
    return node.apply(min, node.apply(max, x, type.lowest), type.highest);
  const draft::value raised = node.apply(sub, node.convert(x, data_types::i32), type.lowest);
  return node.apply(sum, node.apply(bit_and, raised, type.highest - type.lowest), type.lowest);
}

// The distance between the type's values near `x`.
draft::value spacing_at(layer_draft& node, draft::value x, const narrow_type& type) {
  using enum eltwise_mode;
  constexpr double exponent_bits = 0x7f800000;
  const draft::value exponent = node.apply(bit_and, node.add(bit_cast{data_types::i32}, {x}), exponent_bits);
  const activation bounded{activation_func::clamp, std::ldexp(1.0F, 1 - type.bias), 0x1p15F};
  const draft::value power = node.add(bounded, {node.add(bit_cast{data_types::f32}, {exponent})});
  return node.apply(prod, power, std::ldexp(1.0, -type.mantissa_bits));
}

draft::value rounded_into(layer_draft& node, draft::value source, const narrow_type& type, bool saturates) {
  using enum eltwise_mode;
  require<unsupported>(type.mantissa_bits > 0, "a conversion to {}", type.name);
  const draft::value x = node.convert(source, data_types::f32);
  const draft::value spacing = spacing_at(node, x, type);
  draft::value y = node.apply(prod, node.apply(activation_func::round, node.apply(div, x, spacing)), spacing);
  if (type.specials == special_codes::negative_zero)
    y = node.where(node.apply(equal, y, 0), node.scalar(y.type, 0), y);
  if (saturates || type.specials == special_codes::none) {
    return node.add(
        activation{activation_func::clamp, static_cast<float>(type.lowest), static_cast<float>(type.highest)},
        {y});
  }
  const double beyond = type.specials == special_codes::as_in_ieee ? std::numeric_limits<double>::infinity()
                                                                   : std::numeric_limits<double>::quiet_NaN();
  return node.where(node.apply(greater, node.apply(activation_func::abs, y), type.highest),
                    node.apply(prod, y, beyond), y);
}

}  // namespace

draft::value layer_draft::add(primitive operation, const std::vector<value>& inputs) {
  return graph_->add(std::move(operation), inputs, label_);
}

draft::value layer_draft::apply(activation_func function, value x) {
  return add(activation{function}, {x});
}

draft::value layer_draft::apply(eltwise_mode mode, value x, value y) {
  return add(eltwise{mode}, {x, y});
}

draft::value layer_draft::where(value condition, value if_true, value if_false) {
  return add(select{}, {condition, if_true, if_false});
}

draft::value layer_draft::constant(const std::vector<std::int64_t>& values) {
  return constant(host_tensor::from_integers(data_types::i64, {std::ssize(values)}, values));
}

draft::value layer_draft::convert(value source, data_types type) {
  if (source.type == type) {
    source.narrow = nullptr;
    return source;
  }
  // Exporters cast the scalars that translators need to know. Weights are left to the compiler.
  if (const auto values = known(source); values && values->count() == 1) {
    return constant(values->converted(type));
  }
  return add(reorder{.data_type = type}, {source});
}

draft::value layer_draft::widen(value source) {
  return source.type == data_types::f64 ? source : convert(source, data_types::f32);
}

draft::value layer_draft::cast(value source, model_type type, bool saturates) {
  if (type.narrow == nullptr) return convert(source, type.held_as);
  if (type.narrow == source.narrow) return source;
  value result = convert(data_type_traits::is_floating_point(type.held_as)
                             ? rounded_into(*this, source, *type.narrow, saturates)
                             : fitted_into(*this, source, *type.narrow),
                         type.held_as);
  result.narrow = type.narrow;
  return result;
}

std::optional<double> layer_draft::known_scalar(value which) const {
  const auto values = known(which);
  return values && values->count() == 1 ? std::optional(values->real(0)) : std::nullopt;
}

}  // namespace clinfer
