// Under f16 precision a value is stored in 16 bits if it comes from a product or goes into one. What f16
// would spoil stays in f32: sums of many terms, powers, masks and other values mixed with f32 inputs or huge
// constants, the coordinates of boxes, and anything computed from integers alone.
#include <algorithm>

#include "ops/ops.hpp"
#include "passes/formats.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

enum class origin : std::uint8_t {
  neutral,  // Constants within f16's range, and what is not a float.
  narrow,
  wide,   // In f32, unless a product reads it.
  exact,  // In f32, and so are the products that read it.
};

bool is_float(const node& which) {
  return data_type_traits::is_floating_point(which.value.type);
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

origin origin_of_leaf(const node& leaf, std::span<const packed_weights> weights) {
  if (const host_tensor* values = leaf.constant()) return fits_f16(*values) ? origin::neutral : origin::exact;
  if (const auto* packed = std::get_if<weights_node>(&leaf.kind)) {
    return weights[packed->index].type == data_types::f16 ? origin::neutral : origin::exact;
  }
  return leaf.value.type == data_types::f16 ? origin::narrow : origin::wide;
}

origin origin_of(const graph& network, const node& current, const std::vector<origin>& origins) {
  const auto has = [&](origin kind) {
    return std::ranges::any_of(current.inputs, [&](node_id input) { return origins[input] == kind; });
  };
  if (current.as<reorder>() != nullptr) {
    if (current.value.type == data_types::f16) return origin::narrow;
    const data_types source = network[current.inputs[0]].value.type;
    if (source == data_types::i32 || source == data_types::i64) return origin::exact;
  }
  if (has(origin::exact)) return has(origin::narrow) || has(origin::wide) ? origin::wide : origin::exact;
  if (current.role() == ops::role::product) return origin::narrow;
  if (accumulates(current) || magnifies(current) || has(origin::wide)) return origin::wide;
  return has(origin::narrow) ? origin::narrow : origin::wide;
}

std::vector<origin> find_origins(const graph& network, std::span<const packed_weights> weights,
                                 const std::vector<bool>& is_multiplied) {
  std::vector<origin> origins(network.size(), origin::neutral);
  for (node_id id = 0; id < network.size(); ++id) {
    const node& current = network[id];
    if (!is_float(current)) continue;
    origins[id] = current.operation() != nullptr ? origin_of(network, current, origins)
                                                 : origin_of_leaf(current, weights);
    if (origins[id] == origin::wide && is_multiplied[id]) origins[id] = origin::narrow;
  }
  return origins;
}

// Whether a product that multiplies in f16 reads the node, perhaps through views.
std::vector<bool> find_multiplied(const graph& network, const std::vector<data_types>& product_types) {
  std::vector<bool> is_multiplied(network.size());
  for (node_id id = network.size(); id-- > 0;) {
    const node& current = network[id];
    const bool passes_on = current.role() == ops::role::view || current.role() == ops::role::concatenation;
    if (product_types[id] == data_types::f16 || (passes_on && is_multiplied[id])) {
      for (const node_id input : current.inputs) is_multiplied[input] = true;
    }
  }
  return is_multiplied;
}

// The floats that boxes are made of, back to the kernels that gave them.
std::vector<bool> find_coordinates(const graph& network) {
  std::vector<bool> is_coordinate(network.size());
  for (node_id id = network.size(); id-- > 0;) {
    const node& current = network[id];
    const bool passes_on = current.role() != ops::role::product && current.role() != ops::role::head;
    if (current.as<box_suppression>() != nullptr || (passes_on && is_coordinate[id])) {
      for (const node_id input : current.inputs) is_coordinate[input] = is_float(network[input]);
    }
  }
  return is_coordinate;
}

void narrow(const graph& network, std::span<const packed_weights> weights, bool fuses, storage_types& types) {
  // Narrowing what the products read makes no value exact, so a second round leaves the products as they are.
  std::vector<origin> origins = find_origins(network, weights, std::vector<bool>(network.size()));
  for (node_id id = 0; id < network.size(); ++id) {
    if (network[id].role() == ops::role::product && origins[id] == origin::narrow) {
      types.multiplied[id] = data_types::f16;
    }
  }
  const std::vector<bool> is_multiplied = find_multiplied(network, types.multiplied);
  origins = find_origins(network, weights, is_multiplied);
  const std::vector<bool> is_coordinate = find_coordinates(network);
  for (node_id id = 0; id < network.size(); ++id) {
    // Unfused, even a product before its factor is stored, so then only what must be is narrowed.
    const bool may_round = !is_coordinate[id] && (fuses || is_multiplied[id]);
    if (origins[id] == origin::narrow && may_round) types.stored[id] = data_types::f16;
  }
}

}  // namespace

storage_types choose_types(const graph& network, const target& device,
                           std::span<const packed_weights> weights) {
  storage_types types{{}, std::vector(network.size(), data_types::f32)};
  for (const node& each : network.nodes)
    types.stored.push_back(is_float(each) ? data_types::f32 : each.value.type);
  if (device.precision == data_types::f16) narrow(network, weights, device.optimize, types);
  // The user's kernels see the declared types.
  for (node_id id = 0; id < network.size(); ++id) {
    if (network[id].as<custom>() == nullptr) continue;
    types.stored[id] = network[id].value.type;
    for (const node_id input : network[id].inputs) types.stored[input] = network[input].value.type;
  }
  return types;
}

}  // namespace clinfer::passes
