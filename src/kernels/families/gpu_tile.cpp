#include "kernels/families/gpu_tile.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clinfer::kernels {
namespace {

// `rest` follows the sums.
void spell_wgmma(source_builder& source, std::string_view name, int columns, bool has_integer_sums,
                 std::string_view types, std::string_view rest) {
  source.define(fmt::format("{}_FORM", name), fmt::format("\"m64n{}{} {{{}}}, {}\"", columns, types,
                                                          numbered_operands(0, columns / 2), rest));
  source.define(fmt::format("{}_SUMS(sums, block)", name),
                wgmma_sums(has_integer_sums ? R"("+r")" : R"("+f")", "sums, block", columns));
}

void add_operand_readers(source_builder& source, const product_problem& problem, matrix_core core) {
  source.include("matmul/tile_places.cl");
  const std::vector<int> runs = problem.is_integer()        ? std::vector{16, 4}
                                : core == matrix_core::dot2 ? std::vector{8, 4}
                                                            : std::vector{source.lanes()};
  const auto longest = [&](bool (product_problem::*lies_in_vectors)(std::int64_t) const) {
    const auto found = std::ranges::find_if(runs, [&](int run) { return (problem.*lies_in_vectors)(run); });
    return found == runs.end() ? 1 : *found;
  };
  source.define("LEFT_RUN", longest(&product_problem::left_lies_in_vectors));
  source.define("RIGHT_RUN", longest(&product_problem::right_lies_in_vectors));
  source.include(problem.is_integer() ? "matmul/operands_bytes.cl" : "matmul/operands_reals.cl");
}

// Hopper's instruction for slices, and the plain sums that stand in where slices fail.
void add_slices(source_builder& source, const gpu_tile& tile, const device_caps& device) {
  include_mma(source, data_types::bf16);
  // The left operand's registers, the right one's description, and whether the sums are added to.
  const int next = tile.columns / 2;
  spell_wgmma(source, "WGMMA", tile.columns, false, "k16.f32.bf16.bf16",
              fmt::format("{{{}}}, {}, 1, 1, 0", numbered_operands(next, 4), numbered_operands(next + 4, 2)));
  include_hopper(source, device);
  source.include("units/wgmma.cl");
  source.include("matmul/plain_sums.cl");
}

}  // namespace

std::string gpu_tile::sizes() const {
  return fmt::format("{}x{}x{} part {}x{} stages {}", rows, columns, depth, part_rows, part_columns, stages);
}

kernel_options gpu_tile::options() const {
  return {{"core", std::string(name_of(core))}, {"tile", fmt::format("{}x{}", rows, columns)},
          {"depth", std::to_string(depth)},     {"part", fmt::format("{}x{}", part_rows, part_columns)},
          {"stages", std::to_string(stages)},   {"split", "1"}};
}

// What is more than the tiles spreads them over the banks; see the cores.
std::int64_t gpu_tile::local_bytes(data_types product_type) const {
  const std::int64_t lines = rows + columns;
  const int floats = depth / density_of(core, product_type);
  switch (staging()) {
    case staging::words: return (lines * floats + 32) * 4 * stages;
    case staging::halves: return lines * (floats + 8) * 2 * stages;
    case staging::ring: return lines * floats * 2 * stages + ring_alignment;
    case staging::slices: return std::int64_t{columns} * floats * 3 * 2 * stages + ring_alignment;
    default: return 0;
  }
}

std::string gpu_tile::sum_order(std::int64_t whole_depth, std::int64_t split) const {
  return fmt::format("staging {}{} by {}", static_cast<int>(staging()),
                     core == matrix_core::dot2 ? " in pairs" : "",
                     std::min(iterations(whole_depth, split) * depth, whole_depth));
}

// The matrix unit's rounding would outweigh that of plain sums. But a kernel for any depth may have taken it,
// whose bits must be kept.
std::optional<std::string> why_too_shallow(matrix_core core, const step& work, std::int64_t depth) {
  if (core == matrix_core::bf16x6 && depth < 16 && !work.sum_order) return "its depth is too short";
  return std::nullopt;
}

int lanes_of(const step& work, const product_problem& problem, const gpu_tile& tile,
             std::int64_t column_multiple) {
  if (tile.core == matrix_core::sub_group) return 1;
  if (tile.staging() == staging::words || tile.staging() == staging::slices) return 4;
  if (tile.staging() == staging::halves) return 8;
  const bool has_bytes = problem.is_integer() && data_type_traits::is_quantized(work.result.type);
  return has_bytes && tile.part_columns % 64 == 0 && is_surely_multiple(problem.columns, column_multiple) ? 16
                                                                                                          : 8;
}

source_builder start_gpu_source(const step& work, const product_problem& problem, const gpu_tile& tile,
                                int lanes, const device_caps& device, numbers policy) {
  source_builder source =
      start_product_source(work, problem, {tile.core, tile.rows, tile.columns, lanes, policy}, device);
  add_twin(source, work);
  source.await_earlier_launches();
  return source;
}

// Each step of the sum then rounds at the addend's scale, which only a result in f32 could show.
bool starts_from_addends(const step& work, const product_problem& problem, const gpu_tile& tile) {
  return tile.staging() == staging::ring && !problem.is_integer() && is_half(work.result.type);
}

bool joins_in_launch(const device_caps& device) {
  return device.ptx_architecture != 0;
}

void add_parts(source_builder& source, bool unrolls_parts, const device_caps& device) {
  source.define("JOINS_IN_LAUNCH", joins_in_launch(device));
  source.define("UNROLL_PARTS", unrolls_parts ? "UNROLL" : "NO_UNROLL");
  source.shared_buffer("workspace", {workspace_slot});
  source.shared_buffer("zeros", {zeros_slot});
  if (joins_in_launch(device)) source.include("arrivals.cl");
  source.include("matmul/split_depth.cl");
}

void define_tile(source_builder& source, const gpu_tile& tile, const device_caps& device) {
  source.define("GFX_ARCHITECTURE", device.gfx_architecture);
  source.define("TILE_DEPTH", tile.depth);
  source.define("PART_ROWS", tile.part_rows);
  source.define("PART_COLUMNS", tile.part_columns);
  source.define("STAGES", tile.stages);
  source.define("TEAM", tile.team);
  if (tile.core == matrix_core::xmx || tile.core == matrix_core::sub_group)
    source.define("SUB_GROUP_SIZE", tile.team);
  source.include("matmul/tile.cl");
}

void define_ring_wgmma(source_builder& source, std::string_view name, const product_problem& problem,
                       int columns) {
  const std::string types = problem.is_integer() ? fmt::format("k32.s32.{}8.{}8", sign_of(problem.left.type),
                                                               sign_of(problem.right.type))
                                                 : fmt::format("k16.f32.{0}.{0}", problem.product_type);
  // The sums are added to; floats are also neither negated nor transposed.
  const std::string_view flags = problem.is_integer() ? "1" : "1, 1, 1, 0, 0";
  spell_wgmma(source, name, columns, problem.is_integer(), types,
              fmt::format("{}, {}", numbered_operands(columns / 2, 2), flags));
}

void add_ring(source_builder& source, const product_problem& problem, const gpu_tile& tile,
              const device_caps& device) {
  include_mma(source, problem.product_type);
  source.include("matmul/ring.cl");
  if (tile.core != matrix_core::wgmma) return;
  define_ring_wgmma(source, "WGMMA", problem, tile.columns);
  include_hopper(source, device);
  source.include("units/wgmma.cl");
  source.include("matmul/ring_wgmma.cl");
}

void add_tile_sums(source_builder& source, const product_problem& problem, const gpu_tile& tile,
                   const sums_form& form, const device_caps& device) {
  using enum matrix_core;
  define_tile(source, tile, device);
  source.define("IS_PERSISTENT", false);
  source.define("UNROLL_GATHER", form.is_interim ? "NO_UNROLL" : "UNROLL");
  source.include(form.rows_file);
  add_operand_readers(source, problem, tile.core);
  switch (tile.staging()) {
    case staging::none: source.include("matmul/core_sub_group.cl"); break;
    case staging::words:
      source.define("HAS_DOT", tile.core != portable);
      source.define("UNROLL_WORDS", form.is_interim ? "NO_UNROLL" : "UNROLL");
      if (problem.is_integer()) source.include("units/dot.cl");
      if (tile.core == dot2) source.include("units/dot2.cl");
      source.include("matmul/core_portable.cl");
      break;
    case staging::halves:
      source.include(fmt::format("units/{}.cl", name_of(tile.core)));
      source.include("matmul/core_fragments.cl");
      break;
    case staging::slices:
      source.define("LOADS_AHEAD", !form.is_interim);
      add_slices(source, tile, device);
      source.include("matmul/core_bf16x6.cl");
      break;
    case staging::ring:
      source.define("HAS_RING", true);
      add_ring(source, problem, tile, device);
      source.define("UNROLL_ITERATIONS", form.is_unrolled ? "UNROLL" : "NO_UNROLL");
      source.include("matmul/async_tiles.cl");
      source.include(fmt::format("matmul/core_{}.cl", name_of(tile.core)));
      break;
  }
  source.include("matmul/epilogue.cl");
  source.include("matmul/tile_sums.cl");
}

}  // namespace clinfer::kernels
