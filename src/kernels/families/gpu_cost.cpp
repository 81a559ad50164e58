#include "kernels/families/gpu_cost.hpp"

#include <algorithm>
#include <cmath>

#include "core/utility.hpp"

namespace clinfer::kernels {
namespace {

namespace unit {
constexpr double registers_beside_sums = 50;
constexpr double registers_beside_words = 24;
// Rescaling to levels keeps more values alive, and takes as long as storing this many more bytes.
constexpr double registers_beside_integer_sums = 90;
constexpr double rescaling_bytes = 4;
// The same for a function such as GELU: in the time that it takes of the processor, and that it takes alone.
constexpr double curve_work_bytes = 3.2;
constexpr double curve_latency_bytes = 0.8;
// Where the rows of a result are not whole packs, matrix units store each value by itself.
constexpr double scattering_cost = 16;

constexpr double hollow_tile_cost = 1.5;  // Where most of a tile's columns lie beyond the result.
constexpr double spilling_cost = 3;
// An estimate, for tiles so large that a scheduler has no second wave to run during a load or a barrier.
constexpr double bare_scheduler_cost = 1.2;
// Where such functions have too few warps to hide behind.
constexpr double tall_part_cost = 1.3;
// In the portable core: where a work-item has under 64 sums to bear its loader, and for each further warp
// that a barrier waits for.
constexpr double small_part_cost = 1.12;
constexpr double barrier_share = 0.007;
// The units that finish first take more than their share of the last wave.
constexpr double last_wave_share = 1.5;
// The time of a last wave of very few work-groups, in that of one on each scheduler.
constexpr double least_wave = 0.7;
}  // namespace unit

// The shares of the peaks that the cores reach. Hopper's tensor cores give wgmma twice the peak of mma.
namespace reached {
constexpr double wgmma_products = 2100.0 / 1024;
constexpr double matrix_products = 1100.0 / 1024;
constexpr double portable_products = 119.0 / 128;
constexpr double local_floats = 142.0 / 128;  // For each byte, as the portable core's reads are broadcast.
}  // namespace reached

double registers_of_an_item(const product_sizes& problem, const gpu_tile& tile) {
  const double items = tile.summing_items();
  double beside_sums =
      problem.is_integer() ? unit::registers_beside_integer_sums : unit::registers_beside_sums;
  if (tile.staging() == staging::words) {
    // Its share of the next stage, and the factors of two words.
    const int words = tile.depth / density_of(tile.core, problem.product_type);
    const double held = (tile.rows + tile.columns) * words / items + 2 * (tile.part_rows + tile.part_columns);
    beside_sums = std::max(beside_sums, unit::registers_beside_words + held);
  }
  // Slices need a second set of sums, and their operands pass through registers.
  const double sums = tile.rows * tile.columns / items;
  const double kept =
      tile.staging() == staging::slices ? 2 * sums + 24 + tile.columns * tile.depth / items : sums;
  return std::ceil((kept + beside_sums) / 8) * 8;
}

double resident_groups(const product_sizes& problem, const gpu_tile& tile, std::int64_t local_bytes,
                       const device_rates& peak, const device_caps& device) {
  const double items = tile.summing_items();
  // NVIDIA's units have a little more local memory than one work-group may take, and reserve some for each.
  const std::int64_t reserved = device.ptx_architecture != 0 ? 1024 : 0;
  const double local =
      std::max(static_cast<double>(device.kernel_local_bytes + 3 * reserved), peak.local_capacity);
  return std::max(
      1.0,
      std::floor(std::min({local / static_cast<double>(std::max<std::int64_t>(local_bytes + reserved, 1)),
                           peak.registers / (registers_of_an_item(problem, tile) * items),
                           peak.work_items / items, peak.work_groups})));
}

struct unit_share {
  double groups;
  double waves;
};

unit_share fullest_unit(const gpu_tile& tile, std::int64_t all_groups, double resident,
                        const device_rates& peak, const device_caps& device) {
  const double mean = static_cast<double>(all_groups) / static_cast<double>(device.processors());
  double groups = std::ceil(mean);
  // A small work-group lies on only some schedulers. A unit is as slow as the fullest, and each has registers
  // of its own.
  const double abreast = std::max(peak.busy_items / std::max(tile.summing_items(), 32), 1.0);
  if (tile.staging() == staging::words && groups > abreast) {
    if (resident > abreast) resident = std::floor(resident / abreast) * abreast;
    const double before_last_wave = (std::ceil(mean / resident) - 1) * resident;
    const double last_wave =
        std::max(unit::last_wave_share * (mean - before_last_wave), unit::least_wave * abreast);
    groups = mean > resident ? before_last_wave + std::min(last_wave, resident)
                             : std::ceil(groups / abreast) * abreast;
  }
  const double waves = std::ceil(groups / resident);
  // Of so few at a time, some unit gets all that it can hold in the last wave too.
  if (tile.staging() == staging::slices && waves > 1) groups = waves * resident;
  return {groups, waves};
}

// An Intel thread has 128 registers for its whole sub-group. With more sums than these, its compiler spills.
bool spills(const gpu_tile& tile, const device_caps& device) {
  const int most_sums = tile.staging() == staging::words ? 16 : 32;
  return device.has_block_reads && !device.is_cpu() &&
         tile.part_rows * tile.part_columns / tile.team > most_sums;
}

}  // namespace

staging_rates ring_rates(const device_caps& device) {
  const device_rates peak = rates_of(device);
  return {.peak = peak,
          .local_bytes = peak.local_bytes * 88 / 128,
          .cache_bytes = peak.cache_bytes * 75 / 64,
          .epilogue_bytes = peak.cache_bytes * 65 / 64,
          .partial_sum_bytes = peak.cache_bytes * 25 / 64,
          .group_start = 1040,
          .first_tile_latency = 650,
          .load_latency = 670,
          .barrier_latency = 93,
          .vector_issue = 8.7,
          .epilogue_byte_latency = 14,
          .join_latency = 3930};
}

staging_rates register_rates(const device_caps& device) {
  const device_rates peak = rates_of(device);
  return {.peak = peak,
          .local_bytes = peak.local_bytes * 164 / 128,
          .cache_bytes = peak.cache_bytes * 54 / 64,
          .epilogue_bytes = peak.cache_bytes * 40 / 64,
          .partial_sum_bytes = peak.cache_bytes * 35 / 64,
          .group_start = 430,
          .first_tile_latency = 1750,
          .load_latency = 490,
          .barrier_latency = 130,
          .vector_issue = 10,
          .epilogue_byte_latency = 11,
          .join_latency = 3670};
}

double crowding_by(std::int64_t groups, const device_caps& device) {
  return std::min(static_cast<double>(groups) / static_cast<double>(device.processors()), 1.0);
}

double multiply_cycles(const gpu_tile& tile, int density, const staging_rates& rates) {
  const double products = static_cast<double>(tile.rows) * tile.columns * tile.depth / density;
  // wgmma reads the right operand again for every 64 rows.
  const double reads =
      1.0 / (tile.core == matrix_core::wgmma ? 64 : tile.part_rows) + 1.0 / tile.part_columns;
  const double plain_rate = rates.peak.lanes * reached::portable_products;
  if (tile.core == matrix_core::sub_group) return products / plain_rate;
  if (tile.staging() == staging::words) {
    const double instructions = tile.core == matrix_core::portable ? density : 1;
    const double overhead = tile.core != matrix_core::portable
                                ? 1
                                : (tile.part_rows * tile.part_columns < 64 ? unit::small_part_cost : 1) *
                                      (1 + unit::barrier_share * (tile.summing_items() / 32.0 - 2));
    return products * overhead *
           (instructions / plain_rate + reads / (rates.peak.local_bytes * reached::local_floats));
  }
  const double rate = rates.peak.matrix_products *
                      (tile.core == matrix_core::wgmma ? reached::wgmma_products : reached::matrix_products);
  return products * std::max(1 / rate, 2 * reads / rates.local_bytes);
}

// A unit needs the time for all the work of its groups, and for each wave of them the time that one takes
// alone.
double launch_cycles(const product_sizes& problem, const gpu_tile& tile, const tiled_launch& launch,
                     const staging_rates& rates, const device_caps& device) {
  const double rows = tile.rows;
  const double columns = tile.columns;
  const double items = tile.summing_items();
  const auto iterations = static_cast<double>(launch.iterations);
  // In f32 no core is charged for it, as its rates were fitted without.
  const bool scatters = problem.columns % 8 != 0 && problem.product_type != data_types::f32 &&
                        (tile.staging() == staging::ring || tile.staging() == staging::slices);
  const double result_bytes =
      static_cast<double>(problem.epilogue_bytes) * (scatters ? unit::scattering_cost : 1);
  const auto curves = static_cast<double>(tile.staging() == staging::ring ? problem.epilogue_curves : 0);
  const double stored = rows * std::min(columns, static_cast<double>(problem.columns)) *
                        (result_bytes + curves * unit::curve_work_bytes) / launch.split;
  double work = rates.group_start + iterations * launch.iteration_work + stored / rates.epilogue_bytes;
  const bool has_words = tile.staging() == staging::words;
  // The parts are written and read back. Beside matrix units that is counted in the latency of the join.
  if (has_words && launch.split > 1) work += 2 * rows * columns * 4 / rates.partial_sum_bytes;
  const double epilogue_cost =
      result_bytes + curves * unit::curve_latency_bytes + (problem.is_integer() ? unit::rescaling_bytes : 0);
  double latency = rates.first_tile_latency + iterations * launch.iteration_latency +
                   rates.epilogue_byte_latency * rows * columns / items * epilogue_cost;
  if (launch.split > 1)
    latency += rates.join_latency + rows * columns * 4 * launch.split / rates.partial_sum_bytes;
  const double second_launch = launch.split > 1 && !joins_in_launch(device) ? rates.peak.launch_cycles : 0;

  const double resident = resident_groups(problem, tile, launch.local_bytes, rates.peak, device);
  const auto [groups, waves] = fullest_unit(tile, launch.tiles * launch.split, resident, rates.peak, device);
  const bool is_bare = has_words && groups > 1 && resident * items < 2 * rates.peak.busy_items;
  const bool is_hollow = tile.columns > 32 && 2 * problem.columns < tile.columns;
  return std::hypot(groups * work, waves * latency) * (is_hollow ? unit::hollow_tile_cost : 1) *
             (is_bare ? unit::bare_scheduler_cost : 1) * (spills(tile, device) ? unit::spilling_cost : 1) *
             (curves > 0 && tile.part_rows > 64 ? unit::tall_part_cost : 1) +
         second_launch;
}

}  // namespace clinfer::kernels
