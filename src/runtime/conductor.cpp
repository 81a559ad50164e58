#include "runtime/conductor.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "device/device_memory.hpp"
#include "runtime/input_checks.hpp"

namespace clinfer {

conductor::conductor(detail::network_state& owner, std::function<bool()> on_loop)
    : inputs(detail::access::state(owner.compiled)->inputs.size()),
      sequences(inputs.size()),
      outputs(detail::access::state(owner.compiled)->outputs.size()),
      owner_(owner),
      program_(*detail::access::state(owner.compiled)),
      device_(owner, std::move(on_loop)) {}

std::optional<primitive_id> conductor::missing_input() const {
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (!inputs[index].data && !sequences[index] && !program_.inputs[index].is_optional)
      return program_.input_ids[index];
  }
  return std::nullopt;
}

conductor::finished_run conductor::run() {
  const std::vector<run_value> values = walk(patience::none);
  std::vector<network_output::value> results;
  results.reserve(values.size());
  for (const run_value& each : values) results.push_back(delivered(each, results.size()));
  device_.log().settle_doubtful();
  detail::event_state done{program_.device, owner_.queue->mark()};
  if (owner_.profiling) done.profiled = device_.log().plans();
  return {std::move(results), std::move(done)};
}

void conductor::rehearse() {
  walk(patience::for_the_fastest);
}

plan_info conductor::last_info() const {
  plan_info info = combined_info(program_, device_.log().plans());
  if (info.steps.empty()) info.notes = program_.notes;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index].data)
      info.inputs.emplace_back(program_.input_ids[index], inputs[index].data->get_layout());
  }
  info.outputs = last_outputs_;
  return info;
}

segment_runner* conductor::first_runner() {
  const auto found = std::ranges::find_if(
      owner_.runners, [](const segment_runner& each) { return each.source.part == segment::role::first; });
  if (found == owner_.runners.end()) return nullptr;
  const segment& source = found->source;
  plan_key key{{}, source.outputs};
  for (const primitive_id& id : source.input_ids)
    key.inputs.push_back(plan_input_of(source, key.inputs.size(), inputs[program_.input_index(id)].data));
  found->described = std::move(key);
  found->may_need_planning = true;
  return &*found;
}

std::vector<run_value> conductor::walk(patience waits) {
  if (const auto missing = missing_input()) fail("input \"{}\" has no data", *missing);
  const graph& network = program_.host->network;
  std::vector<run_value> given;
  given.reserve(inputs.size());
  while (given.size() < inputs.size()) given.push_back(value_of_input(given.size()));
  for (;;) {
    device_.begin_run(waits);
    walker path(network, program_.host->loops, device_);
    for (node_id id = 0; id < given.size(); ++id) path.supply(id, given[id]);
    for (const node_id output : network.outputs) path.reserve(output);
    try {
      std::vector<run_value> values;
      values.reserve(network.outputs.size());
      for (const node_id output : network.outputs) values.push_back(path.take(output));
      device_.log().settle_doubtful();
      note_layouts(values);
      return values;
    } catch (const f16_overflow&) {
      continue;  // More nodes are in f32 each time, and at last all.
    }
  }
}

void conductor::note_layouts(std::span<const run_value> values) {
  last_outputs_.clear();
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (const auto* result = std::get_if<shared_tensor>(&values[index].held))
      last_outputs_.emplace_back(
          program_.output_ids[index],
          passes::layout_of(program_.outputs[index], (*result)->type, (*result)->shape));
  }
}

run_value conductor::value_of_input(std::size_t index) const {
  const auto tensor_in = [&](const input_port& port) {
    const memory& data = *port.data;
    check_unmapped(program_.input_ids[index], data);
    if (const std::shared_ptr<checked_run> writer = doubtful_writer(data)) writer->require_success();
    const layout& description = data.get_layout();
    return std::make_shared<run_tensor>(run_tensor{.type = description.data_type,
                                                   .shape = description.size,
                                                   .remote = data,
                                                   .varying_axes = symbolic_axes(program_.inputs[index])});
  };
  if (inputs[index].data) return {tensor_in(inputs[index])};
  if (!sequences[index]) return {};
  std::vector<shared_tensor> tensors(sequences[index]->size());
  std::ranges::transform(*sequences[index], tensors.begin(), tensor_in);
  return {run_sequence(tensors)};
}

network_output::value conductor::delivered(const run_value& value, std::size_t output) {
  const passes::plan_output& wanted = program_.outputs[output];
  const output_port& port = outputs[output];
  if (const auto* result = std::get_if<shared_tensor>(&value.held)) {
    if (port.destination) check_unmapped(wanted.id, *port.destination);
    if (const auto writer = port.saver ? doubtful_writer(*port.destination) : nullptr)
      writer->require_success();
    return device_.deliver(*result, wanted, port);
  }
  require(!port.destination, "output \"{}\" has been given memory, but is no tensor", wanted.id);
  if (value.is_absent()) return {};
  std::vector<memory> tensors;
  for (const shared_tensor& each : value.as_sequence().tensors())
    tensors.push_back(device_.deliver(each, wanted, port));
  return tensors;
}

}  // namespace clinfer
