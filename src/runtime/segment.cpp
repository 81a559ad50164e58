#include "runtime/segment.hpp"

#include <utility>

#include "core/errors.hpp"
#include "passes/cut_segments.hpp"
#include "runtime/program_state.hpp"

namespace clinfer {
namespace {

// The name by which plans know each value of the host's graph.
std::vector<primitive_id> names_in(const graph& host, const detail::program_state& program) {
  std::vector<primitive_id> names;
  names.reserve(host.size());
  for (const node& each : host.nodes) names.push_back(each.labels.empty() ? "" : each.labels.front());
  for (std::size_t index = 0; index < host.outputs.size(); ++index) {
    if (host.outputs[index] >= program.inputs.size()) names[host.outputs[index]] = program.output_ids[index];
  }
  return names;
}

void add_cut_segments(detail::program_state& program, passes::cut_program cut) {
  const std::vector<primitive_id> names = names_in(cut.host, program);
  std::vector<std::vector<primitive_id>> inputs(cut.segments.size());
  std::vector<std::vector<passes::plan_output>> outputs;
  outputs.reserve(cut.segments.size());
  for (const graph& each : cut.segments) outputs.emplace_back(each.outputs.size());
  for (node_id id = 0; id < cut.host.size(); ++id) {
    const node& current = cut.host[id];
    if (const auto* run = std::get_if<segment_node>(&current.kind)) {
      for (const node_id input : current.inputs) inputs[run->index].push_back(names[input]);
    } else if (const auto* result = current.as<nth_result>()) {
      if (const auto* source = std::get_if<segment_node>(&cut.host[current.inputs[0]].kind))
        outputs[source->index][static_cast<std::size_t>(result->index)].id = names[id];
    }
  }
  for (std::size_t index = 0; index < cut.segments.size(); ++index) {
    program.segments.emplace_back(program, index == cut.first ? segment::role::first : segment::role::later,
                                  std::move(cut.segments[index]), std::move(inputs[index]),
                                  std::move(outputs[index]));
  }
  program.segments.emplace_back(program, segment::role::copier, graph{{{input_node{0}}}, {0}},
                                std::vector<primitive_id>(1), std::vector<passes::plan_output>(1));
  program.host.emplace(host_program{cut.host, loop_nest(cut.host)});
}

}  // namespace

segment::segment(detail::program_state& owner, role kind, graph nodes, std::vector<primitive_id> inputs,
                 std::vector<passes::plan_output> wanted)
    : program(owner),
      part(kind),
      network(std::move(nodes)),
      input_ids(std::move(inputs)),
      input_is_bound(passes::find_bound_inputs(network, input_ids.size())),
      outputs(std::move(wanted)) {}

void add_segments(detail::program_state& program, graph network) {
  std::optional<passes::cut_program> cut = passes::cut_segments(network, program.inputs);
  if (cut && !program.hooks.ends_at_first_cut) return add_cut_segments(program, *std::move(cut));
  if (cut) {
    network = passes::up_to_first_cut(network, program.inputs);
    require<unsupported>(
        !network.outputs.empty(),
        "all that the model computes lies in branches or loops, or has sizes that depend on data");
    program.output_ids.clear();
    program.outputs.clear();
    for (const node_id output : network.outputs) {
      program.output_ids.push_back(
          fmt::format("{} ({})", network[output].description(), program.outputs.size()));
      program.outputs.push_back({program.output_ids.back()});
    }
    program.returned_ids = program.output_ids;
    // Their next values may lie beyond the cut, so the states stay as they are.
    for (state_facts& each : program.states) {
      each.output = program.outputs.size();
      network.outputs.push_back(each.input);
      program.output_ids.push_back(program.input_ids[each.input]);
      program.outputs.push_back({.id = program.output_ids.back(), .state = each.input});
    }
  }
  program.segments.emplace_back(program, segment::role::whole, std::move(network), program.input_ids,
                                program.outputs);
}

}  // namespace clinfer
