// Attention over tiles of queries on matrix units; see attention/attention_matrix.cl. Lengths and pitches are
// arguments, so one kernel serves every sequence length.
#include <algorithm>
#include <cmath>
#include <iterator>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/families/attention_problem.hpp"
#include "kernels/families/families.hpp"
#include "kernels/short_launches.hpp"

namespace clinfer::kernels {
namespace {

struct attention_config {
  matrix_core core;
  std::int64_t key_tile;
  std::int64_t query_tile = 64;
  // Whether one tile's sums are made while the next is weighed, which takes more registers.
  bool overlaps = false;
  // What 64 queries cost on an H100, relative to the other configs of such heads: for 128 keys, and to start
  // and end.
  double pace = 0;
  double start = 0;

  bool is_nvidias() const { return core == matrix_core::wgmma || core == matrix_core::mma; }
  // See attention/in_turns.cl.
  bool takes_turns() const { return core == matrix_core::wgmma && query_tile > 64; }
};

// How a config lays a problem out; see the products_*.cl.
struct attention_layout {
  attention_layout(const attention_problem& problem, const attention_config& config,
                   const device_caps& device) {
    using enum matrix_core;
    const bool is_xmx = config.core == xmx;
    team = is_xmx ? device.xmx_width : config.core == mfma ? 64 : 32;
    group_size = static_cast<int>(config.query_tile) / (is_xmx ? team : 16) * team;
    const bool has_one_tile = is_surely_at_most(problem.keys.lines.size, config.key_tile);
    stages = config.takes_turns() ? 3 : has_one_tile && !config.overlaps ? 1 : 2;
    if (config.is_nvidias()) {
      line_bytes =
          config.core == wgmma ? round_up(problem.widest(), 64) * 2 : round_up(problem.widest(), 16) * 2 + 16;
      const std::int64_t alignment = config.core == wgmma ? 1024 : 0;
      local_bytes = (config.query_tile + 2 * config.key_tile * stages) * line_bytes + alignment;
      return;
    }
    const std::int64_t most_features = is_xmx ? 64 : 128;
    value_parts = divide_up(problem.value_depth, most_features);
    const std::int64_t unit_columns = is_xmx ? 8 : team / 2;
    part_features = round_up(divide_up(problem.value_depth, value_parts), unit_columns);
    line_bytes = round_up(problem.depth, 16) * 2 + 16;
    const std::int64_t weights_bytes = config.key_tile * 2;
    local_bytes = config.query_tile * (line_bytes + weights_bytes) +
                  stages * (config.key_tile * line_bytes + part_features * (weights_bytes + 16));
  }

  int team;
  int group_size;
  int stages;
  std::int64_t line_bytes;
  // The last word is a flag. It lies in a line's spare chunk, or in what wgmma's alignment leaves over.
  std::int64_t local_bytes;
  std::int64_t value_parts = 1;
  std::int64_t part_features = 0;
};

std::optional<std::string> why_not_matrix(const attention_problem& problem, const attention_config& config,
                                          const device_caps& device) {
  if (!problem.has_chunks_of_halves()) return "its features do not lie in aligned runs of eight halves";
  const attention_layout layout(problem, config, device);
  if (layout.local_bytes >= device.kernel_local_bytes) return "its tiles do not fit in local memory";
  if (device.info.max_work_group_size < layout.group_size) return "its work-group is too large";
  return std::nullopt;
}

// The form ends before the flags.
void define_wgmma(source_builder& source, std::string_view form, std::string_view operands,
                  std::string_view array, std::int64_t columns, bool has_left_in_registers) {
  const std::int64_t count = columns / 2;
  const std::string factors = has_left_in_registers
                                  ? fmt::format("{{{}}}, %{}", numbered_operands(count, 4), count + 4)
                                  : numbered_operands(count, 2);
  source.define(form, fmt::format(R"("m64n{}k16.f32." OPERAND_PTX "." OPERAND_PTX " {{{}}}, {}")", columns,
                                  numbered_operands(0, count), factors));
  source.define(fmt::format("{}(use)", operands), wgmma_sums("use", fmt::format("{}, 0", array), columns));
}

void include_nvidias_products(source_builder& source, const attention_problem& problem,
                              const attention_config& config, const attention_layout& layout,
                              const device_caps& device) {
  source.define("LINE_BYTES", layout.line_bytes);
  include_mma(source, problem.product_type);
  if (config.core == matrix_core::wgmma) {
    include_hopper(source, device);
    define_wgmma(source, "KEYS_FORM", "SCORES", "scores", config.key_tile, false);
    define_wgmma(source, "VALUES_FORM", "SUMS", "sums", problem.value_depth, true);
  }
  source.include("attention/fragments.cl");
  source.include(fmt::format("attention/products_{}.cl", name_of(config.core)));
  source.include(config.takes_turns() ? "attention/in_turns.cl" : "attention/in_step.cl");
  source.include("attention/lines.cl");
}

void include_other_products(source_builder& source, const attention_config& config,
                            const attention_layout& layout, const device_caps& device) {
  source.define("GFX_ARCHITECTURE", device.gfx_architecture);
  source.define("TEAM", layout.team);
  if (config.core == matrix_core::xmx) source.define("SUB_GROUP_SIZE", layout.team);
  source.define("VALUE_PARTS", layout.value_parts);
  source.define("PART_FEATURES", layout.part_features);
  source.include(fmt::format("units/{}.cl", name_of(config.core)));
  source.include("attention/products_fragments.cl");
  source.include("attention/in_step.cl");
}

// Each query has its own row of such a mask, which may hide most keys, as a sliding window does. One more
// pass over it costs little if several heads share it and the sequence is long.
bool has_mask_to_survey(const step& work, const attention_problem& problem) {
  constexpr std::int64_t long_sequence = 1024;
  const std::size_t rank = work.space.rank();
  return !work.attention->rule.causal && rank > 2 && !queries_share_operands(work) &&
         operands_repeat_along(work, rank - 3) && !is_surely_at_most(work.space[rank - 3], 3) &&
         terms_only_mask(work) &&
         min_of(problem.queries.lines.size, problem.keys.lines.size) >= long_sequence;
}

constexpr std::int64_t surveyed_queries = 16;

void define_survey(source_builder& source, const step& work) {
  source.define("SURVEYED_QUERIES", surveyed_queries);
  source.argument("heads", work.space[work.space.rank() - 3]);
  source.shared_buffer("workspace", {workspace_slot});
}

// See attention/survey.cl.
lowered_step lower_survey(const step& work, const attention_problem& problem, const device_caps& device) {
  source_builder source(device, 8, false, numbers::arguments);
  start_attention(source, work, problem, work.space.rank() - 1, true);
  define_survey(source, work);
  source.include("attention/survey.cl");
  extent blocks = divide_up(problem.queries.lines.size, surveyed_queries);
  for (std::size_t axis = 0; axis + 3 < work.space.rank(); ++axis) blocks = blocks * work.space[axis];
  return {.launches = {source.finish("attention survey", "survey", blocks, group_size_up_to(device, 256))},
          .workspace_bytes = blocks * 8};
}

lowered_step lower_matrix(const step& work, const attention_config& config, const device_caps& device) {
  const attention_problem problem(work);
  const attention_layout layout(problem, config, device);
  const extent groups = problem.tiles_of(config.query_tile) * layout.value_parts;
  source_builder source(device, 8, false, numbers::arguments);
  start_query_tiles(source, work, problem, config.query_tile, work.space.rank() - 1, device);
  if (skips_unseen(work.attention->rule, true)) {
    source.define("IN_ORDER(index)", "(index)");
  } else {
    define_order(source, work, groups);
  }
  lowered_step result;
  if (has_mask_to_survey(work, problem)) {
    result = lower_survey(work, problem, device);
    define_survey(source, work);
  }
  source.argument("queries_pitch", problem.queries.lines.stride);
  source.define("KEY_TILE", config.key_tile);
  source.define("STAGES", layout.stages);
  source.define("OVERLAPS", config.overlaps);
  source.define("QUERIES_SHARE_OPERANDS", queries_share_operands(work));
  source.large_local_storage(layout.local_bytes);
  define_strip(source, "result", work.result, problem.result.features, problem.result.rows(), source.lanes());
  define_offset_function(source, "result_query", std::span(&problem.result.lines, 1));
  define_overflow_check(source, "check_result", work, work.product_check);
  if (config.is_nvidias()) {
    include_nvidias_products(source, problem, config, layout, device);
  } else {
    include_other_products(source, config, layout, device);
  }
  source.include("attention/online_softmax.cl");
  source.include("attention/attention_matrix.cl");
  const heavy_grid grid{groups, layout.group_size, problem.multiply_adds(), config.core};
  std::ranges::move(finish_in_launches(source, fmt::format("attention {}", name_of(config.core)), "attention",
                                       grid, device),
                    std::back_inserter(result.launches));
  result.operations = operations_of(work, problem);
  return result;
}

// Four warpgroups hide each other's exponentials best, but have no registers left for a mask.
std::vector<attention_config> wgmma_configs(const step& work, const attention_problem& problem) {
  constexpr matrix_core core = matrix_core::wgmma;
  std::vector<attention_config> configs{{core, 64}, {core, 32}};
  if (problem.widest() <= 64) {
    configs = {{core, 128, 256, false, 1, 2.6},
               {core, 128, 192, false, 1.06, 2.6},
               {core, 128, 64, false, 1.25, 1.8},
               {core, 64, 64, false, 1.35, 1.5}};
  } else if (problem.widest() <= 128) {
    configs = {
        {core, 64, 256, false, 1, 3}, {core, 128, 128, true, 1.15, 2.3}, {core, 64, 64, false, 1.35, 1.5}};
  }
  std::erase_if(configs, [&](const attention_config& each) {
    return each.query_tile == 256 && !work.operands.empty();
  });
  return configs;
}

double cost_of(const attention_config& config, const nominal_attention& nominal, const device_caps& device) {
  const auto& [is_causal, batches, queries, keys] = nominal;
  const auto tile_cost = [&](std::int64_t seen) {
    const auto summed = static_cast<double>(round_up(seen, config.key_tile));
    // With one stage, more work-groups fit a processor and hide each other's starts.
    const double start =
        nominal.keys <= config.key_tile && !config.takes_turns() ? config.start - 0.5 : config.start;
    return static_cast<double>(config.query_tile) / 64 * (summed / 128 * config.pace + start);
  };
  const double rounds = static_cast<double>(batches * divide_up(queries, config.query_tile)) /
                        static_cast<double>(device.processors());
  if (!is_causal) return std::ceil(rounds) * tile_cost(keys);
  // The longest tiles start first, and the others fill the gaps.
  const double shortest = tile_cost(std::clamp(keys - queries + config.query_tile, std::int64_t{0}, keys));
  return std::max(tile_cost(keys), rounds * (tile_cost(keys) + shortest) / 2);
}

std::vector<attention_config> ranked_wgmma_configs(const step& work, const attention_problem& problem,
                                                   const device_caps& device) {
  const auto ranked_for = [&](std::int64_t typical_length) {
    const nominal_attention nominal(work, typical_length);
    std::vector<attention_config> configs = wgmma_configs(work, problem);
    std::ranges::stable_sort(configs, {},
                             [&](const attention_config& each) { return cost_of(each, nominal, device); });
    return configs;
  };
  const std::vector<attention_config> usual = ranked_for(512);
  const std::vector<attention_config> if_long = ranked_for(2048);
  // Long prompts seldom repeat their shape, and their products have a plan of their own from this length on.
  const bool takes_long = work.attention->rule.causal && problem.queries.lines.size.varies() &&
                          if_long.front().query_tile != usual.front().query_tile &&
                          problem.queries.lines.size >= 1024;
  return takes_long ? if_long : usual;
}

// The best come first. AMD's and Intel's are the tiles that compile without spills.
std::vector<attention_config> attention_configs(const step& work, const attention_problem& problem,
                                                const selector& choices) {
  using enum matrix_core;
  std::vector<attention_config> configs =
      std::ranges::count(choices.cores, wgmma) != 0 && problem.has_chunks_of_halves()
          ? ranked_wgmma_configs(work, problem, choices.device)
          : wgmma_configs(work, problem);
  configs.insert(
      configs.end(),
      {{mma, 64}, {mma, 32}, {mfma, 32}, {mfma, 64}, {wmma, 32}, {wmma, 64}, {xmx, 32}, {xmx, 16}});
  return configs;
}

// A query's sums do not depend on its tile's other queries, unless those decide which keys are skipped.
std::string sum_order_of(const step& work, const attention_config& config) {
  const bool may_skip = work.attention->rule.causal || !queries_share_operands(work);
  return fmt::format("{} by {}x{}", name_of(config.core), may_skip ? config.query_tile : 1, config.key_tile);
}

offer offer_matrix_attention(const step& work, const selector& choices) {
  const attention_problem problem(work);
  offer result;
  for (const attention_config& config : attention_configs(work, problem, choices)) {
    if (!result.admits(choices, config.core, work.product_type)) continue;
    if (std::optional<std::string> reason = why_not_matrix(problem, config, choices.device)) {
      result.refuse(config.core, std::move(*reason));
      continue;
    }
    kernel_options options{{"core", std::string(name_of(config.core))},
                           {"keys", std::to_string(config.key_tile)}};
    if (config.query_tile != attention_config{}.query_tile)
      options["queries"] = std::to_string(config.query_tile);
    result.candidates.push_back(
        {options,
         [=](const step& fused, const device_caps& caps) { return lower_matrix(fused, config, caps); }, 0,
         sum_order_of(work, config)});
  }
  return result;
}

}  // namespace

constexpr family matrix_attention_family{"attention", is_attention, offer_matrix_attention};

}  // namespace clinfer::kernels
