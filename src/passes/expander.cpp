#include "passes/expander.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "ops/deconvolution.hpp"

namespace clinfer::passes {
namespace {

std::optional<tensor> phases_of(const node& weights) {
  const auto* packed = std::get_if<weights_node>(&weights.kind);
  return packed != nullptr ? packed->phases_of : std::nullopt;
}

}  // namespace

expander::value expander::add(const primitive& unbound, const std::vector<value>& all_inputs) {
  const std::size_t count = std::min(all_inputs.size(), ops::operand_limit(unbound));
  const std::span<const value> inputs = std::span(all_inputs).first(count);
  const auto bound_inputs = values_of(std::span(all_inputs).subspan(count));
  require<unsupported>(bound_inputs.has_value(), "its shape depends on a result of the device");
  const primitive operation = ops::bind(unbound, *bound_inputs);

  std::vector<value_type> types;
  types.reserve(count);
  for (const value input : inputs) types.push_back(type_of(input));
  const auto* spreading = std::get_if<deconvolution>(&operation);
  const std::optional<tensor> rearranged =
      spreading != nullptr && count > 1 ? phases_of(network_[inputs[1]]) : std::nullopt;
  // Rearranged weights may have become several inputs.
  const auto is_phases = [&](value input) { return phases_of(network_[input]).has_value(); };
  const auto parts = rearranged ? std::ranges::count_if(inputs, is_phases) : 0;
  if (rearranged) {
    types.erase(types.begin() + 2, types.begin() + 1 + parts);
    types[1].shape = *rearranged;
  }
  const value_type result = ops::infer(operation, types);

  if (result.shape.count() == 0) return constant(host_tensor(result.type, result.shape));
  if (const auto values = values_of(inputs); values && ops::has_reference(operation)) {
    return constant(ops::evaluate(operation, *values));
  }
  if (rearranged) {
    return ops::deconvolve(*spreading, *this, inputs[0], inputs.subspan(1, parts), *rearranged,
                           types.size() > 2 ? std::optional(inputs.back()) : std::nullopt);
  }
  // Formats are the compiler's to choose, and a plan is told those of its outputs.
  if (std::holds_alternative<reorder>(operation) && result == types[0]) return inputs[0];
  if (const auto defined = ops::expand(operation, *this, inputs)) {
    require<internal_error>(type_of(*defined) == result, "its definition gives {} {} instead of {} {}",
                            type_of(*defined).type, type_of(*defined).shape, result.type, result.shape);
    return *defined;
  }
  return network_.add({operation, {inputs.begin(), inputs.end()}, labels_, result});
}

expander::value expander::constant(const host_tensor& values) {
  return network_.add_constant(values, labels_);
}

value_type expander::type_of(value which) const {
  return network_[which].value;
}

std::optional<host_tensor> expander::known(value which) const {
  const host_tensor* values = network_[which].constant();
  return values != nullptr ? std::optional(*values) : std::nullopt;
}

std::optional<std::vector<host_tensor>> expander::values_of(std::span<const value> inputs) const {
  std::vector<host_tensor> values;
  for (const value input : inputs) {
    if (network_[input].constant() == nullptr) return std::nullopt;
    values.push_back(*network_[input].constant());
  }
  return values;
}

}  // namespace clinfer::passes
