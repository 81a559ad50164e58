#include "tune/bench.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/errors.hpp"
#include "device/device_memory.hpp"
#include "runtime/stepper.hpp"
#include "tune/statistics.hpp"

namespace clinfer::tuner {
namespace {

using detail::access;

double in_microseconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

std::map<primitive_id, memory> copied_to(const engine& device, std::map<primitive_id, memory> inputs) {
  for (auto& [id, values] : inputs) {
    if (values.is_allocated_by(device)) continue;
    const auto source = values.pointer<const std::byte>();
    values = allocate_uninitialised(device, values.get_layout());
    const auto destination = values.pointer<std::byte>();
    std::ranges::copy(source, destination.begin());
  }
  return inputs;
}

const plan& plan_of(const network& run) {
  return *runner_of(run).present;
}

// Networks that race share an arena, since where its pages lie can be worth more than a kernel.
void choose(network& run, const kernel_choices& choices, const network* rival = nullptr) {
  segment_runner& state = runner_of(run);
  state.trial = choices;
  state.may_need_planning = true;
  if (rival != nullptr) {
    state.arena = runner_of(*rival).arena;
    state.recording = nullptr;
  }
  run.prepare();
}

kernel_choices with_candidate(const trial& given) {
  kernel_choices choices = given.incumbent;
  choices[given.problem] = given.candidate;
  return choices;
}

event start(network& run) {
  return run.execute().begin()->second.get_event();
}

double time_whole_run(network& run) {
  const clock::time_point before = clock::now();
  start(run).wait();
  return in_microseconds(clock::now() - before);
}

// For each problem, the time of all its steps. A launch also costs the usual pause before it, or else a
// candidate of two launches would seem as good as one.
std::map<std::string, double> time_problems(network& run) {
  const std::vector<profiling_interval> launches = start(run).get_profiling_info();
  std::vector<double> pauses{0};
  for (std::size_t index = 1; index < launches.size(); ++index) {
    const profiling_interval& before = launches[index - 1];
    pauses.push_back(std::max(in_microseconds(launches[index].start - before.start - before.duration), 0.0));
  }
  const double pause = median(pauses);
  std::map<std::string, double> times;
  for (const plan::stage& stage : plan_of(run).stages) {
    double& time = times[plan_of(run).info.steps[stage.first_launch].problem];
    for (const profiling_interval& launch :
         std::span(launches).subspan(stage.first_launch, stage.launch_count)) {
      time += in_microseconds(launch.duration);
    }
    time += pause * static_cast<double>(stage.launch_count - 1);
  }
  return times;
}

// Sums in another order round a few values to the next level.
bool differs_by_ties(const host_tensor& found, const host_tensor& expected, double share) {
  std::int64_t ties = 0;
  for (std::int64_t index = 0; index < found.count(); ++index) {
    const std::int64_t levels = std::abs(found.integer(index) - expected.integer(index));
    if (levels > 1) return false;
    ties += levels;
  }
  return static_cast<double>(ties) <= std::ceil(share * static_cast<double>(found.count()));
}

// Two right kernels differ by the order of their sums, and under f16 by what they round.
std::optional<std::string> difference(const host_tensor& found, const host_tensor& expected, double share) {
  if (std::ranges::equal(found.bytes(), expected.bytes())) return std::nullopt;
  if (data_type_traits::is_quantized(expected.type()) && differs_by_ties(found, expected, share))
    return std::nullopt;
  if (!data_type_traits::is_floating_point(expected.type())) return "wrong answer";
  const host_tensor wide_found = found.converted(data_types::f32);
  const host_tensor wide_expected = expected.converted(data_types::f32);
  const std::span<const float> values = wide_found.elements<const float>();
  const std::span<const float> wanted = wide_expected.elements<const float>();
  double squares = 0;
  // A mask's huge values would excuse any error.
  for (const double value : wanted) squares += std::abs(value) < 65504 ? value * value : 0;
  const double typical = std::sqrt(squares / static_cast<double>(wanted.size()));
  for (std::size_t index = 0; index < values.size(); ++index) {
    const bool is_right =
        std::isfinite(wanted[index])
            ? std::abs(values[index] - wanted[index]) <= share * (std::abs(wanted[index]) + typical)
            : values[index] == wanted[index] || (std::isnan(values[index]) && std::isnan(wanted[index]));
    if (!is_right) return fmt::format("wrong answer: {:g} in place of {:g}", values[index], wanted[index]);
  }
  return std::nullopt;
}

}  // namespace

bool is_mostly_nan(const host_tensor& values) {
  std::int64_t count = 0;
  for (std::int64_t index = 0; index < values.count(); ++index)
    count += std::isnan(values.real(index)) ? 1 : 0;
  return 2 * count > values.count();
}

program program_to_tune(const engine& device, const topology& description, const build_options& options,
                        program_hooks hooks) {
  hooks.fixes_shapes = true;
  hooks.ends_at_first_cut = true;
  hooks.holds_state = true;
  program made = make_program(device, description, options, hooks);
  require<unsupported>(!made.get_output_ids().empty(), "a model without outputs cannot be tuned");
  return made;
}

bench::bench(const program& compiled, const std::map<primitive_id, memory>& inputs)
    : program_(compiled),
      inputs_(copied_to(compiled.get_engine(), inputs)),
      incumbent_(make_network(true)),
      challenger_(make_network(true)) {
  // Nodes that overflow must move to f32 before there are trials, and bad inputs must fail before them.
  start(incumbent_).wait();
}

std::vector<problem> bench::survey(const kernel_choices& choices) {
  choose(incumbent_, choices);
  constexpr int runs = 7;
  std::map<std::string, std::vector<double>> samples;
  start(incumbent_).wait();
  for (int number = 0; number < runs; ++number) {
    for (const auto& [name, time] : time_problems(incumbent_)) samples[name].push_back(time);
  }

  const plan& present = plan_of(incumbent_);
  const kernels::selector& selector = access::state(program_)->selector;
  std::map<std::string, problem> found;
  for (const plan::stage& stage : present.stages) {
    const std::string& name = present.info.steps[stage.first_launch].problem;
    const std::vector<kernels::candidate> candidates = kernels::candidates_for(stage.work, selector);
    const std::vector<kernel_options> offered = kernels::options_of(candidates);
    const kernel_options& by_default = offered[selector.choose ? selector.choose(stage.work, candidates) : 0];
    problem& each = found.try_emplace(name, problem{name, 0, 0, offered, by_default}).first->second;
    each.microseconds = median(samples[name]) / static_cast<double>(++each.steps);
    const std::set<kernel_options> also(offered.begin(), offered.end());
    std::erase_if(each.candidates, [&](const kernel_options& options) {
      return !also.contains(options) && options != each.by_default;
    });
  }

  std::vector<problem> problems;
  double total = 0;
  for (const auto& [name, each] : found) {
    total += each.microseconds * static_cast<double>(each.steps);
    if (each.candidates.size() > 1) problems.push_back(each);
  }
  if (const std::optional<plan_problem>& whole = present.whole)
    problems.push_back({whole->name, 1, total, whole->candidates, whole->candidates.front(), true});
  return problems;
}

std::optional<std::string> bench::prepare(const trial& next) {
  trial_ = next;
  choose(incumbent_, next.incumbent);
  try {
    choose(challenger_, with_candidate(next), &incumbent_);
    return next.is_whole_plan ? check_outputs() : check_steps();
  } catch (const cancelled&) {
    throw;
  } catch (const error& failure) {
    const std::string_view cause = failure.what();
    return fmt::format("failed: {}", cause.substr(0, cause.find('\n')));
  }
}

comparison bench::measure() {
  comparison found;
  if (trial_.is_whole_plan) {
    found = race_whole_runs(trial_.incumbent, with_candidate(trial_), false);
  } else {
    // Another worker has had the device, and its caches, until now.
    start(challenger_).wait();
    found = race([&] { return time_problems(incumbent_).at(trial_.problem); },
                 [&] { return time_problems(challenger_).at(trial_.problem); });
  }
  if (found.is_faster) keep_new_kernels();
  return found;
}

comparison bench::compare_with_defaults(const kernel_choices& choices) {
  return race_whole_runs({}, choices, true);
}

network bench::make_network(bool profiling) const {
  return with_inputs(network(program_, {profiling}), inputs_);
}

comparison bench::race_whole_runs(const kernel_choices& incumbent, const kernel_choices& challenger,
                                  bool is_thorough) {
  network first = make_network(false);
  network second = make_network(false);
  choose(first, incumbent, &incumbent_);
  choose(second, challenger, &first);
  start(first).wait();
  start(second).wait();
  return race([&] { return time_whole_run(first); }, [&] { return time_whole_run(second); }, is_thorough);
}

// Another plan has other steps, so only the ends compare.
std::optional<std::string> bench::check_outputs() {
  const data_types precision = access::state(program_)->precision.type;
  const double share = precision == data_types::bf16 ? 0.2 : precision == data_types::f16 ? 5e-2 : 1e-3;
  const auto expected = incumbent_.execute();
  expected.begin()->second.get_event().wait();
  for (const auto& [id, found] : challenger_.execute()) {
    if (auto reason = difference(to_host_tensor(found.get_memory()),
                                 to_host_tensor(expected.at(id).get_memory()), share))
      return reason;
  }
  return std::nullopt;
}

// Both kernels read the same tensors, so nothing before or after them blurs the difference.
std::optional<std::string> bench::check_steps() {
  stepper device(challenger_);
  const plan& present = device.present();
  std::set<const backend::kernel*> checked;
  for (std::size_t index = 0; index < present.stages.size(); ++index) {
    const auto& [work, first_launch, launch_count] = present.stages[index];
    const step_info& info = present.info.steps[first_launch];
    const bool is_tried = info.problem == trial_.problem;
    if (is_tried && info.options != trial_.candidate) return "its work-group needs too many registers";
    if (!is_tried || !checked.insert(present.commands[first_launch].code.get()).second) {
      device.run(index);
      continue;
    }
    device.poison(index);
    device.run(index, incumbent_);
    std::vector<host_tensor> expected;
    for (const step* part : work.parts()) expected.push_back(device.read_result(*part));
    if (std::ranges::any_of(expected, is_mostly_nan)) return "unchecked: its result is NaN for these inputs";
    device.poison(index);
    device.run(index);
    for (auto wanted = expected.begin(); const step* part : work.parts()) {
      const auto has = [&](data_types type) {
        return part->product_type == type || part->result.type == type ||
               (part->producer && part->producer->result.type == type);
      };
      const double share = has(data_types::bf16) ? 4e-2 : has(data_types::f16) ? 5e-3 : 2e-4;
      if (auto reason = difference(device.read_result(*part), *wanted++, share)) return reason;
    }
  }
  return std::nullopt;
}

// The other workers need a winner next, and so does the user.
void bench::keep_new_kernels() {
  kernel_cache& cache = access::state(access::state(program_)->device)->kernels();
  for (const auto& [key, code] : plan_of(challenger_).kernels) {
    if (!plan_of(incumbent_).kernels.contains(key)) cache.store(key, *code);
  }
}

}  // namespace clinfer::tuner
