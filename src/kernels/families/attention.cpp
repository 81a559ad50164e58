// The fused attention kernels of kernels_cl/attention/. Lengths and pitches are arguments, so one kernel
// serves every sequence length.
#include <algorithm>
#include <tuple>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/expression.hpp"
#include "kernels/families/families.hpp"

namespace clinfer::kernels {
namespace {

// One of Q, K, V and the result, as batches of lines: one line of features for each query or key.
struct matrix {
  std::string_view name;
  operand stored;
  std::vector<view_axis> batches;
  view_axis lines;
  view_axis features;
};

matrix matrix_of(std::string_view name, const operand& stored, const extents& space,
                 bool is_transposed = false) {
  extents shape = space;
  for (const std::size_t back : {1U, 2U})
    shape[shape.rank() - back] = stored.elements.axes[stored.elements.axes.size() - back].size;
  std::vector<view_axis> axes = broadcast_to(stored.elements, shape).axes;
  if (is_transposed) std::iter_swap(axes.end() - 2, axes.end() - 1);
  return {name, stored, {axes.begin(), axes.end() - 2}, axes[axes.size() - 2], axes.back()};
}

struct attention_problem {
  explicit attention_problem(const step& work)
      : queries(matrix_of("queries", work.anchor_inputs[0], work.space)),
        keys(matrix_of("keys", work.anchor_inputs[1], work.space, true)),
        values(matrix_of("values", work.anchor_inputs[2], work.space)),
        result(matrix_of("result", work.result, work.space)),
        batches(work.space.count() / queries.lines.size / keys.lines.size),
        depth(queries.features.size),
        value_depth(values.features.size) {}

  matrix queries;
  matrix keys;
  matrix values;
  matrix result;
  extent batches;
  // Registers hold a line, so these cannot vary.
  std::int64_t depth;
  std::int64_t value_depth;
};

bool lies_in_chunks(const matrix& input) {
  constexpr std::int64_t chunk = 8;
  std::vector<view_axis> others = input.batches;
  others.push_back(input.lines);
  return input.stored.type == data_types::f16 && is_surely_multiple(input.features.size, chunk) &&
         keeps_alignment(input.stored.elements.offset, others, chunk);
}

source_builder start_source(const step& work, const attention_problem& problem, std::int64_t query_tile,
                            int lanes, const device_caps& device) {
  source_builder source(device, lanes, device.is_cpu(), numbers::arguments);
  source.await_earlier_launches();
  source.define("DEPTH", problem.depth);
  source.define("VALUE_DEPTH", problem.value_depth);
  source.define("KEYS_TYPE", type_constant(problem.keys.stored.type));
  source.define("VALUES_TYPE", type_constant(problem.values.stored.type));
  source.define("ZEROES_NAN_ROWS", work.attention->zeroes_nan_rows);
  source.define("ZEROES_MASKED_ROWS", work.attention->zeroes_masked_rows);
  source.argument("query_count", problem.queries.lines.size);
  source.argument("key_count", problem.keys.lines.size);
  source.argument("query_tiles", divide_up(problem.queries.lines.size, query_tile));
  check_index(problem.batches * max_of(problem.queries.lines.size, problem.keys.lines.size));
  for (const matrix* input : {&problem.queries, &problem.keys, &problem.values}) {
    source.input(input->name, input->stored);
    source.argument(fmt::format("{}_pitch", input->name), input->lines.stride);
    define_offset_function(source, fmt::format("{}_batch", input->name), input->batches);
  }
  source.output("result", work.result);
  define_offset_function(source, "result_batch", problem.result.batches);
  return source;
}

extent groups_of(const attention_problem& problem, std::int64_t query_tile) {
  return problem.batches * divide_up(problem.queries.lines.size, query_tile);
}

lowered_step lowered(const step& work, const attention_problem& problem, named_launch kernel) {
  const std::int64_t depth = problem.depth + problem.value_depth;
  return {.launches = {std::move(kernel)},
          .operations = 2 * static_cast<double>(work.space.example().count()) * static_cast<double>(depth)};
}

constexpr int matrix_group_size = 128;
constexpr std::int64_t matrix_query_tile = 64;

struct matrix_config {
  matrix_core core;
  std::int64_t key_tile;
};

// See the two products_*.cl.
std::int64_t line_bytes_of(const attention_problem& problem, matrix_core core) {
  const std::int64_t depth = std::max(problem.depth, problem.value_depth);
  return core == matrix_core::wgmma ? round_up(depth, 64) * 2 : round_up(depth, 16) * 2 + 16;
}

// The queries, two stages of keys and values, and room to align them.
std::int64_t local_bytes_of(const attention_problem& problem, const matrix_config& config) {
  return (matrix_query_tile + 4 * config.key_tile) * line_bytes_of(problem, config.core) +
         (config.core == matrix_core::wgmma ? 1024 : 0);
}

std::optional<std::string> why_not_matrix(const attention_problem& problem, const matrix_config& config,
                                          const device_caps& device) {
  if (std::max(problem.depth, problem.value_depth) > 128) return "its heads are wider than 128";
  if (!lies_in_chunks(problem.queries) || !lies_in_chunks(problem.keys) || !lies_in_chunks(problem.values))
    return "its features do not lie in aligned runs of eight halves";
  if (local_bytes_of(problem, config) >= device.kernel_local_bytes)
    return "its tiles do not fit in local memory";
  if (device.info.max_work_group_size < matrix_group_size) return "its work-group is too large";
  return std::nullopt;
}

lowered_step lower_matrix(const step& work, const matrix_config& config, const device_caps& device) {
  const attention_problem problem(work);
  source_builder source = start_source(work, problem, matrix_query_tile, 8, device);
  define_order(source, work, groups_of(problem, matrix_query_tile));
  source.define("KEY_TILE", config.key_tile);
  source.define("LINE_BYTES", line_bytes_of(problem, config.core));
  source.large_local_storage(local_bytes_of(problem, config));
  define_lanes_left(source, problem.keys.lines.size);
  std::vector<view_axis> others = problem.result.batches;
  others.push_back(problem.result.lines);
  define_strip(source, "result", work.result, problem.result.features, others, source.lanes());
  define_offset_function(source, "result_query", std::span(&problem.result.lines, 1));
  write_expression(source, work, traverse_rows(work, work.space.rank() - 1));
  define_overflow_check(source, "check_result", work, work.product_check);
  include_mma(source);
  if (config.core == matrix_core::wgmma) include_hopper(source, device);
  source.include("attention/fragments.cl");
  source.include(fmt::format("attention/products_{}.cl", name_of(config.core)));
  source.include("attention/attention_matrix.cl");
  return lowered(work, problem,
                 source.finish(fmt::format("attention {}", name_of(config.core)), "attention",
                               groups_of(problem, matrix_query_tile), matrix_group_size));
}

lowered_step lower_portable(const step& work, int team, int group_size, const device_caps& device) {
  const attention_problem problem(work);
  const int lanes = device.is_cpu() ? streaming_lanes(device, work) : 1;
  const std::int64_t query_tile = std::int64_t{group_size} / team * lanes;

  // The ranking's guard, which only a plan that takes this kernel needs.
  if (!device.is_cpu()) std::ignore = groups_of(problem, group_size) >= device.processors();

  source_builder source = start_source(work, problem, query_tile, lanes, device);
  source.define("TEAM", team);
  const bool has_quads = problem.depth % 4 == 0 && problem.value_depth % 4 == 0;
  source.define("RUN", has_quads ? 4 : 1);
  source.define("KEY_TILE", 16);
  source.define("KEY_BLOCK", device.is_cpu() ? 8 : 4);
  // A GPU keeps only those arrays in registers that it indexes by constants.
  source.define("UNROLL_DEPTH", work.is_interim || device.is_cpu() ? "NO_UNROLL" : "UNROLL");
  define_lanes_left(source, problem.queries.lines.size);
  for (const matrix* tensor : {&problem.queries, &problem.result}) {
    define_strip(source, tensor->name, tensor->stored, tensor->lines, {}, lanes);
  }
  define_offset_function(source, "result_feature", std::span(&problem.result.features, 1));
  write_expression(source, work, traverse_rows(work, work.space.rank() - 2));
  define_result_check(source, work);
  source.include("attention/attention_portable.cl");
  return lowered(
      work, problem,
      source.finish("attention portable", "attention", groups_of(problem, query_tile), group_size));
}

offer offer_matrix_attention(const step& work, const selector& choices) {
  const attention_problem problem(work);
  using enum matrix_core;
  offer result;
  for (const matrix_config& config : {matrix_config{wgmma, 64}, {mma, 64}, {mma, 32}}) {
    if (!result.admits(choices, config.core, work.product_type)) continue;
    if (std::optional<std::string> reason = why_not_matrix(problem, config, choices.device)) {
      result.refuse(config.core, std::move(*reason));
      continue;
    }
    result.candidates.push_back(
        {{{"core", std::string(name_of(config.core))}, {"keys", std::to_string(config.key_tile)}},
         [=](const step& fused, const device_caps& caps) { return lower_matrix(fused, config, caps); },
         0,
         fmt::format("{} by {}", name_of(config.core), config.key_tile)});
  }
  return result;
}

// Teams cost more loads, so they are for when the queries alone would leave the device idle.
offer offer_portable_attention(const step& work, const selector& choices) {
  const attention_problem problem(work);
  const device_caps& device = choices.device;
  std::vector<candidate> found;
  for (const int wanted : device.is_cpu() ? std::vector{1} : std::vector{128, 64}) {
    const int group_size = group_size_up_to(device, wanted);
    const bool fills_device =
        device.is_cpu() || groups_of(problem, group_size).example() >= device.processors();
    for (const bool works_alone : {fills_device, !fills_device}) {
      const int team = works_alone ? 1 : std::max(group_size / 32, 1);
      found.push_back(
          {{{"core", "portable"}, {"team", std::to_string(team)}, {"group", std::to_string(group_size)}},
           [=](const step& fused, const device_caps& caps) {
             return lower_portable(fused, team, group_size, caps);
           },
           0,
           fmt::format("team {}", team)});
    }
  }
  return {found};
}

bool is_attention(const step& work) {
  return work.attention.has_value();
}

}  // namespace

constexpr family matrix_attention_family{"attention", is_attention, offer_matrix_attention};
constexpr family portable_attention_family{"attention", is_attention, offer_portable_attention};

}  // namespace clinfer::kernels
