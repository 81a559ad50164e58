// Products of 1 to 16 rows by constant weights, on any GPU; see few_rows/few_rows.cl.
#include <algorithm>
#include <bit>
#include <utility>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/expression.hpp"
#include "kernels/families/families.hpp"
#include "kernels/families/product_source.hpp"
#include "kernels/followers.hpp"
#include "kernels/records.hpp"
#include "kernels/reduction_stages.hpp"
#include "kernels/weights_ahead.hpp"

namespace clinfer::kernels {
namespace {

constexpr int team_size = 32;
constexpr std::int64_t staged_lanes = 8;

std::int64_t bits_of(const operand& weights) {
  return weights.encoding ? weights.encoding->bits
                          : 8 * static_cast<std::int64_t>(data_type_traits::size_of(weights.type));
}

// The numbers of a problem that its kernels depend on.
struct few_rows_sizes {
  few_rows_sizes(const step& work, const product_problem& problem)
      : rows(problem.rows.varies() ? most_few_rows : problem.rows.example()),
        depth(problem.features),
        chunk_weights(128 / bits_of(problem.right)),
        steps(divide_up(depth, 4 * chunk_weights)),
        tiles(divide_up(problem.columns, work.twin_weights ? 8 : 16)) {}

  std::int64_t rows;  // At most.
  std::int64_t depth;
  std::int64_t chunk_weights;
  std::int64_t steps;  // Of one team that had a whole tile.
  std::int64_t tiles;
};

struct few_rows_config {
  matrix_core core;
  int group_size;
  std::int64_t split;
  bool stages_left = true;

  std::int64_t group_tiles() const { return group_size / team_size / split; }

  // Of each team. They do not depend on the rows, as the order of the sums must not.
  std::int64_t steps(const few_rows_sizes& sizes) const {
    return round_up(divide_up(sizes.steps, split), longest_batch(sizes));
  }
  // The steps whose loads are in flight together. Codes need more registers, and take longer to multiply.
  std::int64_t longest_batch(const few_rows_sizes& sizes) const {
    const std::int64_t own = divide_up(sizes.steps, split);
    return divide_up(own, divide_up(own, sizes.chunk_weights <= 8 ? 8 : 4));
  }
  // With many multiply-adds for each chunk, a batch would only lengthen the code.
  std::int64_t batch(const few_rows_sizes& sizes) const {
    return core == matrix_core::portable && sizes.rows * sizes.chunk_weights > 64 ? 1 : longest_batch(sizes);
  }
  std::int64_t padded_depth(const few_rows_sizes& sizes) const {
    return steps(sizes) * split * 4 * sizes.chunk_weights;
  }

  // The staged rows, the parts of the sums, and a producer's scratch space.
  std::int64_t local_bytes(const few_rows_sizes& sizes) const {
    const bool is_mma = core == matrix_core::mma;
    const std::int64_t row_bytes = padded_depth(sizes) * (is_mma ? 2 : 4) + 64;
    return sizes.rows * ((stages_left ? row_bytes : 0) + std::int64_t{group_size} * (is_mma ? 2 : 8)) +
           std::int64_t{group_size} * 4;
  }
};

// The one axis of a producer's space that is not 1.
std::size_t axis_of(const step& producer) {
  return producer.reduced_axes.front();
}

std::optional<std::string> why_not_few_rows(const step& work, const product_problem& problem) {
  const operand& weights = problem.right;
  const auto is_read = [](data_types type) { return type == data_types::f32 || is_half(type); };
  if (problem.is_integer()) return "it multiplies integers";
  if (!is_read(problem.left.type) || !(is_read(weights.type) || data_type_traits::is_quantized(weights.type)))
    return "its operands are not floats of up to 32 bits";
  if (!weights.is_constant || varies(weights.elements) || !problem.right_batches.empty())
    return "its weights are not one constant matrix";
  if (!weights.encoding &&
      (problem.right_columns.block != 0 || !problem.right_lies_in_vectors(128 / bits_of(weights))))
    return "the weights of a column do not lie in aligned runs of 16 bytes";
  // A plan for few rows alone is worth its wait only where the weights are large.
  constexpr std::int64_t many_weights = 1 << 21;
  const bool is_worth_a_guard = weights.encoding || problem.columns * problem.features >= many_weights;
  if (problem.rows.varies() && !is_worth_a_guard) return "its rows vary, and it has few weights";
  if (problem.rows > most_few_rows) return fmt::format("it has more than {} rows", most_few_rows);
  if (!work.siblings.empty() && (work.twin_weights || !run_distance_for_followers(work)))
    return "its work-groups do not have the columns that its followers read";
  return work.producer ? why_not_producer(*work.producer, problem) : std::nullopt;
}

std::optional<std::string> why_not_mma(const product_problem& problem) {
  if (problem.left.type != problem.product_type || problem.right.type != problem.product_type)
    return fmt::format("its operands are not in {}", problem.product_type);
  const std::optional<weight_encoding>& encoding = problem.right.encoding;
  if (encoding &&
      (encoding->bits < 4 || encoding->zero_point_type.value_or(data_types::u8) != data_types::u8))
    return "its codes have two bits, or its zero points are floats";
  return std::nullopt;
}

void define_weights(source_builder& source, const step& work, const product_problem& problem) {
  const operand& weights = problem.right;
  const std::int64_t bits = bits_of(weights);
  add_input_or_records(source, "right", work.anchor_inputs[1]);
  add_twin(source, work);
  source.define("RIGHT_TYPE", type_constant(weights.type));
  source.define("WEIGHT_BITS", bits);
  source.define("LINE_BYTES", problem.right_columns.stride * bits / 8);
  source.define("IS_ENCODED", weights.encoding.has_value());
  // One block for a whole row may have any length.
  const bool has_blocks = weights.encoding && weights.encoding->block < problem.features;
  source.define("BLOCK", has_blocks ? extent(weights.encoding->block) : round_up(problem.features, 64));
  source.include("few_rows/weights.cl");
}

void define_left(source_builder& source, const step& work, const product_problem& problem) {
  source.define("LEFT_TYPE", type_constant(problem.left.type));
  source.define("HAS_PRODUCER", work.producer != nullptr);
  define_offset_function(source, "left_row", problem.left_rows);
  const step& maker = work.producer ? *work.producer : work;
  define_overflow_check(source, "check_left", maker, work.producer ? maker.result_check : std::nullopt);
  // With a producer it is never read, so any buffer will do.
  source.input("left", work.producer ? work.result : problem.left);
  if (work.producer) {
    define_stages(source, maker);
    write_expression(source, maker, traverse_rows(maker, axis_of(maker)),
                     {.prefix = "producer_", .stores = false});
  } else {
    define_strip(source, "left", problem.left, problem.left_features, problem.left_rows, staged_lanes);
  }
}

void define_followers(source_builder& source, const step& work) {
  std::string list;
  for (int number = 0; const step& part : work.siblings) {
    const step::follower& place = part.follows.value();
    const std::string prefix = fmt::format("follower{}_", number);
    write_expression(source, part,
                     {join_axes(views_of(part), place.axes), {}, joint_axis(part.operands.size() + 1)},
                     {.prefix = prefix});
    list += fmt::format("RUN({}, {}, {}, {}) ", prefix, number++, place.first, place.count);
  }
  source.define("RUN_DISTANCE", run_distance_for_followers(work).value());
  source.define("HAS_FOLLOWERS", !work.siblings.empty());
  source.define("EACH_FOLLOWER(RUN)", list);
}

lowered_step lower_few_rows(const step& work, const few_rows_config& config, const device_caps& device) {
  const product_problem problem = problem_of(work);
  const few_rows_sizes sizes(work, problem);
  const std::int64_t groups = divide_up(sizes.tiles, config.group_tiles());
  source_builder source(device, staged_lanes, false, numbers::constants);
  source.await_earlier_launches();
  source.define("ROWS", sizes.rows);
  source.define("ROW_COUNT", problem.rows);
  source.define("COLUMNS", problem.columns);
  source.define("DEPTH", sizes.depth);
  source.define("SPLIT", config.split);
  source.define("STEPS", config.steps(sizes));
  source.define("BATCH", config.batch(sizes));
  source.define("STAGES_LEFT", config.stages_left);
  source.large_local_storage(config.local_bytes(sizes));
  define_weights(source, work, problem);
  define_left(source, work, problem);
  write_expression(source, work, traverse_rows(work, problem.column_axis));
  define_followers(source, work);
  // Elsewhere memory is busy with the launch before, and it would only cost.
  define_weights_ahead(source, work, groups, work.follows_attention ? 1 : 0, device);
  if (config.core == matrix_core::mma) include_mma(source, problem.product_type);
  source.include(fmt::format("few_rows/core_{}.cl", name_of(config.core)));
  source.include("few_rows/left.cl");
  source.include("few_rows/few_rows.cl");
  const std::string name =
      fmt::format("{}few rows {} split {}{}{}", work.producer ? "norm + " : "", name_of(config.core),
                  config.split, work.twin_weights ? " twice" : "",
                  work.siblings.empty() ? "" : fmt::format(" + map of {}", work.siblings.size()));
  return {.launches = {source.finish(name, "few_rows", groups, config.group_size)},
          .operations = problem.operations() * (work.twin_weights ? 2 : 1)};
}

// The best first: enough teams to keep memory busy, and few enough that the next launch finds room beside
// them.
std::vector<std::int64_t> splits_for(const few_rows_sizes& sizes, const device_caps& device) {
  const std::int64_t teams = 16 * device.processors();
  const std::int64_t most = std::min<std::int64_t>(sizes.steps, group_size_up_to(device, 512) / team_size);
  const auto best = static_cast<std::int64_t>(std::bit_floor(
      static_cast<std::uint64_t>(std::max<std::int64_t>(std::min(teams / sizes.tiles, most), 1))));
  std::vector<std::int64_t> splits{best, best * 2, best / 2};
  std::erase_if(splits, [&](std::int64_t split) { return split < 1 || split > most; });
  return splits;
}

// Says why it cannot be made to fit.
std::optional<std::string> fit(few_rows_config& config, const step& work, const product_problem& problem,
                               const device_caps& device) {
  // More would leave no room for other work-groups.
  constexpr std::int64_t most_local_bytes = std::int64_t{80} << 10;
  constexpr std::int64_t most_held_values = 64;
  const few_rows_sizes sizes(work, problem);
  const std::int64_t own_values =
      round_up(divide_up(config.padded_depth(sizes), config.group_size), staged_lanes);
  const std::int64_t held = own_values * (work.producer ? std::ssize(work.producer->operands) : 1);
  config.stages_left = held <= most_held_values && config.local_bytes(sizes) <= most_local_bytes &&
                       !why_too_large(config.group_size, config.local_bytes(sizes), device);
  // Rows are staged one after another, whereas each team can read its share of all at once.
  if (sizes.rows > 1 && problem.left_lies_in_vectors(staged_lanes)) config.stages_left = false;
  if (!config.stages_left && (work.producer || !problem.left_lies_in_vectors(staged_lanes)))
    return "its rows do not fit in local memory";
  return why_too_large(config.group_size, config.local_bytes(sizes), device);
}

void offer_core(offer& result, matrix_core core, const step& work, const product_problem& problem,
                const device_caps& device) {
  for (const std::int64_t split : splits_for(few_rows_sizes(work, problem), device)) {
    for (const int wanted : {256, 128}) {
      few_rows_config config{
          core, std::max(group_size_up_to(device, wanted), static_cast<int>(split) * team_size), split};
      if (std::optional<std::string> reason = fit(config, work, problem, device)) {
        result.refuse(core, std::move(*reason));
        continue;
      }
      const kernel_options options{{"core", std::string(name_of(core))},
                                   {"teams", std::to_string(split)},
                                   {"group", std::to_string(config.group_size)}};
      const auto lower = [config](const step& product, const device_caps& caps) {
        return lower_few_rows(product, config, caps);
      };
      result.candidates.push_back({options, lower, 0, "few rows " + to_string(options)});
    }
  }
}

offer offer_few_rows(const step& work, const selector& choices) {
  if (choices.device.is_cpu()) return {.refusals = {{std::nullopt, "it is for GPUs"}}};
  const product_problem problem = problem_of(work);
  if (std::optional<std::string> reason = why_not_few_rows(work, problem))
    return {.refusals = {{std::nullopt, std::move(*reason)}}};
  offer result;
  for (const matrix_core core : {matrix_core::mma, matrix_core::portable}) {
    if (!result.admits(choices, core, work.product_type)) continue;
    if (auto reason = core == matrix_core::mma ? why_not_mma(problem) : std::nullopt) {
      result.refuse(core, std::move(*reason));
    } else {
      offer_core(result, core, work, problem, choices.device);
    }
  }
  return result;
}

}  // namespace

constexpr family few_rows_family{"few rows", is_gemm, offer_few_rows, nullptr, true};

}  // namespace clinfer::kernels
