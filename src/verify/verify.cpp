// Each step is held against two things: itself on the host, which finds a wrong kernel at once, and the
// topology on the host, which finds what the passes or the precision have changed.
#include "verify/verify.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/errors.hpp"
#include "core/memory_state.hpp"
#include "core/utility.hpp"
#include "graph/evaluator.hpp"
#include "passes/formats.hpp"
#include "runtime/conductor.hpp"
#include "verify/distances.hpp"
#include "verify/step_reference.hpp"

namespace clinfer::verifying {
namespace {

// What ties can cost. Half of the averages of two are ties, and a wrong zero point costs a whole level.
constexpr double ties_in_quantised = 0.75 / 256;
constexpr double ties_in_floats = 5e-2;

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

// One for a tensor, and none for an output that is absent.
using output_tensors = std::vector<host_tensor>;

output_tensors tensors_of(const network_output& output) {
  output_tensors tensors;
  if (output.is_absent()) return tensors;
  for (const memory& each : output.is_sequence() ? output.get_sequence() : std::vector{output.get_memory()})
    tensors.push_back(to_host_tensor(each).clone());
  return tensors;
}

output_tensors tensors_of(const host_value& output) {
  return std::visit(overloaded{[](std::monostate) { return output_tensors(); },
                               [](const host_tensor& one) { return output_tensors{one}; },
                               [](const output_tensors& all) { return all; }},
                    output);
}

// The stages of all plans of a run are numbered in one row, and so are their launches.
struct checked_stage : plan::stage {
  std::size_t first_of_plan;
  finiteness worst = finiteness::finite;
  bool may_differ = false;  // Whether it holds a decision of the device that the host does not know.
};

// One pass over a run.
class checker {
 public:
  checker(const program& compiled, const topology& description, const std::map<primitive_id, memory>& inputs,
          const verify_options& options)
      : options_(options),
        network_(with_inputs(
            network(compiled, {.on_loop = [this] { return goes_on(result_.step_errors.size()); }}), inputs)),
        program_(*detail::access::state(compiled)),
        host_(from_topology(description, program_.output_ids), host_floats::f32) {
    // Inputs are the first nodes.
    for (node_id id = 0; id < program_.inputs.size(); ++id) host_.supply(id, {});
    for (const auto& [id, data] : inputs) host_.supply(program_.input_index(id), to_host_tensor(data));
    for (std::size_t which = 0; which < program_.states.size(); ++which)
      host_.supply(program_.states[which].input, detail::access::state(network_)->states.read(which));
    for (const node_id output : host_.network().outputs) host_.reserve(output);
  }

  verify_result run() {
    set_tolerance();
    if (program_.host) {
      check_segments();
    } else {
      check_whole();
    }
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
      if (const auto expected = on_the_host(host_.network().outputs[index]))
        result_.output_errors.emplace_back(program_.output_ids[index],
                                           error_of(outputs_[index], tensors_of(*expected)));
    }
    for (std::string& note : notes_) result_.plan.notes.push_back(std::move(note));
    if (stages_.empty()) return result_;
    find_changing_bits();
    for (const auto& [id, error] : result_.output_errors) find_drift(id, error);
    for (std::size_t index = 0; index < outputs_.size(); ++index) find_source_of_infinities(index);
    return result_;
  }

  // The labels of the nodes that f16 cannot hold, or whose operands it cannot.
  const std::set<std::string>& overflowing() const { return overflowing_; }

 private:
  bool goes_on(std::size_t launch) const {
    return !options_.on_progress || options_.on_progress({launch, result_.step_errors.size()});
  }

  void set_tolerance() {
    const auto is_half = [](const host_tensor& each) {
      return each.type() == data_types::f16 || each.type() == data_types::bf16;
    };
    has_halves_ = program_.precision.type != data_types::f32 ||
                  std::ranges::any_of(outputs_, [&](const output_tensors& each) {
                    return std::ranges::any_of(each, is_half);
                  });
    const double usual = has_halves_ ? 5e-2 : 1e-3;
    result_.tolerance =
        options_.tolerance.value_or(program_.precision.type == data_types::bf16 ? 0.2 : usual);
  }

  // The next values of the states count among them.
  std::vector<output_tensors> all_outputs(const std::map<primitive_id, network_output>& results) const {
    std::vector<output_tensors> outputs;
    outputs.reserve(program_.output_ids.size());
    for (const primitive_id& id : program_.returned_ids) outputs.push_back(tensors_of(results.at(id)));
    for (std::size_t which = 0; which < program_.states.size(); ++which)
      outputs.push_back({detail::access::state(network_)->states.read_next(which)});
    return outputs;
  }

  void keep_outputs(const std::map<primitive_id, network_output>& results) {
    outputs_ = all_outputs(results);
    set_tolerance();
  }

  void check_whole() {
    stepper device(network_);
    result_.plan = device.present().info;
    keep_outputs(device.results());
    check_plan(device);
    if (std::ranges::none_of(stages_, is_beyond_the_host, &plan::stage::work)) compare_bits(device.results());
  }

  // Each plan is checked in its first run. It has been made for that one, so its extents tell the truth.
  void check_segments() {
    detail::network_state& state = *detail::access::state(network_);
    state.ignores_overflow = true;
    if (segment_runner* first = state.host->first_runner()) choose_plan(*first, patience::for_the_fastest);
    device_machine& machine = state.host->device();
    std::size_t checked = 0;
    machine.after_segment = [&](segment_runner& started) {
      if (std::exchange(checked, machine.log().plans().size()) == checked) return;
      stepper device(started);
      check_plan(device);
    };
    keep_outputs(network_.execute());
    machine.after_segment = nullptr;
    result_.plan = state.host->last_info();
  }

  void check_plan(stepper& device) {
    const std::size_t first = stages_.size();
    for (const plan::stage& each : device.present().stages) {
      stages_.push_back({each, first});
      stages_.back().first_launch += result_.step_errors.size();
      // The host keeps no values of single iterations.
      const auto reserve_origin = [&](step& part) {
        if (part.origin && !host_.loops().around(*part.origin).empty()) part.origin.reset();
        if (part.origin) host_.reserve(*part.origin);
      };
      reserve_origin(stages_.back().work);
      std::ranges::for_each(stages_.back().work.siblings, reserve_origin);
    }
    result_.step_errors.resize(result_.step_errors.size() + device.present().info.steps.size());
    for (std::size_t stage = first; stage < stages_.size(); ++stage) {
      require<cancelled>(goes_on(stages_[stage].first_launch), "the check was cancelled");
      check_stage(device, stage);
    }
  }

  // Nothing from the first loop on that draws random numbers or runs the user's kernels.
  std::optional<host_value> on_the_host(node_id id) try {
    return has_lost_track_ ? std::nullopt : std::optional(host_.take_value(id));
  } catch (const unsupported& obstacle) {
    if (!program_.host) throw;
    has_lost_track_ = true;
    notes_.push_back(fmt::format("only the kernels are checked from {}", obstacle.what()));
    return std::nullopt;
  }

  std::size_t last_launch_of(std::size_t stage) const {
    return stages_[stage].first_launch + stages_[stage].launch_count - 1;
  }

  void report(verify_fault_kind kind, std::size_t stage, std::string description) {
    if (!result_.first_fault)
      result_.first_fault = {kind, stages_[stage].first_launch, std::move(description)};
  }

  void check_stage(stepper& device, std::size_t stage) {
    checked_stage& current = stages_[stage];
    const std::vector<const step*> parts = current.work.parts();
    // After a fault the kernels read spoilt tensors, and only the topology's values still tell something.
    std::vector<std::optional<step_reference>> alone(parts.size());
    const auto read_operands = [&](bool of_followers) {
      for (std::size_t place = 0; place < parts.size(); ++place) {
        const bool follows = parts[place]->follows && parts[place]->follows->reads_product;
        if (follows == of_followers && !is_beyond_the_host(*parts[place]) && !result_.first_fault)
          alone[place].emplace(*parts[place], device);
      }
    };
    read_operands(false);
    device.poison(stage - current.first_of_plan);
    device.run(stage - current.first_of_plan);
    read_operands(true);
    const bool follows_difference = std::ranges::any_of(
        sources_of(stage), [&](std::size_t source) { return stages_[source].may_differ; });
    bool may_differ = false;
    for (std::size_t place = 0; place < parts.size(); ++place) {
      const step& work = *parts[place];
      const host_tensor found = device.read_result(work);
      current.worst = std::max(current.worst, finiteness_of(found));
      current.may_differ = decides(work) || follows_difference;
      if (alone[place]) judge_kernel(stage, work, found, alone[place]->compare(found));
      check_result(stage, work, found);
      may_differ |= current.may_differ;
    }
    current.may_differ = may_differ;
  }

  void note_error(std::size_t stage, double error) {
    std::optional<double>& largest = result_.step_errors[last_launch_of(stage)];
    if (!largest || error > *largest || std::isnan(error)) largest = error;
  }

  void check_result(std::size_t stage, const step& work, const host_tensor& found) {
    const bool has_quantised = program_.is_quantised && data_type_traits::is_quantized(found.type());
    if (!work.origin) {
      if (has_quantised && !first_unfollowed_) first_unfollowed_ = stage;
      return;
    }
    if (is_beyond_the_host(work)) host_.supply(*work.origin, found);
    if (const auto expected = on_the_host(*work.origin)) {
      if (has_quantised) return follow_quantised(stage, work, found, std::get<host_tensor>(*expected));
      compare_with_host(stage, work, found, std::get<host_tensor>(*expected));
    }
  }

  std::vector<std::size_t> sources_of(std::size_t stage) const {
    std::vector<std::size_t> sources;
    for (const operand* tensor : stages_[stage].work.tensors()) {
      for (const std::size_t writer : tensor->writers)
        sources.push_back(stages_[stage].first_of_plan + writer);
    }
    std::erase_if(sources, [&](std::size_t source) { return source >= stage; });
    return sources;
  }

  // A score next to a threshold may fall on either side, and all later shapes then differ. So the host goes
  // on from the device's decision, whose kernel has been checked against the floats that it read.
  void follow_decision(std::size_t stage, const step& work, const host_tensor& found,
                       const host_tensor& expected) {
    if (!std::exchange(stages_[stage].may_differ, false) || error_of(found, expected) == 0) return;
    const node_id origin = *work.origin;
    host_.supply(origin, found.with_shape(expected.shape()));
    notes_.push_back(
        fmt::format("{} decides otherwise than on the host in {:.2g} of its values, and the host goes on "
                    "from its decision",
                    host_.network()[origin].description(), error_of(found, expected)));
  }

  void compare_with_host(std::size_t stage, const step& work, const host_tensor& found,
                         const host_tensor& expected) {
    const double error = error_of(found, expected);
    note_error(stage, error);
    if (program_.host && !data_type_traits::is_floating_point(found.type()) &&
        found.count() == expected.count())
      follow_decision(stage, work, found, expected);
    if (rounds_within(work) && error <= ties_in_floats)
      host_.supply(*work.origin, found.with_shape(expected.shape()));
    if (found.type() == data_types::f16 && !passes::fits_f16(expected)) {
      overflowing_.insert(host_.network()[*work.origin].labels.front());
    }
  }

  // A value at a tie may round either way, and every later rounding multiplies such differences. So the host
  // checks the device's integers, and then goes on from them.
  void follow_quantised(std::size_t stage, const step& work, const host_tensor& stored,
                        const host_tensor& expected) {
    if (stored.count() != expected.count()) return compare_with_host(stage, work, stored, expected);
    const node_id origin = *work.origin;
    const host_tensor found = quantised_as(expected.type(), stored);
    const double error = error_of_quantised(found, expected);
    note_error(stage, error);
    host_.supply(origin, found.with_shape(expected.shape()));
    const double allowed = std::max(result_.tolerance, ties_in_quantised);
    if (error > allowed && !first_unfollowed_) {
      report(verify_fault_kind::drift, stage,
             fmt::format("its integers are off by {:.2g} of their range, which is above {:.2g}", error,
                         allowed));
    }
  }

  void judge_kernel(std::size_t stage, const step& work, const host_tensor& found, const mismatch& wrong) {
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
    overflowing_.insert(work.labels.begin(), work.labels.end());
  }

  // The last one that writes to it. The host may have put it together, and then it is the last of all.
  std::size_t stage_of_output(const primitive_id& id) const {
    for (std::size_t stage = stages_.size(); stage-- > 0;) {
      if (std::ranges::count(result_.plan.steps[last_launch_of(stage)].outputs, id) != 0) return stage;
    }
    return stages_.size() - 1;
  }

  // A race may spare the steps while they run one at a time. Only the user's kernels and random numbers may
  // differ by design.
  void find_changing_bits() {
    constexpr int further_runs = 4;
    if (std::ranges::any_of(stages_, is_beyond_the_host, &plan::stage::work)) return;
    for (int number = 0; number < further_runs; ++number) compare_bits(network_.execute());
  }

  void compare_bits(const std::map<primitive_id, network_output>& results) {
    const auto has_same_bits = [](const host_tensor& left, const host_tensor& right) {
      return std::ranges::equal(left.bytes(), right.bytes());
    };
    const std::vector<output_tensors> again = all_outputs(results);
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
      const primitive_id& id = program_.output_ids[index];
      if (std::ranges::equal(again[index], outputs_[index], has_same_bits)) continue;
      report(
          verify_fault_kind::unrepeatable, stage_of_output(id),
          fmt::format("the output \"{}\" changes from run to run, through this step or an earlier one", id));
    }
  }

  // A step that is far off is no fault while the outputs are right: its values may be all but zero.
  void find_drift(const primitive_id& id, double error) {
    if (error <= result_.tolerance) return;
    const std::size_t last = stage_of_output(id);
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
    if (has_halves_ && decides(stages_[stage].work)) {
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
    const auto is_finite = [](const host_tensor& values) {
      return finiteness_of(values) == finiteness::finite;
    };
    if (std::ranges::all_of(outputs_[output], is_finite)) return;
    const auto finiteness_at = [&](std::size_t stage) { return stages_[stage].worst; };
    std::size_t stage = stage_of_output(program_.output_ids[output]);
    // Several stages write an output that is a concatenation.
    for (std::size_t other = stage; other-- > stages_[stage].first_of_plan;) {
      const bool writes_it = std::ranges::count(result_.plan.steps[last_launch_of(other)].outputs,
                                                program_.output_ids[output]) != 0;
      if (writes_it && finiteness_at(other) != finiteness::finite) stage = other;
    }
    for (;;) {
      const std::vector<std::size_t> sources = sources_of(stage);
      const auto worst = std::ranges::max_element(sources, {}, finiteness_at);
      if (worst == sources.end() || finiteness_at(*worst) == finiteness::finite) break;
      stage = *worst;
    }
    report(verify_fault_kind::not_finite, stage,
           fmt::format("it gives {}, as the host does, and the output \"{}\" is not finite",
                       finiteness_at(stage) == finiteness::infinite ? "infinities" : "NaN",
                       program_.output_ids[output]));
  }

  const verify_options& options_;
  network network_;
  const detail::program_state& program_;
  evaluator host_;
  std::vector<checked_stage> stages_;
  verify_result result_{};
  std::vector<std::string> notes_;  // For the result's plan, which is known only at the end.
  bool has_halves_ = false;
  bool has_lost_track_ = false;
  std::optional<std::size_t> first_unfollowed_;  // The first stage whose integers are no tensor of the model.
  std::vector<output_tensors> outputs_;          // Of the run as a whole.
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
  program_hooks holding = hooks;
  holding.holds_state = true;
  const auto check = [&] {
    build_options keeping = build;
    keeping.keep_in_f32.assign(kept.begin(), kept.end());
    checker pass(make_program(device, description, keeping, holding), description, inputs, options);
    verify_result found = pass.run();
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
