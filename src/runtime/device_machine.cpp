#include "runtime/device_machine.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "device/device_memory.hpp"
#include "ops/operands.hpp"
#include "runtime/binding.hpp"
#include "runtime/capacity.hpp"

namespace clinfer {
namespace {

layout layout_of(const run_tensor& values) {
  return values.remote ? values.remote->get_layout() : layout(values.type, values.shape);
}

bool is_dense(const layout& description) {
  return description == layout(description.data_type, description.size);
}

run_value result_of(const segment_runner& runner, std::size_t index, const memory& given,
                    std::uint64_t writer) {
  const plan::output& facts = runner.present->outputs[index];
  const layout& description = runner.output_layouts[index];
  if (facts.known)
    return {on_host(ops::tabulate(facts.known->elements, facts.known->value, *runner.sizes),
                    facts.varying_elements)};
  return {std::make_shared<run_tensor>(run_tensor{.type = description.data_type,
                                                  .shape = description.size,
                                                  .remote = given,
                                                  .varying_axes = facts.varying_axes,
                                                  .writer = writer})};
}

}  // namespace

device_machine::device_machine(detail::network_state& owner, std::function<bool()> on_loop)
    : owner_(owner),
      on_loop_(std::move(on_loop)),
      nothing_(allocate_uninitialised(owner.compiled.get_engine(), {data_types::u8, {0}})) {}

void device_machine::begin_run(patience waits) {
  waits_ = waits;
  log_ = {};
  last_asked_ = std::chrono::steady_clock::now();
}

run_value device_machine::compute(const node& current, std::span<const run_value> inputs) {
  if (const host_tensor* values = current.constant()) return {on_host(*values, 0)};
  if (const auto* run = std::get_if<segment_node>(&current.kind))
    return {run_segment(owner_.runners[run->index], inputs)};
  try {
    std::vector<shared_tensor> parts(inputs.size());
    std::ranges::transform(inputs, parts.begin(), &run_value::as_tensor);
    return {join({std::get<concatenation>(*current.operation()).axis}, parts)};
  } catch (const error&) {
    rethrow_in(current.description());
  }
}

shared_tensor device_machine::join(const sequence_join& how, std::span<const shared_tensor> parts) {
  const value_type whole = joined_type(how, parts);
  const layout description(whole.type, whole.shape);
  const tensor& shape = description.size;
  const std::size_t axis = ops::resolve_axis(how.axis, shape.rank());
  backend::row_copy next{.rows = 1, .row_bytes = 0, .pitch = 0, .byte_offset = 0};
  for (std::size_t outer = 0; outer < axis; ++outer) next.rows *= static_cast<std::size_t>(shape[outer]);

  std::vector<memory> sources;
  place_mask varying = 0;
  for (const shared_tensor& each : parts) {
    varying |= each->varying_axes;
    if (each->shape.count() != 0) sources.push_back(dense_on_device(each, whole.type));
  }
  const place_mask before = (1U << axis) - 1;
  if (how.stacks) varying = (varying & before) | (varying & ~before) << 1U;

  const memory joined = from_pool(description);
  backend::queue& queue = *owner_.queue;
  order_after_other_users(joined, use::write, queue);
  take_from_runs(joined);
  for (const memory& source : sources) {
    order_after_other_users(source, use::read, queue);
    next.pitch = description.bytes_count() / next.rows;
    next.row_bytes = source.get_layout().bytes_count() / next.rows;
    queue.copy(*buffer_of(joined), *buffer_of(source), next);
    next.byte_offset += next.row_bytes;
  }
  const std::shared_ptr<backend::event> done = queue.mark();
  note_use(joined, use::write, queue, done, nullptr);
  for (const memory& source : sources) {
    note_use(source, use::read, queue, done, nullptr);
    if (is_adopted(source)) owner_.loans.push_back({buffer_of(source), done});
  }
  return std::make_shared<run_tensor>(run_tensor{.type = whole.type,
                                                 .shape = shape,
                                                 .remote = joined,
                                                 .varying_axes = varying | 1U << axis,
                                                 .writer = log_.add({owner_.compiled.get_engine(), done})});
}

host_tensor device_machine::read(run_tensor& values) {
  if (values.elements) return *values.elements;
  if (values.writer == 0) {
    // The application may have written it on the network's queue.
    if (is_adopted(*values.remote)) owner_.queue->finish();
    return values.elements.emplace(to_host_tensor(*values.remote).clone());
  }
  log_.settle(values.writer);
  const host_tensor elements(values.type, values.shape);
  owner_.transfers().read(*buffer_of(*values.remote), 0, elements.bytes());
  return values.elements.emplace(elements);
}

void device_machine::before_iteration() {
  constexpr std::chrono::milliseconds pause{100};
  const auto now = std::chrono::steady_clock::now();
  if (now - last_asked_ < pause) return;
  last_asked_ = now;
  require<cancelled>(!on_loop_ || on_loop_(), "the run was cancelled");
}

memory device_machine::deliver(const shared_tensor& values, const passes::plan_output& wanted,
                               const output_port& port) {
  const bool is_plain = !port.destination && is_dense(passes::layout_of(wanted, values->type, values->shape));
  if (is_plain && !values->remote) return uploaded(*values->elements);
  // An input must not become an output.
  return is_plain && values->writer != 0 ? *values->remote : copied(values, wanted, port);
}

std::vector<run_value> device_machine::run_segment(segment_runner& runner,
                                                   std::span<const run_value> inputs) {
  std::vector<passes::plan_input> described;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    require(std::holds_alternative<shared_tensor>(inputs[index].held),
            "\"{}\" is {}, but is read as a tensor", runner.source.input_ids[index],
            inputs[index].is_absent() ? "absent" : "a sequence");
    run_tensor& given = *inputs[index].as_tensor();
    described.push_back({.description = layout_of(given), .symbolic = given.varying_axes});
    if (!runner.source.input_is_bound[index]) continue;
    described.back().values = read(given);
    described.back().symbolic = given.varying_elements;
  }
  if (!runner.described) runner.described = {{}, runner.source.outputs};
  runner.may_need_planning |= described != runner.described->inputs;
  runner.described->inputs = std::move(described);

  retire_runs(owner_);
  if (waits_ == patience::for_the_fastest && runner.source.is_worth_specialising())
    choose_plan(runner, waits_);
  const std::vector<memory> results = ready_next_run(runner);
  // Without launches the results are known or empty, and there is nothing to wait for.
  std::uint64_t writer = 0;
  if (!runner.present->commands.empty()) {
    std::vector<memory> tensors = inputs_on_device(runner, inputs);
    tensors.insert(tensors.end(), results.begin(), results.end());
    detail::event_state started = start_run(runner, tensors, {});
    if (runner.source.part != segment::role::copier) log_.note_plan(runner.present, started);
    writer = log_.add(std::move(started));
    if (after_segment) after_segment(runner);
  }
  std::vector<run_value> values;
  values.reserve(results.size());
  for (const memory& each : results) values.push_back(result_of(runner, values.size(), each, writer));
  return values;
}

std::vector<memory> device_machine::inputs_on_device(segment_runner& runner,
                                                     std::span<const run_value> inputs) {
  std::vector<memory> tensors(inputs.size(), nothing_);
  for (const plan::slot& slot : runner.present->slots) {
    if (slot.kind != storage::owner::input) continue;
    const run_tensor& given = *inputs[slot.index].as_tensor();
    if (!given.remote) upload(owner_, runner.inputs[slot.index], to_memory(*given.elements));
    tensors[slot.index] = given.remote ? *given.remote : *runner.inputs[slot.index].data;
  }
  return tensors;
}

memory device_machine::copied(const shared_tensor& values, const passes::plan_output& wanted,
                              const output_port& port) {
  segment_runner& copier = owner_.runners.back();
  copier.outputs.front().destination = port.destination;
  copier.outputs.front().saver = port.saver;
  copier.described = plan_key{{}, {{wanted.id, wanted.format, wanted.margins, wanted.saver}}};
  const run_value input{values};
  const memory copy = *run_segment(copier, std::span(&input, 1)).front().as_tensor()->remote;
  copier.outputs.front().destination.reset();
  return copy;
}

memory device_machine::dense_on_device(const shared_tensor& values, data_types type) {
  // Only floats of mixed types need a conversion, which is rare.
  if (!values->remote || values->type != type) return uploaded(read(*values).converted(type));
  return is_dense(values->remote->get_layout()) ? *values->remote : copied(values, {}, {});
}

memory device_machine::uploaded(const host_tensor& values) {
  const memory copy = from_pool({values.type(), values.shape()});
  wait_until_idle(copy);
  owner_.transfers().write(*buffer_of(copy), 0, values.bytes());
  return copy;
}

memory device_machine::from_pool(const layout& description) {
  constexpr std::size_t most_kept = 32;
  const std::size_t bytes = description.bytes_count();
  const auto found = std::ranges::find_if(pool_, [&](const memory& each) {
    const std::size_t capacity = buffer_of(each)->size();
    return !is_shared(each) && !is_mapped(each) && bytes <= capacity &&
           capacity <= 2 * bytes + negligible_bytes;
  });
  if (found != pool_.end()) {
    reuse_for(*found, description);
    return *found;
  }
  const memory added = memory_on(owner_.compiled.get_engine(), description,
                                 allocate_for_growth(owner_.device(), bytes, !owner_.is_short_of_memory));
  if (pool_.size() == most_kept) pool_.erase(pool_.begin());
  if (!owner_.is_short_of_memory) pool_.push_back(added);
  return added;
}

}  // namespace clinfer
