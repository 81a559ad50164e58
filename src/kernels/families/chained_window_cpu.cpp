// A sliding window whose kernel also computes the convolution before it, on a CPU; see
// window/chained_window_cpu.cl.
#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/families/cpu_tile.hpp"
#include "kernels/families/families.hpp"
#include "kernels/families/sliding_window.hpp"
#include "kernels/selector.hpp"

namespace clinfer::kernels {
namespace {

// In a CPU's cycles, as measured on PoCL.
constexpr double cycles_of_a_launch = 20000;
constexpr double round_trip_cycles = 6;  // Of a pack that one launch stores and the next one loads.
constexpr double window_epilogue_cycles = 4;
// Work-items are dealt out as threads come free, so a launch ends with this share of one running alone.
constexpr double straggling_share = 0.25;

struct chain_config {
  cpu_tile tile;
  std::int64_t pixels;
  std::int64_t band_height;  // The window's lines of output that one work-item takes.
  double cycles = 0;
};

// A line of the ring holds the padding, and all that the last pixels of a work-item would read.
std::int64_t line_length(const ops::window_axis& x, std::int64_t pixels) {
  return std::max((round_up(x.output, pixels) - 1) * x.stride + x.size, x.pad + x.input);
}

std::int64_t items_of(const step& work, const chain_config& config) {
  return work.space.batch() * divide_up(work.space[2], config.band_height) *
         divide_up(work.space.feature(), config.tile.columns);
}

double cycles_per_pack(const ops::window_axis& y, const ops::window_axis& x) {
  return static_cast<double>(y.size * x.size) + window_epilogue_cycles;
}

// Neighbouring bands both compute the lines that their windows share.
double chain_cycles(const step& work, const product_problem& problem, const chain_config& config,
                    const device_caps& device) {
  const std::vector<ops::window_axis> window = window_of(work);
  const ops::window_axis& y = window[0];
  const ops::window_axis& x = window[1];
  const std::int64_t lines =
      std::min<extent>((config.band_height - 1) * std::min<std::int64_t>(y.stride, y.size) + y.size, y.input);
  const std::int64_t tiles = lines * divide_up(x.input, config.tile.rows);
  const std::int64_t packs = config.band_height * x.output * config.tile.columns / cpu_lanes(device);
  const double item =
      static_cast<double>(tiles) * config.tile.cycles_over(static_cast<double>(problem.depth()), device) +
      static_cast<double>(packs) * cycles_per_pack(y, x);
  return item *
         (static_cast<double>(divide_up(items_of(work, config), device.processors())) + straggling_share);
}

double cycles_apart(const step& work, const device_caps& device) {
  const std::vector<ops::window_axis> window = window_of(work);
  const double sliding = static_cast<double>(work.space.count()) * cycles_per_pack(window[0], window[1]) +
                         static_cast<double>(work.producer->space.count()) * round_trip_cycles;
  return candidates_for(*work.producer, {device, {matrix_core::cpu}}).front().cycles + cycles_of_a_launch +
         sliding / static_cast<double>(cpu_lanes(device) * device.processors());
}

// The cheapest first.
std::vector<chain_config> chain_configs(const step& work, const device_caps& device) {
  const std::vector<ops::window_axis> window = window_of(work);
  const ops::window_axis& y = window[0];
  const ops::window_axis& x = window[1];
  const std::int64_t pixels = pixel_counts(work, device).front();
  const product_problem problem = problem_of(*work.producer);

  std::vector<chain_config> configs;
  for (const cpu_tile& tile : cpu_tiles(x.input, device)) {
    const std::int64_t ring_bytes = y.size * line_length(x, pixels) * tile.columns * 4;
    if (tile.rows > x.input || ring_bytes > device.kernel_local_bytes) continue;
    for (std::int64_t bands = 1; bands <= std::min<std::int64_t>(y.output, 8 * device.processors());
         bands *= 2) {
      chain_config& config = configs.emplace_back(chain_config{tile, pixels, divide_up(y.output, bands)});
      config.cycles = chain_cycles(work, problem, config, device);
    }
  }
  std::ranges::stable_sort(configs, {}, &chain_config::cycles);
  return configs;
}

lowered_step lower_chain(const step& work, const chain_config& config, const device_caps& device) {
  const step& producer = *work.producer;
  const product_problem problem = problem_of(producer);
  source_builder source = start_product_source(
      producer, problem,
      {matrix_core::cpu, config.tile.rows, config.tile.columns, streaming_lanes(device, producer)}, device);
  source.define("LINE_LENGTH", line_length(window_of(work).back(), config.pixels));
  source.argument("band_height", config.band_height);
  source.argument("bands", divide_up(work.space[2], config.band_height));
  add_expression(source, producer, problem, {.stores = false});
  add_window_loader(source, problem);
  source.define("READS_AHEAD", false);
  const std::int64_t zeros_bytes = add_cpu_core(source, problem, config.tile, device);
  define_produced(source, work);
  source.include("matmul/cpu_lines.cl");

  source.start_second_part();
  add_slide(source, work, config.pixels, "window/reader_lines.cl");
  source.include("window/chained_window_cpu.cl");
  const std::string name = fmt::format("{} + {}", config.tile.name(), window_name(work, config.pixels));
  return {.launches = {source.finish(name, "chained_window", items_of(work, config), 1)},
          .zeros_bytes = zeros_bytes,
          .operations = problem.operations() + window_operations(work)};
}

offer offer_chains(const step& work, const selector& choices) {
  if (choices.first_core() != matrix_core::cpu) return {};
  std::vector<candidate> found;
  for (const chain_config& config : chain_configs(work, choices.device)) {
    kernel_options options = config.tile.options();
    options["band"] = std::to_string(config.band_height);
    found.push_back({std::move(options), [config](const step& chain, const device_caps& caps) {
                       return lower_chain(chain, config, caps);
                     }});
  }
  return {found};
}

}  // namespace

bool is_worth_chaining_on_cpu(const step& work, const selector& choices) {
  // Its kernel sums plainly.
  if (work.sum_order && !work.sum_order->empty()) return false;
  if (std::ranges::any_of(window_of(work), [](const ops::window_axis& axis) { return axis.dilation != 1; }))
    return false;
  const std::vector<chain_config> configs = chain_configs(work, choices.device);
  return !configs.empty() && configs.front().cycles < cycles_apart(work, choices.device);
}

constexpr family cpu_chained_window_family{"chained window", is_chained_window, offer_chains};

}  // namespace clinfer::kernels
