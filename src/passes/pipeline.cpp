#include "passes/pipeline.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/errors.hpp"
#include "graph/listing.hpp"
#include "ops/ops.hpp"
#include "passes/formats.hpp"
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

template <class... Primitives>
bool has(const graph& network) {
  return std::ranges::any_of(network.nodes, [](const node& each) { return each.is<Primitives...>(); });
}

// What the passes work on. Each stage fills in more of it.
struct compilation {
  const target& device;
  const weights_sink* keep;     // For a program.
  const plan_request* request;  // For a plan.
  const graph* program;         // The same.
  graph network{};
  storage_types types{};
  std::vector<std::optional<group>> groups{};
  placement placed{};
  schedule work{};
};

enum class stage : std::uint8_t { program, graph, schedule };

struct pass {
  std::string_view name;
  passes::stage stage;
  bool (*applies)(const compilation&);
  void (*run)(compilation&);
};

bool always(const compilation& /*unit*/) {
  return true;
}
bool optimising(const compilation& unit) {
  return unit.device.optimize;
}
template <class... Primitives>
bool optimising_any(const compilation& unit) {
  return unit.device.optimize && has<Primitives...>(unit.network);
}
bool optimising_quantised(const compilation& unit) {
  return unit.device.optimize && is_quantised(*unit.program);
}
bool optimising_dynamic_scales(const compilation& unit) {
  return unit.device.optimize && has<dynamic_quantize>(*unit.program);
}
bool optimising_for_gpu(const compilation& unit) {
  return unit.device.optimize && !unit.device.is_cpu;
}
template <class... Primitives>
bool optimising_innermost_features(const compilation& unit) {
  return keeps_features_innermost(unit.device) && has<Primitives...>(unit.network);
}
bool optimising_halves(const compilation& unit) {
  return keeps_features_innermost(unit.device) && unit.device.precision != data_types::f32;
}
bool optimising_leaks(const compilation& unit) {
  const auto leaks = [](const node& each) {
    return each.is<activation>() && each.as<activation>()->function == activation_func::relu_negative_slope;
  };
  return optimising_halves(unit) && std::ranges::any_of(unit.network.nodes, leaks);
}
bool in_f16(const compilation& unit) {
  return unit.device.precision == data_types::f16;
}
bool lacks_doubles(const compilation& unit) {
  return !unit.device.has_doubles;
}
bool has_quantised_weights(const compilation& unit) {
  return has<dequantize, block_dequantize>(unit.network);
}

template <graph (*Rewrite)(const graph&)>
void plain(compilation& unit) {
  unit.network = Rewrite(unit.network);
}

// clang-format off
constexpr std::array pipeline = std::to_array<pass>({
    {"import", stage::program, always, [](compilation&) {}},
    {"fold-constants", stage::program, always,
     [](compilation& unit) {
       unit.network = fold_constants(unit.network, unit.device.optimize ? kept_weights::blocks_and_bytes : kept_weights::blocks);
     }},
    {"narrow-doubles", stage::program, lacks_doubles, plain<narrow_doubles>},
    {"merge-equal-nodes", stage::program, optimising, plain<merge_equal_nodes>},
    {"fold-batch-norms", stage::program, optimising,
     [](compilation& unit) { unit.network = fold_batch_norms(unit.network, unit.device.precision); }},
    {"shuffle-weights", stage::program, optimising_innermost_features<resample, depth_to_space>, plain<shuffle_weights>},
    {"merge-shortcuts", stage::program, optimising_innermost_features<convolution>, plain<merge_shortcuts>},
    {"pad-features", stage::program, optimising_halves, plain<pad_features>},
    {"merge-products", stage::program, optimising, plain<merge_products>},
    {"tie-tables", stage::program, optimising, plain<tie_tables>},
    {"pack-blocks", stage::program, has_quantised_weights,
     [](compilation& unit) { unit.network = pack_blocks(unit.network, unit.device, *unit.keep); }},
    {"pack-weights", stage::program, always,
     [](compilation& unit) { unit.network = pack_weights(unit.network, unit.device, *unit.keep); }},
    // Those that no product has taken as they are.
    {"expand-quantised-weights", stage::program, has_quantised_weights,
     [](compilation& unit) {
       unit.network = pack_weights(drop_dead_nodes(fold_constants(unit.network, kept_weights::none)), unit.device, *unit.keep);
     }},
    {"pack-tables", stage::program, always,
     [](compilation& unit) { unit.network = pack_tables(unit.network, unit.device, *unit.keep); }},

    {"expand-definitions", stage::graph, always,
     [](compilation& unit) {
       const plan_request& request = *unit.request;
       unit.network = add_savers(expand_definitions(*unit.program, request.inputs, request.symbols), request.outputs);
     }},
    {"merge-equal-definitions", stage::graph, optimising, plain<merge_equal_nodes>},
    {"recognise-activations", stage::graph, optimising, plain<recognise_activations>},
    {"hoist-quantization", stage::graph, optimising_quantised, plain<hoist_quantization>},
    {"fold-scales", stage::graph, optimising_quantised,
     [](compilation& unit) { unit.network = fold_scales(unit.network, unit.device); }},
    {"nest-concatenations", stage::graph, optimising, plain<nest_concatenations>},
    {"simplify-views", stage::graph, optimising, plain<simplify_views>},
    {"view-shifts", stage::graph, optimising_any<concatenation>,
     [](compilation& unit) { unit.network = view_shifts(unit.network, unit.device); }},
    {"recognise-attention", stage::graph, optimising_any<gemm, attention>,
     [](compilation& unit) { unit.network = merge_equal_nodes(drop_dead_nodes(recognise_attention(unit.network))); }},
    {"join-rotations", stage::graph, optimising_any<gemm, concatenation>, plain<join_rotations>},
    {"regroup-norms", stage::graph, optimising_innermost_features<reduce>, plain<regroup_norms>},
    {"gather-rows", stage::graph, optimising_innermost_features<gemm>, plain<gather_rows>},
    {"look-up-masks", stage::graph, optimising_innermost_features<gemm>, plain<look_up_masks>},
    {"split-gates", stage::graph, optimising_innermost_features<crop>,
     [](compilation& unit) { unit.network = split_gates(unit.network, unit.request->weights); }},
    {"hoist-crops", stage::graph, optimising_any<crop>, plain<hoist_crops>},
    {"sink-factors", stage::graph, optimising,
     [](compilation& unit) {
       unit.network = sink_factors(unit.network, choose_types(unit.network, unit.device, unit.request->weights).stored);
     }},
    {"hoist-pointwise", stage::graph, optimising, plain<hoist_pointwise>},
    {"undo-leaks", stage::graph, optimising_leaks,
     [](compilation& unit) {
       unit.network = undo_leaks(unit.network, choose_types(unit.network, unit.device, unit.request->weights).stored);
     }},
    {"spread-scalars", stage::graph, optimising_dynamic_scales, plain<spread_scalars>},

    {"choose-types", stage::schedule, always,
     [](compilation& unit) { unit.types = choose_types(unit.network, unit.device, unit.request->weights); }},
    {"fuse", stage::schedule, always,
     [](compilation& unit) { unit.groups = fuse(unit.network, unit.device); }},
    {"find-safe-values", stage::schedule, in_f16,
     [](compilation& unit) { unit.types.is_safe = find_safe_values(unit.network, unit.groups, unit.types); }},
    {"place-values", stage::schedule, always,
     [](compilation& unit) { unit.placed = place_values(unit.network, unit.groups, unit.types, *unit.request); }},
    {"write-steps", stage::schedule, always,
     [](compilation& unit) {
       unit.work = write_steps(unit.network, unit.groups, unit.types, std::move(unit.placed), *unit.request);
     }},
    {"favour-cache", stage::schedule, optimising_for_gpu,
     [](compilation& unit) { unit.work = favour_cache(std::move(unit.work)); }},
});
// clang-format on

// What the passes so far have decided about a node, beside the graph itself.
std::string remark_on(const compilation& unit, node_id id) {
  std::string text;
  if (!unit.types.stored.empty() && unit.types.stored[id] != unit.network[id].value.type)
    text += fmt::format(", stored as {}", unit.types.stored[id]);
  if (!unit.types.is_safe.empty() && unit.types.is_safe[id]) text += ", cannot overflow";
  if (!unit.groups.empty() && unit.groups[id])
    text += fmt::format(", ends the group %{}", fmt::join(unit.groups[id]->members, " %"));
  if (!unit.placed.places.empty() && unit.placed.places[id])
    text += fmt::format(", lies in slot {}", unit.placed.places[id]->slot);
  return text;
}

std::string listing_of(const compilation& unit, stage reached) {
  if (!unit.work.storages.empty()) return to_string(unit.work);
  return to_string(unit.network, reached != stage::program, [&](node_id id) { return remark_on(unit, id); });
}

void run_stage(stage which, compilation& unit, const pass_observer& observer) {
  for (const pass& next : pipeline) {
    if (next.stage != which || !next.applies(unit)) continue;
    next.run(unit);
    if (which != stage::schedule) {
      // This keeps the counts of readers true, and frees replaced constants.
      unit.network = drop_dead_nodes(std::move(unit.network));
      verify(unit.network);
    }
    if (!observer) continue;
    try {
      if (which == stage::graph) verify_types(unit.network);
    } catch (const error&) {
      rethrow_in(fmt::format("after {}", next.name));
    }
    observer(next.name, [&] { return listing_of(unit, which); });
  }
}

}  // namespace

bool target::keeps_in_f32(const node& which) const {
  return std::ranges::any_of(which.labels,
                             [&](const std::string& label) { return kept_in_f32.contains(label); });
}

bool plan_input::operator==(const plan_input& other) const {
  return description == other.description && symbolic == other.symbolic && is_halved == other.is_halved &&
         values.has_value() == other.values.has_value() &&
         (!values || std::ranges::equal(values->bytes(), other.values->bytes()));
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names(pipeline.size());
  std::ranges::transform(pipeline, names.begin(), &pass::name);
  return names;
}

graph compile_program(graph network, const target& device, const weights_sink& keep,
                      const pass_observer& observer) {
  compilation unit{device, &keep, nullptr, nullptr, std::move(network)};
  run_stage(stage::program, unit, observer);
  return own_constants(std::move(unit.network));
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
  expand_definitions(program, inputs, nullptr);
}

graph compile_graph(const graph& program, const plan_request& request) {
  compilation unit{request.device, nullptr, &request, &program};
  run_stage(stage::graph, unit, request.observer);
  return std::move(unit.network);
}

schedule compile_schedule(const graph& network, const plan_request& request) {
  compilation unit{request.device, nullptr, &request, nullptr, network};
  run_stage(stage::schedule, unit, request.observer);
  return std::move(unit.work);
}

layout layout_of(const plan_output& output, data_types type, const tensor& shape) {
  try {
    return {type, output.format, shape, output.margins};
  } catch (const error&) {
    rethrow_in(fmt::format("output \"{}\"", output.id));
  }
}

}  // namespace clinfer::passes
