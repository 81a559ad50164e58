// Under f16 or bf16 precision a value is stored in 16 bits if it comes from a product or goes into one. What
// f16 would spoil stays in f32: sums of many terms, powers, masks and other values mixed with f32 inputs or
// huge constants, the coordinates of boxes, anything but a sine or a cosine that is computed from integers
// alone, and what the user names.
#include <algorithm>

#include "ops/operands.hpp"
#include "ops/ops.hpp"
#include "passes/formats.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

enum class width : std::uint8_t {
  neutral,  // Constants within f16's range, and what is not a float.
  sums,     // Integers that come from a product.
  narrow,
  wide,   // In f32, unless a product reads it.
  kept,   // In f32, and so are the multiplications of the products that read it.
  exact,  // The same, and it hands that on to all that is computed from it alone.
};

bool is_float(const node& which) {
  return data_type_traits::is_floating_point(which.value.type);
}

bool multiplies(const node& which) {
  return which.role() == ops::role::product || which.is<attention>();
}

// All its inputs, but for attention's lengths and mask.
std::span<const node_id> main_inputs(const node& which) {
  return std::span(which.inputs).first(which.is<attention>() ? 3 : which.inputs.size());
}

bool accumulates(const node& which) {
  const auto* updating = which.as<scatter>();
  return which.role() == ops::role::reduction || which.as<cumulative_sum>() != nullptr ||
         (updating != nullptr && updating->mode != scatter_mode::assign);
}

// Whether it takes ordinary activations beyond f16's range, as the first step of a norm or a softmax does.
bool magnifies(const node& which) {
  if (const auto* function = which.as<activation>()) {
    return function->function == activation_func::square || function->function == activation_func::exp ||
           function->function == activation_func::reciprocal;
  }
  const auto* operation = which.as<eltwise>();
  return operation != nullptr &&
         (operation->mode == eltwise_mode::pow ||
          (operation->mode == eltwise_mode::prod && which.inputs[0] == which.inputs[1]));
}

bool only_moves(const node& which) {
  return which.role() == ops::role::view || which.role() == ops::role::concatenation;
}

bool is_narrow(const node& which, const target& device) {
  return which.value.type == data_types::f16 || which.value.type == device.precision;
}

width width_of_leaf(const node& leaf, const target& device, std::span<const packed_weights> weights) {
  if (const host_tensor* values = leaf.constant()) return fits_f16(*values) ? width::neutral : width::exact;
  // A size may be beyond f16, unlike the weights of a filter.
  if (leaf.table() != nullptr)
    return leaf.table()->rule == nullptr || leaf.table()->rule == ops::counting_table().rule ? width::exact
                                                                                             : width::neutral;
  if (const auto* packed = std::get_if<weights_node>(&leaf.kind)) {
    // Tiny scales stay in f32, although the weights that they give fit f16.
    const bool decodes_to_halves =
        weights[packed->index].encoding && (packed->gain || device.precision == data_types::bf16);
    return weights[packed->index].type == data_types::f32 && !decodes_to_halves ? width::exact
                                                                                : width::neutral;
  }
  return is_narrow(leaf, device) ? width::narrow : width::wide;
}

width width_of(const graph& network, const node& current, const target& device,
               const std::vector<width>& widths) {
  const auto has = [&](width kind) {
    return std::ranges::any_of(main_inputs(current), [&](node_id input) { return widths[input] == kind; });
  };
  if (current.as<reorder>() != nullptr) {
    if (is_narrow(current, device)) return width::narrow;
    const data_types source = network[current.inputs[0]].value.type;
    if (ops::is_integer(source) && !ops::is_byte(source))
      return has(width::sums) ? width::wide : width::exact;
  }
  if (has(width::kept)) return only_moves(current) ? width::kept : width::wide;
  if (has(width::exact))
    return has(width::narrow) || has(width::wide) || is_periodic(current) ? width::wide : width::exact;
  if (multiplies(current)) return width::narrow;
  // A constant that is repeated for each item of a batch that varies.
  if (only_moves(current) && !has(width::narrow) && !has(width::wide)) return width::neutral;
  if (accumulates(current) || magnifies(current) || has(width::wide)) return width::wide;
  return has(width::narrow) ? width::narrow : width::wide;
}

std::vector<width> find_widths(const graph& network, const target& device,
                               std::span<const packed_weights> weights,
                               const std::vector<bool>& is_multiplied) {
  std::vector<width> widths(network.size(), width::neutral);
  for (node_id id = 0; id < network.size(); ++id) {
    const node& current = network[id];
    if (!is_float(current)) {
      const auto has_sums = [&](node_id input) { return widths[input] == width::sums; };
      if (current.value.type == data_types::i32 &&
          (current.role() == ops::role::product || std::ranges::any_of(current.inputs, has_sums)))
        widths[id] = width::sums;
      continue;
    }
    widths[id] = current.operation() != nullptr ? width_of(network, current, device, widths)
                                                : width_of_leaf(current, device, weights);
    if (current.value.type == data_types::f64) widths[id] = width::exact;
    const bool is_computed =
        current.operation() != nullptr || std::holds_alternative<input_node>(current.kind);
    if (is_computed && widths[id] != width::exact && device.keeps_in_f32(current)) widths[id] = width::kept;
    if (widths[id] == width::wide && is_multiplied[id]) widths[id] = width::narrow;
  }
  return widths;
}

// Whether a product that multiplies in 16 bits reads the node, perhaps through views.
std::vector<bool> find_multiplied(const graph& network, const std::vector<data_types>& product_types,
                                  data_types precision) {
  std::vector<bool> is_multiplied(network.size());
  for (node_id id = network.size(); id-- > 0;) {
    const node& current = network[id];
    if (product_types[id] == precision || (only_moves(current) && is_multiplied[id])) {
      for (const node_id input : main_inputs(current)) is_multiplied[input] = true;
    }
  }
  return is_multiplied;
}

// The floats that boxes and regions are made of, back to the kernels that gave them.
std::vector<bool> find_coordinates(const graph& network) {
  std::vector<bool> is_coordinate(network.size());
  for (node_id id = network.size(); id-- > 0;) {
    const node& current = network[id];
    const bool passes_on = !multiplies(current) && current.role() != ops::role::anchor;
    if (current.is<roi_pooling, roi_align>()) is_coordinate[current.inputs[1]] = true;
    if (current.as<box_suppression>() != nullptr || (passes_on && is_coordinate[id])) {
      for (const node_id input : current.inputs) is_coordinate[input] = is_float(network[input]);
    }
  }
  return is_coordinate;
}

// A product of floats and integers, or of floats and the ones that stand for a zero point. It lacks its
// scale.
bool is_unscaled(const graph& network, const node& which, std::span<const packed_weights> weights) {
  if (which.role() != ops::role::product) return false;
  const node* right = &network[which.inputs[1]];
  while (right->role() == ops::role::view) right = &network[right->inputs[0]];
  const auto* packed = std::get_if<weights_node>(&right->kind);
  return packed != nullptr ? data_type_traits::is_quantized(weights[packed->index].type)
                           : right->constant() != nullptr;
}

void narrow(const graph& network, const target& device, std::span<const packed_weights> weights,
            storage_types& types) {
  // Narrowing what the products read makes no value exact, so a second round leaves the products as they are.
  std::vector<width> widths = find_widths(network, device, weights, std::vector<bool>(network.size()));
  for (node_id id = 0; id < network.size(); ++id) {
    if (multiplies(network[id]) && widths[id] == width::narrow) {
      types.multiplied[id] = device.precision;
    }
  }
  const std::vector<bool> is_multiplied = find_multiplied(network, types.multiplied, device.precision);
  widths = find_widths(network, device, weights, is_multiplied);
  const std::vector<bool> is_coordinate = find_coordinates(network);
  for (node_id id = 0; id < network.size(); ++id) {
    // Unfused, even a product before its factor is stored, so then only what must be is narrowed.
    const bool may_round =
        !is_coordinate[id] &&
        (is_multiplied[id] || (device.optimize && !is_unscaled(network, network[id], weights)));
    if (widths[id] == width::narrow && may_round) types.stored[id] = device.precision;
  }
}

}  // namespace

bool is_periodic(const node& which) {
  const auto* function = which.as<activation>();
  return function != nullptr &&
         (function->function == activation_func::sin || function->function == activation_func::cos);
}

storage_types choose_types(const graph& network, const target& device,
                           std::span<const packed_weights> weights) {
  storage_types types{{}, std::vector(network.size(), data_types::f32)};
  for (const node& each : network.nodes) types.stored.push_back(ops::widened(each.value.type));
  for (node_id id = 0; id < network.size(); ++id) {
    if (network[id].role() == ops::role::product && !is_float(network[id]))
      types.multiplied[id] = data_types::i8;
  }
  if (device.precision != data_types::f32) narrow(network, device, weights, types);
  // These see the declared types.
  for (node_id id = 0; id < network.size(); ++id) {
    if (!network[id].is<custom, bit_cast>()) continue;
    types.stored[id] = network[id].value.type;
    for (const node_id input : network[id].inputs) types.stored[input] = network[input].value.type;
  }
  return types;
}

}  // namespace clinfer::passes
