// Exporters spell GELU as x * (1 + erf(x / sqrt(2))) / 2 or by tanh, with the factors in any order, Mish
// as x * tanh(softplus(x)), and Swish as x * logistic(x). As one function each is far cheaper, and has one
// reader of x where the spelling has two.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// The spellings are no deeper than this.
constexpr int deepest = 6;

// A polynomial in x, the lowest power first, in which the `curve` node may stand as a further factor.
using coefficients = std::array<double, 4>;
struct polynomial {
  coefficients plain{};
  coefficients with_curve{};
};

std::optional<coefficients> multiply(const coefficients& left, const coefficients& right) {
  coefficients product{};
  for (std::size_t one = 0; one < left.size(); ++one) {
    for (std::size_t other = 0; other < right.size(); ++other) {
      if (left.at(one) == 0 || right.at(other) == 0) continue;
      if (one + other >= product.size()) return std::nullopt;
      product.at(one + other) += left.at(one) * right.at(other);
    }
  }
  return product;
}

std::optional<polynomial> multiply(polynomial left, polynomial right) {
  if (left.with_curve != coefficients{}) std::swap(left, right);
  const auto plain = multiply(left.plain, right.plain);
  const auto with_curve = multiply(left.plain, right.with_curve);
  if (!plain || !with_curve || left.with_curve != coefficients{}) return std::nullopt;
  return polynomial{*plain, *with_curve};
}

polynomial add(polynomial left, const polynomial& right) {
  std::ranges::transform(left.plain, right.plain, left.plain.begin(), std::plus());
  std::ranges::transform(left.with_curve, right.with_curve, left.with_curve.begin(), std::plus());
  return left;
}

std::optional<polynomial> polynomial_of(const graph& network, node_id id, node_id x, node_id curve,
                                        int depth) {
  const node& current = network[id];
  if (id == x) return polynomial{.plain = {0, 1}};
  if (id == curve) return polynomial{.with_curve = {1}};
  if (const host_tensor* value = current.constant()) {
    return value->count() == 1 ? std::optional(polynomial{.plain = {value->real(0)}}) : std::nullopt;
  }
  const bool squares =
      current.as<activation>() != nullptr && current.as<activation>()->function == activation_func::square;
  if (depth == 0 || (!squares && current.as<eltwise>() == nullptr)) return std::nullopt;
  const auto left = polynomial_of(network, current.inputs.front(), x, curve, depth - 1);
  const auto right = left ? polynomial_of(network, current.inputs.back(), x, curve, depth - 1) : std::nullopt;
  if (!right) return std::nullopt;
  switch (squares ? eltwise_mode::prod : current.as<eltwise>()->mode) {
    case eltwise_mode::sum: return add(*left, *right);
    case eltwise_mode::prod: return multiply(*left, *right);
    case eltwise_mode::div:
      if (network[current.inputs.back()].constant() == nullptr) return std::nullopt;
      return multiply(*left, {.plain = {1 / right->plain[0]}});
    default: return std::nullopt;
  }
}

// Constants must agree to the precision in which the model states them.
bool is_close(const std::optional<polynomial>& found, const polynomial& wanted, data_types type) {
  const auto agree = [&](double one, double other) {
    return std::abs(one - other) <= std::abs(other) * (type == data_types::f16 ? 2e-3 : 1e-6);
  };
  return found && std::ranges::equal(found->plain, wanted.plain, agree) &&
         std::ranges::equal(found->with_curve, wanted.with_curve, agree);
}

// The nodes that `id` is computed from by a few pointwise steps.
std::vector<node_id> near_sources(const graph& network, node_id id) {
  std::vector<node_id> found;
  std::vector<node_id> level{id};
  for (int depth = 0; depth < 3; ++depth) {
    for (const node_id each : std::exchange(level, {})) {
      if (network[each].as<eltwise>() != nullptr)
        std::ranges::copy(network[each].inputs, std::back_inserter(level));
    }
    std::ranges::copy(level, std::back_inserter(found));
  }
  return found;
}

std::optional<std::pair<activation_func, node_id>> as_gelu(const graph& network, node_id root) {
  const double slope = std::sqrt(2 / std::numbers::pi);
  const value_type& value = network[root].value;
  const std::vector<node_id> sources = near_sources(network, root);
  for (const node_id curve : sources) {
    const auto* function = network[curve].as<activation>();
    const bool is_erf = function != nullptr && function->function == activation_func::erf;
    if (!is_erf && (function == nullptr || function->function != activation_func::tanh)) continue;
    const polynomial inner{is_erf ? coefficients{0, 1 / std::numbers::sqrt2}
                                  : coefficients{0, slope, 0, slope * 0.044715}};
    for (const node_id x : sources) {
      if (network[x].value == value &&
          is_close(polynomial_of(network, root, x, curve, deepest), {{0, 0.5}, {0, 0.5}}, value.type) &&
          is_close(polynomial_of(network, network[curve].inputs[0], x, curve, deepest), inner, value.type)) {
        return std::pair{is_erf ? activation_func::gelu : activation_func::gelu_tanh, x};
      }
    }
  }
  return std::nullopt;
}

std::optional<std::pair<activation_func, node_id>> as_self_gating(const graph& network, node_id root) {
  const auto argument_of = [&](activation_func wanted, std::optional<node_id> id) {
    const auto* function = id ? network[*id].as<activation>() : nullptr;
    return function != nullptr && function->function == wanted ? std::optional(network[*id].inputs[0])
                                                               : std::nullopt;
  };
  const node& product = network[root];
  if (product.as<eltwise>() == nullptr || product.as<eltwise>()->mode != eltwise_mode::prod ||
      product.inputs.size() != 2)
    return std::nullopt;
  for (const std::size_t side : {0U, 1U}) {
    const node_id x = product.inputs[side];
    if (argument_of(activation_func::softplus,
                    argument_of(activation_func::tanh, product.inputs[1 - side])) == x)
      return std::pair{activation_func::mish, x};
    if (argument_of(activation_func::logistic, product.inputs[1 - side]) == x)
      return std::pair{activation_func::swish, x};
  }
  return std::nullopt;
}

}  // namespace

graph recognise_activations(const graph& network) {
  return rewrite(network, [](graph& result, node current, node_id) {
    const node_id id = result.add(std::move(current));
    // The constants are only recognised to the precision of f32.
    if (result[id].value.type == data_types::f64) return id;
    auto found = as_gelu(result, id);
    if (!found) found = as_self_gating(result, id);
    if (found) {
      result.nodes[id].kind = activation{found->first};
      result.nodes[id].inputs = {found->second};
    }
    return id;
  });
}

}  // namespace clinfer::passes
