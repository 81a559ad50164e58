#include "passes/expander.hpp"

#include <algorithm>
#include <map>

#include "core/errors.hpp"
#include "ops/deconvolution.hpp"
#include "ops/operands.hpp"

namespace clinfer::passes {
namespace {

std::optional<tensor> phases_of(const node& weights) {
  const auto* packed = std::get_if<weights_node>(&weights.kind);
  return packed != nullptr ? packed->phases_of : std::nullopt;
}

}  // namespace

expander::value expander::add(const primitive& unbound, const std::vector<value>& all_inputs) {
  const bound_primitive added = bind(unbound, all_inputs);
  const auto& [operation, inputs] = added;
  if (const auto spread = add_deconvolution_by_phases(added)) return *spread;
  const std::vector<value_type> types = network_.types_of(inputs);
  const value_type result = ops::infer(operation, types);

  if (result.shape.count() == 0) return table(ops::counting_table(), result);
  if (const auto values = values_of(inputs); values && ops::has_reference(operation)) {
    return constant(ops::evaluate(operation, *values));
  }
  // Formats are the compiler's to choose, and a plan is told those of its outputs.
  if (std::holds_alternative<reorder>(operation) && result == types[0]) return inputs[0];
  if (const auto defined = ops::expand(operation, *this, inputs)) {
    require<internal_error>(type_of(*defined) == result, "its definition gives {} {} instead of {} {}",
                            type_of(*defined).type, type_of(*defined).shape, result.type, result.shape);
    return *defined;
  }
  if (const auto sizes = add_sizes(added, result)) return *sizes;
  return network_.add({operation, inputs, labels_, result});
}

expander::bound_primitive expander::bind(const primitive& unbound, std::span<const value> inputs) {
  const std::size_t count = std::min(inputs.size(), ops::operand_limit(unbound));
  std::vector<host_tensor> examples;
  std::vector<host_tensor> attributes;
  std::vector<value> kept(inputs.begin(), inputs.begin() + static_cast<std::ptrdiff_t>(count));
  bool has_varying = false;
  for (const value input : inputs.subspan(count)) {
    const value_type given = type_of(input);
    const bool suits = !ops::is_float(given.type) || std::holds_alternative<range>(unbound);
    if (!given.elements.empty() && suits && ops::may_vary(unbound, examples.size())) {
      has_varying = true;
      examples.push_back(ops::tabulate({given.elements}, given, {}));
      attributes.emplace_back(given.type, tensor{0});
      continue;
    }
    const std::optional<host_tensor> values = fixed_value(input);
    require<unsupported>(values.has_value(), "its shape depends on a result of the device");
    examples.push_back(*values);
    attributes.push_back(*values);
  }
  // This checks the types and ranks of those that vary too.
  if (primitive whole = ops::bind(unbound, examples); !has_varying) return {std::move(whole), kept};
  for (std::size_t place = 0; place < attributes.size(); ++place) {
    const value input = inputs[count + place];
    const bool stays = attributes[place].count() != examples[place].count() || known(input);
    kept.push_back(stays ? input : network_.add_constant(attributes[place], labels_));
  }
  return {ops::bind(unbound, attributes), kept};
}

// Weights that have been rearranged may have become several inputs.
std::optional<expander::value> expander::add_deconvolution_by_phases(const bound_primitive& added) {
  const auto* operation = std::get_if<deconvolution>(&added.operation);
  const std::span<const value> inputs = added.inputs;
  const std::optional<tensor> weights =
      operation != nullptr && inputs.size() > 1 ? phases_of(network_[inputs[1]]) : std::nullopt;
  if (!weights) return std::nullopt;
  const auto parts =
      std::ranges::count_if(inputs, [&](value input) { return phases_of(network_[input]).has_value(); });
  std::vector<value_type> types = network_.types_of(inputs);
  types.erase(types.begin() + 2, types.begin() + 1 + parts);
  types[1].shape = *weights;
  const value_type result = ops::infer(*operation, types);
  if (result.shape.count() == 0) return table(ops::counting_table(), result);
  return ops::deconvolve(*operation, *this, inputs[0], inputs.subspan(1, parts), *weights,
                         types.size() > 2 ? std::optional(inputs.back()) : std::nullopt);
}

std::optional<expander::value> expander::add_sizes(const bound_primitive& added, const value_type& result) {
  const auto has_elements = [&](value input) { return !network_[input].value.elements.empty(); };
  const auto is_known = [&](value input) {
    const host_tensor* values = network_[input].constant();
    return values != nullptr ? values->count() <= ops::most_size_elements : has_elements(input);
  };
  if (std::ranges::none_of(added.inputs, has_elements) || !std::ranges::all_of(added.inputs, is_known))
    return std::nullopt;
  std::vector<value_type> types = network_.types_of(added.inputs);
  for (std::size_t place = 0; place < types.size(); ++place) {
    if (const auto values = known(added.inputs[place])) types[place].elements = ops::elements_of(*values);
  }
  const std::optional<std::vector<extent>> sizes = ops::compute_sizes(added.operation, types, result);
  return sizes ? std::optional(table({*sizes}, result)) : std::nullopt;
}

expander::value expander::table(const ops::size_table& elements, const value_type& result) {
  if (!result.shape.varies() && std::ranges::none_of(elements.sizes, &extent::varies))
    return constant(ops::tabulate(elements, result));
  return network_.add({elements,
                       {},
                       labels_,
                       {result.type, result.shape, elements.rule ? std::vector<extent>() : elements.sizes}});
}

std::optional<host_tensor> expander::fixed_value(value which) const {
  std::map<value, std::optional<host_tensor>> values{{which, std::nullopt}};
  // A node's inputs come before it, so the walk meets them later.
  for (auto entry = values.rbegin(); entry != values.rend(); ++entry) {
    const node& current = network_[entry->first];
    const bool is_computable = current.operation() != nullptr && ops::has_reference(*current.operation());
    if (!is_computable && current.constant() == nullptr && current.table() == nullptr) return std::nullopt;
    for (const value input : current.inputs) values.try_emplace(input);
  }
  for (auto& [id, found] : values) {
    const node& current = network_[id];
    std::vector<host_tensor> inputs;
    inputs.reserve(current.inputs.size());
    for (const value input : current.inputs) inputs.push_back(*values.at(input));
    found = current.constant() != nullptr ? *current.constant()
            : current.table() != nullptr  ? ops::tabulate(*current.table(), current.value)
                                          : ops::bind_and_evaluate(*current.operation(), inputs);
  }
  return values.at(which);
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
