// Convolution and matrix product on any GPU, with a work-group for each tile; see matmul/matmul.cl.
#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/families/families.hpp"
#include "kernels/families/tiled_configs.hpp"
#include "kernels/indexing.hpp"
#include "kernels/short_launches.hpp"
#include "kernels/weights_ahead.hpp"

namespace clinfer::kernels {
namespace {

using enum matrix_core;

std::optional<std::string> why_not_block_reads(const product_problem& problem) {
  constexpr std::int64_t block = 16;
  if (data_type_traits::is_quantized(problem.right.type)) return "the weights are bytes";
  if (problem.right.encoding) return "it cannot decode weights in blocks";
  if (problem.left.type == data_types::bf16 || problem.right.type == data_types::bf16)
    return "an operand is in bf16";
  if (!problem.left_lies_in_vectors(block)) return "the input's features are not in blocks of 16";
  const view_axis& columns = problem.right_columns;
  const bool is_blocked = problem.right.has_zero_tail && columns.block == block && columns.stride == 1 &&
                          problem.right_depth.back().stride == block &&
                          is_surely_multiple(problem.right.elements.offset, block);
  return is_blocked ? std::nullopt : std::optional("the weights are not packed in blocks of 16");
}

std::optional<std::string> why_not_core(matrix_core core, const step& work, const product_problem& problem,
                                        const product_sizes& sizes) {
  if (core == sub_group) return why_not_block_reads(problem);
  return why_too_shallow(core, work, sizes.depth);
}

// Writes the kernels of one config. Their split may vary.
struct tiled_writer {
  gpu_tile tile;
  extent split;
  bool is_interim = false;
  matrix_core core = tile.core;

  bool may_split(const device_caps& device) const {
    return !is_surely_equal(split, 1) || (is_interim && joins_in_launch(device));
  }

  bool is_unrolled(const product_problem& problem) const {
    return !is_interim && !either_varies(problem.depth(), split) &&
           tiled_config{tile, static_cast<int>(split)}.is_unrolled(problem.depth());
  }

  std::vector<named_launch> write_kernel(const std::string& name, const step& work,
                                         const product_problem& problem, bool only_joins,
                                         const device_caps& device) const {
    source_builder source = start_gpu_source(work, problem, tile, lanes_of(work, problem, tile, 16), device,
                                             is_interim ? numbers::all_arguments : numbers::constants);
    const extent groups = tile.count_in(problem) * (only_joins ? min_of(split - 1, 1) : split);
    define_order(source, work, groups);
    // A product that prefetches its own weights is no faster than this.
    const bool sends = !is_interim && (tile.staging() == staging::ring || tile.staging() == staging::slices);
    define_weights_ahead(source, work, groups, sends ? 1 : 0, device);
    if (is_interim) {
      source.argument("split", split);
      source.argument("iterations", tile.iterations(problem.depth(), split));
      source.define("SPLIT", "args->split");
      source.define("ITERATIONS", "args->iterations");
      source.define("DEPTH_VARIES", true);
    } else {
      source.define("SPLIT", split);
      source.define("ITERATIONS", tile.iterations(problem.depth(), split));
      source.define("DEPTH_VARIES", either_varies(problem.depth(), split));
    }
    source.define("MAY_SPLIT", may_split(device));
    source.define("ONLY_JOINS", only_joins);
    // OpenCL has no empty arrays.
    source.large_local_storage(std::max<std::int64_t>(tile.local_bytes(problem.product_type), 16));
    add_expression(source, work, problem, {.has_addends = starts_from_addends(work, problem, tile)});
    add_loader(source, problem);
    add_tile_sums(
        source, problem, tile,
        {.rows_file = "matmul/tile_rows.cl", .is_interim = is_interim, .is_unrolled = is_unrolled(problem)},
        device);
    if (may_split(device)) {
      const int sums = tile.rows * tile.columns / tile.summing_items();
      // Loads in flight take registers, and the cores that stage words need several work-groups on a
      // processor.
      const int most_loads = tile.staging() == staging::words ? 64 : 256;
      add_parts(source, !is_interim && !split.varies() && sums * split <= most_loads, device);
    }
    source.include("matmul/matmul.cl");
    if (only_joins) return {source.finish(name, "matmul", groups, tile.summing_items())};
    const extent products = tile.count_in(problem) * tile.rows * tile.columns * problem.depth();
    return finish_in_launches(source, name, "matmul", {groups, tile.summing_items(), products, core}, device);
  }

  lowered_step lower(const step& work, const product_problem& problem, const device_caps& device) const {
    const std::string parts = split.varies() ? "any" : std::to_string(split.example());
    const std::string name =
        fmt::format("{} {}{}", name_of(core), tile.sizes(), may_split(device) ? " split " + parts : "");
    lowered_step result{.launches = write_kernel(name, work, problem, false, device),
                        .operations = problem.operations()};
    if (!may_split(device)) return result;
    if (!joins_in_launch(device))
      result.launches.push_back(write_kernel("join " + parts, work, problem, true, device).front());
    const extent split_tiles = tile.count_in(problem) * min_of(split - 1, 1);
    result.workspace_bytes = split_tiles * split * tile.rows * tile.columns * 4;
    result.zeros_bytes = split_tiles * 4;
    return result;
  }
};

// A ring of one stage serves only a kernel that knows that it has one iteration.
gpu_tile for_any_depth(gpu_tile tile) {
  if (tile.staging() == staging::ring) tile.stages = std::max(tile.stages, 2);
  return tile;
}

// A work-item's sums have an unrolled epilogue, and what it fetches an unrolled loader.
std::int64_t code_size_of(const gpu_tile& tile) {
  const int items = tile.summing_items();
  return (8 * tile.rows * tile.columns + (tile.rows + tile.columns) * tile.depth * tile.stages) / items;
}

candidate fixed_candidate(const tiled_config& config, const product_sizes& sizes, const device_caps& device) {
  kernel_options options = config.tile.options();
  options["split"] = std::to_string(config.split);
  const auto lower = [config](const step& work, const device_caps& caps) {
    return tiled_writer{work.is_interim ? for_any_depth(config.tile) : config.tile, config.split,
                        work.is_interim}
        .lower(work, problem_of(work), caps);
  };
  return {options, lower, config.cycles(sizes, device),
          sizes.is_integer() ? "" : config.tile.sum_order(sizes.depth, config.split),
          code_size_of(for_any_depth(config.tile))};
}

candidate varying_candidate(const gpu_tile& tile, const product_problem& problem,
                            const product_sizes& nominal, const device_caps& device) {
  kernel_options options = tile.options();
  options["split"] = "any";
  const auto lower = [tile](const step& work, const device_caps& caps) {
    const product_problem own = problem_of(work);
    return tiled_writer{tile, varying_split(own, tile, caps)}.lower(work, own, caps);
  };
  return {options, lower, varying_cycles(nominal, tile, device),
          nominal.is_integer()
              ? ""
              : tile.sum_order(problem.depth().example(), varying_split(problem, tile, device).example())};
}

// What weights in blocks multiply a core's time by.
double decoding_cost_of(matrix_core core) {
  switch (traits_of(core).staging) {
    // Its work-items wait for each load, which a copy would have spared them.
    case staging::ring: return 2.5;
    // These only wait for the decoding. The figure is an estimate from its instructions.
    case staging::halves: return 1.5;
    default: return 1;
  }
}

offer offer_tiled_products(const step& work, const selector& choices) {
  const device_caps& device = choices.device;
  const product_problem problem = problem_of(work);
  const product_sizes sizes = nominal_problem_of(work, device).sizes();
  offer result;
  for (const matrix_core core : {wgmma, mma, bf16x6, mfma, wmma, xmx, sub_group, dot, dot2, portable}) {
    if (!result.admits(choices, core, work.product_type)) continue;
    if (auto reason = why_not_core(core, work, problem, sizes)) {
      result.refuse(core, std::move(*reason));
      continue;
    }
    for (const tiled_config& config : tiled_configs(sizes, core, device)) {
      const gpu_tile& tile = config.tile;
      if (auto reason = why_too_large(tile.summing_items(), tile.local_bytes(sizes.product_type), device)) {
        result.refuse(core, std::move(*reason));
      } else if (problem.varies) {
        if (config.split == 1) result.candidates.push_back(varying_candidate(tile, problem, sizes, device));
      } else if (const char* idle = config.why_not_split(sizes, device);
                 idle != nullptr && work.sum_order != tile.sum_order(sizes.depth, config.split)) {
        result.refuse(core, idle);
      } else {
        result.candidates.push_back(fixed_candidate(config, sizes, device));
      }
    }
  }
  if (problem.right.encoding) {
    for (candidate& each : result.candidates) each.cycles *= decoding_cost_of(each.core().value());
  }
  return result;
}

// It has ragged tiles and padding, more iterations than stages, and is split along its depth.
std::optional<probe> probe_tiles(matrix_core core, const device_caps& /*device*/) {
  // The first answer waits for this kernel, and slices take long to compile.
  if (core == bf16x6) return probe{48, 40, {{"tile", "128x32"}, {"split", "2"}}};
  return probe{48, 72, {{"tile", "64x64"}, {"split", "2"}, {"stages", core == sub_group ? "1" : "2"}}};
}

}  // namespace

constexpr family tiled_family{"tiles", is_product, offer_tiled_products, probe_tiles, true};

}  // namespace clinfer::kernels
