#include "kernels/families/attention_problem.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clinfer::kernels {
namespace {

constexpr float no_weight = -std::numeric_limits<float>::infinity();
// A product that is never computed might make up for a lesser bias.
constexpr float vast_bias = -1e30F;

attention_tensor lines_of(std::string_view name, const operand& stored, const extents& space,
                          bool is_transposed = false) {
  view elements = stored.elements;
  const std::size_t rank = elements.axes.size();
  if (rank > 2 && elements.axes[rank - 3].size != 1 &&
      elements.axes[rank - 3].size != space[space.rank() - 3]) {
    const view_axis shared = elements.axes[rank - 3];
    const extent heads = space[space.rank() - 3];
    elements.axes[rank - 3] = {.size = heads, .block = heads / shared.size, .block_stride = shared.stride};
  }
  extents shape = space;
  for (const std::size_t back : {1U, 2U}) shape[shape.rank() - back] = elements.axes[rank - back].size;
  std::vector<view_axis> axes = broadcast_to(elements, shape).axes;
  if (is_transposed) std::iter_swap(axes.end() - 2, axes.end() - 1);
  return {name, stored, {axes.begin(), axes.end() - 2}, axes[axes.size() - 2], axes.back()};
}

std::optional<std::vector<view_axis>> lengths_of(const step& work) {
  if (!work.attention->rule.has_lengths) return std::nullopt;
  view elements = work.anchor_inputs[3].elements;
  elements.axes.resize(elements.axes.size() + 2);
  std::vector<view_axis> axes = broadcast_to(elements, work.space).axes;
  axes.resize(axes.size() - 2);
  return axes;
}

// The number by which a term multiplies its other input, if that is all that it does.
std::optional<double> factor_of(const step& work, const term& function) {
  const auto* operation = std::get_if<eltwise>(&function.kind);
  if (operation == nullptr || function.inputs.size() != 2) return std::nullopt;
  const auto* first = std::get_if<host_tensor>(&work.terms[function.inputs[0]].kind);
  const auto* second = std::get_if<host_tensor>(&work.terms[function.inputs[1]].kind);
  if (*operation == eltwise{eltwise_mode::div} && second != nullptr) return 1 / second->real(0);
  if (*operation != eltwise{eltwise_mode::prod} || (first == nullptr && second == nullptr))
    return std::nullopt;
  return (second != nullptr ? second : first)->real(0);
}

// The factor between a product and its score, if nothing else comes between.
std::optional<float> whole_scale_of(const step& work) {
  const attention& rule = work.attention->rule;
  if (rule.soft_cap != 0) return std::nullopt;
  if (work.terms.size() == 1) return rule.scale;
  const std::optional<double> factor =
      work.terms.size() == 3 ? factor_of(work, work.terms.back()) : std::nullopt;
  return factor ? std::optional(static_cast<float>(*factor * *rule.scale)) : std::nullopt;
}

void define_rule(source_builder& source, const step& work, bool asks_for_unseen) {
  const attention& rule = work.attention->rule;
  const float bias = rule.causal ? rule.unseen_bias.value_or(no_weight) : no_weight;
  // No query lies further than this from a key.
  constexpr std::int64_t widest_window = 1 << 30;
  source.define("CAUSAL", rule.causal);
  source.define("CAUSAL_OFFSET", source.number(rule.causal ? rule.causal_offset : 0));
  source.define("FOLLOWS_PAST", rule.follows_past);
  source.define("WINDOW", std::min(rule.window, widest_window));
  source.define("UNSEEN_BIAS", float_literal(bias));
  source.define("SKIPS_UNSEEN", skips_unseen(rule, asks_for_unseen));
  source.define("MAY_NEED_UNSEEN", skips_unseen(rule, asks_for_unseen) && bias != no_weight);
  source.define("SOFT_CAP", float_literal(rule.soft_cap));
  source.define("VAST_BIAS", float_literal(vast_bias));
  // Where nothing comes between, the scale joins the factor that the exponential needs anyway.
  const float scale = whole_scale_of(work).value_or(0);
  const bool scales_late = bias == no_weight && scale > 1e-6F && scale <= 1;
  source.define("TERMS_ONLY_SCALE", scales_late);
  source.define("EARLY_SCALE", float_literal(scales_late ? 1 : *rule.scale));
  source.define("LATE_SCALE", float_literal(scales_late ? scale : 1));
  source.define("ZEROES_NAN_ROWS", work.attention->rule.zeroes_nan_rows);
  source.define("ZEROES_MASKED_ROWS", work.attention->zeroes_masked_rows);
}

}  // namespace

std::vector<view_axis> attention_tensor::rows() const {
  std::vector<view_axis> axes = batches;
  axes.push_back(lines);
  return axes;
}

bool attention_tensor::lies_in_chunks() const {
  return (is_half(stored.type) || stored.type == data_types::f32) && is_surely_multiple(features.size, 8) &&
         keeps_alignment(stored.elements.offset, rows(), is_half(stored.type) ? 8 : 4);
}

attention_problem::attention_problem(const step& work)
    : queries(lines_of("queries", work.anchor_inputs[0], work.space)),
      keys(lines_of("keys", work.anchor_inputs[1], work.space, true)),
      values(lines_of("values", work.anchor_inputs[2], work.space)),
      result(lines_of("result", work.result, work.space)),
      lengths(lengths_of(work)),
      batches(count_of(join_axes(queries.batches))),
      depth(queries.features.size),
      value_depth(values.features.size),
      product_type(work.product_type) {}

bool attention_problem::has_chunks_of_halves() const {
  return std::ranges::all_of(std::array{&queries, &keys, &values}, [&](const attention_tensor* input) {
    return input->stored.type == product_type && input->lies_in_chunks();
  });
}

bool is_attention(const step& work) {
  return work.attention.has_value();
}

nominal_attention::nominal_attention(const step& work, std::int64_t typical_length)
    : is_causal(skips_unseen(work.attention->rule, true)) {
  const auto size_of = [&](std::size_t axis, std::int64_t typical) {
    return work.space[axis].varies() ? typical : work.space[axis].example();
  };
  const std::size_t rank = work.space.rank();
  for (std::size_t axis = 0; axis + 2 < rank; ++axis) batches *= size_of(axis, 1);
  queries = size_of(rank - 2, typical_length);
  keys = size_of(rank - 1, typical_length);
}

bool skips_unseen(const attention& rule, bool asks_for_unseen) {
  const float bias = rule.unseen_bias.value_or(no_weight);
  return rule.causal && (bias == no_weight || (asks_for_unseen && bias <= vast_bias));
}

void start_attention(source_builder& source, const step& work, const attention_problem& problem,
                     std::size_t pack_axis, bool asks_for_unseen) {
  source.await_earlier_launches();
  source.define("DEPTH", problem.depth);
  source.define("VALUE_DEPTH", problem.value_depth);
  source.define("QUERIES_TYPE", type_constant(problem.queries.stored.type));
  source.define("KEYS_TYPE", type_constant(problem.keys.stored.type));
  source.define("VALUES_TYPE", type_constant(problem.values.stored.type));
  source.define("QUERY_COUNT", source.number(problem.queries.lines.size));
  source.argument("key_count", problem.keys.lines.size);
  check_index(problem.batches * max_of(problem.queries.lines.size, problem.keys.lines.size));
  define_rule(source, work, asks_for_unseen);
  source.input("queries", problem.queries.stored);
  for (const attention_tensor* input : {&problem.keys, &problem.values}) {
    source.input(input->name, input->stored);
    define_offset_function(source, fmt::format("{}_batch", input->name), input->batches);
  }
  source.define("KEYS_PITCH", source.number(problem.keys.lines.stride));
  source.define("VALUES_PITCH", source.number(problem.values.lines.stride));
  if (problem.lengths) {
    source.define("LENGTHS_TYPE", type_constant(work.anchor_inputs[3].type));
    source.input("lengths", work.anchor_inputs[3]);
    define_offset_function(source, "lengths_batch", *problem.lengths);
  }
  source.output("result", work.result);
  define_lanes_left(source, work.space[pack_axis]);
  write_expression(source, work, traverse_rows(work, pack_axis));
  source.include("attention/scores.cl");
}

bool operands_repeat_along(const step& work, std::size_t axis) {
  return std::ranges::all_of(work.operands, [&](const operand& each) {
    const view_axis& along = each.elements.axes[axis];
    return along.block == 0 && is_surely_equal(along.stride, 0);
  });
}

bool queries_share_operands(const step& work) {
  return operands_repeat_along(work, work.space.rank() - 2);
}

bool terms_only_mask(const step& work) {
  std::vector<bool> follows_product;
  for (const term& each : work.terms) {
    const auto count =
        std::ranges::count_if(each.inputs, [&](std::size_t input) { return follows_product[input]; });
    follows_product.push_back(count != 0 || std::holds_alternative<term::anchor_result>(each.kind));
    if (count == 0) continue;
    const auto* operation = std::get_if<eltwise>(&each.kind);
    const bool adds = operation != nullptr && *operation == eltwise{eltwise_mode::sum};
    const bool chooses = std::holds_alternative<select>(each.kind) && !follows_product[each.inputs[0]];
    const bool rounds =
        std::holds_alternative<reorder>(each.kind) && data_type_traits::is_floating_point(each.type);
    const bool shrinks = std::abs(factor_of(work, each).value_or(2)) <= 1;
    if (count != 1 || !(adds || chooses || rounds || shrinks)) return false;
  }
  return true;
}

void start_query_tiles(source_builder& source, const step& work, const attention_problem& problem,
                       std::int64_t query_tile, std::size_t pack_axis, const device_caps& device) {
  start_attention(source, work, problem, pack_axis, true);
  source.argument("query_tiles", divide_up(problem.queries.lines.size, query_tile));
  const bool has_sections =
      skips_unseen(work.attention->rule, true) || (!device.is_cpu() && !queries_share_operands(work));
  if (has_sections) source.argument("batch_count", problem.batches);
  const int section = device.is_cpu() ? 1 : 32;
  source.define("SECTION", has_sections ? section : 0);
  define_offset_function(source, "queries_batch", problem.queries.batches);
  define_offset_function(source, "result_batch", problem.result.batches);
  source.include("attention/query_tiles.cl");
}

double operations_of(const step& work, const attention_problem& problem) {
  return 2 * static_cast<double>(work.space.example().count()) *
         static_cast<double>(problem.depth + problem.value_depth);
}

}  // namespace clinfer::kernels
