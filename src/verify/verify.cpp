// Each step is held against two things: itself on the host, which finds a wrong kernel at once, and the
// topology on the host, which finds what the passes or the precision have changed.
#include "verify/verify.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "core/errors.hpp"
#include "core/memory_state.hpp"
#include "graph/evaluator.hpp"
#include "passes/formats.hpp"
#include "verify/step_reference.hpp"

namespace clinfer::verifying {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// What ties can cost. Half of the averages of two are ties, and a wrong zero point costs a whole level.
constexpr double ties_in_quantised = 0.75 / 256;
constexpr double ties_in_floats = 5e-2;

double share_that_differs(const host_tensor& found, const host_tensor& expected) {
  double count = 0;
  for (std::int64_t index = 0; index < found.count(); ++index)
    count += found.integer(index) != expected.integer(index) ? 1 : 0;
  return count == 0 ? 0 : count / static_cast<double>(found.count());
}

// A mask's huge negative values would excuse any error in the others, so the two are measured apart.
double relative_error(const host_tensor& found, const host_tensor& expected) {
  double highest = 1;
  for (std::int64_t index = 0; index < expected.count(); ++index) {
    if (std::isfinite(expected.real(index))) highest = std::max(highest, expected.real(index));
  }
  struct sums {
    double errors = 0;
    double squares = 0;
    double error() const { return errors == 0 ? 0 : std::sqrt(errors / squares); }
  };
  sums masked;
  sums plain;
  for (std::int64_t index = 0; index < found.count(); ++index) {
    const double value = found.real(index);
    const double wanted = expected.real(index);
    if (std::isfinite(value) && std::isfinite(wanted)) {
      sums& group = wanted < -1000 * highest ? masked : plain;
      group.errors += (value - wanted) * (value - wanted);
      group.squares += wanted * wanted;
    } else if (value != wanted && !(std::isnan(value) && std::isnan(wanted))) {
      return infinity;
    }
  }
  return std::max(masked.error(), plain.error());
}

double error_of(const host_tensor& found, const host_tensor& expected) {
  require<internal_error>(found.count() == expected.count(), "a step gives {} in place of {}", found.shape(),
                          expected.shape());
  return data_type_traits::is_floating_point(expected.type()) ? relative_error(found, expected)
                                                              : share_that_differs(found, expected);
}

// A plan may keep integers of i8 as u8, or the other way round.
host_tensor quantised_as(data_types type, const host_tensor& integers) {
  if (integers.type() == type) return integers;
  host_tensor shifted(type, integers.shape());
  std::ranges::transform(integers.bytes(), shifted.bytes().begin(),
                         [](std::byte each) { return each ^ std::byte{0x80}; });
  return shifted;
}

// The root mean square of the differences, as a share of the 256 integers.
double error_of_quantised(const host_tensor& found, const host_tensor& expected) {
  double squares = 0;
  for (std::int64_t index = 0; index < found.count(); ++index)
    squares += std::pow(found.real(index) - expected.real(index), 2);
  return squares == 0 ? 0 : std::sqrt(squares / static_cast<double>(found.count())) / 256;
}

bool is_beyond_the_host(const step& work) {
  return work.anchor && !ops::has_reference(*work.anchor);
}

// Whether it turns floats into indices or truth values, as top-k and comparisons do.
bool decides(const step& work) {
  const auto is_float = [](const operand* tensor) {
    return data_type_traits::is_floating_point(tensor->type);
  };
  return !is_float(&work.result) && std::ranges::any_of(work.tensors(), is_float);
}

// Whether it rounds to integers on the way to a result of floats.
bool rounds_within(const step& work) {
  const auto rounds = [](const term& each) { return std::holds_alternative<quantize>(each.kind); };
  return data_type_traits::is_floating_point(work.result.type) &&
         (std::ranges::any_of(work.terms, rounds) || (work.producer && rounds_within(*work.producer)));
}

// Ordered by how far from a number it is.
enum class finiteness : std::uint8_t { finite, infinite, not_a_number };

finiteness finiteness_of(const host_tensor& values) {
  finiteness worst = finiteness::finite;
  for (std::int64_t index = 0; index < values.count(); ++index) {
    if (std::isnan(values.real(index))) return finiteness::not_a_number;
    if (std::isinf(values.real(index))) worst = finiteness::infinite;
  }
  return worst;
}

std::string coordinates_of(std::int64_t index, const tensor& shape) {
  std::string text;
  for (std::size_t axis = shape.rank(); axis-- > 0; index /= shape[axis]) {
    text.insert(0, fmt::format("{}{}", axis == 0 ? "" : ", ", index % shape[axis]));
  }
  return fmt::format("[{}]", text);
}

// One pass over a plan.
class checker {
 public:
  checker(const program& compiled, const topology& description, const std::map<primitive_id, memory>& inputs)
      : network_(with_inputs(network(compiled), inputs)),
        device_(network_),
        stages_(device_.present().stages),
        host_(from_topology(description, compiled.get_output_ids()), host_floats::f32),
        result_{device_.present().info},
        is_quantised_(detail::access::state(compiled)->is_quantised) {
    // Inputs are the first nodes.
    for (node_id id = 0; const primitive_id& name : compiled.get_input_ids())
      host_.supply(id++, to_host_tensor(inputs.at(name)));
    result_.step_errors.resize(result_.plan.steps.size());
    for (const plan::stage& each : stages_) {
      if (each.work.origin) host_.reserve(*each.work.origin);
    }
    for (const node_id output : host_.network().outputs) host_.reserve(output);
    for (const primitive_id& id : compiled.get_output_ids()) {
      outputs_.push_back(to_host_tensor(device_.results().at(id).get_memory()).clone());
    }
  }

  verify_result run(data_types precision, const verify_options& options) {
    const bool has_halves = precision == data_types::f16 ||
                            std::ranges::count(outputs_, data_types::f16, &host_tensor::type) != 0;
    result_.tolerance = options.tolerance.value_or(has_halves ? 5e-2 : 1e-3);
    for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
      require<cancelled>(!options.on_progress ||
                             options.on_progress({stages_[stage].first_launch, result_.plan.steps.size()}),
                         "the check was cancelled");
      check_stage(stage);
    }
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
      result_.output_errors.emplace_back(
          result_.plan.outputs[index].first,
          error_of(outputs_[index], host_.take(host_.network().outputs[index])));
    }
    find_changing_bits();
    for (std::size_t index = 0; index < outputs_.size(); ++index) find_drift(index, has_halves);
    for (std::size_t index = 0; index < outputs_.size(); ++index) find_source_of_infinities(index);
    return result_;
  }

  // The labels of the nodes that f16 cannot hold, or whose operands it cannot.
  const std::set<std::string>& overflowing() const { return overflowing_; }

 private:
  std::size_t last_launch_of(std::size_t stage) const {
    return stages_[stage].first_launch + stages_[stage].launch_count - 1;
  }

  void report(verify_fault_kind kind, std::size_t stage, std::string description) {
    if (!result_.first_fault)
      result_.first_fault = {kind, stages_[stage].first_launch, std::move(description)};
  }

  void check_stage(std::size_t stage) {
    const step& work = stages_[stage].work;
    // After a fault the kernels read spoilt tensors, and only the topology's values still tell something.
    std::optional<step_reference> alone;
    if (!is_beyond_the_host(work) && !result_.first_fault) alone.emplace(work, device_);
    device_.poison(stage);
    device_.run(stage);
    const host_tensor found = device_.read(work.result);
    finiteness_.push_back(finiteness_of(found));
    if (alone) judge_kernel(stage, found, alone->compare(found));

    const bool has_quantised = is_quantised_ && data_type_traits::is_quantized(found.type());
    if (!work.origin) {
      if (has_quantised && !first_unfollowed_) first_unfollowed_ = stage;
      return;
    }
    if (has_quantised) return follow_quantised(stage, found);
    if (is_beyond_the_host(work)) host_.supply(*work.origin, found);
    const host_tensor expected = host_.take(*work.origin);
    const double error = error_of(found, expected);
    result_.step_errors[last_launch_of(stage)] = error;
    if (rounds_within(work) && error <= ties_in_floats)
      host_.supply(*work.origin, found.with_shape(expected.shape()));
    if (found.type() == data_types::f16 && !passes::fits_f16(expected)) {
      overflowing_.insert(host_.network()[*work.origin].labels.front());
    }
  }

  // A value at a tie may round either way, and every later rounding multiplies such differences. So the host
  // checks the device's integers, and then goes on from them.
  void follow_quantised(std::size_t stage, const host_tensor& stored) {
    const node_id origin = *stages_[stage].work.origin;
    const host_tensor expected = host_.take(origin);
    const host_tensor found = quantised_as(expected.type(), stored);
    const double error = error_of_quantised(found, expected);
    result_.step_errors[last_launch_of(stage)] = error;
    host_.supply(origin, found.with_shape(expected.shape()));
    const double allowed = std::max(result_.tolerance, ties_in_quantised);
    if (error > allowed && !first_unfollowed_) {
      report(verify_fault_kind::drift, stage,
             fmt::format("its integers are off by {:.2g} of their range, which is above {:.2g}", error,
                         allowed));
    }
  }

  void judge_kernel(std::size_t stage, const host_tensor& found, const mismatch& wrong) {
    if (wrong.count == 0) return;
    const std::string example =
        fmt::format("{} is {:g} in place of {:g}", coordinates_of(wrong.first, found.shape()),
                    found.real(wrong.first), wrong.expected);
    if (!wrong.is_overflow) {
      report(verify_fault_kind::wrong_kernel, stage,
             fmt::format("{} of its {} values do not follow from the tensors that it read: {}", wrong.count,
                         found.count(), example));
      return;
    }
    report(verify_fault_kind::overflow, stage,
           fmt::format("{} of its {} values overflow f16, which ends at 65504: {}", wrong.count,
                       found.count(), example));
    overflowing_.insert(stages_[stage].work.labels.begin(), stages_[stage].work.labels.end());
  }

  // The last one that writes to it. An output with elements has one.
  std::size_t stage_of_output(std::size_t index) const {
    std::size_t stage = stages_.size() - 1;
    while (stage > 0 && result_.plan.steps[last_launch_of(stage)].outputs !=
                            std::vector{result_.plan.outputs[index].first})
      --stage;
    return stage;
  }

  // A race may spare the steps while they run one at a time. Only the user's kernels and random numbers may
  // differ by design.
  void find_changing_bits() {
    constexpr int further_runs = 4;
    if (std::ranges::any_of(stages_, is_beyond_the_host, &plan::stage::work)) return;
    for (int number = 0; number <= further_runs; ++number) {
      const auto results = number == 0 ? device_.results() : network_.execute();
      for (std::size_t index = 0; index < outputs_.size(); ++index) {
        const primitive_id& id = result_.plan.outputs[index].first;
        if (std::ranges::equal(to_host_tensor(results.at(id).get_memory()).bytes(), outputs_[index].bytes()))
          continue;
        report(verify_fault_kind::unrepeatable, stage_of_output(index),
               fmt::format("the output \"{}\" changes from run to run, through this step or an earlier one",
                           id));
      }
    }
  }

  // A step that is far off is no fault while the outputs are right: its values may be all but zero.
  void find_drift(std::size_t output, bool has_halves) {
    const auto& [id, error] = result_.output_errors[output];
    if (error <= result_.tolerance) return;
    const std::size_t last = stage_of_output(output);
    std::size_t stage = 0;
    while (stage < last && result_.step_errors[last_launch_of(stage)].value_or(0) <= result_.tolerance)
      ++stage;
    if (first_unfollowed_ && stage >= *first_unfollowed_) {
      result_.plan.notes.push_back(
          fmt::format("the output \"{}\" is off by {:.2g}, as ties may explain: from \"{}\" on, the plan "
                      "holds integers that the "
                      "model has only as floats, so only the kernels are checked",
                      id, error, stages_[*first_unfollowed_].work.labels.back()));
      return;
    }
    if (has_halves && decides(stages_[stage].work)) {
      result_.plan.notes.push_back(
          fmt::format("the output \"{}\" is off by {:.2g}, since \"{}\" decides between values that f16 "
                      "cannot tell apart",
                      id, error, stages_[stage].work.labels.back()));
      return;
    }
    report(verify_fault_kind::drift, stage,
           fmt::format("its error of {:.2g} is the first above {:g}, and that of the output \"{}\" is {:.2g}",
                       result_.step_errors[last_launch_of(stage)].value_or(error), result_.tolerance, id,
                       error));
  }

  // From the output backwards, since masks hold infinities that do no harm.
  void find_source_of_infinities(std::size_t output) {
    if (finiteness_of(outputs_[output]) == finiteness::finite) return;
    const auto finiteness_at = [&](std::size_t stage) { return finiteness_[stage]; };
    std::size_t stage = stage_of_output(output);
    // Several stages write an output that is a concatenation.
    for (std::size_t other = stage; other-- > 0;) {
      const bool writes_it = stages_[other].work.result.slot == stages_[stage].work.result.slot;
      if (writes_it && finiteness_[other] != finiteness::finite) stage = other;
    }
    for (;;) {
      std::vector<std::size_t> sources;
      for (const operand* tensor : stages_[stage].work.tensors()) {
        std::ranges::copy_if(tensor->writers, std::back_inserter(sources),
                             [&](std::size_t writer) { return writer < stage; });
      }
      const auto worst = std::ranges::max_element(sources, {}, finiteness_at);
      if (worst == sources.end() || finiteness_[*worst] == finiteness::finite) break;
      stage = *worst;
    }
    report(verify_fault_kind::not_finite, stage,
           fmt::format("it gives {}, as the host does, and the output \"{}\" is not finite",
                       finiteness_[stage] == finiteness::infinite ? "infinities" : "NaN",
                       result_.plan.outputs[output].first));
  }

  network network_;
  stepper device_;
  const std::vector<plan::stage>& stages_;
  evaluator host_;
  verify_result result_;
  bool is_quantised_;
  std::optional<std::size_t> first_unfollowed_;  // The first stage whose integers are no tensor of the model.
  std::vector<host_tensor> outputs_;             // Of the run as a whole.
  std::vector<finiteness> finiteness_;           // For each stage so far.
  std::set<std::string> overflowing_;
};

bool overflows(const verify_result& result) {
  return result.first_fault && result.first_fault->kind == verify_fault_kind::overflow;
}

}  // namespace

verify_result verify_with(const program_hooks& hooks, const engine& device, const topology& description,
                          const std::map<primitive_id, memory>& inputs, const build_options& build,
                          const verify_options& options) {
  std::set<std::string> kept(build.keep_in_f32.begin(), build.keep_in_f32.end());
  const auto check = [&] {
    build_options keeping = build;
    keeping.keep_in_f32.assign(kept.begin(), kept.end());
    checker pass(make_program(device, description, keeping, hooks), description, inputs);
    verify_result found = pass.run(build.precision, options);
    if (overflows(found)) kept.insert(pass.overflowing().begin(), pass.overflowing().end());
    return found;
  };

  std::size_t tried = kept.size();
  verify_result result = check();
  while (overflows(result) && result.keep_in_f32.empty() && kept.size() > tried) {
    tried = kept.size();
    if (!overflows(check())) result.keep_in_f32.assign(kept.begin(), kept.end());
  }
  return result;
}

}  // namespace clinfer::verifying

namespace clinfer {

verify_result verify(const engine& device, const topology& description,
                     const std::map<primitive_id, memory>& inputs, const build_options& build,
                     const verify_options& options) {
  return verifying::verify_with({}, device, description, inputs, build, options);
}

}  // namespace clinfer
