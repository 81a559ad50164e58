#include "runtime/plan.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "core/errors.hpp"
#include "kernels/lower.hpp"
#include "runtime/arena.hpp"
#include "runtime/program_state.hpp"

namespace clinfer {
namespace {

double bytes_moved(const step& work) {
  double bytes = 0;
  for (const operand* tensor : work.tensors()) {
    bytes += static_cast<double>(distinct_elements(tensor->elements)) *
             static_cast<double>(data_type_traits::size_of(tensor->type));
  }
  return bytes;
}

// All but what the choice of a kernel decides.
step_info describe(const step& work, const plan& placed, const detail::program_state& program) {
  const bool multiplies = work.head && ops::role_of(*work.head) == ops::role::product;
  step_info info{.kernel = {},
                 .nodes = work.labels,
                 .format = name_of(arrangement_of(work.result.elements)),
                 .shape = work.result.elements.shape(),
                 .compute_type = multiplies ? work.product_type : work.result.type,
                 .operations = 0,
                 .bytes = bytes_moved(work),
                 .problem = kernels::problem_name(work)};
  // The best of one core must not replace a better default of another.
  if (!program.options.matrix_core.empty()) info.problem += ", on " + program.options.matrix_core;
  std::set<std::size_t> sources;
  std::set<primitive_id> inputs;
  for (const operand* tensor : work.tensors()) {
    const plan::slot& slot = placed.slots[tensor->slot];
    if (tensor == &work.result) {
      if (slot.kind == storage::owner::output) info.outputs = {program.output_ids[slot.index]};
      continue;
    }
    if (slot.kind == storage::owner::input) inputs.insert(program.input_ids[slot.index]);
    for (const std::size_t writer : tensor->writers) {
      sources.insert(placed.stages[writer].first_launch + placed.stages[writer].launch_count - 1);
    }
  }
  info.sources.assign(sources.begin(), sources.end());
  info.inputs.assign(inputs.begin(), inputs.end());
  return info;
}

// NVIDIA's driver takes 0.4 microseconds of every launch for each buffer among its arguments. So a GPU's
// kernels reach all their tensors in the arena through the slot of the whole part.
step with_one_arena(step work, const plan& placed) {
  const auto relocate = [&](operand& tensor) {
    const plan::slot& own = placed.slots[tensor.slot];
    if (own.kind != storage::owner::arena) return;
    tensor.elements.offset +=
        own.fixed.byte_offset / static_cast<std::int64_t>(data_type_traits::size_of(tensor.type));
    tensor.slot = placed.slots.size() - placed.arena_parts.size() + own.index;
  };
  std::ranges::for_each(work.head_inputs, relocate);
  std::ranges::for_each(work.operands, relocate);
  relocate(work.result);
  return work;
}

// Lowers steps into a plan, and then builds its kernels.
class plan_writer {
 public:
  plan_writer(detail::program_state& program, const kernels::selector& selector,
              const kernel_choices& choices, plan& result)
      : program_(program),
        cache_(detail::access::state(program.device)->kernels()),
        selector_(selector),
        choices_(choices),
        result_(result) {}

  void add(const step& work) try {
    step_info info = describe(work, result_, program_);
    kernels::lowered_step lowered = lower(work, info);
    info.operations = lowered.operations;
    result_.stages.push_back({work, result_.launches.size(), lowered.launches.size()});
    result_.info.workspace_bytes =
        std::max(result_.info.workspace_bytes, static_cast<std::uint64_t>(lowered.workspace_bytes));
    result_.zeros_bytes = std::max(result_.zeros_bytes, lowered.zeros_bytes);
    for (kernels::named_launch& each : lowered.launches) {
      info.kernel = std::move(each.name);
      result_.info.steps.push_back(info);
      if (&each != &lowered.launches.back()) result_.info.steps.back().outputs.clear();
      add_launch(std::move(each.work));
      // A further launch only goes on with the work of the one before it.
      info.operations = info.bytes = 0;
      info.sources = {result_.launches.size() - 1};
      info.inputs.clear();
    }
  } catch (const error&) {
    rethrow_in(fmt::format("\"{}\"", work.labels.empty() ? "" : work.labels.front()));
  }

  // If a kernel's registers leave no room for its work-group, gives the size that they do allow.
  std::optional<int> build(const build_settings& settings) {
    build_custom_kernels(settings);
    std::vector<const kernel_source*> sources;
    sources.reserve(sources_.size());
    for (const auto& [key, source] : sources_) sources.push_back(&source);
    const auto built = cache_.build(sources, settings);
    for (auto next = built.begin(); const auto& [key, source] : sources_) result_.kernels[key] = *next++;

    for (std::size_t index = 0; index < result_.launches.size(); ++index) {
      const auto* work = std::get_if<kernel_launch>(&result_.launches[index]);
      const auto code = work != nullptr ? result_.kernels.at(result_.source_keys[index]) : nullptr;
      if (code && code->max_group_size() < work->group_size) return code->max_group_size();
      result_.commands.push_back({&result_.launches[index], code});
    }
    return std::nullopt;
  }

 private:
  kernels::lowered_step lower(const step& work, step_info& info) {
    // A CPU's compiler gains from knowing that tensors are apart, and the user's kernel takes each by itself.
    const bool keeps_slots =
        selector_.device.is_cpu() || (work.head && std::holds_alternative<custom>(*work.head));
    const step placed = keeps_slots ? work : with_one_arena(work, result_);
    const std::vector<kernels::candidate> candidates = kernels::candidates_for(placed, selector_);
    const std::optional<std::size_t> tuned =
        choices_.contains(info.problem)
            ? find_choice(choices_, info.problem, kernels::options_of(candidates), result_.info.notes)
            : std::nullopt;
    const std::size_t chosen = tuned.value_or(selector_.choose ? selector_.choose(placed, candidates) : 0);
    info.is_tuned = tuned.has_value();
    info.options = candidates.at(chosen).options;
    return candidates[chosen].lower(placed, selector_.device);
  }

  // Sources are long and most repeat, so only one of each is kept.
  void add_launch(launch added) {
    std::string key;
    if (auto* work = std::get_if<kernel_launch>(&added)) {
      if (program_.hooks.tamper) program_.hooks.tamper(result_.info.steps.back(), *work);
      key = cache_.key_of(work->source);
      sources_.try_emplace(key, kernel_source{work->source.entry, std::exchange(work->source.text, {})});
    }
    result_.source_keys.push_back(std::move(key));
    result_.launches.push_back(std::move(added));
  }

  // Before the library's own kernels, so that a failure is known to be the user's.
  void build_custom_kernels(const build_settings& settings) {
    for (std::size_t index = 0; index < result_.launches.size(); ++index) {
      const auto* work = std::get_if<kernel_launch>(&result_.launches[index]);
      if (work == nullptr || !work->users_range) continue;
      try {
        cache_.build(std::array<const kernel_source*, 1>{&sources_.at(result_.source_keys[index])}, settings);
      } catch (const device_error& failure) {
        fail("custom \"{}\": {}", result_.info.steps[index].nodes.at(0), failure.what());
      }
    }
  }

  detail::program_state& program_;
  kernel_cache& cache_;
  const kernels::selector& selector_;
  const kernel_choices& choices_;
  plan& result_;
  std::map<std::string, kernel_source> sources_;
};

void place_in_arena(const schedule& work, const detail::program_state& program, plan& result) {
  const std::int64_t guard_bytes = program.hooks.guard_bytes;
  std::vector<arena_block> blocks(work.storages.size(), {0, work.steps.size(), 0});
  for (std::size_t index = 0; index < work.steps.size(); ++index) {
    for (const operand* tensor : work.steps[index].tensors()) {
      arena_block& block = blocks[tensor->slot];
      block = {work.storages[tensor->slot].bytes, std::min(block.first, index), index};
    }
  }
  // With guards all blocks are alive at once, so that none shares memory with another.
  for (arena_block& block : blocks) {
    if (guard_bytes != 0 && block.bytes != 0) block = {block.bytes + 2 * guard_bytes, 0, 0};
  }
  const arena_plan arena = plan_arena(blocks, program.selector.device.info.max_allocation_bytes);
  for (std::size_t slot = 0; slot < blocks.size(); ++slot) {
    if (blocks[slot].bytes == 0) continue;
    result.slots[slot].index = arena.places[slot].part;
    result.slots[slot].fixed.byte_offset = arena.places[slot].offset + guard_bytes;
  }
  result.arena_parts = arena.parts;
  for (std::size_t part = 0; part < arena.parts.size(); ++part) {
    result.slots.push_back({storage::owner::arena, part});
    result.info.arena_bytes += static_cast<std::uint64_t>(arena.parts[part]);
  }
}

void add_slots(const schedule& work, const detail::program_state& program, plan& result) {
  for (const storage& each : work.storages) {
    const bool is_in_arena = each.kind == storage::owner::arena;
    result.slots.push_back({.kind = each.kind, .index = is_in_arena ? 0 : each.index, .bytes = each.bytes});
    if (each.kind == storage::owner::weights) result.info.weight_bytes += program.weight_sizes[each.index];
    if (each.kind == storage::owner::constant) result.constant_bytes += each.values->bytes().size();
  }
  result.info.weight_bytes += result.constant_bytes;
}

void attach_buffers(const schedule& work, detail::program_state& program, plan& result) {
  for (std::size_t slot = 0; slot < work.storages.size(); ++slot) {
    const storage& each = work.storages[slot];
    std::shared_ptr<backend::buffer>& buffer = result.slots[slot].fixed.storage;
    if (each.kind == storage::owner::weights) buffer = program.weight_buffers[each.index];
    if (each.kind == storage::owner::constant) buffer = program.upload_constant(*each.values);
  }
}

passes::compiled_plan compile(const detail::program_state& program, const plan_key& key,
                              const kernel_choices& choices, plan& result) {
  passes::plan_request request{program.target, program.weights, key.inputs, key.outputs};
  request.is_worth_chaining = [&](const step& work) {
    return kernels::is_worth_chaining(work, program.selector);
  };
  passes::compiled_plan compiled = passes::compile_plan(program.network, request);
  result.whole = problem_of_plan(compiled.work);
  if (!result.whole) return compiled;
  const std::size_t chosen =
      find_choice(choices, result.whole->name, result.whole->candidates, result.info.notes).value_or(0);
  if (chosen == 0) return compiled;
  apply_choice(result.whole->candidates[chosen], request);
  return passes::compile_plan(program.network, request);
}

// Gives the steps, and sets all of `placed` that does not depend on their kernels.
schedule place(const detail::program_state& program, const plan_key& key, const kernel_choices& choices,
               plan& placed) {
  placed.info.notes = program.notes;
  passes::compiled_plan compiled = compile(program, key, choices, placed);
  add_slots(compiled.work, program, placed);
  place_in_arena(compiled.work, program, placed);
  for (std::size_t index = 0; index < key.inputs.size(); ++index) {
    placed.info.inputs.emplace_back(program.input_ids[index], key.inputs[index].description);
  }
  for (std::size_t index = 0; index < key.outputs.size(); ++index) {
    placed.info.outputs.emplace_back(program.output_ids[index], compiled.outputs[index]);
  }
  return std::move(compiled.work);
}

}  // namespace

plan sketch_plan(detail::program_state& program, const plan_key& key) {
  plan result;
  const schedule work = place(program, key, program.tuned, result);
  plan_writer writer(program, program.selector, program.tuned, result);
  for (const step& each : work.steps) writer.add(each);
  return result;
}

std::shared_ptr<const plan> make_plan(detail::program_state& program, const plan_key& key) {
  const kernel_choices& choices = key.trial ? *key.trial : program.tuned;
  plan placed;
  const schedule work = place(program, key, choices, placed);
  attach_buffers(work, program, placed);

  std::shared_ptr<plan> result;
  for (kernels::selector selector = program.selector;;) {
    result = std::make_shared<plan>(placed);
    plan_writer writer(program, selector, choices, *result);
    for (const step& each : work.steps) writer.add(each);
    const std::optional<int> smaller =
        writer.build({&program.options.binaries, !key.trial, program.options.on_progress});
    if (!smaller) break;
    require<device_error>(*smaller > 0, "the device can run no work-group of a kernel");
    selector.device.info.max_work_group_size = *smaller;
  }

  const auto is_known = [&](const step_info& each) { return choices.contains(each.problem); };
  if (!choices.empty() && std::ranges::none_of(result->info.steps, is_known)) {
    result->info.notes.emplace_back(
        "the tuning is passed over: it is for other models, shapes or precisions");
  }
  return result;
}

}  // namespace clinfer
