// Assembles loader x core x epilogue from the files of kernels_cl/matmul/.
#include <algorithm>
#include <numeric>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/expression.hpp"
#include "kernels/lower.hpp"

namespace clinfer::kernels {
namespace {

int lanes_of(const step& work, const product_problem& problem, const product_config& config,
             const device_caps& device) {
  if (config.core == matrix_core::cpu) return streaming_lanes(device, work);
  if (config.core == matrix_core::sub_group) return 1;
  if (traits_of(config.core).staging == staging::words) return 4;
  // A work-item stores 16 bytes at a time, where its part is wide enough.
  const bool has_bytes = problem.is_integer() && data_type_traits::is_quantized(work.result.type);
  return has_bytes && config.part_columns % 64 == 0 && problem.columns % 16 == 0 ? 16 : 8;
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

// What every product kernel starts with: the sizes, the operands' indexing and the epilogue. The rows are an
// argument, so a new batch size or sequence length seldom needs a new kernel.
source_builder start_source(const step& work, const product_problem& problem, const product_config& config,
                            const device_caps& device) {
  const bool is_cpu = config.core == matrix_core::cpu;
  const bool is_grouped = problem.is_convolution() && problem.batches > 1;
  source_builder source(device, lanes_of(work, problem, config, device), is_cpu, numbers::constants);

  source.argument("rows", problem.rows);
  source.argument("row_tiles", divide_up(problem.rows, config.tile_rows));
  source.define("ROWS_PER_BATCH", problem.is_convolution() ? "0" : "args->rows");
  source.define("IS_BATCHED", problem.batches > 1);
  source.define("COLUMNS", problem.columns);
  source.define("COLUMNS_PER_BATCH", is_grouped ? problem.columns : 0);
  source.define("TAPS", problem.taps);
  source.define("FEATURES", problem.features);
  source.define("FEATURES_PER_BATCH", is_grouped ? problem.features : 0);
  source.define("TILE_ROWS", config.tile_rows);
  source.define("TILE_COLUMNS", config.tile_columns);
  define_operand_types(source, problem);
  source.input("left", problem.left);
  source.input("right", problem.right);
  define_offset_function(source, "left_feature", std::span(&problem.left_features, 1));
  define_offset_function(source, "right_batch", problem.right_batches);
  define_offset_function(source, "right_depth", problem.right_depth);
  define_offset_function(source, "right_column", std::span(&problem.right_columns, 1));
  if (!problem.is_dense() || config.is_first_layer)
    define_window(source, problem.window, problem.left.elements);

  traversal walk = traverse_rows(work, problem.column_axis);
  if (is_grouped) walk.column_step = problem.columns;
  define_lanes_left(source, problem.columns);
  write_expression(source, work, walk);
  return source;
}

void add_loader(source_builder& source, const product_problem& problem) {
  if (problem.is_dense()) define_offset_function(source, "left_row", problem.left_rows);
  source.include(problem.is_dense() ? "matmul/loader_dense.cl" : "matmul/loader_im2col.cl");
}

// Inline PTX numbers its operands, so the instruction is spelled out for the tile's width.
void define_wgmma(source_builder& source, const product_problem& problem, int columns,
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
  source.define("SM90A", fmt::format("\"{}\"", device.language == dialect::opencl ? sm90a_marker : ""));
  source.define("WGMMA_FORM", fmt::format("\"m64n{}{} {{{}}}, %{}, %{}, {}\"", columns, types, registers,
                                          columns / 2, columns / 2 + 1, flags));
  source.define("WGMMA_SUMS(sums, block)", sums);
}

void add_operand_readers(source_builder& source, const product_problem& problem) {
  const std::vector<int> runs = problem.is_integer() ? std::vector{16, 4} : std::vector{source.lanes()};
  const auto longest = [&](bool (product_problem::*lies_in_vectors)(std::int64_t) const) {
    const auto found = std::ranges::find_if(runs, [&](int run) { return (problem.*lies_in_vectors)(run); });
    return found == runs.end() ? 1 : *found;
  };
  source.define("LEFT_RUN", longest(&product_problem::left_lies_in_vectors));
  source.define("RIGHT_RUN", longest(&product_problem::right_lies_in_vectors));
  source.include(problem.is_integer() ? "matmul/operands_bytes.cl" : "matmul/operands_reals.cl");
}

void add_core(source_builder& source, const product_problem& problem, const product_config& config,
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
  add_operand_readers(source, problem);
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
      if (config.core == matrix_core::wgmma) define_wgmma(source, problem, config.tile_columns, device);
      include_mma(source);
      source.include("matmul/async_tiles.cl");
      source.include(config.core == matrix_core::wgmma ? "matmul/core_wgmma.cl" : "matmul/core_mma.cl");
      break;
  }
}

lowered_step lower_tiled(const step& work, const product_problem& problem, const product_config& config,
                         const device_caps& device) {
  const bool joins_in_launch = device.ptx_architecture != 0;
  const std::int64_t tiles = tiles_of(problem, config);
  const int group_size = group_size_of(config);
  const auto write = [&](bool only_joins) {
    source_builder source = start_source(work, problem, config, device);
    source.define("SPLIT", config.split);
    source.define("ONLY_JOINS", only_joins);
    // OpenCL has no empty arrays.
    source.large_local_storage(std::max<std::int64_t>(local_bytes_of(problem, config), 16));
    add_loader(source, problem);
    add_core(source, problem, config, device);
    if (config.split > 1) {
      const int sums = config.tile_rows * config.tile_columns / group_size;
      source.define("JOINS_IN_LAUNCH", joins_in_launch);
      source.define("UNROLL_PARTS", sums * config.split <= 256 ? "UNROLL" : "NO_UNROLL");
      source.shared_buffer("workspace", workspace_slot);
      source.shared_buffer("zeros", zeros_slot);
      source.include("matmul/split_depth.cl");
    }
    source.include("matmul/matmul.cl");
    return source.finish("matmul", only_joins ? tiles : tiles * config.split, group_size);
  };

  lowered_step result{.launches = {{to_string(config), write(false)}}};
  if (config.split > 1) {
    if (!joins_in_launch) result.launches.push_back({fmt::format("join {}", config.split), write(true)});
    result.workspace_bytes = tiles * config.split * config.tile_rows * config.tile_columns * 4;
    result.zeros_bytes = tiles * 4;
  }
  return result;
}

lowered_step lower_first_layer(const step& work, const product_problem& problem, const product_config& config,
                               const device_caps& device) {
  const std::int64_t column_tiles = divide_up(problem.columns, config.tile_columns);
  const std::int64_t patches = tiles_of(problem, config) / column_tiles;
  // Staging the weights costs about as much as a patch, but a few waves of work-groups balance the load.
  const std::int64_t per_group =
      std::clamp<std::int64_t>(patches * column_tiles / (8 * device.processors()), 1, 8);
  source_builder source = start_source(work, problem, config, device);
  source.define("ROWS_PER_WARP", config.part_rows / 16);
  source.large_local_storage(round_up(local_bytes_of(problem, config), 16));
  source.argument("tiles", patches);
  source.argument("tiles_per_group", per_group);
  include_mma(source);
  source.include("matmul/first_layer.cl");
  const std::int64_t groups = divide_up(patches, per_group) * column_tiles;
  return {.launches = {{to_string(config), source.finish("first_layer", groups, group_size_of(config))}}};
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

lowered_step lower_cpu(const step& work, const product_problem& problem, const product_config& config,
                       const device_caps& device) {
  // What a core's second-level cache can keep of the inputs, beside the weights that stream through it.
  constexpr std::int64_t band_bytes = std::int64_t{192} << 10;
  const std::int64_t row_bytes = problem.features * (problem.is_integer() ? 1 : 4);
  source_builder source = start_source(work, problem, config, device);
  std::int64_t run = feature_run(problem, problem.is_integer() ? 16 : source.lanes());
  source.define("OWN_PACKS", config.tile_columns / source.lanes());
  source.define("UNROLL_FEATURES", problem.features <= 4 ? "UNROLL" : "NO_UNROLL");
  source.define("BAND_TILES", std::max<std::int64_t>(band_bytes / (row_bytes * config.tile_rows), 16));
  source.define("RIGHT_HAS_TAIL", problem.right.has_zero_tail);
  source.shared_buffer("zeros", zeros_slot);
  add_loader(source, problem);

  const std::int64_t step =
      problem.is_convolution() && problem.batches > 1 ? problem.columns : source.lanes();
  if (problem.is_integer()) {
    const bool is_in_words = problem.left_lies_in_vectors(4);
    if (!is_in_words) run = 4;
    source.define("LEFT_IN_WORDS", is_in_words);
    source.define("HAS_VNNI", device.has_vnni);
    const operand words = right_words(problem);
    define_strip(source, "right", words, words.elements.axes.front(), {}, step);
  } else {
    source.define("UNROLL_RUN", "_Pragma(\"unroll 4\")");
    define_strip(source, "right", problem.right, problem.right_columns, {}, step);
  }
  source.define("RUN", run);
  source.include(problem.is_integer() ? "matmul/cpu_bytes.cl" : "matmul/cpu_reals.cl");
  source.include("matmul/matmul_cpu.cl");
  return {.launches = {{to_string(config), source.finish("matmul_cpu", tiles_of(problem, config), 1)}},
          .zeros_bytes = run * 4};
}

}  // namespace

lowered_step lower_product(const step& work, const product_problem& problem, const product_config& config,
                           const device_caps& device) {
  lowered_step result = traits_of(config.core).is_library
                            ? lower_library_product(work, problem, config.core, device)
                        : config.core == matrix_core::cpu ? lower_cpu(work, problem, config, device)
                        : config.is_first_layer           ? lower_first_layer(work, problem, config, device)
                                                          : lower_tiled(work, problem, config, device);
  result.operations = 2 * static_cast<double>(work.space.count()) * static_cast<double>(problem.depth());
  return result;
}

}  // namespace clinfer::kernels
