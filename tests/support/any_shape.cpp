#include "support/any_shape.hpp"

#include <algorithm>
#include <set>

#include "core/errors.hpp"
#include "core/memory_state.hpp"
#include "runtime/network_state.hpp"

namespace clinfer::test {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;

host_tensor repeated(const host_tensor& values, const tensor& shape) {
  host_tensor result(values.type(), shape);
  const std::size_t width = data_type_traits::size_of(values.type());
  for (std::int64_t place = 0; values.count() != 0 && place < result.count(); ++place) {
    std::int64_t source = 0;
    std::int64_t pitch = result.count();
    for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
      pitch /= shape[axis];
      source = source * values.shape()[axis] + place / pitch % shape[axis] % values.shape()[axis];
    }
    std::ranges::copy(values.bytes().subspan(static_cast<std::size_t>(source) * width, width),
                      result.bytes().subspan(static_cast<std::size_t>(place) * width).begin());
  }
  return result;
}

bool is_accepted(const test_case& candidate) try {
  for (const primitive_id& id : candidate.description().get_output_ids()) candidate.expected(id);
  return true;
} catch (const invalid_input&) {
  return false;
} catch (const unsupported&) {
  return false;
}

tensor_map results_of(network& run) {
  const segment_runner& state = runner_of(run);
  // An earlier shape's values could hide a read of what was never written.
  run.get_notes();
  for (const auto& part : state.arena) state.owner.queue->fill(*part, std::byte{0xff});
  state.recording->forget_contents();
  tensor_map results;
  for (const auto& [id, output] : run.execute())
    results.emplace(id, to_host_tensor(output.get_memory()).clone());
  return results;
}

AssertionResult runs_right_on(network& run, const test_case& each, data_types precision,
                              const tolerance& allowed, bool prepares) try {
  for (const auto& [id, values] : each.input_memory()) run.set_input_data(id, values);
  const tensor_map results = results_of(run);
  for (const auto& [id, found] : results) {
    const AssertionResult verdict = is_close(found, each.expected(id), precision, allowed);
    if (!verdict) return AssertionFailure() << id << ": " << verdict.message();
  }
  if (runner_of(run).present->has_fallbacks)
    return AssertionFailure() << testing::PrintToString(run.get_notes());
  if (!prepares) return testing::AssertionSuccess();
  const std::vector<step_info> before = runner_of(run).present->info.steps;
  run.prepare();
  if (runner_of(run).present->kind == plan_kind::general)
    return AssertionFailure() << "it cannot be specialised";
  for (const auto& [id, found] : results_of(run)) {
    if (std::ranges::equal(found.bytes(), results.at(id).bytes())) continue;
    AssertionResult failure = AssertionFailure()
                              << id << " has other bits once it is prepared; before, it ran";
    for (const step_info& launch : before) failure << "\n  " << launch.kernel;
    return failure;
  }
  return testing::AssertionSuccess();
} catch (const error& failure) {
  return AssertionFailure() << failure.what();
}

}  // namespace

test_case resized(const test_case& original, const std::function<std::int64_t(std::int64_t)>& new_size) {
  std::set<std::int64_t> sizes;
  for (const auto& [id, values] : original.inputs())
    sizes.insert(values.shape().begin(), values.shape().end());
  test_case result = original.with_symbolic_inputs(original.inputs());
  for (const std::int64_t size : sizes) {
    const std::int64_t wanted = new_size(size);
    tensor_map inputs;
    for (const auto& [id, values] : original.inputs()) {
      tensor shape = result.inputs().at(id).shape();
      for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
        if (values.shape()[axis] == size) shape[axis] = wanted;
      }
      inputs.emplace(id, repeated(values, shape));
    }
    if (wanted == size) continue;
    if (test_case candidate = original.with_symbolic_inputs(std::move(inputs)); is_accepted(candidate))
      result = std::move(candidate);
  }
  return result;
}

AssertionResult runs_right_in_turn(std::span<const test_case> cases, const variant& way,
                                   const tolerance& allowed, bool prepares) {
  program_hooks hooks = way.hooks;
  hooks.observer = only_verifying;
  network run(make_program(way.device, cases.front().description(), way.options, hooks));
  for (const test_case& each : cases) {
    AssertionResult verdict =
        runs_right_on(run, each, way.precision(), allowed, prepares && &each == &cases.back());
    if (verdict) continue;
    verdict << "\n  on " << way.to_string() << ", in run " << &each - cases.data() << ", of";
    for (const auto& [id, values] : each.inputs()) verdict << " " << values.shape().to_string();
    if (const auto& present = runner_of(run).present) {
      for (const step_info& launch : present->info.steps)
        verdict << "\n  " << launch.kernel << " to " << launch.format;
    }
    return verdict;
  }
  return testing::AssertionSuccess();
}

AssertionResult runs_right_at_any_shape(const test_case& original, const variant& way,
                                        const tolerance& allowed) {
  const auto grown_by = [&](std::int64_t more) {
    return resized(original, [&](std::int64_t size) { return size < 2 ? size : size + more; });
  };
  return runs_right_in_turn(std::array{grown_by(1), grown_by(6), grown_by(0)}, way, allowed, true);
}

}  // namespace clinfer::test
