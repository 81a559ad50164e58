// The attention kernels that take tiles of queries. Lengths and pitches are arguments, so one kernel serves
// every sequence length.
#include <algorithm>
#include <tuple>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/families/attention_problem.hpp"
#include "kernels/families/families.hpp"

namespace clinfer::kernels {
namespace {

source_builder start_source(const step& work, const attention_problem& problem, std::int64_t query_tile,
                            int lanes, std::size_t pack_axis, const device_caps& device) {
  source_builder source(device, lanes, device.is_cpu(), numbers::arguments);
  start_attention(source, work, problem, pack_axis, true);
  source.argument("query_tiles", divide_up(problem.queries.lines.size, query_tile));
  if (skips_unseen(work.attention->rule, true)) source.argument("batch_count", problem.batches);
  source.define("SECTION", device.is_cpu() ? 1 : 32);
  define_offset_function(source, "queries_batch", problem.queries.batches);
  define_offset_function(source, "result_batch", problem.result.batches);
  source.include("attention/query_tiles.cl");
  return source;
}

extent groups_of(const attention_problem& problem, std::int64_t query_tile) {
  return problem.batches * divide_up(problem.queries.lines.size, query_tile);
}

struct matrix_config {
  matrix_core core;
  std::int64_t key_tile;
  std::int64_t query_tile = 64;

  // A warp takes 16 queries.
  int group_size() const { return static_cast<int>(query_tile) * 2; }
};

// See the two products_*.cl.
std::int64_t line_bytes_of(const attention_problem& problem, matrix_core core) {
  return core == matrix_core::wgmma ? round_up(problem.widest(), 64) * 2
                                    : round_up(problem.widest(), 16) * 2 + 16;
}

// The queries, two stages of keys and values, and room to align them and for a flag. A third stage is no
// faster on an H100.
std::int64_t local_bytes_of(const attention_problem& problem, const matrix_config& config) {
  return (config.query_tile + 4 * config.key_tile) * line_bytes_of(problem, config.core) +
         (config.core == matrix_core::wgmma ? 1024 : 16);
}

std::optional<std::string> why_not_matrix(const attention_problem& problem, const matrix_config& config,
                                          const device_caps& device) {
  if (!problem.has_chunks_of_halves()) return "its features do not lie in aligned runs of eight halves";
  if (local_bytes_of(problem, config) >= device.kernel_local_bytes)
    return "its tiles do not fit in local memory";
  if (device.info.max_work_group_size < config.group_size()) return "its work-group is too large";
  return std::nullopt;
}

lowered_step lower_matrix(const step& work, const matrix_config& config, const device_caps& device) {
  const attention_problem problem(work);
  const std::size_t key_axis = work.space.rank() - 1;
  const extent groups = groups_of(problem, config.query_tile);
  source_builder source = start_source(work, problem, config.query_tile, 8, key_axis, device);
  if (skips_unseen(work.attention->rule, true)) {
    source.define("IN_ORDER(index)", "(index)");
  } else {
    define_order(source, work, groups);
  }
  source.argument("queries_pitch", problem.queries.lines.stride);
  source.define("KEY_TILE", config.key_tile);
  source.define("LINE_BYTES", line_bytes_of(problem, config.core));
  source.define("QUERIES_SHARE_OPERANDS", std::ranges::all_of(work.operands, [&](const operand& each) {
                  const view_axis& queries = each.elements.axes[key_axis - 1];
                  return queries.block == 0 && is_surely_equal(queries.stride, 0);
                }));
  source.large_local_storage(local_bytes_of(problem, config));
  define_strip(source, "result", work.result, problem.result.features, problem.result.rows(), source.lanes());
  define_offset_function(source, "result_query", std::span(&problem.result.lines, 1));
  define_overflow_check(source, "check_result", work, work.product_check);
  include_mma(source, problem.product_type);
  if (config.core == matrix_core::wgmma) include_hopper(source, device);
  source.include("attention/fragments.cl");
  source.include(fmt::format("attention/products_{}.cl", name_of(config.core)));
  source.include("attention/attention_matrix.cl");
  return {.launches = {source.finish(fmt::format("attention {}", name_of(config.core)), "attention", groups,
                                     config.group_size())},
          .operations = operations_of(work, problem)};
}

lowered_step lower_portable(const step& work, int team, int group_size, const device_caps& device) {
  const attention_problem problem(work);
  const int lanes = device.is_cpu() ? streaming_lanes(device, work) : 1;
  const std::int64_t query_tile = std::int64_t{group_size} / team * lanes;

  // The ranking's guard, which only a plan that takes this kernel needs.
  if (!device.is_cpu()) std::ignore = groups_of(problem, group_size) >= device.processors();

  source_builder source = start_source(work, problem, query_tile, lanes, work.space.rank() - 2, device);
  source.define("TEAM", team);
  const bool has_quads = problem.depth % 4 == 0 && problem.value_depth % 4 == 0;
  source.define("RUN", has_quads ? 4 : 1);
  source.define("KEY_TILE", 16);
  source.define("KEY_BLOCK", device.is_cpu() ? 8 : 4);
  // A GPU keeps only those arrays in registers that it indexes by constants.
  source.define("UNROLL_DEPTH", work.is_interim || device.is_cpu() ? "NO_UNROLL" : "UNROLL");
  for (const attention_tensor* tensor : {&problem.queries, &problem.result}) {
    define_strip(source, tensor->name, tensor->stored, tensor->lines, {}, lanes);
  }
  define_offset_function(source, "result_feature", std::span(&problem.result.features, 1));
  define_result_check(source, work);
  source.include("attention/attention_portable.cl");
  return {.launches = {source.finish("attention portable", "attention", groups_of(problem, query_tile),
                                     group_size)},
          .operations = operations_of(work, problem)};
}

// Over a long prompt 64 queries need keys faster than the cache gives them, so two warpgroups share each
// tile. Narrow heads leave room for two such work-groups on a processor, if they take only 64 keys.
std::vector<matrix_config> matrix_configs(const step& work, const attention_problem& problem) {
  using enum matrix_core;
  std::vector<matrix_config> configs{{wgmma, 64},  {wgmma, 64, 128}, {wgmma, 128, 128},
                                     {wgmma, 128}, {mma, 64},        {mma, 32}};
  if (work.attention->rule.causal && rough_size(problem.queries.lines.size) >= 512)
    configs.insert(configs.begin(),
                   {wgmma, problem.widest() > 64 && problem.widest() <= 128 ? 128 : 64, 128});
  return configs;
}

offer offer_matrix_attention(const step& work, const selector& choices) {
  const attention_problem problem(work);
  offer result;
  for (const matrix_config& config : matrix_configs(work, problem)) {
    if (!result.admits(choices, config.core, work.product_type)) continue;
    if (std::optional<std::string> reason = why_not_matrix(problem, config, choices.device)) {
      result.refuse(config.core, std::move(*reason));
      continue;
    }
    kernel_options options{{"core", std::string(name_of(config.core))},
                           {"keys", std::to_string(config.key_tile)}};
    if (config.query_tile != matrix_config{}.query_tile)
      options["queries"] = std::to_string(config.query_tile);
    result.candidates.push_back(
        {options,
         [=](const step& fused, const device_caps& caps) { return lower_matrix(fused, config, caps); }, 0,
         fmt::format("{} by {}x{}", name_of(config.core), config.query_tile, config.key_tile)});
  }
  return result;
}

// Teams cost more loads, so they are for when the queries alone would leave the device idle.
offer offer_portable_attention(const step& work, const selector& choices) {
  const attention_problem problem(work);
  const device_caps& device = choices.device;
  if (!device.is_cpu() && !fits_one_work_item(problem))
    return {.refusals = {{matrix_core::portable, "its heads are too wide for one work-item"}}};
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

}  // namespace

constexpr family matrix_attention_family{"attention", is_attention, offer_matrix_attention};
constexpr family portable_attention_family{"attention", is_attention, offer_portable_attention};

}  // namespace clinfer::kernels
