#include <algorithm>
#include <map>
#include <random>
#include <utility>

#include "clinfer/interop.hpp"
#include "core/errors.hpp"
#include "device/device_memory.hpp"
#include "runtime/input_checks.hpp"
#include "runtime/network_state.hpp"

namespace clinfer {
namespace {

using detail::access;
using detail::network_state;
using detail::program_state;

plan_key present_key(const network_state& state) {
  program_state& owner = *access::state(state.compiled);
  plan_key key{{}, owner.outputs, state.trial, owner.widened()};
  for (std::size_t index = 0; index < state.inputs.size(); ++index) {
    const std::optional<memory>& data = state.inputs[index].data;
    // The application may have written it on the network's queue.
    if (data && owner.input_is_bound[index] && is_adopted(*data)) state.queue->finish();
    key.inputs.push_back(plan_input_of(owner, index, data));
  }
  for (std::size_t index = 0; index < state.outputs.size(); ++index) {
    if (const std::optional<memory>& destination = state.outputs[index].destination) {
      key.outputs[index].format = destination->get_layout().format;
      key.outputs[index].margins = destination->get_layout().data_padding;
      key.outputs[index].saver = state.outputs[index].saver;
    }
  }
  return key;
}

void check_destinations(const network_state& state) {
  for (std::size_t index = 0; index < state.outputs.size(); ++index) {
    const std::optional<memory>& destination = state.outputs[index].destination;
    if (!destination) continue;
    const auto& [id, computed] = state.present->info.outputs[index];
    const layout& given = destination->get_layout();
    require(given == computed, "output \"{}\" is {} {}, but its memory is {} {}", id, computed.data_type,
            computed.size, given.data_type, given.size);
    const auto is_same = [&](const std::optional<memory>& other) {
      return other && other->is_the_same_buffer(*destination);
    };
    require(std::ranges::none_of(state.inputs, is_same, &network_state::input::data) &&
                std::ranges::count_if(state.outputs, is_same, &network_state::output::destination) == 1,
            "the memory of output \"{}\" is also bound to an input or another output", id);
  }
}

// The bindings hold the tensors of the last run.
void drop_recording(network_state& state) {
  state.recording.reset();
  state.bindings.clear();
  state.may_need_planning = true;
}

// What grew for shapes that did not fit must not keep out those that do.
void give_back_memory(network_state& state) {
  drop_recording(state);
  state.arena.clear();
  state.workspace.reset();
  state.zeros.reset();
  for (network_state::output& output : state.outputs) output.spares.clear();
}

void adopt_plan(network_state& state, plan_key key) {
  program_state& owner = *access::state(state.compiled);
  detail::engine_state& device = *access::state(owner.device);
  drop_recording(state);
  state.present = owner.plan_for(key);
  state.key = std::move(key);

  const auto grow = [&](std::shared_ptr<backend::buffer>& buffer, std::uint64_t bytes) {
    if (buffer && buffer->size() >= bytes) return;
    buffer.reset();
    buffer = device.allocate(bytes);
  };
  state.arena.resize(state.present->arena_parts.size());
  for (std::size_t part = 0; part < state.arena.size(); ++part) {
    grow(state.arena[part], static_cast<std::uint64_t>(state.present->arena_parts[part]));
  }
  grow(state.workspace, state.present->info.workspace_bytes);
  grow(state.zeros, static_cast<std::uint64_t>(state.present->zeros_bytes));
  state.queue->fill(*state.zeros, std::byte{0});

  for (const plan::slot& slot : state.present->slots) {
    state.bindings.push_back(slot.fixed);
    if (slot.kind == storage::owner::arena) state.bindings.back().storage = state.arena[slot.index];
  }
  state.bindings[workspace_slot].storage = state.workspace;
  state.bindings[zeros_slot].storage = state.zeros;
  state.recording = state.queue->record(state.present->commands, state.present->report());
}

std::optional<eltwise_mode> mode_of(saver how) {
  switch (how) {
    case saver::assign: return std::nullopt;
    case saver::plus: return eltwise_mode::sum;
    case saver::minus: return eltwise_mode::sub;
    case saver::mul: return eltwise_mode::prod;
    case saver::div: return eltwise_mode::div;
  }
  fail("there is no saver with the number {}", static_cast<int>(how));
}

memory next_result(network_state::output& output, const engine& device, const layout& description) {
  // Enough for a caller who reads one result while the next is computed.
  constexpr std::size_t most_spares = 3;
  if (output.destination) return *output.destination;
  std::erase_if(output.spares, [&](const memory& spare) { return spare.get_layout() != description; });
  for (const memory& spare : output.spares) {
    if (!is_shared(spare) && !is_mapped(spare)) return spare;
  }
  if (output.spares.size() == most_spares) output.spares.erase(output.spares.begin());
  return output.spares.emplace_back(allocate_uninitialised(device, description));
}

// One that no run reads. A second one is made only for a caller who sends the next input during a run.
memory free_copy(std::vector<memory>& copies, const engine& device, const layout& description) {
  constexpr std::size_t most_copies = 2;
  std::erase_if(copies, [&](const memory& copy) { return copy.get_layout() != description; });
  auto found = std::ranges::find_if(copies, is_idle);
  if (found == copies.end()) {
    try {
      if (copies.size() < most_copies)
        return copies.emplace_back(allocate_uninitialised(device, description));
    } catch (const out_of_memory&) {
      if (copies.empty()) throw;
    }
    found = copies.begin();
  }
  wait_until_idle(*found);
  // The least recently written stays first.
  std::rotate(found, found + 1, copies.end());
  return copies.back();
}

void upload(network_state& state, network_state::input& input, const memory& data) {
  const engine device = state.compiled.get_engine();
  input.data.reset();  // A failure must not leave half of an input in place.
  if (!state.uploads) state.uploads = access::state(device)->device().make_queue(false);
  const memory copy = free_copy(input.copies, device, data.get_layout());
  const auto bytes = data.pointer<const std::byte>();
  state.uploads->write(*buffer_of(copy), 0, {bytes.data(), bytes.size()});
  input.data = copy;
}

void draw_seed(network_state& state) {
  std::int64_t seed = 0;  // The tuner compares the results of its trials.
  if (!state.trial) {
    std::random_device source;
    seed = std::uniform_int_distribution<std::int64_t>()(source);
  }
  upload(state, state.seed, memory::attach({data_types::i64, {1}}, &seed, 1));
  state.bindings[seed_slot].storage = buffer_of(*state.seed.data);
}

// After a failure or at the end, when no event tells what still runs.
void drain(backend::queue& queue) {
  try {
    queue.finish();
  } catch (const device_error&) {
    return;  // Nothing runs on a device that cannot finish.
  }
}

// Lets go of what the runs that have ended still hold.
void retire_runs(network_state& state) {
  while (!state.loans.empty() && state.loans.front().until->is_complete()) state.loans.pop_front();
  while (!state.unsettled.empty() && state.unsettled.front()->has_ended()) {
    state.unsettled.front()->settle();
    state.unsettled.pop_front();
  }
}

const char* obstacle_to_repeating(const network_state& state) {
  for (const network_state::output& output : state.outputs) {
    if (output.saver) return "it has a saver";
    if (output.destination && is_exposed(*output.destination)) return shares_buffers;
  }
  const auto is_shared_input = [](const network_state::input& input) { return is_exposed(*input.data); };
  return std::ranges::any_of(state.inputs, is_shared_input) ? shares_buffers : state.obstacle;
}

using outcomes = std::vector<std::shared_ptr<run_outcome>>;

void add_doubtful_writers(const network_state& state, outcomes& sources) {
  const auto add = [&](const memory& read) {
    if (auto writer = doubtful_writer(read)) sources.push_back(std::static_pointer_cast<run_outcome>(writer));
  };
  for (const network_state::input& input : state.inputs) add(*input.data);
  for (const network_state::output& output : state.outputs) {
    if (output.saver) add(*output.destination);
  }
}

std::shared_ptr<run_outcome> follow_run(network_state& state, std::span<const memory> tensors,
                                        const std::shared_ptr<backend::event>& done, outcomes sources) {
  if (state.trial || (state.present->checks.empty() && sources.empty())) return nullptr;
  run_outcome::started_run run{.compiled = state.compiled,
                               .followed = state.present,
                               .done = done,
                               .tensors = {},
                               .sources = std::move(sources),
                               .obstacle = obstacle_to_repeating(state),
                               .ignores_overflow = state.ignores_overflow};
  run.tensors.reserve(tensors.size());
  for (const memory& tensor : tensors) run.tensors.push_back({tensor.get_layout(), buffer_of(tensor)});
  return state.unsettled.emplace_back(std::make_shared<run_outcome>(std::move(run)));
}

// `tensors` are the inputs and then the outputs. `sources` are the runs that the caller has it wait for.
detail::event_state start_run(network_state& state, std::span<const memory> tensors, outcomes sources) try {
  const auto use_of = [&](std::size_t index) { return index < state.inputs.size() ? use::read : use::write; };
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    if (use_of(index) == use::write) take_from_runs(tensors[index]);
    order_after_other_users(tensors[index], use_of(index), *state.queue);
  }
  add_doubtful_writers(state, sources);
  for (std::size_t slot = 0; slot < state.bindings.size(); ++slot) {
    const plan::slot& role = state.present->slots[slot];
    if (role.kind == storage::owner::input) state.bindings[slot].storage = buffer_of(tensors[role.index]);
    if (role.kind == storage::owner::output) {
      state.bindings[slot].storage = buffer_of(tensors[state.inputs.size() + role.index]);
    }
  }
  if (state.present->reads_seed) draw_seed(state);
  const std::shared_ptr<backend::event> done = state.recording->replay(state.bindings);
  if (state.present->reads_seed) note_use(*state.seed.data, use::read, *state.queue, done, nullptr);
  const std::shared_ptr<run_outcome> outcome = follow_run(state, tensors, done, std::move(sources));
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    note_use(tensors[index], use_of(index), *state.queue, done, outcome);
    if (is_adopted(tensors[index])) state.loans.push_back({buffer_of(tensors[index]), done});
  }
  return {state.compiled.get_engine(), done, state.profiling ? state.present : nullptr, outcome};
} catch (...) {
  drain(*state.queue);
  // Only a whole run leaves the buffer of zeros as it found it, so the next must prepare anew.
  drop_recording(state);
  throw;
}

}  // namespace

network_state::network_state(const program& source, const network_options& options)
    : compiled(source),
      profiling(options.profiling),
      inputs(source.get_input_ids().size()),
      outputs(source.get_output_ids().size()) {
  backend::device& device = access::state(access::state(source)->device)->device();
  queue = options.queue ? device.adopt(*options.queue, profiling) : device.make_queue(profiling);
  if (options.queue) obstacle = "it is on the application's queue";
}

network_state::~network_state() {
  drain(*queue);
  try {
    retire_runs(*this);
  } catch (const device_error&) {
    return;  // Whoever holds a result will hear of it.
  }
}

network::network(const program& compiled, const network_options& options)
    : state_(std::make_unique<network_state>(compiled, options)) {}

network::network(network&& other) noexcept = default;
network& network::operator=(network&& other) noexcept = default;
network::~network() = default;

void network::set_input_data(const primitive_id& id, const memory& data) try {
  const program_state& owner = *access::state(state_->compiled);
  const std::size_t index = owner.input_index(id);
  check_input(id, owner.inputs[index], data.get_layout());
  network_state::input& input = state_->inputs[index];
  state_->may_need_planning = true;
  if (data.is_allocated_by(owner.device)) {
    input = {data, {}};
    return;
  }
  if (input.data && input.data->get_layout() != data.get_layout()) {
    drop_recording(*state_);
    retire_runs(*state_);
  }
  upload(*state_, input, data);
} catch (const out_of_memory&) {
  give_back_memory(*state_);
  throw;
}

void network::set_output_memory(const primitive_id& id, const memory& destination, saver how) {
  const program_state& owner = *access::state(state_->compiled);
  const std::size_t index = owner.output_index(id);
  require(destination.is_allocated_by(owner.device),
          "the memory for output \"{}\" is not of this network's engine", id);
  require(buffer_of(destination)->is_writable(), "the memory for output \"{}\" is read-only", id);
  state_->outputs[index] = {destination, {}, mode_of(how)};
  state_->may_need_planning = true;
}

void network::reset_output_memory(const primitive_id& id) {
  state_->outputs[access::state(state_->compiled)->output_index(id)] = {};
  state_->may_need_planning = true;
}

void network::prepare() try {
  retire_runs(*state_);
  if (!state_->may_need_planning && state_->key.widened == access::state(state_->compiled)->widened()) return;
  plan_key key = present_key(*state_);
  if (!state_->recording || key != state_->key) adopt_plan(*state_, std::move(key));
  check_destinations(*state_);
  // The values of a bound input can change in place.
  state_->may_need_planning = access::state(state_->compiled)->has_bound_inputs();
} catch (const out_of_memory&) {
  give_back_memory(*state_);
  throw;
}

std::map<primitive_id, network_output> network::execute(const std::vector<event>& dependencies) try {
  const program_state& owner = *access::state(state_->compiled);
  std::vector<memory> used;  // The inputs, then the outputs.
  const auto take = [&](memory tensor, const primitive_id& id) {
    require(!is_mapped(tensor), "a pointer to the memory of \"{}\" is alive; destroy it before the run", id);
    used.push_back(std::move(tensor));
  };
  for (std::size_t index = 0; index < owner.inputs.size(); ++index) {
    require(state_->inputs[index].data.has_value(), "input \"{}\" has no data", owner.input_ids[index]);
    take(*state_->inputs[index].data, owner.input_ids[index]);
  }
  outcomes sources;
  for (const event& earlier : dependencies) {
    // The values of a bound input are read by the host.
    if (access::state(earlier)->device != owner.device || owner.has_bound_inputs()) {
      earlier.wait();
    } else {
      state_->queue->wait_for(*access::state(earlier)->done);
      const std::shared_ptr<run_outcome>& outcome = access::state(earlier)->outcome;
      if (outcome && outcome->is_doubtful()) sources.push_back(outcome);
    }
  }
  prepare();
  const plan& present = *state_->present;
  for (std::size_t index = 0; index < owner.outputs.size(); ++index) {
    const auto& [id, description] = present.info.outputs[index];
    take(next_result(state_->outputs[index], owner.device, description), id);
  }

  const auto finished = access::make<event>(
      std::make_shared<detail::event_state>(start_run(*state_, used, std::move(sources))));
  std::map<primitive_id, network_output> results;
  for (std::size_t index = 0; index < owner.outputs.size(); ++index) {
    results.try_emplace(owner.output_ids[index], std::move(used[owner.inputs.size() + index]), finished);
  }
  return results;
} catch (const out_of_memory&) {
  give_back_memory(*state_);
  throw;
}

plan_info network::get_plan_info() {
  prepare();
  return state_->present->info;
}

program network::get_program() const {
  return state_->compiled;
}

native_queue get_native(const network& runner) {
  return access::state(runner)->queue->native();
}

}  // namespace clinfer
