// Times one call for each of many shapes, and then some of those shapes again, fully prepared. It serves
// tools/bench/shapes.
//
//   clinfer_shapes MODEL DEVICE f32|f16 INPUTS OUTPUTS PREPARED
//
// Call N reads INPUTS/N/NAME.npy and writes its first output to OUTPUTS/N.npy. An input "past.X" without a
// file is the output "present.X" of the call before. Each line of the report is a JSON object.
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>
#include <set>
#include <span>

#include "clinfer/clinfer.hpp"
#include "runtime/network_state.hpp"

namespace clinfer {
namespace {

namespace fs = std::filesystem;
using tensors = std::map<primitive_id, memory>;
using results = std::map<primitive_id, network_output>;

memory on_device(const engine& device, const memory& values) {
  const memory copy = memory::allocate(device, values.get_layout());
  const auto bytes = copy.pointer<std::byte>();
  std::ranges::copy(values.pointer<const std::byte>(), bytes.begin());
  return copy;
}

std::vector<tensors> read_calls(const fs::path& folder, const engine& device) {
  std::vector<tensors> calls;
  while (fs::exists(folder / std::to_string(calls.size()))) {
    tensors inputs;
    for (const fs::directory_entry& file : fs::directory_iterator(folder / std::to_string(calls.size())))
      inputs.emplace(file.path().stem(), on_device(device, load_tensor(file)));
    calls.push_back(std::move(inputs));
  }
  return calls;
}

tensors with_past(tensors inputs, const results& before) {
  constexpr std::string_view present = "present";
  for (const auto& [id, output] : before) {
    if (id.starts_with(present)) inputs.emplace("past" + id.substr(present.size()), output.get_memory());
  }
  return inputs;
}

struct timed_call {
  results outputs;
  double milliseconds;
};

timed_call call(network& runner, const tensors& inputs) {
  const auto start = std::chrono::steady_clock::now();
  for (const auto& [id, values] : inputs) runner.set_input_data(id, values);
  results outputs = runner.execute();
  outputs.begin()->second.get_event().wait();
  return {std::move(outputs),
          std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count()};
}

double median_time(network& runner, const tensors& inputs, int runs) {
  std::vector<double> times;
  while (std::ssize(times) < runs) times.push_back(call(runner, inputs).milliseconds);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

// The guard of the plan before that the present shapes break.
std::string reason_for_compiling(const segment_runner& state, const plan& before) {
  const symbolic_key key = split_symbols(state.key);
  const auto ones_of = [](const plan& source) {
    std::vector<bool> ones;
    for (const auto& [id, description] : source.info.inputs) {
      for (const std::int64_t size : description.size) ones.push_back(size < 2);
    }
    return ones;
  };
  if (ones_of(before) != ones_of(*state.present)) return "other axes are 0 or 1";
  return fmt::format("not {}", fmt::join(before.symbols->guards(key.symbols), ""));
}

// One after another, as the prepared calls are.
void time_new_shapes(network& runner, std::span<const tensors> calls) {
  const segment_runner& state = runner_of(runner);
  std::set<std::shared_ptr<const plan>> plans;
  std::string report;
  timed_call last{};
  for (std::size_t index = 0; index < calls.size(); ++index) {
    const std::shared_ptr<const plan> before = state.present;
    last = call(runner, with_past(calls[index], last.outputs));
    const bool has_compiled = plans.insert(state.present).second && before;
    report += fmt::format(R"({{"call": {}, "milliseconds": {}, "compiled": "{}"}}{})", index,
                          last.milliseconds, has_compiled ? reason_for_compiling(state, *before) : "", '\n');
  }
  fmt::print("{}", report);
}

void measure(const program& compiled, const fs::path& inputs, const fs::path& outputs, std::size_t prepared) {
  const std::vector<tensors> calls = read_calls(inputs, compiled.get_engine());
  network runner(compiled);
  time_new_shapes(runner, calls);

  const std::size_t spacing = std::max<std::size_t>(calls.size() / std::max<std::size_t>(prepared, 1), 1);
  std::map<std::size_t, tensors> samples;
  results last;
  for (std::size_t index = 0; index < calls.size(); ++index) {
    const tensors given = with_past(calls[index], last);
    timed_call again = call(runner, given);
    last = std::move(again.outputs);
    fmt::print(R"({{"call": {}, "second": {}}}{})", index, again.milliseconds, '\n');
    save_tensor(outputs / fmt::format("{}.npy", index),
                last.at(compiled.get_output_ids().front()).get_memory());
    if (samples.size() < prepared && index % spacing == spacing / 2) samples.emplace(index, given);
  }
  const int runs = compiled.get_engine().get_info().type == device_type::cpu ? 5 : 15;
  for (const auto& [index, given] : samples) {
    const double general = median_time(runner, given, runs);
    runner.prepare();
    fmt::print(R"({{"call": {}, "again": {}, "prepared": {}}}{})", index, general,
               median_time(runner, given, runs), '\n');
  }
}

}  // namespace
}  // namespace clinfer

int main(int count, char** values) try {
  using namespace clinfer;
  const std::vector<std::string> arguments(values + 1, values + count);
  if (arguments.size() != 6) {
    fmt::print(stderr, "usage: clinfer_shapes MODEL DEVICE f32|f16 INPUTS OUTPUTS PREPARED\n");
    return 2;
  }
  const build_options options{.precision = arguments[2] == "f16" ? data_types::f16 : data_types::f32};
  measure(program(engine(arguments[1]), load(arguments[0]), options), arguments[3], arguments[4],
          std::stoul(arguments[5]));
  return 0;
} catch (const std::exception& failure) {
  std::fputs(failure.what(), stderr);
  return 1;
}
