// First, from the outputs back, values are promised places in their readers' buffers: an output's buffer, or
// a part of a concatenation. Then, from the inputs on, the rest get buffers of their own and the steps are
// written.
#include <algorithm>
#include <map>
#include <utility>

#include "ops/ops.hpp"
#include "passes/choose_formats.hpp"
#include "passes/formats.hpp"
#include "passes/make_step.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// The view that a node's input must have for the node to have `elements` without a copy.
std::optional<view> invert_view(const node& current, const view& elements, const tensor& input_shape) {
  if (current.as<reshape>() != nullptr) return reshaped(elements, input_shape);
  const auto* operation = current.as<permute>();
  if (operation == nullptr) return std::nullopt;
  view source = elements;
  const std::vector<std::size_t> order = order_of(*operation, input_shape.rank());
  for (std::size_t axis = 0; axis < order.size(); ++axis) source.axes[order[axis]] = elements.axes[axis];
  return source;
}

bool is_same_place(const operand& left, const operand& right) {
  return left.slot == right.slot && same_elements(left.elements, right.elements);
}

// Whether a kernel computes with each value. Views and concatenations only pass it on.
std::vector<bool> find_read_values(const graph& network) {
  std::vector<bool> is_read(network.size());
  for (node_id id = network.size(); id-- > 0;) {
    const node& current = network[id];
    const bool passes_on = current.role() == ops::role::view || current.role() == ops::role::concatenation;
    if (passes_on && !is_read[id]) continue;
    for (const node_id input : current.inputs) is_read[input] = true;
  }
  return is_read;
}

class placer {
 public:
  placer(const graph& network, std::span<const std::optional<group>> groups, const storage_types& types,
         const plan_request& request)
      : network_(network),
        groups_(groups),
        types_(types),
        request_(request),
        uses_(network),
        rules_(network, groups, request.device),
        formats_(choose_formats(network, groups, rules_, request)),
        places_(network.size()),
        is_alias_(network.size()),
        is_read_(find_read_values(network)) {
    work_.storages = {{storage::owner::workspace},
                      {storage::owner::zeros},
                      {storage::owner::report},
                      {storage::owner::seed}};
  }

  schedule run() {
    for (std::size_t index = 0; index < network_.outputs.size(); ++index) {
      outputs_.push_back(add_output(index));
      offer(network_.outputs[index], outputs_.back());
    }
    for (node_id id = network_.size(); id-- > 0;) offer_to_inputs(id);
    for (node_id id = 0; id < network_.size(); ++id) compute(id);
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
      deliver(network_.outputs[index], outputs_[index], {request_.outputs[index].id}, false);
    }
    release_unread_constants();
    return std::move(work_);
  }

 private:
  std::size_t add_storage(storage added) {
    work_.storages.push_back(std::move(added));
    return work_.storages.size() - 1;
  }

  // Its result is the value of `source`. Returns that, as later steps read it.
  operand add_step(step added, node_id source, bool is_read) {
    added.result.writers = {work_.steps.size()};
    if (request_.device.precision == data_types::f16)
      add_overflow_checks(added, types_.is_safe[source], is_read, work_);
    return work_.steps.emplace_back(std::move(added)).result;
  }

  // Those that every reader has a copy of.
  void release_unread_constants() {
    std::vector<bool> is_used(work_.storages.size());
    for (const step& each : work_.steps) {
      for (const operand* tensor : each.tensors()) is_used[tensor->slot] = true;
    }
    for (std::size_t slot = 0; slot < is_used.size(); ++slot) {
      if (!is_used[slot] && work_.storages[slot].values) work_.storages[slot] = {storage::owner::arena};
    }
  }

  operand allocate(data_types type, const tensor& shape, const arrangement& order) {
    const auto bytes = dense_size(shape, order) * static_cast<std::int64_t>(data_type_traits::size_of(type));
    return {add_storage({.kind = storage::owner::arena, .bytes = bytes}), type, dense_view(shape, order)};
  }

  operand allocate(node_id id) { return allocate(types_.stored[id], network_[id].value.shape, formats_[id]); }

  operand add_output(std::size_t index) {
    const layout description = layout_of(request_.outputs[index], network_[network_.outputs[index]].value);
    const operand output{add_storage({storage::owner::output, index}), description.data_type,
                         view_of(description)};
    // The fill covers the elements too, which a saver needs.
    if (description.get_linear_size() != description.count() && !request_.outputs[index].saver) {
      step fill;
      fill.labels = {request_.outputs[index].id};
      fill.space = {description.get_linear_size()};
      fill.terms = {{.kind = host_tensor::scalar(output.type, description.data_padding.filling_value()),
                     .type = output.type}};
      fill.result = {output.slot, output.type, dense_view(fill.space, row_major(1))};
      add_step(std::move(fill), network_.outputs[index], false);
    }
    return output;
  }

  // A value takes the first place that it is offered, unless that would round it for its other readers.
  bool offer(node_id id, const operand& place) {
    const bool has_one_use = uses_.of(id).size() + (uses_.is_output(id) ? 1 : 0) == 1;
    const bool keeps_precision =
        has_one_use || place.type == types_.stored[id] || place.type == data_types::f32;
    if (places_[id] || network_[id].operation() == nullptr || !keeps_precision) return false;
    places_[id] = place;
    return true;
  }

  void offer_to_inputs(node_id id) {
    const node& current = network_[id];
    if (current.as<concatenation>() != nullptr) {
      if (!places_[id]) places_[id] = allocate(id);
      if (!request_.device.optimize) return;
      const std::vector<operand> parts = parts_of(id);
      for (std::size_t input = 0; input < parts.size(); ++input) offer(current.inputs[input], parts[input]);
    } else if (places_[id] && !groups_[id] && request_.device.optimize) {
      const node_id input = current.inputs[0];
      const auto elements = invert_view(current, places_[id]->elements, network_[input].value.shape);
      is_alias_[id] = elements && offer(input, {places_[id]->slot, places_[id]->type, *elements});
    }
  }

  std::vector<operand> parts_of(node_id joined) const {
    const auto axis = static_cast<std::size_t>(network_[joined].as<concatenation>()->axis);
    const operand& whole = *places_[joined];
    std::vector<operand> parts;
    std::int64_t start = 0;
    for (const node_id input : network_[joined].inputs) {
      const std::int64_t size = network_[input].value.shape[axis];
      parts.push_back({whole.slot, whole.type, *cropped(whole.elements, axis, start, size)});
      start += size;
    }
    return parts;
  }

  // Leaves get their storage when they are first read, so that unused and inlined constants take none.
  const operand& place_of(node_id id) {
    if (places_[id]) return *places_[id];
    const node& leaf = network_[id];
    if (const auto* input = std::get_if<input_node>(&leaf.kind)) {
      const layout& given = request_.inputs[input->index].description;
      places_[id] = {add_storage({storage::owner::input, input->index}), given.data_type, view_of(given)};
    } else if (const auto* destination = std::get_if<destination_node>(&leaf.kind)) {
      places_[id] = outputs_[destination->index];
    } else if (const auto* weights = std::get_if<weights_node>(&leaf.kind)) {
      const packed_weights& packed = request_.weights[weights->index];
      places_[id] = {add_storage({storage::owner::weights, weights->index}), packed.type, packed.elements,
                     packed.has_zero_tail};
    } else {
      const tensor& shape = leaf.value.shape;
      places_[id] = {add_storage({.kind = storage::owner::constant, .values = *leaf.constant()}),
                     leaf.value.type, dense_view(shape, row_major(shape.rank()))};
    }
    places_[id]->is_constant = !std::holds_alternative<destination_node>(leaf.kind);
    return *places_[id];
  }

  void compute(node_id id) {
    const node& current = network_[id];
    if (groups_[id]) {
      compute_group(id);
    } else if (current.as<concatenation>() != nullptr) {
      const std::vector<operand> parts = parts_of(id);
      for (std::size_t input = 0; input < parts.size(); ++input) {
        for (const std::size_t writer :
             deliver(current.inputs[input], parts[input], current.labels, is_read_[id]).writers) {
          if (places_[id]->writers.size() < operand::most_writers) places_[id]->writers.push_back(writer);
        }
      }
    } else if (is_alias_[id]) {
      places_[id]->writers = places_[current.inputs[0]]->writers;
    } else if (current.role() == ops::role::view) {
      compute_view(id);
    }
  }

  void compute_group(node_id id) {
    const node& root = network_[id];
    if (!places_[id]) places_[id] = allocate(id);
    const bool is_direct = rules_.can_write(id, *places_[id], types_.stored[id]);
    const tensor& shape = root.value.shape;
    const operand result =
        is_direct ? *places_[id] : allocate(types_.stored[id], shape, row_major(shape.rank()));
    const auto find = [&](node_id reader, std::size_t input) { return input_of(reader, input); };
    step made = make_step(network_, *groups_[id], find, result, work_.checks);
    if (groups_[id]->head) made.product_type = types_.multiplied[*groups_[id]->head];
    made.origin = root.origin;
    const operand written = add_step(std::move(made), id, is_read_[id]);
    places_[id] =
        is_direct ? written : add_step(copy_step(written, *places_[id], root.labels), id, is_read_[id]);
  }

  void compute_view(node_id id) {
    const node& current = network_[id];
    const node_id input = current.inputs[0];
    operand seen = place_of(input);
    std::optional<view> elements = ops::apply_view(*current.operation(), seen.elements);
    if (!elements) {
      seen = copy_of(input, seen.type, row_major(network_[input].value.shape.rank()), current.labels);
      elements = ops::apply_view(*current.operation(), seen.elements);
    }
    seen.elements = *elements;
    places_[id] =
        places_[id] ? add_step(copy_step(seen, *places_[id], current.labels), id, is_read_[id]) : seen;
  }

  operand deliver(node_id id, const operand& destination, const std::vector<std::string>& labels,
                  bool is_read) {
    if (network_[id].value.shape.count() == 0) return destination;
    if (is_same_place(place_of(id), destination)) return place_of(id);
    return add_step(copy_step(place_of(id), destination, labels), id, is_read);
  }

  operand input_of(node_id reader, std::size_t input) {
    const node_id id = network_[reader].inputs[input];
    operand stored = place_of(id);
    const data_types type =
        rules_.required_type(reader, input, stored, types_.multiplied[reader]).value_or(stored.type);
    std::optional<arrangement> order = rules_.required(reader, input, stored.elements);
    if (!order && type == stored.type) return stored;
    if (!order) order = arrangement_of(stored.elements);
    return copy_of(id, type, *order, network_[reader].labels);
  }

  // Readers that need the same copy share it. That of a constant is made here and now.
  operand copy_of(node_id id, data_types type, const arrangement& order,
                  const std::vector<std::string>& labels) {
    const tensor& shape = network_[id].value.shape;
    const view wanted = dense_view(shape, order);
    std::vector<operand>& known = copies_[id];
    for (const operand& copy : known) {
      if (copy.type == type && copy.elements == wanted) return copy;
    }
    if (const host_tensor* values = network_[id].constant()) {
      const host_tensor buffer(type, {dense_size(shape, order)});
      write_view(buffer.bytes().data(), wanted, values->converted(type));
      known.push_back({add_storage({.kind = storage::owner::constant, .values = buffer}), type, wanted});
      known.back().is_constant = true;
      return known.back();
    }
    const operand copy = allocate(type, shape, order);
    return known.emplace_back(add_step(copy_step(place_of(id), copy, labels), id, true));
  }

  const graph& network_;
  std::span<const std::optional<group>> groups_;
  const storage_types& types_;
  const plan_request& request_;
  readers uses_;
  format_rules rules_;
  std::vector<arrangement> formats_;
  std::vector<std::optional<operand>> places_;
  std::vector<operand> outputs_;
  std::vector<bool> is_alias_;  // A view whose input is computed straight into the view's place.
  std::vector<bool> is_read_;
  std::map<node_id, std::vector<operand>> copies_;
  schedule work_;
};

}  // namespace

schedule place_values(const graph& network, std::span<const std::optional<group>> groups,
                      const storage_types& types, const plan_request& request) {
  return placer(network, groups, types, request).run();
}

}  // namespace clinfer::passes
