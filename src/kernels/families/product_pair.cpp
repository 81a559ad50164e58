// Two narrow products in one kernel, on NVIDIA's matrix units; see matmul/product_pair.cl.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/expression.hpp"
#include "kernels/families/chain_cost.hpp"
#include "kernels/families/families.hpp"
#include "kernels/families/gpu_cost.hpp"
#include "kernels/families/sliding_window.hpp"
#include "kernels/short_launches.hpp"
#include "kernels/weights_ahead.hpp"

namespace clinfer::kernels {
namespace {

// The hidden features that a work-group makes at a time.
constexpr int slice = 64;
// Of the input, which stays in local memory, and of the result, which stays in registers.
constexpr std::int64_t widest_pair = 256;

struct pair_problem {
  explicit pair_problem(const step& work) : first(problem_of(*work.producer)), second(problem_of(work)) {}

  gpu_tile tile(matrix_core core, int rows) const {
    const auto columns = static_cast<int>(round_up(second.columns, 32));
    const int depth = input_depth() % 64 == 0 ? 64 : 32;
    const int team = core == matrix_core::wgmma ? 128 : 32;
    return {core, rows, columns, depth, team / 2, columns, 2, team};
  }
  std::int64_t input_depth() const { return round_up(first.features, 32); }
  std::int64_t slices() const { return divide_up(second.features, slice); }

  std::int64_t local_bytes(const gpu_tile& tile) const {
    const std::int64_t stage_halves = slice * (input_depth() + tile.columns + tile.rows);
    return 2 * (tile.rows * input_depth() + tile.stages * stage_halves) + ring_alignment;
  }

  product_problem first;
  product_problem second;
};

std::optional<std::string> why_not_pair(const step& work, const pair_problem& problem) {
  const auto& [first, second] = problem;
  if (first.rows <= most_few_rows) return "it has few rows";
  if (first.features > widest_pair || second.columns > widest_pair) return "its ends are too wide";
  const auto has_chunks = [&](const product_problem& each) {
    return each.product_type == work.product_type && each.left.type == work.product_type &&
           each.right.type == work.product_type && each.right.is_constant && !each.right.encoding &&
           each.left_lies_in_vectors(8) && each.right_lies_in_vectors(8);
  };
  if (!is_half(work.product_type) || !has_chunks(first) || !has_chunks(second))
    return "its operands are not inputs and plain weights in aligned runs of eight halves";
  return std::nullopt;
}

// The work-groups that share a processor.
std::int64_t resident_groups(const pair_problem& problem, const gpu_tile& tile, const device_caps& device) {
  if (2 * problem.local_bytes(tile) > device.kernel_local_bytes || tile.rows > 128) return 1;
  // These leave half of the registers in any case.
  if (tile.rows == 64 || tile.columns <= 32) return 2;
  // NVRTC can be told to, which costs no spills up to this width.
  const bool can_be_bounded = device.language == dialect::cuda && tile.columns <= 96;
  // Fewer would double up on some processors while others are idle.
  const bool are_many = tile.count_in(problem.second) > 2 * device.processors();
  return can_be_bounded && are_many ? 2 : 1;
}

// Fitted to the times of MLPs on an H200.
namespace pair_fit {
// In cycles of one lane, for each hidden feature of a row.
constexpr double plain_cost = 3.1;
constexpr double curve_cost = 20;
// Nothing hides the reading of a tile's input and the writing of its result.
constexpr double ends_share = 9.1 / 64;
constexpr double turn_latency = 1500;
constexpr double start_latency = 1330;
constexpr double launch_share = 0.5;
// The estimate for the steps apart is too high where the hidden features stay in the cache.
constexpr double doubt = 0.8;
}  // namespace pair_fit

double pair_cycles(const step& work, const pair_problem& problem, const gpu_tile& tile,
                   const device_caps& device) {
  const staging_rates rates = ring_rates(device);
  gpu_tile both = tile;  // As much work as one turn.
  both.depth = slice;
  both.columns = both.part_columns = static_cast<int>(problem.input_depth()) + tile.columns;
  const double multiply = multiply_cycles(both, 1, rates);
  const double activate =
      tile.rows * slice *
      (pair_fit::plain_cost + pair_fit::curve_cost * static_cast<double>(problem.first.epilogue_curves)) /
      rates.peak.lanes;
  const double turn = (tile.core == matrix_core::wgmma ? std::max(multiply, activate) : multiply + activate) +
                      both.columns * slice * 2 / rates.peak.local_bytes;
  const double ends = tile.rows * both.columns * 2 / (pair_fit::ends_share * rates.peak.cache_bytes);
  const auto turns = static_cast<double>(problem.slices());
  const std::int64_t groups = divide_up(tile.count_in(problem.second), device.processors());
  const auto waves = static_cast<double>(divide_up(groups, resident_groups(problem, tile, device)));
  const double busy = static_cast<double>(groups) * (turns * turn + ends) +
                      waves * (pair_fit::start_latency + turns * pair_fit::turn_latency);
  return std::max(busy, memory_cycles(work, device)) + pair_fit::launch_share * rates.peak.launch_cycles;
}

void add_first_product(source_builder& source, const step& work, const pair_problem& problem) {
  const product_problem& first = problem.first;
  source.define("INPUT_DEPTH", first.features);
  source.define("INPUT_CHUNKS", problem.input_depth() / 8);
  source.define("SLICE", slice);
  source.define("SLICE_PACKS", slice / 32);
  source.input("first_weights", first.right);
  define_offset_function(source, "first_depth", first.right_depth);
  define_offset_function(source, "first_column", std::span(&first.right_columns, 1));
  define_produced(source, work);
  write_expression(source, *work.producer, traverse_rows(*work.producer, first.column_axis),
                   {.prefix = "hidden_", .stores = false, .has_addends = true});
}

lowered_step lower_pair(const step& work, const gpu_tile& tile, const device_caps& device) {
  const pair_problem problem(work);
  // What the kernel sees from outside: the first product's input, and all else of the second.
  product_problem ends = problem.second;
  ends.left = problem.first.left;
  ends.left_rows = problem.first.left_rows;
  ends.left_features = problem.first.left_features;

  source_builder source = start_gpu_source(work, ends, tile, 8, device);
  const extent groups = tile.count_in(ends);
  define_order(source, work, groups);
  define_weights_ahead(source, work, groups, 1, device);
  source.define("RESIDENT_GROUPS", resident_groups(problem, tile, device));
  source.define("SPLIT", 1);
  source.define("ITERATIONS", tile.iterations<extent>(ends.depth(), 1));
  source.define("IS_PERSISTENT", false);
  source.large_local_storage(problem.local_bytes(tile));
  add_first_product(source, work, problem);
  add_expression(source, work, ends, {.has_addends = starts_from_addends(work, ends, tile)});
  add_loader(source, ends);
  define_tile(source, tile, device);
  source.define("DEPTH_VARIES", false);
  source.include("matmul/tile_rows.cl");
  source.include("matmul/tile_places.cl");
  add_ring(source, ends, tile, device);
  if (tile.core == matrix_core::wgmma) define_ring_wgmma(source, "SLICE", ends, slice);
  source.include(fmt::format("matmul/pair_{}.cl", name_of(tile.core)));
  source.include("matmul/epilogue.cl");
  source.include("matmul/product_pair.cl");

  const std::string name = fmt::format("{} {}x{}x{} + {}x{}x{}", name_of(tile.core), tile.rows, slice,
                                       problem.input_depth(), tile.rows, tile.columns, slice);
  const extent products = groups * tile.rows * ends.features * (problem.input_depth() + tile.columns);
  return {.launches = finish_in_launches(source, name, "product_pair",
                                         {groups, tile.summing_items(), products, tile.core}, device),
          .operations = problem.first.operations() + problem.second.operations()};
}

offer offer_pairs(const step& work, const selector& choices) {
  const device_caps& device = choices.device;
  const pair_problem problem(work);
  offer result;
  for (const matrix_core core : {matrix_core::wgmma, matrix_core::mma}) {
    if (!result.admits(choices, core, work.product_type)) continue;
    if (std::optional<std::string> reason = why_not_pair(work, problem)) {
      result.refuse(core, std::move(*reason));
      continue;
    }
    for (const int rows : {64, 128, 192}) {
      const gpu_tile tile = problem.tile(core, rows);
      // Three warpgroups have the registers only for a narrow result.
      if (rows > 128 && tile.columns > 128) continue;
      if (auto reason = why_too_large(tile.summing_items(), problem.local_bytes(tile), device)) {
        result.refuse(core, std::move(*reason));
        continue;
      }
      result.candidates.push_back(
          {tile.options(),
           [tile](const step& pair, const device_caps& caps) { return lower_pair(pair, tile, caps); },
           pair_cycles(work, problem, tile, device),
           sum_orders_in_turn(tile.sum_order(problem.first.depth(), 1),
                              tile.sum_order(problem.second.depth(), 1)),
           rows});
    }
  }
  return result;
}

bool is_pair(const step& work) {
  return work.is_chain() && !is_sliding_window(work) && work.siblings.empty();
}

}  // namespace

std::string sum_orders_in_turn(std::string_view first, std::string_view second) {
  return fmt::format("{}, then {}", first, second);
}

bool is_worth_pairing(const step& second, const step& both, const selector& choices) {
  const std::optional<double> joint = cycles_of_chain(both, choices);
  return joint && *joint < pair_fit::doubt *
                               (product_cycles(*both.producer, choices) + product_cycles(second, choices));
}

constexpr family product_pair_family{"product pair", is_pair, offer_pairs};

}  // namespace clinfer::kernels
