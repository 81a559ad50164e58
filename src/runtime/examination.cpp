#include "runtime/examination.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "core/errors.hpp"
#include "device/device_memory.hpp"
#include "device/disk_cache.hpp"
#include "graph/evaluator.hpp"

namespace clinfer {
namespace {

program program_of(const engine& device, const examination& exam, bool uploads_weights) {
  program_hooks hooks = exam.hooks;
  hooks.skips_self_checks = true;
  hooks.uploads_weights = uploads_weights;
  return make_program(device, exam.description, exam.options, hooks);
}

// Nothing is built or uploaded for it.
std::string digest_of_kernels(const engine& device, const examination& exam) {
  const program sketch = program_of(device, exam, false);
  const detail::program_state& state = *detail::access::state(sketch);
  plan_key key{{}, state.outputs};
  for (const input_layout& input : state.inputs) key.inputs.push_back({fixed_layout(input).value()});
  std::string digest;
  for (const std::string& source : sketch_plan(state.segments.front(), key, plan_kind::fixed).source_keys)
    digest = digest_of({digest, source});
  return digest;
}

bool gives_the_hosts_results(network& run, const topology& description, std::minstd_rand& generator) {
  const program compiled = run.get_program();
  std::map<primitive_id, host_tensor> inputs;
  for (const primitive_id& id : compiled.get_input_ids()) {
    const memory values = small_integers(fixed_layout(compiled.get_input_layout(id)).value(), generator);
    run.set_input_data(id, values);
    inputs.emplace(id, to_host_tensor(values).clone());
  }
  const auto results = run.execute();
  const auto is_equal = [&](const primitive_id& id, const host_tensor& expected) {
    return to_host_tensor(results.at(id).get_memory()).reals() == expected.reals();
  };
  const std::vector<primitive_id>& outputs = compiled.get_output_ids();
  return std::ranges::equal(outputs, evaluate(description, inputs, outputs), is_equal);
}

std::optional<std::string> fault_in(const engine& device, const examination& exam) {
  network run(program_of(device, exam, true));
  run.prepare();
  if (auto objection = exam.objection(run)) return objection;
  // The driver may hand out memory that still holds another examination's answer, but not both answers. The
  // second run also meets the counters as the first has left them.
  std::minstd_rand generator;  // NOLINT(cert-msc*): the same check on every machine
  for (int round = 0; round < 2; ++round) {
    if (!gives_the_hosts_results(run, exam.description, generator)) return "a convolution came out wrong";
  }
  return std::nullopt;
}

}  // namespace

memory small_integers(const layout& description, std::minstd_rand& generator) {
  host_tensor values(description.data_type, description.size);
  for (std::int64_t index = 0; index < values.count(); ++index) {
    values.set_integer(index, static_cast<std::int64_t>(generator() % 5) - 2);
  }
  memory result = memory::allocate(description);
  const auto bytes = result.pointer<std::byte>();
  write_view(bytes.data(), view_of(description), values);
  return result;
}

verdict examine(const engine& device, const examination& exam, std::span<const std::string> known_good) {
  kernel_cache& facts = detail::access::state(device)->kernels();
  // Under a tight memory limit the check would fail, and something slower take over.
  const engine unmetered = detail::access::state(device)->unmetered();
  verdict result;
  try {
    result.key = fmt::format("{} {}", exam.name, digest_of_kernels(unmetered, exam));
    if (std::ranges::count(known_good, result.key) != 0 || facts.recall(result.key)) return result;
    result.fault = fault_in(unmetered, exam);
  } catch (const device_error& failure) {
    const std::string_view message = failure.what();
    result.fault = message.substr(0, message.find('\n'));
  }
  // Only success is remembered: a failure may have come from a passing lack of memory.
  if (!result.fault) facts.remember(result.key, "passed");
  return result;
}

}  // namespace clinfer
