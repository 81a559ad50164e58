#include <algorithm>
#include <map>
#include <utility>

#include "core/errors.hpp"
#include "device/memory_state.hpp"
#include "runtime/network_state.hpp"

namespace clinfer {
namespace {

using detail::access;
using detail::network_state;
using detail::program_state;

void check_input(const primitive_id& id, const input_layout& declared, const layout& given) {
  const auto fits = [](const dimension& expected, std::int64_t size) {
    return expected.is_symbolic || expected.size == size;
  };
  if (given.data_type != declared.data_type || !std::ranges::equal(declared.shape, given.size, fits)) {
    fail("input \"{}\" is {} {}, but must be {}", id, given.data_type, given.size, declared.to_string());
  }
}

void check_symbols(const program_state& owner, const plan_key& key) {
  std::map<std::string_view, std::pair<std::int64_t, std::size_t>> first_seen;
  for (std::size_t index = 0; index < key.inputs.size(); ++index) {
    const std::vector<dimension>& shape = owner.inputs[index].shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].symbol.empty()) continue;
      const std::int64_t size = key.inputs[index].description.size[axis];
      const auto [first_size, first_input] =
          first_seen.try_emplace(shape[axis].symbol, size, index).first->second;
      require(size == first_size, R"(the dimension "{}" is {} in input "{}", but {} in input "{}")",
              shape[axis].symbol, size, owner.input_ids[index], first_size, owner.input_ids[first_input]);
    }
  }
}

passes::plan_input describe_input(const network_state& state, std::size_t index) {
  // Such an input is a few dimensions or bounds. Anything larger is data, which must not be computed on the
  // host.
  constexpr std::int64_t most_bound_elements = 64;
  const program_state& owner = *access::state(state.compiled);
  const std::optional<memory>& data = state.inputs[index].data;
  if (!data) {
    const std::optional<layout> fixed = fixed_layout(owner.inputs[index]);
    require(fixed && !owner.input_is_bound[index], "input \"{}\" has no data", owner.input_ids[index]);
    return {*fixed};
  }
  if (!owner.input_is_bound[index]) return {data->get_layout()};
  require<unsupported>(data->count() <= most_bound_elements,
                       "a shape depends on the {} values of input \"{}\"; at most {} may decide one",
                       data->count(), owner.input_ids[index], most_bound_elements);
  return {data->get_layout(), to_host_tensor(*data).clone()};
}

plan_key present_key(const network_state& state) {
  plan_key key{{}, access::state(state.compiled)->outputs, state.trial};
  for (std::size_t index = 0; index < state.inputs.size(); ++index)
    key.inputs.push_back(describe_input(state, index));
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

void adopt_plan(network_state& state, plan_key key) {
  program_state& owner = *access::state(state.compiled);
  detail::engine_state& device = *access::state(owner.device);
  check_symbols(owner, key);
  state.recording.reset();
  state.bindings.clear();
  state.present = owner.plan_for(key);
  state.key = std::move(key);

  const auto grow = [&](std::shared_ptr<backend::buffer>& buffer, std::uint64_t bytes) {
    if (buffer && buffer->size() >= bytes) return;
    buffer.reset();
    buffer = device.allocate(bytes);
  };
  grow(state.arena, state.present->info.arena_bytes);
  grow(state.workspace, state.present->info.workspace_bytes);
  grow(state.zeros, static_cast<std::uint64_t>(state.present->zeros_bytes));
  state.queue->fill(*state.zeros, std::byte{0});

  for (const plan::slot& slot : state.present->slots) {
    state.bindings.push_back(slot.fixed);
    if (slot.kind == storage::owner::arena) state.bindings.back().storage = state.arena;
  }
  state.bindings[workspace_slot].storage = state.workspace;
  state.bindings[zeros_slot].storage = state.zeros;
  state.recording = state.queue->record(state.present->commands);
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

}  // namespace

network::network(const program& compiled, const network_options& options) {
  const program_state& owner = *access::state(compiled);
  state_ = std::make_unique<network_state>(network_state{
      compiled, options.profiling, access::state(owner.device)->device().make_queue(options.profiling),
      std::vector<network_state::input>(owner.inputs.size()),
      std::vector<network_state::output>(owner.outputs.size())});
}

network::network(network&& other) noexcept = default;
network& network::operator=(network&& other) noexcept = default;
network::~network() = default;

void network::set_input_data(const primitive_id& id, const memory& data) {
  const program_state& owner = *access::state(state_->compiled);
  const std::size_t index = owner.input_index(id);
  check_input(id, owner.inputs[index], data.get_layout());
  network_state::input& input = state_->inputs[index];
  state_->may_need_planning = true;
  if (data.is_allocated_by(owner.device)) {
    input = {data, false};
    return;
  }
  if (!input.is_own_copy || input.data->get_layout() != data.get_layout()) {
    input = {allocate_uninitialised(owner.device, data.get_layout()), true};
  }
  // The queue works in order, so the last run has read the old elements by then.
  const auto bytes = data.pointer<const std::byte>();
  state_->queue->write(*buffer_of(*input.data), 0, {bytes.data(), bytes.size()});
}

void network::set_output_memory(const primitive_id& id, const memory& destination, saver how) {
  const program_state& owner = *access::state(state_->compiled);
  const std::size_t index = owner.output_index(id);
  require(destination.is_allocated_by(owner.device),
          "the memory for output \"{}\" is not of this network's engine", id);
  state_->outputs[index] = {destination, {}, mode_of(how)};
  state_->may_need_planning = true;
}

void network::prepare() {
  if (!state_->may_need_planning) return;
  plan_key key = present_key(*state_);
  if (!state_->recording || key != state_->key) adopt_plan(*state_, std::move(key));
  check_destinations(*state_);
  // The values of a bound input can change in place.
  const std::vector<bool>& is_bound = access::state(state_->compiled)->input_is_bound;
  state_->may_need_planning = std::ranges::count(is_bound, true) != 0;
}

std::map<primitive_id, network_output> network::execute() {
  const program_state& owner = *access::state(state_->compiled);
  std::vector<memory> used;  // The inputs, then the outputs.
  const auto use = [&](memory tensor, const primitive_id& id) {
    require(!is_mapped(tensor), "a pointer to the memory of \"{}\" is alive; destroy it before the run", id);
    wait_for_other_users(tensor, *state_->queue);
    used.push_back(std::move(tensor));
  };
  for (std::size_t index = 0; index < owner.inputs.size(); ++index) {
    require(state_->inputs[index].data.has_value(), "input \"{}\" has no data", owner.input_ids[index]);
    use(*state_->inputs[index].data, owner.input_ids[index]);
  }
  prepare();
  const plan& present = *state_->present;
  for (std::size_t index = 0; index < owner.outputs.size(); ++index) {
    const auto& [id, description] = present.info.outputs[index];
    use(next_result(state_->outputs[index], owner.device, description), id);
  }

  for (std::size_t slot = 0; slot < present.slots.size(); ++slot) {
    const plan::slot& role = present.slots[slot];
    if (role.kind == storage::owner::input) state_->bindings[slot].storage = buffer_of(used[role.index]);
    if (role.kind == storage::owner::output) {
      state_->bindings[slot].storage = buffer_of(used[owner.inputs.size() + role.index]);
    }
  }
  const std::shared_ptr<backend::event> done = state_->recording->replay(state_->bindings);
  for (const memory& tensor : used) note_use(tensor, *state_->queue, done);

  const auto finished = access::make<event>(std::make_shared<detail::event_state>(
      detail::event_state{done, state_->profiling ? state_->present : nullptr}));
  std::map<primitive_id, network_output> results;
  for (std::size_t index = 0; index < owner.outputs.size(); ++index) {
    results.try_emplace(owner.output_ids[index], std::move(used[owner.inputs.size() + index]), finished);
  }
  return results;
}

plan_info network::get_plan_info() {
  prepare();
  return state_->present->info;
}

program network::get_program() const {
  return state_->compiled;
}

}  // namespace clinfer
