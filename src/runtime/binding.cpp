#include "runtime/binding.hpp"

#include <algorithm>
#include <utility>

#include "core/utility.hpp"
#include "device/device_memory.hpp"
#include "runtime/arena.hpp"

namespace clinfer {
namespace {

using detail::network_state;

// Recordings are kept for a few plans, as a decoder alternates between those for prompts and for tokens.
segment_runner::recorded_plan& recording_of(segment_runner& state,
                                            const std::shared_ptr<const plan>& source) {
  constexpr std::size_t most_recordings = 4;
  std::list<segment_runner::recorded_plan>& kept = state.recordings;
  const auto found = std::ranges::find(kept, source, &segment_runner::recorded_plan::source);
  if (found != kept.end()) {
    kept.splice(kept.begin(), kept, found);
    return kept.front();
  }
  if (kept.size() == most_recordings) kept.pop_back();
  return kept.emplace_front(segment_runner::recorded_plan{
      source, source->kind == plan_kind::general ? source->launches : std::vector<launch>(),
      state.owner.queue->record(source->commands, source->report())});
}

// Says whether that changed it.
bool set_number(kernel_launch& work, const kernels::varying_number& which, std::int64_t value) {
  if (which.what == kernels::varying_number::kind::groups)
    return std::exchange(work.groups.at(which.index), value) != value;
  if (auto* narrow = std::get_if<std::int32_t>(&work.arguments[which.index]))
    return std::exchange(*narrow, static_cast<std::int32_t>(value)) != value;
  return std::exchange(std::get<std::int64_t>(work.arguments[which.index]), value) != value;
}

void update_launches(segment_runner::recorded_plan& recorded, const size_values& sizes) {
  for (std::size_t index = 0; index < recorded.launches.size(); ++index) {
    bool has_changed = false;
    auto* const work = std::get_if<kernel_launch>(&recorded.launches[index]);
    for (const kernels::varying_number& each : recorded.source->varying_numbers[index])
      has_changed |= set_number(*work, each, sizes[each.value]);
    if (has_changed) recorded.recording->update(index, *work);
  }
}

void fit_scratch(segment_runner& state, const plan& source, const size_values& sizes) {
  state.needed_scratch_bytes = 0;
  // Says whether it is a new one.
  const auto fit = [&](std::shared_ptr<backend::buffer>& buffer, extent needed) {
    const auto bytes = static_cast<std::size_t>(sizes[needed]);
    state.needed_scratch_bytes += bytes;
    if (buffer && buffer->size() >= bytes) return false;
    const bool has_grown = std::exchange(buffer, nullptr) && source.kind == plan_kind::general &&
                           !state.owner.is_short_of_memory;
    buffer = allocate_for_growth(state.owner.device(), bytes, has_grown);
    return true;
  };
  state.arena.resize(source.arena_parts.size());
  for (std::size_t part = 0; part < state.arena.size(); ++part)
    fit(state.arena[part], source.arena_parts[part]);
  fit(state.workspace, source.workspace_bytes);
  // The tuner's kernels may be wrong.
  if (fit(state.zeros, source.zeros_bytes) || state.trial)
    state.owner.queue->fill(*state.zeros, std::byte{0});
}

// All in one buffer, and so in one copy.
void upload_tables(segment_runner& state, const plan& source, const size_values& sizes) {
  if (source.tables.empty()) return;
  std::vector<std::uint8_t> bytes;
  for (const auto& [slot, table] : source.tables) {
    const host_tensor values = ops::tabulate(table.elements, table.value, sizes);
    const std::size_t start = bytes.size();
    bytes.resize(start + room_for_table(values.type(), values.shape()));
    std::ranges::copy(values.bytes(), std::as_writable_bytes(std::span(bytes)).subspan(start).begin());
    state.bindings[slot].byte_offset = static_cast<std::int64_t>(start);
  }
  upload(state.owner, state.tables,
         memory::attach({data_types::u8, {std::ssize(bytes)}}, bytes.data(), bytes.size()));
  for (const auto& [slot, table] : source.tables)
    state.bindings[slot].storage = buffer_of(*state.tables.data);
}

// Drops the buffers that will not do for this layout, and says whether sizes are growing.
bool drop_unfit(const network_state& state, std::vector<memory>& pool, capacity_rule& rule,
                const layout& description) {
  const std::size_t needed = description.bytes_count();
  const auto capacity_of = [](const memory& each) { return buffer_of(each)->size(); };
  std::size_t largest = 0;
  for (const memory& each : pool) largest = std::max(largest, capacity_of(each));
  if (state.is_short_of_memory || rule.has_wasted_long(largest, needed))
    std::erase_if(pool, [&](const memory& each) { return capacity_of(each) != needed; });
  const bool has_grown =
      std::erase_if(pool, [&](const memory& each) { return capacity_of(each) < needed; }) != 0;
  // Buffers that take turns are dropped together, and each of their successors needs the room.
  return has_grown ||
         (!pool.empty() && capacity_of(pool.back()) > needed && capacity_of(pool.back()) < 2 * needed);
}

memory add_to(std::vector<memory>& pool, const network_state& state, const layout& description,
              bool has_grown) {
  return pool.emplace_back(
      memory_on(state.compiled.get_engine(), description,
                allocate_for_growth(state.device(), description.bytes_count(), has_grown)));
}

// One that no run reads. A second one is made only for a caller who sends the next input during a run.
memory free_copy(const network_state& state, input_port& input, const layout& description) {
  constexpr std::size_t most_copies = 2;
  std::vector<memory>& copies = input.copies;
  const bool has_grown = drop_unfit(state, copies, input.rule, description);
  auto found = std::ranges::find_if(copies, is_idle);
  if (found == copies.end()) {
    try {
      if (copies.size() < most_copies) return add_to(copies, state, description, has_grown);
    } catch (const out_of_memory&) {
      if (copies.empty()) throw;
    }
    found = copies.begin();
  }
  wait_until_idle(*found);
  reuse_for(*found, description);
  // The least recently written stays first.
  std::rotate(found, found + 1, copies.end());
  return copies.back();
}

}  // namespace

void bind(segment_runner& state, sized_plan chosen) try {
  const plan& source = *chosen.source;
  const size_values& sizes = *chosen.sizes;
  state.recording = nullptr;
  state.bindings.clear();
  fit_scratch(state, source, sizes);
  for (const plan::slot& slot : source.slots) {
    state.bindings.push_back(
        {slot.kind == storage::owner::arena ? state.arena[slot.index] : slot.buffer, sizes[slot.offset]});
  }
  state.bindings[workspace_slot].storage = state.workspace;
  state.bindings[zeros_slot].storage = state.zeros;
  upload_tables(state, source, sizes);

  state.output_layouts.clear();
  for (std::size_t index = 0; index < source.outputs.size(); ++index) {
    state.output_layouts.push_back(source.info.outputs[index].second);
    if (!source.outputs[index].known) state.output_layouts.back().size = sizes[source.outputs[index].shape];
  }

  segment_runner::recorded_plan& recorded = recording_of(state, chosen.source);
  update_launches(recorded, sizes);
  recorded.recording->forget_contents();
  state.recording = recorded.recording.get();
  state.present = std::move(chosen.source);
  state.sizes = std::move(chosen.sizes);
} catch (...) {
  drop_recordings(state);  // One may hold a mixture of shapes.
  throw;
}

std::size_t room_for_table(data_types type, const tensor& shape) {
  const auto bytes = static_cast<std::int64_t>(checked_bytes(type, shape.count()));
  return static_cast<std::size_t>(round_to_leading_bits(bytes / arena_alignment + 1, 2) * arena_alignment);
}

void upload(network_state& state, input_port& input, const memory& data) {
  input.data.reset();  // A failure must not leave half of an input in place.
  const memory copy = free_copy(state, input, data.get_layout());
  const auto bytes = data.pointer<const std::byte>();
  state.transfers().write(*buffer_of(copy), 0, {bytes.data(), bytes.size()});
  input.data = copy;
}

memory next_result(segment_runner& state, std::size_t output) {
  // Enough for a caller who reads one result while the next is computed.
  constexpr std::size_t most_spares = 3;
  auto& [destination, spares, saver, rule] = state.outputs[output];
  if (destination) return *destination;
  const layout& description = state.output_layouts[output];
  if (const std::optional<std::size_t> input = state.key.outputs[output].state) {
    const std::size_t which = *state.source.program.state_index(*input);
    return state.owner.states.place_for_next(which, description, state.present->states[which].change);
  }
  const bool has_grown = drop_unfit(state.owner, spares, rule, description);
  for (const memory& spare : spares) {
    if (is_shared(spare) || is_mapped(spare)) continue;
    reuse_for(spare, description);
    return spare;
  }
  if (spares.size() == most_spares) spares.erase(spares.begin());
  return add_to(spares, state.owner, description, has_grown);
}

// The bindings hold the tensors of the last run. Only a whole run leaves the zeros as it found them.
void drop_recordings(segment_runner& state) {
  state.recording = nullptr;
  state.recordings.clear();
  state.bindings.clear();
  state.zeros.reset();
  state.may_need_planning = true;
}

void give_back_scratch(segment_runner& state) {
  state.recording = nullptr;
  state.bindings.clear();
  state.arena.clear();
  state.workspace.reset();
  state.zeros.reset();
  state.may_need_planning = true;
}

void give_back_scratch_if_wasted(segment_runner& state) {
  if (state.recording == nullptr) return;
  std::size_t capacity = state.workspace->size() + state.zeros->size();
  for (const auto& part : state.arena) capacity += part->size();
  // A decoder's next prompt will need it again, and beside the weights it does not matter.
  if (capacity <= state.present->info.weight_bytes / 10 && !state.owner.is_short_of_memory) return;
  if (state.scratch_rule.has_wasted_long(capacity, state.needed_scratch_bytes)) give_back_scratch(state);
}

}  // namespace clinfer
