// A plan as a picture, in Graphviz's language.
#include <fmt/core.h>

#include <algorithm>

#include "reports.hpp"

namespace clinfer::cli {
namespace {

// Names come from untrusted files, and stay text. A long one loses its start, where exporters put the path.
std::string escaped(std::string_view name) {
  constexpr std::size_t most_bytes = 56;
  const auto continues_a_character = [](char byte) {
    return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80;
  };
  std::string text;
  if (name.size() > most_bytes) {
    text = "...";
    name.remove_prefix(name.size() - most_bytes);
    while (!name.empty() && continues_a_character(name.front())) name.remove_prefix(1);
  }
  for (const char letter : name) {
    if (static_cast<unsigned char>(letter) < ' ') {
      text += ' ';
    } else if (std::string_view("&<>\"\\]").find(letter) != std::string_view::npos) {
      text += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      text += letter;
    }
  }
  return text;
}

std::string describe_end(std::string_view kind, std::size_t index,
                         const std::pair<primitive_id, layout>& end) {
  return fmt::format("  {}{} [shape=oval, fillcolor=white, label=<<b>{} </b><br/>{} {}>];\n", kind, index,
                     escaped(end.first), data_type_traits::name(end.second.data_type),
                     end.second.size.to_string());
}

std::string describe_step(std::size_t index, const step_info& step, double most_operations) {
  constexpr std::size_t most_names = 5;
  std::string label = fmt::format("<b>{}. {}</b>", index + 1, escaped(step.kernel));
  for (std::size_t name = 0; name < std::min(step.nodes.size(), most_names); ++name)
    label += "<br/>" + escaped(step.nodes[name]);
  if (step.nodes.size() > most_names)
    label += fmt::format("<br/>and {} more", step.nodes.size() - most_names);
  label +=
      fmt::format("<br/><i>{} {} {}, {:.3g} MFLOP, {:.3g} MB</i>", data_type_traits::name(step.compute_type),
                  step.format, step.shape.to_string(), step.operations / 1e6, step.bytes / 1e6);
  // The more arithmetic, the deeper the orange.
  return fmt::format("  step{} [fillcolor=\"0.09 {:.2f} 1\", label=<{}>];\n", index,
                     0.06 + 0.5 * step.operations / most_operations, label);
}

std::size_t index_of(const primitive_id& id, const std::vector<std::pair<primitive_id, layout>>& ends) {
  return static_cast<std::size_t>(std::ranges::find(ends, id, &std::pair<primitive_id, layout>::first) -
                                  ends.begin());
}

}  // namespace

std::string to_dot(const plan_info& plan) {
  std::string text =
      "digraph plan {\n  node [shape=box, style=\"filled,rounded\", fontname=Helvetica, fontsize=10];\n";
  for (std::size_t index = 0; index < plan.inputs.size(); ++index)
    text += describe_end("input", index, plan.inputs[index]);
  for (std::size_t index = 0; index < plan.outputs.size(); ++index)
    text += describe_end("output", index, plan.outputs[index]);
  double most_operations = 1;
  for (const step_info& step : plan.steps) most_operations = std::max(most_operations, step.operations);
  for (std::size_t index = 0; index < plan.steps.size(); ++index) {
    const step_info& step = plan.steps[index];
    text += describe_step(index, step, most_operations);
    for (const primitive_id& id : step.inputs)
      text += fmt::format("  input{} -> step{};\n", index_of(id, plan.inputs), index);
    for (const std::size_t source : step.sources) text += fmt::format("  step{} -> step{};\n", source, index);
    for (const primitive_id& id : step.outputs)
      text += fmt::format("  step{} -> output{};\n", index, index_of(id, plan.outputs));
  }
  return text + "}\n";
}

}  // namespace clinfer::cli
