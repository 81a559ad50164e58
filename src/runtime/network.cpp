#include <algorithm>
#include <map>
#include <random>
#include <utility>

#include "clinfer/interop.hpp"
#include "core/errors.hpp"
#include "device/device_memory.hpp"
#include "runtime/binding.hpp"
#include "runtime/input_checks.hpp"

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
    const primitive_id& id = state.compiled.get_output_ids()[index];
    const layout& computed = state.output_layouts[index];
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

// What grew for shapes that did not fit must not keep out those that do.
void give_back_memory(network_state& state) {
  drop_recordings(state);
  give_back_scratch(state);
  for (network_state::output& output : state.outputs) output.spares.clear();
  state.is_short_of_memory = true;
}

// The bindings hold the tensors of the last run, until the next replaces them.
void release_last_tensors(network_state& state) {
  for (std::size_t slot = 0; slot < state.bindings.size(); ++slot) {
    const storage::owner kind = state.present->slots[slot].kind;
    if (kind == storage::owner::input || kind == storage::owner::output) state.bindings[slot].storage.reset();
  }
}

enum class patience : std::uint8_t { none, for_the_fastest };

void choose_plan(network_state& state, patience waits) {
  program_state& owner = *access::state(state.compiled);
  const std::uint64_t version = owner.plans.version();
  const auto could_be_faster = [&] {
    return (state.present->kind == plan_kind::general || state.present->is_interim) &&
           (waits == patience::for_the_fastest || state.plans_version != version);
  };
  if (!state.may_need_planning && state.key.widened == owner.widened() && !could_be_faster()) return;
  plan_key key = present_key(state);
  const bool has_other_key = state.recording == nullptr || key != state.key;
  if (has_other_key || could_be_faster()) {
    // An interim plan has other times, and may need a little more memory.
    const bool allows_interim = !state.profiling && !state.is_short_of_memory;
    sized_plan chosen =
        waits == patience::none ? owner.plans.any_for(key, allows_interim) : owner.plans.specialised_for(key);
    if (has_other_key || chosen.source != state.present) bind(state, std::move(chosen));
    state.key = std::move(key);
    state.plans_version = version;
  }
  check_destinations(state);
  // The values of a bound input can change in place.
  state.may_need_planning = owner.has_bound_inputs();
}

std::vector<memory> plan_and_allocate(network_state& state, patience waits) {
  choose_plan(state, waits);
  if (state.is_short_of_memory) release_last_tensors(state);
  std::vector<memory> results;
  while (results.size() < state.outputs.size()) results.push_back(next_result(state, results.size()));
  return results;
}

// A general plan's arena is laid out for its example, and may need more than `get_memory_needs` says.
bool has_wasteful_arena(const network_state& state) {
  program_state& owner = *access::state(state.compiled);
  const plan_key key = present_key(state);
  const auto [source, sizes] = owner.plans.any_for(key);
  std::uint64_t bytes = 0;
  for (const extent part : source->arena_parts) bytes += static_cast<std::uint64_t>((*sizes)[part]);
  return source->kind == plan_kind::general &&
         sketch_plan(owner, key, plan_kind::general).info.arena_bytes < bytes;
}

// Gives the memory of the outputs.
std::vector<memory> ready_next_run(network_state& state) try {
  return plan_and_allocate(state, patience::none);
} catch (const out_of_memory&) {
  if (!has_wasteful_arena(state)) throw;
  give_back_memory(state);
  return plan_and_allocate(state, patience::for_the_fastest);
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
                               .followed = {state.present, state.sizes},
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
  if (!state.present->tables.empty()) note_use(*state.tables.data, use::read, *state.queue, done, nullptr);
  const std::shared_ptr<run_outcome> outcome = follow_run(state, tensors, done, std::move(sources));
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    note_use(tensors[index], use_of(index), *state.queue, done, outcome);
    if (is_adopted(tensors[index])) state.loans.push_back({buffer_of(tensors[index]), done});
  }
  return {state.compiled.get_engine(), done, state.profiling ? state.present : nullptr, outcome};
} catch (...) {
  drain(*state.queue);
  drop_recordings(state);
  throw;
}

}  // namespace

network_state::network_state(const program& source, const network_options& options)
    : compiled(source),
      profiling(options.profiling),
      inputs(source.get_input_ids().size()),
      outputs(source.get_output_ids().size()),
      is_short_of_memory(
          access::state(access::state(source)->device)->configuration().memory_limit.has_value()) {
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
  if (state_->is_short_of_memory && input.data && input.data->get_layout() != data.get_layout()) {
    release_last_tensors(*state_);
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
  choose_plan(*state_, patience::for_the_fastest);
} catch (const out_of_memory&) {
  give_back_memory(*state_);
  throw;
}

void network::prepare_for_any_shape() {
  program_state& owner = *access::state(state_->compiled);
  const plan_key key = present_key(*state_);
  owner.plans.general_for(key);
  try {
    owner.plans.general_for(with_all_axes_varying(owner, key));
  } catch (const invalid_input&) {
    return;  // The model takes no such shapes.
  } catch (const unsupported&) {
    return;
  }
}

std::map<primitive_id, network_output> network::execute(const std::vector<event>& dependencies) try {
  program_state& owner = *access::state(state_->compiled);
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
  retire_runs(*state_);
  give_back_scratch_if_wasted(*state_);
  for (memory& result : ready_next_run(*state_))
    take(std::move(result), owner.output_ids[used.size() - owner.inputs.size()]);
  if (state_->present->is_interim)
    owner.background.note_run(state_->key, specialiser::runs_of_an_interim_plan);
  if (state_->present->kind == plan_kind::general && owner.specialises_in_background)
    owner.background.note_run(state_->key, specialiser::runs_in_demand);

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
  plan_info info = state_->present->info;
  // A plan that could not be specialised may have been made for other shapes.
  for (std::size_t index = 0; index < info.inputs.size(); ++index)
    info.inputs[index].second = state_->key.inputs[index].description;
  for (std::size_t index = 0; index < info.outputs.size(); ++index)
    info.outputs[index].second = state_->output_layouts[index];
  return info;
}

std::vector<std::string> network::get_notes() try {
  choose_plan(*state_, patience::none);
  return state_->present->info.notes;
} catch (const out_of_memory&) {
  give_back_memory(*state_);
  throw;
}

program network::get_program() const {
  return state_->compiled;
}

native_queue get_native(const network& runner) {
  return access::state(runner)->queue->native();
}

}  // namespace clinfer
