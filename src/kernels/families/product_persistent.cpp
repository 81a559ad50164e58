// Large products on Hopper, whose copy engine, TMA, streams tiles to work-groups that stay for the whole
// launch; see matmul/matmul_persistent.cl. Each fetches its own tiles: sharing them by multicast is no faster
// on Hopper, and needs clusters, which OpenCL cannot launch.
#include <utility>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/families/families.hpp"
#include "kernels/families/persistent_configs.hpp"
#include "kernels/indexing.hpp"
#include "kernels/selector.hpp"

namespace clinfer::kernels {
namespace {

void add_boxes(source_builder& source, const persistent_config& config, const product_problem& problem) {
  const std::int64_t element_bytes = problem.is_integer() ? 1 : 2;
  source.define("RIGHT_PITCH", problem.right_columns.stride * element_bytes);
  if (const std::optional<image_box>& box = config.box) {
    define_window(source, problem.window, problem.left.elements);
    source.define("IS_VOLUME", problem.window.size() == 3);
    source.define("BOX_IMAGES", box->images);
    for (std::size_t axis = 0; const char letter : {'Z', 'Y', 'X'}) {
      source.define(fmt::format("BOX_{}", letter), box->outputs.at(axis));
      source.define(fmt::format("COPIED_{}", letter), box->copied.at(axis++));
    }
    source.include("matmul/boxes_images.cl");
    if (config.patches != 0) source.include("matmul/patches.cl");
  } else {
    source.define("LEFT_PITCH", problem.left_matrix().value().pitch * element_bytes);
    source.include("matmul/boxes_dense.cl");
  }
  source.include("matmul/tensor_maps.cl");
}

void define_panels(source_builder& source, const persistent_config& config, const product_problem& problem) {
  const std::int64_t depth_of_two_chunks = std::int64_t{16} * problem.density_on(persistent_config::core);
  const std::int64_t rest = config.split == 1 ? problem.features % config.tile.depth : extent(0);
  source.define("SPLIT", config.split);
  source.define("ITERATIONS", config.iterations());
  source.define("PANELS", config.panels);
  source.define("LAST_CHUNKS", 2 * divide_up(rest, depth_of_two_chunks));
  source.define("PATCHES", config.patches);
  source.define("KEEPS_WEIGHTS", config.keeps_weights);
}

lowered_step lower_persistent(const step& work, const persistent_config& config, const device_caps& device) {
  constexpr int section_rows = 2048;
  constexpr std::int64_t most_warps = 8;
  const product_problem problem = problem_of(work);
  const gpu_tile own = config.result_tile();
  const extent count = config.tiles(problem) * config.split;
  const extent groups = min_of(count, device.processors());
  // Columns that are not whole bands cannot be shuffled into longer packs.
  const int lanes = problem.columns % 32 == 0 ? lanes_of(work, problem, own, 64) : 2;
  source_builder source = start_gpu_source(work, problem, own, lanes, device);
  define_panels(source, config, problem);
  define_order(source, work, count);
  source.argument("tiles", count);
  source.argument("groups", groups);
  source.define("SECTION", problem.columns * problem.depth() < many_weights ? 1 : section_rows / own.rows);
  source.define("FEEDERS", config.has_twin ? 3 : 2);
  source.define("RIGHT_IS_CONSTANT", problem.right.is_constant);
  source.define("IS_PERSISTENT", true);
  source.shared_buffer("maps", work.tensor_maps);
  source.large_local_storage(config.local_bytes());
  // The copy engine takes the rows as they lie.
  add_expression(source, work, problem,
                 {.has_addends = !config.has_twin && starts_from_addends(work, problem, own)},
                 config.box ? std::vector<std::size_t>{} : problem.left_matrix().value().axes);
  define_tile(source, own, device);
  add_ring(source, problem, config.tile, device);
  add_boxes(source, config, problem);
  source.include("matmul/epilogue.cl");
  lowered_step lowered{.launches = {}, .operations = problem.operations() * (config.has_twin ? 2 : 1)};
  if (config.split > 1) {
    add_parts(source, false, device);
    lowered.workspace_bytes = count * own.rows * own.columns * 4;
    lowered.zeros_bytes = config.tiles(problem) * most_warps * 4;
  }
  source.include("matmul/matmul_persistent.cl");
  lowered.launches = {
      source.finish(config.name(), "matmul_persistent", groups, persistent_config::group_size)};
  return lowered;
}

void offer_persistent_configs(offer& result, const step& work, const product_problem& nominal,
                              const device_caps& device) {
  const product_sizes sizes = nominal.sizes();
  for (const persistent_config& config : persistent_configs(work, nominal, device)) {
    if (std::optional<std::string> reason = config.why_not(device)) {
      result.refuse(persistent_config::core, std::move(*reason));
      continue;
    }
    const auto lower = [config](const step& product, const device_caps& caps) {
      return lower_persistent(product, config, caps);
    };
    result.candidates.push_back({config.options(), lower, config.cycles(sizes, device),
                                 sizes.is_integer() ? "" : config.sum_order(sizes.depth)});
  }
}

offer offer_persistent_products(const step& work, const selector& choices) {
  offer result;
  if (!result.admits(choices, persistent_config::core, work.product_type)) return result;
  const product_problem problem = nominal_problem_of(work, choices.device);
  if (!choices.device.has_tensor_maps) {
    result.refuse(persistent_config::core, "the driver is too old for TMA, or TMA has failed its self-check");
  } else if (work.varies() && !(has_bands_of_rows(work, choices.device) && problem.left_matrix())) {
    result.refuse(persistent_config::core, "it needs fixed sizes");
  } else if (work.twin_weights && (problem.is_integer() || problem.columns % 32 != 0)) {
    result.refuse(persistent_config::core, "it takes twin weights only in floats, and in whole bands");
  } else if (std::optional<std::string> reason = why_not_boxes(problem)) {
    result.refuse(persistent_config::core, std::move(*reason));
  } else {
    offer_persistent_configs(result, work, problem, choices.device);
  }
  return result;
}

std::optional<probe> probe_tma(matrix_core core, const device_caps& device) {
  if (core != persistent_config::core || !device.has_tensor_maps) return std::nullopt;
  return probe{64, 32, {{"tile", "64x64"}, {"loader", "tma"}}, &device_caps::has_tensor_maps, "TMA"};
}

bool is_product_or_twins(const step& work) {
  return is_product(work) || (work.twin_weights && !work.producer && work.siblings.empty());
}

}  // namespace

constexpr family persistent_family{"persistent", is_product_or_twins, offer_persistent_products, probe_tma};

void place_tensor_maps(schedule& work, const device_caps& device) {
  constexpr std::int64_t bytes_of_three_maps = 384;
  if (!device.has_tensor_maps) return;
  slot_offset next{work.storages.size()};
  for (step& each : work.steps) {
    if (!is_product_or_twins(each)) continue;
    each.tensor_maps = next;
    next.bytes += bytes_of_three_maps;
  }
  if (next.bytes != 0) work.storages.push_back({.kind = storage::owner::arena, .bytes = next.bytes});
}

}  // namespace clinfer::kernels
