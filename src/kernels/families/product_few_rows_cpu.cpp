// Products of few rows on a CPU, by weights in blocks or with a norm or a gate; see few_rows/cpu.cl. For the
// others a register tile of one row reads the weights as fast. Weights in blocks may meet any number of rows,
// four at a time, so that prompts and batches of all sizes share a plan.
#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/expression.hpp"
#include "kernels/families/families.hpp"
#include "kernels/families/product_source.hpp"
#include "kernels/records.hpp"
#include "kernels/reduction_stages.hpp"

namespace clinfer::kernels {
namespace {

struct cpu_rows_config {
  int lanes;
  int rows = 1;
  int packs = 1;       // Of columns.
  int byte_codes = 1;  // In a byte of the weights.

  std::int64_t tile_columns() const { return std::int64_t{packs} * lanes; }
  // As many sums as half the registers hold.
  int records_together() const { return std::min(lanes / std::max(rows, 2), lanes); }
  std::int64_t local_bytes(std::int64_t depth) const {
    return rows * round_up(depth, std::int64_t{lanes} * byte_codes) * 4;
  }
};

cpu_rows_config cpu_rows_for(const product_problem& problem, const device_caps& device) {
  const std::optional<weight_encoding>& encoding = problem.right.encoding;
  if (!encoding) return {.lanes = cpu_lanes(device), .packs = 4};
  cpu_rows_config config{.lanes = cpu_lanes(device), .byte_codes = static_cast<int>(8 / encoding->bits)};
  // A vector of bytes must lie within a block.
  if (encoding->block < problem.features)
    config.lanes =
        static_cast<int>(std::min<std::int64_t>(config.lanes, encoding->block / config.byte_codes));
  config.rows = problem.rows.varies() || problem.rows > 2 ? 4 : static_cast<int>(problem.rows.example());
  while (config.rows > 1 && why_too_large(1, config.local_bytes(problem.features), device)) config.rows /= 2;
  return config;
}

std::optional<std::string> why_not_cpu_rows(const step& work, const product_problem& problem) {
  const operand& weights = problem.right;
  if (problem.is_integer()) return "it multiplies integers";
  if (problem.left.type != data_types::f32 && !is_half(problem.left.type)) return "its rows are not floats";
  if (!weights.is_constant || varies(weights.elements) || !problem.right_batches.empty())
    return "its weights are not one constant matrix";
  if (!weights.encoding) {
    if (!work.producer && !work.twin_weights) return "it has no blocks to decode, and nothing joined to it";
    if (!is_surely_equal(problem.rows, 1)) return "it has several rows, and no blocks to decode";
    if (!weights.has_zero_tail || problem.right_columns.block == 0) return "its weights are not packed";
  }
  return work.producer ? why_not_producer(*work.producer, problem) : std::nullopt;
}

// Each work-item stages the rows anew, so there are only enough of them to keep the threads level. But a
// span's weights should stay in the cache for further rows.
std::int64_t span_of(const product_problem& problem, const cpu_rows_config& config,
                     const device_caps& device) {
  constexpr std::int64_t cached_weights = 1 << 19;
  const std::int64_t columns = problem.columns;
  const std::int64_t depth = problem.features;
  const std::int64_t level = divide_up(columns, 8 * device.processors());
  return round_up(std::min(level, divide_up(cached_weights, depth)), config.tile_columns());
}

void stage_on_cpu(source_builder& source, const step& work, const product_problem& problem) {
  source.define("HAS_PRODUCER", work.producer != nullptr);
  if (work.producer) {
    const step& norm = *work.producer;
    define_stages(source, norm);
    write_expression(source, norm, traverse_rows(norm, norm.reduced_axes.front()),
                     {.prefix = "producer_", .stores = false});
  } else {
    source.input("left", problem.left);
    define_offset_function(source, "left_row", problem.left_rows);
    define_strip(source, "left", problem.left, problem.left_features, problem.left_rows, source.lanes());
  }
  source.include("few_rows/cpu_left.cl");
}

void multiply_on_cpu(source_builder& source, const step& work, const product_problem& problem,
                     const cpu_rows_config& config) {
  add_input_or_records(source, "right", work.anchor_inputs[1]);
  add_twin(source, work);
  // A processor's own prefetcher loses a stream at each page, and among several records.
  if (const std::optional<weight_encoding>& encoding = problem.right.encoding) {
    source.define("AHEAD_BYTES",
                  std::max<std::int64_t>(4096, config.records_together() * encoding->row_bytes));
    source.define("TOGETHER", config.records_together());
    source.define("COLUMNS_FILL_PACKS", is_surely_multiple(problem.columns, config.lanes));
    source.include("few_rows/cpu_records.cl");
  } else {
    source.define("AHEAD_BYTES", 4096);
    source.define("RIGHT_TYPE", type_constant(problem.right.type));
    define_offset_function(source, "right_depth", problem.right_depth);
    define_strip(source, "right", problem.right, problem.right_columns, {}, config.lanes);
    source.include("few_rows/cpu_columns.cl");
  }
}

lowered_step lower_cpu_rows(const step& work, const device_caps& device) {
  const product_problem problem = problem_of(work);
  const cpu_rows_config config = cpu_rows_for(problem, device);
  const std::int64_t span = span_of(problem, config, device);
  source_builder source(device, config.lanes, true, numbers::constants);
  source.define("ROWS", config.rows);
  source.define("ROW_COUNT", config.rows == 1 && is_surely_equal(problem.rows, 1) ? "1" : "args->rows");
  source.argument("rows", problem.rows);
  source.argument("span", span);
  source.define("COLUMNS", problem.columns);
  source.define("DEPTH", problem.features);
  source.define("OWN_PACKS", config.packs);
  source.define("BYTE_CODES", config.byte_codes);
  define_lanes_left(source, problem.columns);
  stage_on_cpu(source, work, problem);
  multiply_on_cpu(source, work, problem, config);
  write_expression(source, work, traverse_rows(work, problem.column_axis));
  source.include("few_rows/cpu.cl");
  const std::string name =
      fmt::format("{}few rows cpu{}", work.producer ? "norm + " : "", work.twin_weights ? " twice" : "");
  const extent groups = divide_up(problem.rows, config.rows) * divide_up(problem.columns, span);
  return {.launches = {source.finish(name, "few_rows_cpu", groups, 1)},
          .operations = problem.operations() * (work.twin_weights ? 2 : 1)};
}

offer offer_cpu_rows(const step& work, const selector& choices) {
  offer result;
  if (!result.admits(choices, matrix_core::cpu, work.product_type)) return result;
  const product_problem problem = problem_of(work);
  std::optional<std::string> reason = why_not_cpu_rows(work, problem);
  if (!reason)
    reason =
        why_too_large(1, cpu_rows_for(problem, choices.device).local_bytes(problem.features), choices.device);
  if (reason) return {.refusals = {{matrix_core::cpu, std::move(*reason)}}};
  return {{{{{"core", "cpu"}, {"rows", "staged"}}, lower_cpu_rows, 0, "staged rows"}}};
}

}  // namespace

constexpr family cpu_few_rows_family{"staged rows", is_gemm, offer_cpu_rows, nullptr, true};

}  // namespace clinfer::kernels
