#include "kernels/product_source.hpp"

#include <algorithm>
#include <numeric>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/expression.hpp"

namespace clinfer::kernels {
namespace {

int lanes_of(const step& work, const product_problem& problem, const product_config& config,
             const device_caps& device) {
  if (config.core == matrix_core::cpu) return streaming_lanes(device, work);
  if (config.core == matrix_core::sub_group) return 1;
  if (traits_of(config.core).staging == staging::words) return 4;
  // A work-item stores 16 bytes at a time, where its part is wide enough.
  const bool has_bytes = problem.is_integer() && data_type_traits::is_quantized(work.result.type);
  return has_bytes && config.part_columns % 64 == 0 &&
                 problem.columns % (config.is_persistent() ? 64 : 16) == 0
             ? 16
             : 8;
}

// As PTX spells the sign of a type.
char sign_of(data_types type) {
  return type == data_types::i8 ? 's' : 'u';
}

void define_operand_types(source_builder& source, const product_problem& problem) {
  source.define("LEFT_TYPE", type_constant(problem.left.type));
  source.define("RIGHT_TYPE", type_constant(problem.right.type));
  source.define("INTEGER_SUMS", problem.is_integer());
  source.define("PAD_VALUE", fmt::format("{}.0f", problem.pad_value));
  source.define("PAD_WORD", fmt::format("{:#x}u", (problem.pad_value & 0xff) * 0x01010101));
  if (!problem.is_integer()) return;
  source.define("LEFT_PTX", fmt::format("\"{}\"", sign_of(problem.left.type)));
  source.define("RIGHT_PTX", fmt::format("\"{}\"", sign_of(problem.right.type)));
}

// Inline PTX numbers its operands, so the instruction is spelled out for the tile's width.
void add_wgmma(source_builder& source, const product_problem& problem, int columns,
               const device_caps& device) {
  std::string registers;
  std::string sums;
  for (int index = 0; index < columns / 2; ++index) {
    const std::string_view separator = index == 0 ? "" : ", ";
    registers += fmt::format("{}%{}", separator, index);
    sums += fmt::format("{}\"+{}\"(FRAGMENT_SUM(sums, block, {}, {}))", separator,
                        problem.is_integer() ? 'r' : 'f', index / 4, index % 4);
  }
  const std::string types = problem.is_integer() ? fmt::format("k32.s32.{}8.{}8", sign_of(problem.left.type),
                                                               sign_of(problem.right.type))
                                                 : "k16.f32.f16.f16";
  // The sums are added to; floats are also neither negated nor transposed.
  const std::string_view flags = problem.is_integer() ? "1" : "1, 1, 1, 0, 0";
  include_hopper(source, device);
  source.define("WGMMA_FORM", fmt::format("\"m64n{}{} {{{}}}, %{}, %{}, {}\"", columns, types, registers,
                                          columns / 2, columns / 2 + 1, flags));
  source.define("WGMMA_SUMS(sums, block)", sums);
  source.include("units/wgmma.cl");
}

void add_operand_readers(source_builder& source, const product_problem& problem) {
  source.include("matmul/tile_places.cl");
  const std::vector<int> runs = problem.is_integer() ? std::vector{16, 4} : std::vector{source.lanes()};
  const auto longest = [&](bool (product_problem::*lies_in_vectors)(std::int64_t) const) {
    const auto found = std::ranges::find_if(runs, [&](int run) { return (problem.*lies_in_vectors)(run); });
    return found == runs.end() ? 1 : *found;
  };
  source.define("LEFT_RUN", longest(&product_problem::left_lies_in_vectors));
  source.define("RIGHT_RUN", longest(&product_problem::right_lies_in_vectors));
  source.include(problem.is_integer() ? "matmul/operands_bytes.cl" : "matmul/operands_reals.cl");
}

// The most features, up to a vector, that always lie together.
std::int64_t feature_run(const product_problem& problem, int lanes) {
  std::int64_t run = std::gcd(problem.features, lanes);
  while (run > 1 && !lies_in_runs(problem.left_features, run, problem.features)) run /= 2;
  return run;
}

// The weights of an integer product, whose columns are words.
operand right_words(const product_problem& problem) {
  view_axis columns = problem.right_columns;
  columns.stride = 1;
  columns.block_stride /= 4;
  return {problem.right.slot, data_types::i32, {0, {columns}}};
}

}  // namespace

source_builder start_product_source(const step& work, const product_problem& problem,
                                    const product_config& config, const device_caps& device) {
  const bool is_cpu = config.core == matrix_core::cpu;
  source_builder source(device, lanes_of(work, problem, config, device), is_cpu, numbers::constants);

  source.argument("rows", problem.rows);
  source.argument("row_tiles", divide_up(problem.rows, config.tile_rows));
  source.define("ROWS_PER_BATCH", problem.is_convolution() ? "0" : "args->rows");
  source.define("IS_BATCHED", problem.batches > 1);
  source.define("COLUMNS", problem.columns);
  source.define("COLUMNS_PER_BATCH", problem.is_grouped() ? problem.columns : 0);
  source.define("TAPS", problem.taps);
  source.define("FEATURES", problem.features);
  source.define("FEATURES_PER_BATCH", problem.is_grouped() ? problem.features : 0);
  source.define("TILE_ROWS", config.tile_rows);
  source.define("TILE_COLUMNS", config.tile_columns);
  define_operand_types(source, problem);
  const staging kind = traits_of(config.core).staging;
  const auto check_for = [&](const operand& tensor) {
    const bool is_rounded =
        tensor.type == data_types::f32 && (kind == staging::halves || kind == staging::ring);
    return is_rounded ? work.product_check : std::nullopt;
  };
  define_overflow_check(source, "check_left", work, check_for(problem.left));
  define_overflow_check(source, "check_right", work, check_for(problem.right));
  source.input("left", problem.left);
  source.input("right", problem.right);
  define_offset_function(source, "left_feature", std::span(&problem.left_features, 1));
  define_offset_function(source, "right_batch", problem.right_batches);
  define_offset_function(source, "right_depth", problem.right_depth);
  define_offset_function(source, "right_column", std::span(&problem.right_columns, 1));
  define_lanes_left(source, problem.columns);
  return source;
}

void add_expression(source_builder& source, const step& work, const product_problem& problem,
                    const product_config& config) {
  // The copy engine takes the rows as they lie.
  const bool is_in_stored_order = config.is_persistent() && problem.left_matrix;
  traversal walk = traverse_rows(work, problem.column_axis,
                                 is_in_stored_order ? problem.left_matrix->axes : std::vector<std::size_t>{});
  if (problem.is_grouped()) walk.column_step = problem.columns;
  // Each step of the sum then rounds at the addend's scale, which only a result in f32 could show.
  const bool has_addends = traits_of(config.core).staging == staging::ring && !config.is_first_layer() &&
                           !problem.is_integer() && work.result.type == data_types::f16;
  source.define("HAS_ADDENDS", has_addends);
  (has_addends ? write_expression_with_addends : write_expression)(source, work, walk);
}

void add_window_loader(source_builder& source, const product_problem& problem) {
  define_window(source, problem.window, problem.left.elements);
  source.include("matmul/loader_im2col.cl");
}

void add_loader(source_builder& source, const product_problem& problem) {
  if (!problem.is_dense()) return add_window_loader(source, problem);
  define_offset_function(source, "left_row", problem.left_rows);
  source.include("matmul/loader_dense.cl");
}

std::int64_t add_cpu_core(source_builder& source, const product_problem& problem,
                          const product_config& config, const device_caps& device) {
  std::int64_t run = feature_run(problem, problem.is_integer() ? 16 : source.lanes());
  source.define("OWN_PACKS", config.tile_columns / source.lanes());
  source.define("UNROLL_FEATURES", problem.features <= 4 ? "UNROLL" : "NO_UNROLL");
  source.define("RIGHT_HAS_TAIL", problem.right.has_zero_tail);
  source.shared_buffer("zeros", zeros_slot);

  const std::int64_t step = problem.is_grouped() ? problem.columns : source.lanes();
  if (problem.is_integer()) {
    const bool is_in_words = problem.left_lies_in_vectors(4);
    if (!is_in_words) run = 4;
    source.define("LEFT_IN_WORDS", is_in_words);
    source.define("HAS_VNNI", device.has_vnni);
    const operand words = right_words(problem);
    define_strip(source, "right", words, words.elements.axes.front(), {}, step);
  } else {
    // Measured on PoCL. A window's loops have no registers to spare for more.
    const int steps = problem.is_dense() && source.lanes() == 16 ? 8 : 4;
    source.define("UNROLL_RUN", fmt::format("_Pragma(\"unroll {}\")", steps));
    define_strip(source, "right", problem.right, problem.right_columns, {}, step);
  }
  source.define("RUN", run);
  source.include(problem.is_integer() ? "matmul/cpu_bytes.cl" : "matmul/cpu_reals.cl");
  source.include("matmul/cpu_tile.cl");
  return run * 4;
}

void add_gpu_core(source_builder& source, const product_problem& problem, const product_config& config,
                  const device_caps& device) {
  const core_traits& core = traits_of(config.core);
  source.define("GFX_ARCHITECTURE", device.gfx_architecture);
  source.define("TILE_DEPTH", config.tile_depth);
  source.define("PART_ROWS", config.part_rows);
  source.define("PART_COLUMNS", config.part_columns);
  source.define("STAGES", config.stages);
  source.define("TEAM", config.team);
  if (config.core == matrix_core::xmx || config.core == matrix_core::sub_group)
    source.define("SUB_GROUP_SIZE", config.team);
  source.include("matmul/tile.cl");
  if (!config.is_persistent()) add_operand_readers(source, problem);
  switch (core.staging) {
    case staging::none: source.include("matmul/core_sub_group.cl"); break;
    case staging::words:
      source.define("HAS_DOT", config.core == matrix_core::dot);
      if (problem.is_integer()) source.include("units/dot.cl");
      source.include("matmul/core_portable.cl");
      break;
    case staging::halves:
      source.include(fmt::format("units/{}.cl", core.name));
      source.include("matmul/core_fragments.cl");
      break;
    case staging::ring:
      include_mma(source);
      source.include("matmul/ring.cl");
      if (config.core == matrix_core::wgmma) add_wgmma(source, problem, config.tile_columns, device);
      if (config.is_persistent()) break;
      source.define("UNROLL_ITERATIONS", is_unrolled(problem, config) ? "UNROLL" : "NO_UNROLL");
      source.include("matmul/async_tiles.cl");
      source.include(fmt::format("matmul/core_{}.cl", core.name));
      break;
  }
  source.define("IS_PERSISTENT", config.is_persistent());
}

}  // namespace clinfer::kernels
