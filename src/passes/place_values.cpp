// From the outputs back, values are promised places in their readers' buffers: an output's buffer, or a part
// of a concatenation. So neither needs a copy.
#include <utility>

#include "passes/choose_formats.hpp"
#include "passes/formats.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// The view that a node's input must have for the node to have `elements` without a copy.
std::optional<view> invert_view(const node& current, const view& elements, const extents& input_shape) {
  if (current.as<reshape>() != nullptr) return reshaped(elements, input_shape);
  const auto* operation = current.as<permute>();
  if (operation == nullptr) return std::nullopt;
  view source = elements;
  const std::vector<std::size_t> order = order_of(*operation, input_shape.rank());
  for (std::size_t axis = 0; axis < order.size(); ++axis) source.axes[order[axis]] = elements.axes[axis];
  return source;
}

class placer {
 public:
  placer(const graph& network, std::span<const std::optional<group>> groups, const storage_types& types,
         const plan_request& request)
      : network_(network), groups_(groups), types_(types), request_(request), uses_(network) {}

  placement run() {
    placed_.storages = {{storage::owner::workspace},
                        {storage::owner::zeros},
                        {storage::owner::report},
                        {storage::owner::seed}};
    placed_.formats =
        choose_formats(network_, groups_, format_rules(network_, groups_, request_.device), request_);
    placed_.places.resize(network_.size());
    placed_.is_alias.resize(network_.size());
    for (std::size_t index = 0; index < network_.outputs.size(); ++index) {
      const value_type& value = network_[network_.outputs[index]].value;
      const plan_output& wanted = request_.outputs[index];
      placed_.outputs.push_back({placed_.add({storage::owner::output, index}), value.type,
                                 view_of(value.shape, wanted.format, wanted.margins)});
      offer(network_.outputs[index], placed_.outputs.back());
    }
    for (node_id id = network_.size(); id-- > 0;) offer_to_inputs(id);
    return std::move(placed_);
  }

 private:
  // A value takes the first place that it is offered, unless that would round it for its other readers.
  bool offer(node_id id, const operand& place) {
    const bool has_one_use = uses_.of(id).size() + (uses_.is_output(id) ? 1 : 0) == 1;
    const bool keeps_precision =
        has_one_use || place.type == types_.stored[id] || place.type == data_types::f32;
    if (placed_.places[id] || network_[id].operation() == nullptr || !keeps_precision) return false;
    placed_.places[id] = place;
    return true;
  }

  void offer_to_inputs(node_id id) {
    const node& current = network_[id];
    if (current.as<concatenation>() != nullptr) {
      if (!placed_.places[id])
        placed_.places[id] = placed_.allocate(types_.stored[id], current.value.shape, placed_.formats[id]);
      if (!request_.device.optimize) return;
      const std::vector<operand> parts = parts_of(network_, id, *placed_.places[id]);
      for (std::size_t input = 0; input < parts.size(); ++input) offer(current.inputs[input], parts[input]);
    } else if (placed_.places[id] && !groups_[id] && request_.device.optimize) {
      const node_id input = current.inputs[0];
      const auto elements = invert_view(current, placed_.places[id]->elements, network_[input].value.shape);
      placed_.is_alias[id] =
          elements && offer(input, {placed_.places[id]->slot, placed_.places[id]->type, *elements});
    }
  }

  const graph& network_;
  std::span<const std::optional<group>> groups_;
  const storage_types& types_;
  const plan_request& request_;
  readers uses_;
  placement placed_;
};

}  // namespace

std::size_t placement::add(storage added) {
  storages.push_back(std::move(added));
  return storages.size() - 1;
}

operand placement::allocate(data_types type, const extents& shape, const arrangement& order) {
  const extent bytes = dense_size(shape, order) * data_type_traits::size_of(type);
  return {add({.kind = storage::owner::arena, .bytes = bytes}), type, dense_view(shape, order)};
}

std::vector<operand> parts_of(const graph& network, node_id joined, const operand& whole) {
  const auto axis = static_cast<std::size_t>(network[joined].as<concatenation>()->axis);
  std::vector<operand> parts;
  extent start = 0;
  for (const node_id input : network[joined].inputs) {
    const extent size = network[input].value.shape[axis];
    parts.push_back({whole.slot, whole.type, *cropped(whole.elements, axis, start, size)});
    start += size;
  }
  return parts;
}

placement place_values(const graph& network, std::span<const std::optional<group>> groups,
                       const storage_types& types, const plan_request& request) {
  return placer(network, groups, types, request).run();
}

}  // namespace clinfer::passes
