#include "passes/pipeline.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "ops/ops.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// The user may change or free a topology's constants once the program is built.
graph own_constants(graph network) {
  for (node& each : network.nodes) {
    if (const host_tensor* shared = each.constant()) each.kind = shared->clone();
  }
  return network;
}

// Dropping dead nodes after each pass keeps the counts of readers true, and frees replaced constants.
void run(graph& network, const std::function<graph(const graph&)>& pass) {
  network = drop_dead_nodes(pass(network));
  verify(network);
}

template <class... Primitives>
bool has(const graph& network) {
  return std::ranges::any_of(network.nodes, [](const node& each) { return each.is<Primitives...>(); });
}

}  // namespace

bool target::keeps_in_f32(const node& which) const {
  return std::ranges::any_of(which.labels,
                             [&](const std::string& label) { return kept_in_f32.contains(label); });
}

bool plan_input::operator==(const plan_input& other) const {
  return description == other.description && values.has_value() == other.values.has_value() &&
         (!values || std::ranges::equal(values->bytes(), other.values->bytes()));
}

graph compile_program(graph network, const target& device, const weights_sink& keep) {
  network = drop_dead_nodes(std::move(network));
  run(network, [&](const graph& source) { return fold_constants(source, device.optimize); });
  if (device.optimize) {
    run(network, merge_equal_nodes);
    run(network, [&](const graph& source) { return fold_batch_norms(source, device.precision); });
    run(network, merge_products);
  }
  run(network, [&](const graph& source) { return pack_weights(source, device, keep); });
  // Quantised weights that no product has taken.
  if (has<dequantize>(network)) {
    run(network, [](const graph& source) { return fold_constants(source, false); });
    run(network, [&](const graph& source) { return pack_weights(source, device, keep); });
  }
  return own_constants(pack_tables(network, device, keep));
}

bool is_quantised(const graph& program) {
  const auto multiplies_bytes = [&](const node& each) {
    return each.is<convolution, gemm>() && std::ranges::any_of(each.inputs, [&](node_id input) {
             return data_type_traits::is_quantized(program[input].value.type);
           });
  };
  return has<quantize, dequantize, dynamic_quantize, integer_convolution, integer_gemm>(program) ||
         std::ranges::any_of(program.nodes, multiplies_bytes);
}

std::vector<bool> find_bound_inputs(const graph& program, std::size_t count) {
  std::vector<bool> is_needed(program.size());
  std::vector<bool> is_bound(count);
  for (node_id id = program.size(); id-- > 0;) {
    const node& current = program[id];
    if (const auto* input = std::get_if<input_node>(&current.kind)) is_bound[input->index] = is_needed[id];
    if (current.operation() == nullptr || current.as<shape_of>() != nullptr) continue;
    const std::size_t first = is_needed[id] ? 0 : ops::operand_limit(*current.operation());
    for (std::size_t input = first; input < current.inputs.size(); ++input) {
      is_needed[current.inputs[input]] = true;
    }
  }
  return is_bound;
}

void check_shapes(const graph& program, std::span<const plan_input> inputs) {
  specialise(program, inputs);
}

compiled_plan compile_plan(const graph& program, const plan_request& request) {
  graph network = drop_dead_nodes(add_savers(specialise(program, request.inputs), request.outputs));
  if (request.device.optimize) {
    run(network, merge_equal_nodes);
    run(network, recognise_activations);
    if (is_quantised(program)) {
      run(network, hoist_quantization);
      run(network, [&](const graph& source) { return fold_scales(source, request.device); });
    }
    run(network, nest_concatenations);
    run(network, simplify_views);
    run(network, [&](const graph& source) {
      return sink_factors(source, choose_types(source, request.device, request.weights).stored);
    });
    run(network, hoist_pointwise);
  }

  compiled_plan plan;
  for (std::size_t index = 0; index < network.outputs.size(); ++index) {
    plan.outputs.push_back(layout_of(request.outputs[index], network[network.outputs[index]].value));
  }
  storage_types types = choose_types(network, request.device, request.weights);
  const std::vector<std::optional<group>> groups = fuse(network, request.device.optimize);
  if (request.device.precision == data_types::f16) types.is_safe = find_safe_values(network, groups, types);
  plan.work = place_values(network, groups, types, request);
  if (!request.device.optimize) return plan;
  if (!request.device.is_cpu) {
    plan.work = favour_cache(std::move(plan.work));
  } else if (request.is_worth_chaining) {
    plan.work = chain_steps(std::move(plan.work), request.is_worth_chaining);
  }
  return plan;
}

layout layout_of(const plan_output& output, const value_type& value) {
  try {
    return {value.type, output.format, value.shape, output.margins};
  } catch (const error&) {
    rethrow_in(fmt::format("output \"{}\"", output.id));
  }
}

}  // namespace clinfer::passes
