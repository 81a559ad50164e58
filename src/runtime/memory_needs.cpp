#include "clinfer/memory_needs.hpp"

#include <algorithm>
#include <numeric>

#include "core/errors.hpp"
#include "runtime/binding.hpp"
#include "runtime/input_checks.hpp"

namespace clinfer {
namespace {

plan_key key_for(const detail::program_state& owner, const std::map<primitive_id, tensor>& shapes) {
  std::vector<std::optional<layout>> layouts;
  std::ranges::transform(owner.inputs, std::back_inserter(layouts), fixed_layout);
  for (const auto& [id, shape] : shapes) {
    const std::size_t index = owner.input_index(id);
    layout given(owner.inputs[index].data_type, shape);
    check_input(id, owner.declared_input(index), given);
    if (const auto which = owner.state_index(index)) given.size = owner.states[*which].to_stored(shape);
    if (!layouts[index]) layouts[index] = given;
  }
  for (const state_facts& each : owner.states) {
    if (!layouts[each.input])
      layouts[each.input] = each.first_layout(owner.inputs, std::span(layouts).first(owner.given_ids.size()));
  }
  plan_key key{{}, owner.outputs};
  for (std::size_t index = 0; index < layouts.size(); ++index) {
    const primitive_id& id = owner.input_ids[index];
    require<unsupported>(!owner.segments.front().input_is_bound[index],
                         "the memory that is needed depends on the values of input \"{}\"", id);
    require(layouts[index].has_value(), "input \"{}\" is {}, so its shape must be given", id,
            owner.inputs[index].to_string());
    key.inputs.push_back({.description = *layouts[index], .symbolic = symbolic_axes(owner.inputs[index])});
  }
  return key;
}

// A state keeps the type in which a run has left it.
plan sketch_steady(const segment& owner, plan_key& key) {
  plan first = sketch_plan(owner, key, plan_kind::general);
  bool has_halved = false;
  for (std::size_t which = 0; which < first.states.size(); ++which) {
    passes::plan_input& input = key.inputs[owner.program.states[which].input];
    input.is_halved = first.states[which].type != input.description.data_type;
    has_halved |= input.is_halved;
  }
  return has_halved ? sketch_plan(owner, key, plan_kind::general) : first;
}

// As `plan_cache::specialised_for` would find it.
plan sketch_fastest(const segment& owner, const plan_key& key, const plan& general) try {
  return general.kind == plan_kind::general ? sketch_plan(owner, key, plan_kind::specialised) : general;
} catch (const unsupported&) {
  return general;
}

}  // namespace

memory_needs get_memory_needs(const engine& device, const topology& description,
                              const std::map<primitive_id, tensor>& input_shapes,
                              const build_options& options) {
  const program measured =
      make_program(device, description, options, {.skips_self_checks = true, .uploads_weights = false});
  const detail::program_state& owner = *detail::access::state(measured);
  require<unsupported>(!owner.host, "the memory that is needed depends on what the model computes");
  plan_key key = key_for(owner, input_shapes);
  const plan sketched = sketch_steady(owner.segments.front(), key);
  // A network keeps the larger of each buffer as it moves on to the specialised plan.
  const plan other = sketch_fastest(owner.segments.front(), key, sketched);

  memory_needs needs{
      .program_bytes =
          std::reduce(owner.weight_sizes.begin(), owner.weight_sizes.end(), sketched.constant_bytes),
      .network_bytes = std::max(sketched.info.arena_bytes, other.info.arena_bytes) +
                       std::max(sketched.info.workspace_bytes, other.info.workspace_bytes) +
                       static_cast<std::uint64_t>(max_of(sketched.zeros_bytes, other.zeros_bytes))};
  for (const auto& [slot, table] : sketched.tables)
    needs.network_bytes += room_for_table(table.value.type, table.value.shape);
  for (std::size_t index = 0; index < sketched.info.inputs.size(); ++index) {
    const std::optional<std::size_t> which = owner.state_index(index);
    if (which && sketched.states[*which].change != state_step::kind::replaces) continue;
    needs.tensor_bytes +=
        sketched.info.inputs[index].second.bytes_count() / (key.inputs[index].is_halved ? 2 : 1);
  }
  for (const auto& [id, output] : sketched.info.outputs) needs.tensor_bytes += output.bytes_count();
  if (sketched.reads_seed) needs.tensor_bytes += sizeof(std::uint64_t);
  return needs;
}

}  // namespace clinfer
