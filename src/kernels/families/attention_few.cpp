// The attention kernels for few queries, which split the keys; see kernels_cl/attention/few_queries.cl. Of a
// past that grows, only the number of keys and now and then the grid change between runs.
#include <algorithm>
#include <bit>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/families/attention_problem.hpp"
#include "kernels/families/families.hpp"
#include "kernels/weights_ahead.hpp"

namespace clinfer::kernels {
namespace {

// How many neighbours along an axis are the same element.
extent repeats_of(const view_axis& axis) {
  if (!is_surely_equal(axis.stride, 0)) return 1;
  return axis.block == 0 ? axis.size : extent(axis.block);
}

// How many neighbouring batches have the same keys, values and length.
extent sharing_heads_of(const attention_problem& problem) {
  extent heads = 1;
  for (std::size_t axis = problem.keys.batches.size(); axis-- > 0;) {
    const extent size = problem.keys.batches[axis].size;
    // Each repeats over the whole axis, over the one size of groups, or not at all.
    extent shared = min_of(repeats_of(problem.keys.batches[axis]), repeats_of(problem.values.batches[axis]));
    if (problem.lengths) shared = min_of(shared, repeats_of((*problem.lengths)[axis]));
    heads *= shared;
    if (!is_surely_equal(shared, size)) break;
  }
  return heads;
}

struct few_config {
  matrix_core core;
  int group_size;
  // The work-groups that it may make for each processor; 0 if it is not to split the keys.
  std::int64_t waves;
  // These join their sums in local memory, which is quicker than a trip through the cache.
  std::int64_t cluster = 1;
};

// How a config shares out the rows and the keys.
struct few_layout {
  few_layout(const attention_problem& problem, const few_config& config, const device_caps& device)
      : sharing_heads(sharing_heads_of(problem)),
        cluster(config.cluster),
        record_bytes(16 + round_up(problem.value_depth, 4) * 4) {
    const bool has_warps = config.core == matrix_core::mma;
    const std::int64_t most_rows = has_warps ? 16 : 8;
    const extent all_rows = sharing_heads * problem.queries.lines.size;
    row_tiles = divide_up(all_rows, most_rows);
    rows = all_rows.varies() ? extent(most_rows) : divide_up(all_rows, row_tiles);
    tiles = problem.batches / sharing_heads * row_tiles;
    // See the cores.
    const std::uint64_t chunks = std::bit_ceil(static_cast<std::uint64_t>(divide_up(problem.widest(), 8)));
    teams =
        config.group_size / (has_warps ? 32 : std::max(static_cast<std::int64_t>(chunks), std::int64_t{4}));
    key_tile = device.is_cpu() ? 128 : cluster * teams * (has_warps ? 16 : 4);
    most_parts = max_of(config.waves * device.processors() / (tiles * cluster), 1);
    parts = min_of(divide_up(problem.keys.lines.size, std::max<std::int64_t>(key_tile, 1)), most_parts);
    teams_bytes = rows * std::max(teams * record_bytes, std::int64_t{config.group_size} * 16);
  }

  bool splits() const { return !is_surely_equal(parts, 1); }
  extent groups() const { return tiles * parts * cluster; }
  std::int64_t local_bytes() const {
    return teams_bytes + (cluster > 1 ? cluster * rows * record_bytes + 16 : 0);
  }

  extent sharing_heads;
  extent row_tiles;  // Of the heads that share keys.
  extent tiles;      // Of all.
  extent most_parts;
  extent parts;
  std::int64_t cluster;
  std::int64_t rows;
  std::int64_t teams;
  std::int64_t key_tile;
  std::int64_t record_bytes;
  std::int64_t teams_bytes;
};

bool has_device_fence(const device_caps& device) {
  return device.ptx_architecture != 0;
}

source_builder start_few(const step& work, const attention_problem& problem, const few_layout& layout,
                         bool has_vectors, const device_caps& device) {
  // Divisions by arguments would lengthen a GPU's short launch.
  const numbers policy = device.is_cpu() || work.is_interim ? numbers::arguments : numbers::constants;
  source_builder source(device, has_vectors ? cpu_lanes(device) : 4, has_vectors, policy);
  start_attention(source, work, problem, work.space.rank() - 1, false);
  source.define("ROWS", layout.rows);
  source.define("KEY_TILE", layout.key_tile);
  source.define("CLUSTER_SIZE", layout.cluster);
  source.define("SHARING_HEADS", layout.sharing_heads);
  source.define("ROW_TILES", source.number(layout.row_tiles));
  source.define("ALL_TILES", source.number(layout.tiles));
  source.define("MOST_PARTS", source.number(layout.most_parts));
  source.define("SPLITS", layout.splits());
  source.define("JOINS_IN_LAUNCH", has_device_fence(device));
  if (layout.splits()) source.shared_buffer("workspace", {workspace_slot});
  define_offset_function(source, "queries_row", problem.queries.rows());
  define_offset_function(source, "result_row", problem.result.rows());
  define_strip(source, "result", work.result, problem.result.features, problem.result.rows(), source.lanes());
  define_result_check(source, work);
  source.include("attention/few_queries.cl");
  if (!has_vectors) source.include("attention/records.cl");
  return source;
}

void include_few_for_cpu(source_builder& source, const attention_problem& problem, const few_layout& layout) {
  const std::int64_t packs = divide_up(problem.value_depth, std::int64_t{source.lanes()});
  // Three quarters of the registers.
  std::int64_t held = std::max<std::int64_t>((source.lanes() == 16 ? 24 : 12) / layout.rows, 1);
  while (packs % held != 0) --held;
  source.define("HELD_PACKS", held);
  source.include("attention/few_cpu.cl");
}

void include_few_for_gpu(source_builder& source, const attention_problem& problem, const few_layout& layout,
                         matrix_core core, const device_caps& device) {
  source.define("TEAMS", layout.teams);
  source.define("QUERIES_IN_CHUNKS", problem.queries.lies_in_chunks());
  source.define("KEYS_IN_CHUNKS", problem.keys.lies_in_chunks());
  source.define("VALUES_IN_CHUNKS", problem.values.lies_in_chunks());
  source.large_local_storage(layout.local_bytes());
  if (layout.splits() && has_device_fence(device)) {
    source.shared_buffer("zeros", {zeros_slot});
    source.include("arrivals.cl");
  }
  if (layout.cluster > 1) {
    source.define("INBOX_START", layout.teams_bytes / 16);
    include_hopper(source, device);
  }
  source.include("clusters.cl");
  if (core == matrix_core::mma) include_mma(source, problem.product_type);
  source.include(fmt::format("attention/few_{}.cl", name_of(core)));
  source.include("attention/few_gpu.cl");
}

lowered_step lower_few(const step& work, const few_config& config, const device_caps& device) {
  const attention_problem problem(work);
  const few_layout layout(problem, config, device);
  source_builder source = start_few(work, problem, layout, device.is_cpu(), device);
  if (device.is_cpu()) {
    include_few_for_cpu(source, problem, layout);
  } else {
    define_weights_ahead(source, work, layout.groups(), work.is_interim ? 0 : 8, device);
    include_few_for_gpu(source, problem, layout, config.core, device);
  }
  lowered_step result{.launches = {source.finish(fmt::format("attention few {}", name_of(config.core)),
                                                 "attention", layout.groups(), config.group_size)},
                      .operations = operations_of(work, problem)};
  if (!layout.splits()) return result;
  result.workspace_bytes = layout.tiles * layout.most_parts * layout.rows * layout.record_bytes;
  if (has_device_fence(device)) {
    result.zeros_bytes = layout.tiles * 4;
    return result;
  }
  source_builder joining = start_few(work, problem, layout, false, device);
  joining.include("attention/few_join.cl");
  result.launches.push_back(
      joining.finish("attention join", "join_attention", layout.tiles, config.group_size));
  return result;
}

std::vector<few_config> few_configs(const attention_problem& problem, const device_caps& device) {
  using enum matrix_core;
  if (device.is_cpu()) {
    // The second launch is worth its time only if the cores would otherwise be idle for much of the first.
    const few_config whole{portable, 1, 0};
    const few_config split{portable, 1, 4};
    const auto tiles =
        static_cast<std::int64_t>(std::min(rough_size(few_layout(problem, whole, device).tiles), 1e6));
    return 4 * tiles >= 3 * round_up(tiles, device.processors()) ? std::vector{whole, split}
                                                                 : std::vector{split, whole};
  }
  std::vector<few_config> configs;
  // Clusters pay where the tiles alone would leave most processors idle.
  const few_config clustered{mma, 256, 2, device.largest_cluster()};
  if (clustered.cluster > 1 &&
      is_surely_at_most(few_layout(problem, clustered, device).tiles * clustered.cluster,
                        device.processors()))
    configs.push_back(clustered);
  for (const matrix_core core : {mma, portable}) {
    for (const auto& [group_size, waves] : {std::pair{128, 2}, {256, 1}, {128, 4}, {64, 4}})
      configs.push_back({core, group_size_up_to(device, group_size), waves});
  }
  return configs;
}

std::optional<std::string> why_not_few(const attention_problem& problem, const few_config& config,
                                       const device_caps& device) {
  if (device.is_cpu()) return std::nullopt;
  if (config.core == matrix_core::mma) {
    if (problem.widest() > 128) return "its heads are wider than 128";
    if (!problem.has_chunks_of_halves()) return "its features do not lie in aligned runs of eight halves";
  }
  const few_layout layout(problem, config, device);
  if (layout.teams == 0) return "its work-group is too small";
  if (layout.local_bytes() >= device.kernel_local_bytes) return "its sums do not fit in local memory";
  return std::nullopt;
}

// Without matrix units, tiles of queries do better once they are half full, unless the keys are many.
bool beats_tiles(const attention_problem& problem, const few_config& config, const device_caps& device) {
  const double queries = rough_size(problem.queries.lines.size);
  if (device.is_cpu()) return 2 * queries <= cpu_lanes(device);
  return queries <= step::weighted_sum::few_queries &&
         (config.core == matrix_core::mma || queries <= 4 || rough_size(problem.keys.lines.size) >= 256);
}

offer offer_few_queries(const step& work, const selector& choices) {
  const attention_problem problem(work);
  const device_caps& device = choices.device;
  offer result;
  // Its teams also serve the heads that are too wide for the portable tiles.
  if (!is_surely_at_most(problem.queries.lines.size, step::weighted_sum::few_queries) &&
      has_portable_tiles(work, device)) {
    result.refuse(std::nullopt, "the queries may be many");
    return result;
  }
  for (const few_config& config : few_configs(problem, device)) {
    if (config.core != matrix_core::portable && !result.admits(choices, config.core, work.product_type))
      continue;
    if (std::optional<std::string> reason = why_not_few(problem, config, device)) {
      result.refuse(config.core, std::move(*reason));
      continue;
    }
    const few_layout layout(problem, config, device);
    kernel_options options{{"core", std::string(name_of(config.core))},
                           {"group", std::to_string(config.group_size)},
                           {"waves", std::to_string(config.waves)}};
    if (config.cluster > 1) options["cluster"] = std::to_string(config.cluster);
    result.candidates.push_back(
        {std::move(options),
         [=](const step& fused, const device_caps& caps) { return lower_few(fused, config, caps); },
         beats_tiles(problem, config, device) ? 0.0 : 1.0,
         fmt::format("{} by {}x{} in {} parts", name_of(config.core), layout.cluster,
                     layout.key_tile / layout.cluster, layout.parts.example())});
  }
  return result;
}

}  // namespace

constexpr family few_queries_family{"attention_few", is_attention, offer_few_queries};

}  // namespace clinfer::kernels
