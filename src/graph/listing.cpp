#include "graph/listing.hpp"

#include <fmt/ranges.h>

#include <array>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "ops/functions.hpp"

namespace clinfer {
namespace {

// What tells apart the primitives that make up most of a graph. Empty for the others.
std::string detail_of(const primitive& operation) {
  constexpr std::array reductions{"sum", "product", "max", "min"};
  if (const auto* function = std::get_if<activation>(&operation);
      function != nullptr && !ops::works_across_channels(function->function))
    return fmt::format(" {}", ops::row_of(function->function).name);
  if (const auto* function = std::get_if<eltwise>(&operation))
    return fmt::format(" {}", ops::row_of(function->mode).name);
  if (const auto* order = std::get_if<permute>(&operation)) return fmt::format(" {}", order->order);
  if (const auto* rule = std::get_if<attention>(&operation); rule != nullptr && rule->causal)
    return rule->window == 0 ? " causal" : fmt::format(" causal within {}", rule->window);
  const auto* reduction = std::get_if<reduce>(&operation);
  if (reduction == nullptr) return "";
  const auto mode = static_cast<std::size_t>(reduction->mode);
  return fmt::format(" {}over {}", mode < reductions.size() ? std::string(reductions.at(mode)) + " " : "",
                     reduction->axes);
}

std::string place_of(const operand& tensor, const schedule& work) {
  constexpr std::array owners{"workspace", "zeros",   "report",   "seed",  "input",
                              "output",    "weights", "constant", "table", "arena"};
  const storage& home = work.storages[tensor.slot];
  const bool has_index = home.kind != storage::owner::arena && home.kind != storage::owner::constant &&
                         home.kind != storage::owner::table;
  return fmt::format(
      "{}{}{}: {} {} {}", owners.at(static_cast<std::size_t>(home.kind)),
      has_index ? home.index : tensor.slot,
      is_surely_equal(tensor.elements.offset, 0) ? "" : " + " + formula_text(tensor.elements.offset),
      tensor.type, name_of(arrangement_of(at_example(tensor.elements))),
      formula_text(tensor.elements.shape()));
}

std::string text_of(const term& current, const step& owner, const schedule& work) {
  return std::visit(overloaded{[&](const term::anchor_result& product) {
                                 if (product.is_twin)
                                   return fmt::format("its twin ({})", place_of(*owner.twin_weights, work));
                                 std::string text(ops::name_of(*owner.anchor));
                                 for (const operand& input : owner.anchor_inputs)
                                   text += fmt::format(" ({})", place_of(input, work));
                                 return text;
                               },
                               [&](const term::read& read) {
                                 return fmt::format("({})", place_of(owner.operands[read.operand], work));
                               },
                               [&](const term::lookup& lookup) {
                                 return fmt::format("take ({})",
                                                    place_of(owner.operands[lookup.operand], work));
                               },
                               [](const host_tensor& scalar) { return fmt::format("{}", scalar.real(0)); },
                               [](const auto& function) {
                                 const primitive operation = function;
                                 return std::string(ops::name_of(operation)) + detail_of(operation);
                               }},
                    current.kind);
}

std::string text_of(const step& current, const schedule& work) {
  std::string text = current.producer ? text_of(*current.producer, work) : "";
  for (std::size_t index = 0; index < current.terms.size(); ++index) {
    text += fmt::format("  t{} = {}", index, text_of(current.terms[index], current, work));
    for (const std::size_t input : current.terms[index].inputs) text += fmt::format(" t{}", input);
    text += '\n';
  }
  if (current.displaced)
    text += fmt::format("  displace by ({})\n", place_of(current.operands[current.displaced->operand], work));
  const std::string_view verb = !current.attention               ? "store"
                                : current.attention->rule.causal ? "attend causally into"
                                                                 : "attend into";
  return text + fmt::format("  {} ({})\n", verb, place_of(current.result, work));
}

}  // namespace

std::string to_string(const graph& network, bool has_shapes,
                      const std::function<std::string(node_id)>& remark) {
  std::string text;
  for (node_id id = 0; id < network.size(); ++id) {
    const node& current = network[id];
    text += fmt::format("%{} = {}", id, current.description());
    if (current.operation() != nullptr) text += detail_of(*current.operation());
    for (const node_id input : current.inputs) text += fmt::format(" %{}", input);
    if (has_shapes) text += fmt::format(" : {} {}", current.value.type, formula_text(current.value.shape));
    for (const extent element : current.value.elements) text += fmt::format(" [{}]", formula_text(element));
    if (remark) text += remark(id);
    text += '\n';
  }
  for (const node_id output : network.outputs) text += fmt::format("output %{}\n", output);
  return text;
}

std::string to_string(const schedule& work) {
  std::string text;
  for (std::size_t index = 0; index < work.steps.size(); ++index) {
    const step& current = work.steps[index];
    text += fmt::format("step {} over {}: \"{}\"\n{}", index, formula_text(current.space),
                        fmt::join(current.labels, "\", \""), text_of(current, work));
  }
  return text;
}

}  // namespace clinfer
