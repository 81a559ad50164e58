#include "runtime/stepper.hpp"

#include <algorithm>

namespace clinfer {
namespace {

std::size_t byte_offset_of(std::int64_t element, data_types type, const backend::binding& place) {
  return static_cast<std::size_t>(place.byte_offset) +
         static_cast<std::size_t>(element) * data_type_traits::size_of(type);
}

}  // namespace

network with_inputs(network run, const std::map<primitive_id, memory>& inputs) {
  for (const auto& [id, values] : inputs) run.set_input_data(id, values);
  return run;
}

stepper::stepper(network& run) : state_(runner_of(run)) {
  state_.owner.ignores_overflow = true;
  run.prepare();
  results_ = run.execute();
  state_.owner.queue->finish();
}

stepper::stepper(segment_runner& started) : state_(started) {
  state_.owner.queue->finish();
}

void stepper::run(std::size_t stage) const {
  run(stage, state_);
}

void stepper::run(std::size_t stage, const network& other) const {
  run(stage, runner_of(other));
}

void stepper::run(std::size_t stage, const segment_runner& other) const {
  other.owner.queue->finish();  // It may still be clearing its zeros.
  std::vector<backend::binding> bindings = state_.bindings;
  for (const std::size_t scratch : {workspace_slot, zeros_slot}) bindings[scratch] = other.bindings[scratch];
  const plan::stage& chosen = other.present->stages[stage];
  const auto commands = std::span(other.present->commands).subspan(chosen.first_launch, chosen.launch_count);
  state_.owner.queue->record(commands, other.present->report())->replay(bindings)->wait();
}

void stepper::poison(std::size_t stage) {
  operand result = present().stages[stage].work.result;
  const auto [range, start] = read_range(result);
  const host_tensor spoilt(result.type, result.elements.shape());
  std::ranges::fill(spoilt.bytes(), result.type == data_types::boolean ? std::byte{1} : std::byte{0xff});
  result.elements.offset -= start;
  write_view(range.bytes().data(), result.elements, spoilt);
  const backend::binding& place = state_.bindings[result.slot];
  state_.owner.queue->write(*place.storage, byte_offset_of(start, result.type, place), range.bytes());
}

host_tensor stepper::read(const operand& tensor) const {
  const auto [range, start] = read_range(tensor);
  view elements = tensor.elements;
  elements.offset -= start;
  for (view_axis& axis : elements.axes) {
    if (axis.stride == 0 && axis.block == 0) axis.size = 1;
  }
  return read_view(range.bytes().data(), tensor.type, elements);
}

std::pair<host_tensor, std::int64_t> stepper::read_range(const operand& tensor) const {
  std::int64_t first = tensor.elements.offset;
  std::int64_t last = first;
  for (const view_axis& axis : tensor.elements.axes) {
    if (axis.size == 0) return {host_tensor(tensor.type, {0}), 0};
    std::int64_t lowest = axis.at(0);
    std::int64_t highest = lowest;
    for (std::int64_t coordinate = 1; coordinate < axis.size; ++coordinate) {
      lowest = std::min<std::int64_t>(lowest, axis.at(coordinate));
      highest = std::max<std::int64_t>(highest, axis.at(coordinate));
    }
    first += lowest;
    last += highest;
  }
  const host_tensor range(tensor.type, {last - first + 1});
  const backend::binding& place = state_.bindings[tensor.slot];
  state_.owner.queue->read(*place.storage, byte_offset_of(first, tensor.type, place), range.bytes());
  return {range, first};
}

}  // namespace clinfer
