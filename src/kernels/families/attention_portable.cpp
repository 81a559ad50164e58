// Attention over tiles of queries on any GPU; see attention/attention_portable.cl. Lengths and pitches are
// arguments, so one kernel serves every sequence length.
#include <algorithm>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/families/attention_problem.hpp"
#include "kernels/families/families.hpp"
#include "kernels/families/product_source.hpp"
#include "kernels/short_launches.hpp"

namespace clinfer::kernels {
namespace {

struct portable_attention {
  static constexpr int lanes = 4;

  int group_size;
  int key_tile;
  int own_rows;

  int team() const { return key_tile / lanes; }
  int query_tile() const { return group_size / team() * own_rows; }

  std::int64_t local_bytes(const attention_problem& problem) const {
    const auto line_bytes = [](std::int64_t depth) { return (divide_up(depth, lanes) | 1) * 16; };
    return query_tile() * (line_bytes(problem.depth) + line_bytes(key_tile) + std::int64_t{team()} * 4) +
           key_tile * line_bytes(problem.widest()) + 16;
  }

  // A work-item keeps its sums and its share of the next tile in registers.
  bool fits(const attention_problem& problem, const device_caps& device) const {
    const std::int64_t sums = divide_up(problem.value_depth, key_tile) * lanes * own_rows;
    const std::int64_t carried = key_tile * problem.widest() / group_size;
    return group_size >= team() && sums <= (own_rows == 1 ? 64 : 32) && carried <= 64 &&
           !why_too_large(group_size, local_bytes(problem), device);
  }
};

// The best first, if the queries are many.
std::vector<portable_attention> portable_attentions(const attention_problem& problem,
                                                    const device_caps& device) {
  for (const int key_tile : {32, 16}) {
    for (const int wanted : {128, 64, 32}) {
      std::vector<portable_attention> configs;
      for (const int own_rows : {4, 2, 1}) {
        const portable_attention config{group_size_up_to(device, wanted), key_tile, own_rows};
        if (config.fits(problem, device)) configs.push_back(config);
      }
      if (!configs.empty()) return configs;
    }
  }
  return {};
}

bool has_quads(const attention_tensor& input) {
  return (is_half(input.stored.type) || input.stored.type == data_types::f32) &&
         is_surely_multiple(input.features.size, 4) &&
         keeps_alignment(input.stored.elements.offset, input.rows(), 4);
}

lowered_step lower_portable(const step& work, const portable_attention& config, const device_caps& device) {
  const attention_problem problem(work);
  source_builder source(device, portable_attention::lanes, false, numbers::arguments);
  start_query_tiles(source, work, problem, config.query_tile(), work.space.rank() - 1, device);
  source.argument("queries_pitch", problem.queries.lines.stride);
  source.define("KEY_TILE", config.key_tile);
  source.define("OWN_ROWS", config.own_rows);
  source.define("QUERIES_HAVE_QUADS", has_quads(problem.queries));
  source.define("KEYS_HAVE_QUADS", has_quads(problem.keys));
  source.define("VALUES_HAVE_QUADS", has_quads(problem.values));
  source.define("UNROLL_DEPTH", work.is_interim ? "NO_UNROLL" : R"(_Pragma("unroll 4"))");
  source.large_local_storage(round_up(config.local_bytes(problem), 16));
  define_strip(source, "result", work.result, problem.result.features, problem.result.rows(), source.lanes());
  define_offset_function(source, "result_query", std::span(&problem.result.lines, 1));
  define_result_check(source, work);
  source.include("attention/attention_portable.cl");
  const heavy_grid grid{problem.tiles_of(config.query_tile()), config.group_size, problem.multiply_adds(),
                        matrix_core::portable};
  return {.launches = finish_in_launches(source, "attention portable", "attention", grid, device),
          .operations = operations_of(work, problem)};
}

// Larger tiles save loads, as long as they leave no processor idle.
offer offer_portable_attention(const step& work, const selector& choices) {
  const device_caps& device = choices.device;
  if (device.is_cpu()) return {};
  const attention_problem problem(work);
  std::vector<portable_attention> configs = portable_attentions(problem, device);
  if (configs.empty())
    return {.refusals = {{matrix_core::portable, "its heads are too wide for local memory"}}};
  const nominal_attention nominal(work, 512);
  std::ranges::stable_partition(configs, [&](const portable_attention& each) {
    const bool fills_device =
        nominal.batches * divide_up(nominal.queries, each.query_tile()) >= 2 * device.processors();
    return each.own_rows == 1 || (fills_device && nominal.queries > each.query_tile() / 2);
  });
  offer result;
  for (const portable_attention& config : configs) {
    // A query's sums do not depend on its tile's other queries, unless those decide which keys are skipped.
    const int deciding = work.attention->rule.causal ? config.query_tile() : 1;
    result.candidates.push_back(
        {{{"core", "portable"}, {"queries", std::to_string(config.query_tile())}},
         [=](const step& fused, const device_caps& caps) { return lower_portable(fused, config, caps); },
         0,
         fmt::format("portable by {}x{}", deciding, config.key_tile)});
  }
  return result;
}

}  // namespace

bool has_portable_tiles(const step& work, const device_caps& device) {
  return device.is_cpu() || !portable_attentions(attention_problem(work), device).empty();
}

constexpr family portable_attention_family{"attention", is_attention, offer_portable_attention};

}  // namespace clinfer::kernels
