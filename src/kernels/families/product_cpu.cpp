// Convolution and matrix product on a CPU, with a work-item for each tile; see matmul/matmul_cpu.cl.
#include <algorithm>

#include "core/utility.hpp"
#include "kernels/families/cpu_tile.hpp"
#include "kernels/families/families.hpp"
#include "kernels/indexing.hpp"

namespace clinfer::kernels {
namespace {

// For weights that are packed in blocks of columns, each of which is one run of memory.
void define_reading_ahead(source_builder& source, const product_problem& problem, const cpu_tile& tile) {
  const view_axis& columns = problem.right_columns;
  const bool reads_ahead = problem.right.is_constant && columns.block != 0;
  source.define("READS_AHEAD", reads_ahead);
  if (!reads_ahead) return;
  const auto bytes = static_cast<std::int64_t>(data_type_traits::size_of(problem.right.type));
  const std::int64_t step_depth = problem.is_integer() ? 4 : 1;
  source.define("COLUMN_BLOCK", columns.block);
  source.define("AHEAD_STEP_BYTES", round_up(tile.columns, columns.block) * step_depth * bytes);
  source.argument("block_stride", columns.block_stride);
  source.argument("steps", problem.taps * divide_up(problem.features, step_depth));
}

struct cpu_config {
  static constexpr matrix_core core = matrix_core::cpu;
  cpu_tile tile;

  kernel_options options() const { return tile.options(); }
  static std::optional<std::string> why_not(const product_problem& /*problem*/,
                                            const device_caps& /*device*/) {
    return std::nullopt;
  }

  static std::string sum_order(const product_problem& /*problem*/) { return ""; }

  extent tiles(const product_problem& problem) const {
    return problem.batches * divide_up(problem.rows, tile.rows) * divide_up(problem.columns, tile.columns);
  }

  double cycles(const product_problem& problem, const device_caps& device) const {
    const double depth = static_cast<double>(problem.depth()) / problem.density_on(core);
    return tile.cycles_over(depth, device) *
           static_cast<double>(divide_up(tiles(problem), device.processors()));
  }

  lowered_step lower(const step& work, const product_problem& problem, const device_caps& device) const {
    // What a core's second-level cache can keep of the inputs, beside the weights that stream through it.
    constexpr std::int64_t band_bytes = std::int64_t{192} << 10;
    const extent row_bytes = problem.features * (problem.is_integer() ? 1 : 4);
    // Most layers of a model then share a few kernels, at no cost to the inner loop.
    source_builder source = start_product_source(
        work, problem,
        {core, tile.rows, tile.columns, streaming_lanes(device, work), numbers::small_constants}, device);
    source.argument("band_tiles", max_of(band_bytes / (row_bytes * tile.rows), 16));
    add_expression(source, work, problem);
    add_loader(source, problem);
    define_reading_ahead(source, problem, tile);
    const std::int64_t zeros_bytes = add_cpu_core(source, problem, tile, device);
    source.include("matmul/matmul_cpu.cl");
    return {.launches = {source.finish(tile.name(), "matmul_cpu", tiles(problem), 1)},
            .zeros_bytes = zeros_bytes};
  }
};

offer offer_cpu_products(const step& work, const selector& choices) {
  offer result;
  if (!result.admits(choices, cpu_config::core, work.product_type)) return result;
  const product_problem problem = nominal_problem_of(work, choices.device);
  std::vector<cpu_config> configs;
  for (const cpu_tile& tile : cpu_tiles(problem.rows, choices.device)) configs.push_back({tile});
  offer_configs(result, configs, problem, choices.device);
  return result;
}

}  // namespace

constexpr family cpu_family{"register tiles", is_product, offer_cpu_products};

}  // namespace clinfer::kernels
