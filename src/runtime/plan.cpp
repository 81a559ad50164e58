#include "runtime/plan.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <new>
#include <utility>

#include "core/errors.hpp"
#include "core/host_memory.hpp"
#include "kernels/kernel_files.hpp"
#include "kernels/selector.hpp"
#include "runtime/arena.hpp"
#include "runtime/plan_writer.hpp"

namespace clinfer {
namespace {

void place_in_arena(const schedule& work, const detail::program_state& program, plan& result) {
  const std::int64_t guard_bytes = program.hooks.guard_bytes;
  std::vector<arena_block> blocks(work.storages.size(), {0, work.steps.size(), 0});
  for (std::size_t index = 0; index < work.steps.size(); ++index) {
    for (const operand* tensor : work.steps[index].tensors()) {
      arena_block& block = blocks[tensor->slot];
      block = {work.storages[tensor->slot].bytes, std::min(block.first, index), index};
    }
  }
  for (const step& each : work.steps) {
    const std::size_t slot = each.tensor_maps.slot;
    if (slot != workspace_slot) blocks[slot] = {work.storages[slot].bytes, 0, work.steps.size()};
  }
  // OpenCL's kernels then need no further buffer among their arguments to reach it.
  if (!work.checks.empty() && !program.selector.device.kernels_reach_host()) {
    const auto bytes = static_cast<std::int64_t>(result.report().bytes());
    blocks[report_slot] = {bytes, 0, work.steps.size()};
    result.slots[report_slot] = {.kind = storage::owner::arena, .bytes = bytes};
  }
  // With guards all blocks are alive at once, so that none shares memory with another.
  for (arena_block& block : blocks) {
    if (guard_bytes != 0 && block.bytes != 0) block = {block.bytes + 2 * guard_bytes, 0, 0};
  }
  const device_caps& device = program.selector.device;
  const arena_plan arena = plan_arena(blocks, device.info.max_allocation_bytes, device.pointer_alignment);
  for (std::size_t slot = 0; slot < blocks.size(); ++slot) {
    if (blocks[slot].bytes.example() == 0) continue;
    result.slots[slot].index = arena.places[slot].part;
    result.slots[slot].offset = arena.places[slot].offset + guard_bytes;
  }
  result.arena_parts = arena.parts;
  for (std::size_t part = 0; part < arena.parts.size(); ++part) {
    result.slots.push_back({storage::owner::arena, part});
    result.info.arena_bytes += static_cast<std::uint64_t>(arena.parts[part].example());
  }
}

void add_slots(const schedule& work, const detail::program_state& program, plan& result) {
  for (const storage& each : work.storages) {
    const bool is_in_arena = each.kind == storage::owner::arena;
    result.slots.push_back({.kind = each.kind, .index = is_in_arena ? 0 : each.index, .bytes = each.bytes});
    if (each.kind == storage::owner::weights) result.info.weight_bytes += program.weight_sizes[each.index];
    if (each.table) result.tables.emplace_back(result.slots.size() - 1, *each.table);
    if (each.kind == storage::owner::constant) result.constant_bytes += each.values->bytes().size();
  }
  result.info.weight_bytes += result.constant_bytes;
  // Those of a fixed size then stay where they are.
  std::ranges::stable_partition(result.tables,
                                [](const auto& table) { return !table.second.value.shape.varies(); });
}

void attach_buffers(const schedule& work, detail::program_state& program, plan& result) {
  for (std::size_t slot = 0; slot < work.storages.size(); ++slot) {
    const storage& each = work.storages[slot];
    std::shared_ptr<backend::buffer>& buffer = result.slots[slot].buffer;
    if (each.kind == storage::owner::weights) buffer = program.weight_buffers[each.index];
    if (each.kind == storage::owner::constant) buffer = program.upload_constant(*each.values);
  }
}

void apply_widening(const widening& widened, passes::target& device, std::vector<std::string>& notes) {
  device.kept_in_f32.insert(widened.labels.begin(), widened.labels.end());
  if (widened.is_total) device.precision = data_types::f32;
  notes.push_back(fmt::format(R"({} in f32, as values overflowed f16 in "{}")",
                              widened.is_total ? "all nodes run" : "some nodes run",
                              fmt::join(widened.labels, R"(", ")")));
}

bool is_tuned(const detail::program_state& program, const plan& general, const size_values& sizes) {
  return std::ranges::any_of(general.varying_shapes, [&](const extents& shape) {
    return program.tuned_shapes.contains(sizes[shape].to_string());
  });
}

schedule schedule_of(const detail::program_state& program, const graph& network,
                     const passes::plan_request& request) {
  schedule work = passes::compile_schedule(network, request);
  return program.target.optimize ? kernels::join_products(std::move(work), program.selector) : work;
}

// A tuning knows a plan by its default steps, and may choose others.
schedule schedule_for_one_shape(const detail::program_state& program, const graph& network,
                                passes::plan_request request, const plan_key& key, plan& result) {
  const kernel_choices& choices = key.trial ? *key.trial : program.tuned;
  const auto schedule_by = [&](const plan_choice& choice) {
    request.device.blocks_features = choice.blocks_features;
    schedule work = schedule_of(program, network, request);
    if (!choice.chains || !key.may_chain) return work;
    return kernels::chain_steps(std::move(work), program.selector);
  };
  schedule by_default = schedule_by({program.target.blocks_features, program.target.optimize});
  result.whole = problem_of_plan(by_default, program.target.blocks_features);
  if (!result.whole) return by_default;
  if (!choices.contains(result.whole->name) &&
      are_for_steps_apart(choices, by_default, program.options.matrix_core))
    return schedule_by({program.target.blocks_features, false});
  const std::size_t chosen =
      find_choice(choices, result.whole->name, result.whole->candidates, result.info.notes).value_or(0);
  if (chosen == 0) return by_default;
  return schedule_by(choice_of(result.whole->candidates[chosen], program.target.optimize));
}

schedule keeping_sum_orders(const detail::program_state& program, schedule work) {
  std::vector<std::string> notes;
  for (step& each : work.steps)
    each.sum_order =
        rank_candidates(each, program, program.selector, program.tuned, notes).all.front().sum_order;
  return work;
}

// Each step keeps the order of sums that it has in the general plan.
schedule specialise(const detail::program_state& program, schedule general, const plan_key& key,
                    symbol_table& symbols) {
  schedule work = keeping_sum_orders(program, std::move(general));
  symbols.freeze();
  return program.target.optimize && key.may_chain ? kernels::chain_steps(std::move(work), program.selector)
                                                  : work;
}

place_mask varying_among(std::span<const extent> numbers) {
  place_mask mask = 0;
  for (std::size_t place = 0; place < numbers.size(); ++place)
    mask |= numbers[place].varies() ? 1U << place : 0;
  return mask;
}

// An empty tensor takes the place of each output that the host knows.
void leave_known_outputs_to_host(graph& network, plan& result) {
  for (std::size_t index = 0; index < network.outputs.size(); ++index) {
    const node source = network[network.outputs[index]];
    const bool is_small_constant =
        source.constant() != nullptr && source.constant()->count() <= ops::most_size_elements;
    if (!is_small_constant && (source.table() == nullptr || source.table()->rule)) continue;
    const std::vector<extent> elements =
        is_small_constant ? ops::elements_of(*source.constant()) : source.table()->sizes;
    result.outputs[index].known = {{elements}, source.value};
    result.outputs[index].varying_elements = varying_among(elements);
    result.info.outputs[index].second.size = tensor{0};
    network.outputs[index] = network.add_constant(host_tensor(source.value.type, {0}));
  }
}

void describe_ends(const segment& source, const plan_key& key, const graph& network, plan& result) {
  for (std::size_t index = 0; index < key.inputs.size(); ++index)
    result.info.inputs.emplace_back(source.input_ids[index], key.inputs[index].description);
  for (std::size_t index = 0; index < key.outputs.size(); ++index) {
    const value_type& value = network[network.outputs[index]].value;
    result.outputs.push_back({value.shape, varying_among(value.shape.list())});
    result.info.outputs.emplace_back(
        key.outputs[index].id, passes::layout_of(key.outputs[index], value.type, value.shape.example()));
  }
}

// Gives the steps, and sets all of the plan that depends neither on their kernels nor on the arena.
schedule compile(const segment& source, const plan_key& key, plan_kind wanted, plan& result) {
  const detail::program_state& program = source.program;
  result.info.notes = program.notes;
  result.widened = key.widened;
  const std::vector<passes::plan_input> inputs =
      wanted == plan_kind::fixed ? key.inputs : with_symbols(source, key, *result.symbols);
  passes::plan_request request{program.target, program.weights,        inputs,
                               key.outputs,    program.hooks.observer, result.symbols.get()};
  if (key.widened) apply_widening(*key.widened, request.device, result.info.notes);
  graph network = passes::compile_graph(source.network, request);
  describe_ends(source, key, network, result);
  if (source.part == segment::role::first || source.part == segment::role::later)
    leave_known_outputs_to_host(network, result);

  const auto varies = [](const node& each) { return each.value.shape.varies() || each.table() != nullptr; };
  // A count may leave nothing but guards. One plan should still serve all its values.
  const bool has_counts = source.part == segment::role::later && wanted == plan_kind::general &&
                          !split_symbols(key).symbols.empty();
  if (!has_counts && std::ranges::none_of(network.nodes, varies))
    return schedule_for_one_shape(program, network, request, key, result);

  schedule work = schedule_of(program, network, request);
  for (const step& each : work.steps) {
    const extents shape = each.result.elements.shape();
    if (!program.tuned_shapes.empty() && shape.varies()) result.varying_shapes.push_back(shape);
  }
  if (is_tuned(program, result, {})) {
    result = {};
    return compile(source, key, plan_kind::fixed, result);
  }
  result.kind = wanted;
  return wanted == plan_kind::specialised ? specialise(program, std::move(work), key, *result.symbols) : work;
}

schedule lay_out(const segment& source, const plan_key& key, plan_kind wanted, plan& result) {
  const detail::program_state& program = source.program;
  schedule work =
      compile(source, key, key.trial || program.hooks.fixes_shapes ? plan_kind::fixed : wanted, result);
  if (program.target.optimize) work = kernels::merge_launches(std::move(work), program.selector);
  kernels::place_tensor_maps(work, program.selector.device);
  result.checks = work.checks;
  result.states = work.states;
  for (std::size_t which = 0; which < work.states.size(); ++which)
    result.info.outputs[program.states[which].output].second.data_type = work.states[which].type;
  add_slots(work, program, result);
  place_in_arena(work, program, result);
  return work;
}

std::vector<std::string> unbuilt_kernels(detail::program_state& program, const schedule& work, plan placed) {
  build_lessons lessons{program.selector};
  plan_writer writer(program, program.tuned, lessons, placed);
  writer.write(work);
  return writer.unbuilt_kernels();
}

schedule as_interim(const detail::program_state& program, const schedule& work) {
  schedule interim = keeping_sum_orders(program, work);
  for (step& each : interim.steps) each.is_interim = true;
  return interim;
}

// Null unless it is built sooner than the plan itself, and can be replaced in the background.
std::shared_ptr<plan> build_interim(detail::program_state& program, const schedule& work, const plan& placed,
                                    build_lessons& lessons, const build_settings& settings) {
  if (placed.kind != plan_kind::fixed || !program.tuned.empty() || !program.specialises_in_background ||
      !detail::access::state(program.device)->kernels().has_builders())
    return nullptr;
  const std::vector<std::string> spared = unbuilt_kernels(program, work, placed);
  if (spared.empty()) return nullptr;
  auto made = std::make_shared<plan>(placed);
  made->is_interim = true;
  plan_writer writer(program, program.tuned, lessons, *made);
  writer.write(as_interim(program, work));
  const std::vector<std::string> own = writer.unbuilt_kernels();
  return own.size() <= spared.size() && own != spared && writer.build(settings) ? made : nullptr;
}

std::shared_ptr<const plan> build_plan(segment& source, const plan_key& key, plan_kind wanted,
                                       const plan_urgency& urgency) try {
  detail::program_state& program = source.program;
  const kernel_choices& choices = key.trial ? *key.trial : program.tuned;
  plan placed;
  schedule work = lay_out(source, key, wanted, placed);
  attach_buffers(work, program, placed);
  if (program.hooks.builds_interim_kernels && placed.kind == plan_kind::fixed)
    work = as_interim(program, work);

  build_lessons lessons{program.selector};
  // Whoever picks the kernels, to test or to tune them, must hear of a refusal.
  const bool is_picked = key.trial || program.selector.choose;
  build_settings settings{&program.options.binaries,   !key.trial,
                          program.options.on_progress, is_picked ? nullptr : &lessons.refusals,
                          kernels::with_files,         urgency.goes_on != nullptr};
  if (urgency.goes_on)
    settings.on_progress = [&](const build_progress& /*progress*/) { return urgency.goes_on(); };
  std::shared_ptr<plan> result = urgency.allows_interim && !is_picked
                                     ? build_interim(program, work, placed, lessons, settings)
                                     : nullptr;
  while (!result) {
    result = std::make_shared<plan>(placed);
    plan_writer writer(program, choices, lessons, *result);
    try {
      writer.write(work);
    } catch (const error&) {
      if (is_picked || std::ranges::none_of(work.steps, &step::is_chain)) throw;
      // A chain has few kernels, all of them large. The driver may still take those of its steps.
      plan_key apart = key;
      apart.may_chain = false;
      return build_plan(source, apart, wanted, urgency);
    }
    if (writer.build(settings)) break;
    // The driver has ruled out a kernel, which is now among the lessons.
    result = nullptr;
    if (urgency.replaces_interim) work = keeping_sum_orders(program, std::move(work));
  }
  result->symbols->freeze();
  if (!key.may_chain)
    result->info.notes.emplace_back(
        "no product shares a kernel with the step after it, as the driver refused one");
  result->has_fallbacks =
      !key.may_chain || !lessons.refusals.empty() ||
      lessons.selector.device.info.max_work_group_size != program.selector.device.info.max_work_group_size;

  const auto is_known = [&](const step_info& each) { return choices.contains(each.problem); };
  if (!choices.empty() && source.is_worth_specialising() &&
      std::ranges::none_of(result->info.steps, is_known)) {
    result->info.notes.emplace_back(
        "the tuning is passed over: it is for other models, shapes or precisions");
  }
  return result;
} catch (const std::bad_alloc&) {
  fail_for_host_memory("plan for these shapes");
}

}  // namespace

std::optional<size_values> sizes_for(const detail::program_state& program, const plan& general,
                                     std::span<const std::int64_t> symbols) {
  std::optional<size_values> sizes = general.symbols->evaluate(symbols);
  return sizes && !is_tuned(program, general, *sizes) ? sizes : std::nullopt;
}

plan sketch_plan(const segment& source, const plan_key& key, plan_kind wanted) {
  detail::program_state& program = source.program;
  program.checks.finish(program);
  plan result;
  const schedule work = lay_out(source, key, wanted, result);
  build_lessons lessons{program.selector};
  plan_writer writer(program, program.tuned, lessons, result);
  writer.write(work);
  result.symbols->freeze();
  return result;
}

std::shared_ptr<const plan> make_plan(segment& source, const plan_key& key, plan_kind wanted,
                                      const plan_urgency& urgency) {
  std::shared_ptr<const plan> made;
  const auto build = [&] { made = build_plan(source, key, wanted, urgency); };
  if (!source.program.checks.finish(source.program, build)) build();
  return made;
}

}  // namespace clinfer
