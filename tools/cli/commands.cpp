#include "commands.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <functional>

#include "clinfer/load.hpp"
#include "draw.hpp"
#include "inputs.hpp"
#include "outputs.hpp"
#include "support.hpp"

namespace clinfer::cli {
namespace {

using clock = std::chrono::steady_clock;

double milliseconds(std::chrono::nanoseconds duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

bool is_darknet(const options& given) {
  return extension_of(given.model) == ".cfg";
}

topology load_model(const options& given) {
  return is_darknet(given) ? load_darknet(given.model, given.weights, darknet_size(given)).network
                           : load(given.model, given.weights);
}

engine open_device(const options& given) {
  engine device(given.device, given.engine);
  const char* preset = std::getenv("CLINFER_DEVICE");
  const bool was_chosen = !given.device.empty() || (preset != nullptr && *preset != '\0');
  if (const device_info& info = device.get_info(); !was_chosen && info.type == device_type::cpu) {
    notify(fmt::format("found no GPU; using the CPU device {} ({})", info.id, info.name));
  }
  return device;
}

void set_inputs(network& runner, const std::vector<named_memory>& inputs) {
  for (const auto& [name, values] : inputs) runner.set_input_data(name, values);
}

std::vector<named_memory> copied_to(const engine& device, std::vector<named_memory> inputs) {
  for (named_memory& input : inputs) {
    const auto source = input.values.pointer<const std::byte>();
    input.values = memory::allocate(device, input.values.get_layout());
    const auto destination = input.values.pointer<std::byte>();
    std::ranges::copy(source, destination.begin());
  }
  return inputs;
}

run_results run_to_completion(network& runner) {
  run_results results = runner.execute();
  for (const auto& [name, output] : results) output.get_event().wait();
  return results;
}

struct timing {
  std::vector<double> run_ms;
  run_results last_results;
};

timing time_runs(const options& given, const std::function<run_results()>& run_once) {
  timing result;
  for (int number = -given.warmup; number < given.runs; ++number) {
    result.last_results.clear();  // A result that is still held would make the run allocate another.
    const auto start = clock::now();
    result.last_results = run_once();
    if (number >= 0) result.run_ms.push_back(milliseconds(clock::now() - start));
  }
  return result;
}

double time_host_to_host(network& runner, const std::vector<named_memory>& inputs, const options& given) {
  const auto run_with_copies = [&] {
    set_inputs(runner, inputs);
    run_results results = runner.execute();
    // Mapping a result brings it to the host.
    for (const auto& [name, output] : results) output.get_memory().pointer<const std::byte>();
    return results;
  };
  return median(time_runs(given, run_with_copies).run_ms);
}

// Recording times slows a run, so it gets a network of its own.
std::vector<double> time_steps(const program& compiled, const std::vector<named_memory>& inputs,
                               const options& given) {
  network runner(compiled, {.profiling = true});
  set_inputs(runner, inputs);
  std::vector<std::vector<double>> samples(runner.get_plan_info().steps.size());
  for (int number = -given.warmup; number < given.runs; ++number) {
    const auto intervals = runner.execute().begin()->second.get_event().get_profiling_info();
    if (number < 0) continue;
    for (std::size_t step = 0; step < samples.size(); ++step) {
      samples[step].push_back(milliseconds(intervals.at(step).duration));
    }
  }
  std::vector<double> medians(samples.size());
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}

}  // namespace

report devices(const options& /*given*/) {
  device_list found = list_devices();
  for (const std::string& reason : found.unavailable) notify(reason);
  return found;
}

report run(const options& given) {
  const topology model = load_model(given);
  const auto inputs = make_inputs(model, given, missing_input::is_an_error);
  const auto labels = given.labels.empty() ? std::vector<std::string>{} : read_labels(given.labels);

  const engine device = open_device(given);
  const program compiled(device, model, given.build);
  network runner(compiled);
  set_inputs(runner, inputs);
  const run_results results = runner.execute();

  run_report result{device.get_info(), collect_outputs(compiled, results, given.output_folder), {}};
  if (given.top > 0) {
    result.top = top_classes(results.at(compiled.get_output_ids().front()).get_memory(), given.top, labels);
  }
  return result;
}

report detect(const options& given) {
  if (!is_darknet(given)) reject("{}: detect takes a Darknet .cfg", given.model.string());
  if (!given.drawing.empty() && extension_of(given.drawing) != ".png") {
    reject("--draw has {}; expected a name that ends in .png", given.drawing.string());
  }
  const darknet_model model = load_darknet(given.model, given.weights, darknet_size(given));
  picture image = load_picture(given.picture);
  detect_report result;
  if (!given.labels.empty() && model.detection.classes > 0) {
    result.names = read_labels(given.labels);
    check_labels("--names", result.names, static_cast<std::size_t>(model.detection.classes));
  }

  detector finder(open_device(given), model, given.build);
  result.found = finder.detect(
      {image.pixels, static_cast<std::size_t>(image.width), static_cast<std::size_t>(image.height)},
      given.detection);
  if (!given.drawing.empty()) {
    draw_boxes(image, result);
    save_png(given.drawing, image);
  }
  return result;
}

report inspect(const options& given) {
  const topology model = load_model(given);
  const auto inputs = make_inputs(model, given, missing_input::is_random);

  const engine device = open_device(given);
  network runner(device, model, given.build);
  set_inputs(runner, inputs);
  return plan_report{device.get_info(), given.build.precision, runner.get_plan_info()};
}

report bench(const options& given) {
  const auto load_start = clock::now();
  const topology model = load_model(given);
  const double load_ms = milliseconds(clock::now() - load_start);
  const auto host_inputs = make_inputs(model, given, missing_input::is_random);

  const engine device = open_device(given);
  const auto device_inputs = copied_to(device, host_inputs);
  const auto build_start = clock::now();
  const program compiled(device, model, given.build);
  network runner(compiled);
  set_inputs(runner, device_inputs);
  runner.prepare();
  const double build_ms = milliseconds(clock::now() - build_start);

  bench_report result{
      {device.get_info(), given.build.precision, runner.get_plan_info()}, given.runs, load_ms, build_ms};
  timing timed = time_runs(given, [&] { return run_to_completion(runner); });
  result.median_ms = median(timed.run_ms);
  result.min_ms = std::ranges::min(timed.run_ms);
  result.max_ms = std::ranges::max(timed.run_ms);
  result.statistics = device.get_statistics();
  collect_outputs(compiled, timed.last_results, given.output_folder);
  timed.last_results.clear();

  result.host_to_host_ms = time_host_to_host(runner, host_inputs, given);
  if (given.profile) result.step_ms = time_steps(compiled, device_inputs, given);
  return result;
}

}  // namespace clinfer::cli
