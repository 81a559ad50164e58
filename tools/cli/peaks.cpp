#include "peaks.hpp"

#include <algorithm>
#include <chrono>

#include "reports.hpp"

namespace clinfer::cli {
namespace {

struct rates {
  double gflop_per_s = 0;
  double gb_per_s = 0;
};

// The best of any step in a few runs of a model whose one input is "x".
rates best_rates(const engine& device, const topology& model, data_types precision, const layout& input) {
  constexpr int runs = 5;
  network runner(program(device, model, {.precision = precision}), {.profiling = true});
  runner.set_input_data("x", memory::allocate(device, input));
  const plan_info plan = runner.get_plan_info();
  rates best;
  for (int number = 0; number < runs; ++number) {
    const auto intervals = runner.execute().begin()->second.get_event().get_profiling_info();
    for (std::size_t step = 0; step < intervals.size(); ++step) {
      const double milliseconds = std::chrono::duration<double, std::milli>(intervals[step].duration).count();
      best.gflop_per_s = std::max(best.gflop_per_s, giga_rate(plan.steps[step].operations, milliseconds));
      best.gb_per_s = std::max(best.gb_per_s, giga_rate(plan.steps[step].bytes, milliseconds));
    }
  }
  return best;
}

double peak_of_products(const engine& device, data_types precision) {
  const std::int64_t size = device.get_info().type == device_type::cpu ? 768 : 4096;
  const layout matrix(precision, {size, size});
  topology model;
  model.add("y", gemm{}, {model.input("x", matrix), model.data("w", memory::allocate(matrix))});
  return best_rates(device, model, precision, matrix).gflop_per_s;
}

double peak_of_memory(const engine& device) {
  const std::uint64_t bytes = std::min(std::uint64_t{256} << 20U, device.get_info().max_allocation_bytes / 4);
  const layout values(data_types::f32, {static_cast<std::int64_t>(bytes / sizeof(float))});
  topology model;
  model.add("y", activation{activation_func::negative}, {model.input("x", values)});
  return best_rates(device, model, data_types::f32, values).gb_per_s;
}

data_types precision_of(const step_info& step) {
  const bool is_half = step.compute_type == data_types::f16 || step.compute_type == data_types::bf16;
  return is_half ? step.compute_type : data_types::f32;
}

}  // namespace

double device_peaks::share_of(const step_info& step, double milliseconds) const {
  return std::max(giga_rate(step.operations, milliseconds) / gflop_per_s.at(precision_of(step)),
                  giga_rate(step.bytes, milliseconds) / gb_per_s);
}

device_peaks measure_peaks(const engine& device, const plan_info& plan) {
  device_peaks peaks{{}, peak_of_memory(device)};
  for (const step_info& step : plan.steps) {
    const data_types precision = precision_of(step);
    if (!peaks.gflop_per_s.contains(precision))
      peaks.gflop_per_s[precision] = peak_of_products(device, precision);
  }
  return peaks;
}

}  // namespace clinfer::cli
