#include "peaks.hpp"

#include <algorithm>
#include <cmath>

#include "reports.hpp"
#include "timing.hpp"

namespace clinfer::cli {
namespace {

// A launch should take no longer, as a desktop resets a GPU that is busy for two seconds.
constexpr double longest_milliseconds = 100;

// The best of any step.
double best_rate(const engine& device, const topology& model, data_types precision,
                 double step_info::* amount) {
  double best = 0;
  for (const auto& [step, milliseconds] : time_steps(device, model, precision).steps)
    best = std::max(best, giga_rate(step.*amount, milliseconds));
  return best;
}

double rate_of_product(const engine& device, data_types precision, std::int64_t size) {
  const layout matrix(precision, {size, size});
  topology model;
  model.add("y", gemm{}, {model.input("x", matrix), model.data("w", memory::allocate(matrix))});
  return best_rate(device, model, precision, &step_info::operations);
}

// A small product shows how large a one the device can take.
double peak_of_products(const engine& device, data_types precision) {
  const double least = rate_of_product(device, precision, 256);
  for (const std::int64_t size : {4096, 2048, 768}) {
    if (2 * std::pow(size, 3) <= least * 1e6 * longest_milliseconds)
      return std::max(least, rate_of_product(device, precision, size));
  }
  return least;
}

double rate_of_stream(const engine& device, std::uint64_t bytes) {
  const layout values(data_types::f32, {static_cast<std::int64_t>(bytes / sizeof(float))});
  topology model;
  model.add("y", activation{activation_func::negative}, {model.input("x", values)});
  return best_rate(device, model, data_types::f32, &step_info::bytes);
}

double peak_of_memory(const engine& device) {
  constexpr std::uint64_t fewest_bytes = std::uint64_t{1} << 20U;
  const double affordable = rate_of_stream(device, fewest_bytes) * 1e6 * longest_milliseconds / 2;
  std::uint64_t bytes = std::min(256 * fewest_bytes, device.get_info().max_allocation_bytes / 4);
  while (bytes > fewest_bytes && static_cast<double>(bytes) > affordable) bytes /= 4;
  return rate_of_stream(device, bytes);
}

data_types precision_of(const step_info& step) {
  const bool is_half = step.compute_type == data_types::f16 || step.compute_type == data_types::bf16;
  return is_half ? step.compute_type : data_types::f32;
}

}  // namespace

double device_peaks::share_of(const step_info& step, double milliseconds) const {
  const double of_memory = giga_rate(step.bytes, milliseconds) / gb_per_s;
  // Bytes are multiplied far faster than any floats whose peak is measured.
  if (step.compute_type == data_types::i8) return of_memory;
  return std::max(giga_rate(step.operations, milliseconds) / gflop_per_s.at(precision_of(step)), of_memory);
}

device_peaks measure_peaks(const engine& device, const std::set<data_types>& precisions) {
  device_peaks peaks{{}, peak_of_memory(device)};
  for (const data_types precision : precisions)
    peaks.gflop_per_s[precision] = peak_of_products(device, precision);
  return peaks;
}

device_peaks measure_peaks(const engine& device, const plan_info& plan) {
  std::set<data_types> precisions;
  for (const step_info& step : plan.steps) precisions.insert(precision_of(step));
  return measure_peaks(device, precisions);
}

timed_model time_steps(const engine& device, const topology& model, data_types precision) {
  // The first run may build, and on a slow device the second is enough.
  constexpr int fewest_runs = 2;
  constexpr int most_runs = 5;
  const program compiled(device, model, {.precision = precision});
  network runner(compiled, {.profiling = true});
  for (const primitive_id& id : compiled.get_input_ids()) {
    const input_layout& declared = compiled.get_input_layout(id);
    std::vector<std::int64_t> sizes(declared.shape.size());
    std::ranges::transform(declared.shape, sizes.begin(), &dimension::size);
    runner.set_input_data(id, memory::allocate(device, {declared.data_type, declared.format, tensor(sizes)}));
  }
  const plan_info plan = runner.get_plan_info();
  timed_model timed{{}, plan.notes};
  for (const step_info& step : plan.steps) timed.steps.push_back({step, HUGE_VAL});
  for (int number = 1; number <= most_runs; ++number) {
    double total = 0;
    const auto intervals = runner.execute().begin()->second.get_event().get_profiling_info();
    for (std::size_t step = 0; step < intervals.size(); ++step) {
      const double time = milliseconds(intervals[step].duration);
      timed.steps[step].milliseconds = std::min(timed.steps[step].milliseconds, time);
      total += time;
    }
    if (number >= fewest_runs && total > 2 * longest_milliseconds) break;
  }
  return timed;
}

}  // namespace clinfer::cli
