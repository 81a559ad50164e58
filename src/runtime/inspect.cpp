#include "clinfer/inspect.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/errors.hpp"
#include "graph/listing.hpp"
#include "runtime/conductor.hpp"
#include "runtime/input_checks.hpp"

namespace clinfer {
namespace {

// Only a run could tell the shapes of the later segments, so they are listed without any.
std::string listing_of_cuts(const detail::program_state& owner) {
  const graph& host = owner.host->network;
  std::string text = "host\n" + to_string(host, false, [&](node_id id) {
                       const auto* run = std::get_if<segment_node>(&host[id].kind);
                       return run != nullptr ? fmt::format(", runs segment {}", run->index) : "";
                     });
  for (std::size_t index = 0; index < owner.segments.size(); ++index) {
    if (owner.segments[index].part == segment::role::later)
      text += fmt::format("segment {}\n{}", index, to_string(owner.segments[index].network));
  }
  return text;
}

// On the host, with the states as they are stored.
std::vector<std::optional<memory>> data_of_inputs(const detail::program_state& owner,
                                                  const std::map<primitive_id, memory>& inputs) {
  std::vector<std::optional<memory>> data(owner.inputs.size());
  std::vector<std::optional<layout>> shapes(owner.given_ids.size());
  for (const auto& [id, values] : inputs) {
    const std::size_t index = owner.input_index(id);
    const std::optional<std::size_t> which = owner.state_index(index);
    data[index] = which ? to_memory(owner.states[*which].to_stored(to_host_tensor(values))) : values;
    if (!which) shapes[index] = values.get_layout();
  }
  for (const state_facts& each : owner.states) {
    if (data[each.input]) continue;
    const layout first = each.first_layout(owner.inputs, shapes);
    data[each.input] = to_memory(host_tensor(first.data_type, first.size));
  }
  return data;
}

}  // namespace

std::vector<std::string> get_pass_names() {
  return passes::pass_names();
}

std::string get_ir(const engine& device, const topology& description,
                   const std::map<primitive_id, memory>& inputs, const build_options& options,
                   std::string_view after_pass) {
  const std::vector<std::string> names = get_pass_names();
  const auto last = after_pass.empty() ? names.end() - 1 : std::ranges::find(names, after_pass);
  require(last != names.end(), "there is no pass \"{}\"; the passes are {}", after_pass,
          fmt::join(names, ", "));
  std::string text;
  const auto keep_listing = [&](std::string_view pass, const std::function<std::string()>& listing) {
    if (std::ranges::find(names, pass) <= last) text = listing();
  };
  const program sketch =
      make_program(device, description, options,
                   {.skips_self_checks = true, .uploads_weights = false, .observer = keep_listing});

  const detail::program_state& owner = *detail::access::state(sketch);
  for (const auto& [id, data] : inputs)
    check_input(id, owner.declared_input(owner.input_index(id)), data.get_layout());
  const auto first_of_plans = std::ranges::find(names, "expand-definitions");
  const auto first = std::ranges::find_if(owner.segments, &segment::is_worth_specialising);
  if (first == owner.segments.end()) return last < first_of_plans ? text : listing_of_cuts(owner);
  plan_key key{{}, first->outputs};
  const std::vector<std::optional<memory>> data = data_of_inputs(owner, inputs);
  for (const primitive_id& id : first->input_ids)
    key.inputs.push_back(plan_input_of(*first, key.inputs.size(), data[owner.input_index(id)]));
  const plan sketched = sketch_plan(*first, key, plan_kind::general);
  if (owner.host && last >= first_of_plans)
    text =
        fmt::format("{}segment {} in full\n{}", listing_of_cuts(owner), first - owner.segments.begin(), text);
  if (sketched.kind != plan_kind::general) return text;
  for (const std::string& guard : sketched.symbols->guards()) text += fmt::format("guard {}\n", guard);
  return text;
}

std::vector<std::vector<passed_over_kernel>> explain_kernels(network& runner) {
  runner.prepare();
  const detail::network_state& state = *detail::access::state(runner);
  const std::vector<profiled_plan> plans = state.host
                                               ? state.host->device().log().plans()
                                               : std::vector<profiled_plan>{{runner_of(runner).present, {}}};
  std::vector<std::vector<passed_over_kernel>> lists;
  for (const profiled_plan& each : plans) {
    const plan& present = *each.source;
    const std::size_t first = lists.size();
    lists.resize(first + present.info.steps.size());
    for (const plan::stage& stage : present.stages) {
      lists[first + stage.first_launch] =
          kernels::explain(stage.work, detail::access::state(state.compiled)->selector,
                           present.info.steps[stage.first_launch].options);
    }
  }
  return lists;
}

}  // namespace clinfer
