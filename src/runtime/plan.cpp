#include "runtime/plan.hpp"

#include <algorithm>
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

step_info describe(const step& work, std::string kernel) {
  const bool multiplies = work.head && ops::role_of(*work.head) == ops::role::product;
  return {.kernel = std::move(kernel),
          .nodes = work.labels,
          .format = name_of(arrangement_of(work.result.elements)),
          .shape = work.result.elements.shape(),
          .compute_type = multiplies ? work.product_type : work.result.type,
          .operations = 0,
          .bytes = 0};
}

// NVIDIA's driver takes 0.4 microseconds of every launch for each buffer among its arguments. So a GPU's
// kernels reach all their tensors in the arena through its last slot, which is the whole of it.
step with_one_arena(step work, const plan& placed) {
  const auto relocate = [&](operand& tensor) {
    const plan::slot& own = placed.slots[tensor.slot];
    if (own.kind != storage::owner::arena) return;
    tensor.elements.offset +=
        own.fixed.byte_offset / static_cast<std::int64_t>(data_type_traits::size_of(tensor.type));
    tensor.slot = placed.slots.size() - 1;
  };
  std::ranges::for_each(work.head_inputs, relocate);
  std::ranges::for_each(work.operands, relocate);
  relocate(work.result);
  return work;
}

void lower_steps(const schedule& work, const kernels::selector& choices, plan& result) {
  for (const step& current : work.steps) {
    kernels::lowered_step lowered;
    try {
      // A CPU's compiler gains from knowing that tensors are apart, and the user's kernel takes each by
      // itself.
      const bool keeps_slots =
          choices.device.is_cpu() || (current.head && std::holds_alternative<custom>(*current.head));
      lowered = kernels::lower(keeps_slots ? current : with_one_arena(current, result), choices);
    } catch (const error&) {
      rethrow_in(fmt::format("\"{}\"", current.labels.empty() ? "" : current.labels.front()));
    }
    const std::size_t first = result.launches.size();
    for (kernels::named_launch& each : lowered.launches) {
      result.info.steps.push_back(describe(current, std::move(each.name)));
      result.launches.push_back(std::move(each.work));
    }
    result.info.steps[first].operations = lowered.operations;
    result.info.steps[first].bytes = bytes_moved(current);
    result.info.workspace_bytes =
        std::max(result.info.workspace_bytes, static_cast<std::uint64_t>(lowered.workspace_bytes));
    result.zeros_bytes = std::max(result.zeros_bytes, lowered.zeros_bytes);
  }
}

// Before the library's own kernels, so that a failure is known to be the user's.
void build_custom_kernels(detail::engine_state& device, const plan& result) {
  for (std::size_t index = 0; index < result.launches.size(); ++index) {
    const auto* work = std::get_if<kernel_launch>(&result.launches[index]);
    if (work == nullptr || !work->users_range) continue;
    const kernel_source* const source = &work->source;
    try {
      device.build({&source, 1});
    } catch (const device_error& failure) {
      fail("custom \"{}\": {}", result.info.steps[index].nodes.at(0), failure.what());
    }
  }
}

// If a kernel's registers leave no room for its work-group, gives the size that they do allow.
std::optional<int> build_kernels(detail::engine_state& device, plan& result) {
  build_custom_kernels(device, result);
  std::vector<const kernel_source*> sources;
  for (const launch& each : result.launches) {
    if (const auto* work = std::get_if<kernel_launch>(&each)) sources.push_back(&work->source);
  }
  const auto built = device.build(sources);
  auto next = built.begin();
  for (launch& each : result.launches) {
    result.commands.push_back({&each, nullptr});
    auto* work = std::get_if<kernel_launch>(&each);
    if (work == nullptr) continue;
    if ((*next)->max_group_size() < work->group_size) return (*next)->max_group_size();
    result.commands.back().code = *next++;
    work->source.text = std::string();
  }
  return std::nullopt;
}

void place_in_arena(const schedule& work, std::int64_t guard_bytes, plan& result) {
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
  const arena_plan arena = plan_arena(blocks);
  for (std::size_t slot = 0; slot < blocks.size(); ++slot) {
    if (blocks[slot].bytes != 0) result.slots[slot].fixed.byte_offset = arena.offsets[slot] + guard_bytes;
  }
  result.info.arena_bytes = static_cast<std::uint64_t>(arena.bytes);
}

void add_slots(const schedule& work, detail::program_state& program, plan& result) {
  for (const storage& each : work.storages) {
    plan::slot added{.kind = each.kind, .index = each.index, .bytes = each.bytes};
    if (each.kind == storage::owner::weights) added.fixed.storage = program.weight_buffers[each.index];
    if (each.kind == storage::owner::constant) added.fixed.storage = program.upload_constant(*each.values);
    if (added.fixed.storage) result.info.weight_bytes += added.fixed.storage->size();
    result.slots.push_back(std::move(added));
  }
  result.slots.push_back({storage::owner::arena});
}

}  // namespace

std::shared_ptr<const plan> make_plan(detail::program_state& program, const plan_key& key) {
  const passes::compiled_plan compiled =
      passes::compile_plan(program.network, {program.target, program.weights, key.inputs, key.outputs});

  plan placed;
  add_slots(compiled.work, program, placed);
  place_in_arena(compiled.work, program.guard_bytes, placed);

  std::shared_ptr<plan> result;
  for (kernels::selector choices = program.choices;;) {
    result = std::make_shared<plan>(placed);
    lower_steps(compiled.work, choices, *result);
    const std::optional<int> smaller = build_kernels(*detail::access::state(program.device), *result);
    if (!smaller) break;
    require<device_error>(*smaller > 0, "the device can run no work-group of a kernel");
    choices.device.info.max_work_group_size = *smaller;
  }

  for (std::size_t index = 0; index < key.inputs.size(); ++index) {
    result->info.inputs.emplace_back(program.input_ids[index], key.inputs[index].description);
  }
  for (std::size_t index = 0; index < key.outputs.size(); ++index) {
    result->info.outputs.emplace_back(program.output_ids[index], compiled.outputs[index]);
  }
  result->info.notes = program.notes;
  return result;
}

}  // namespace clinfer
