#include "selftest/trials.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "kernels/families/families.hpp"

namespace clinfer::selftesting {
namespace {

using kernels::candidate;
using kernels::family;

std::string core_of(const candidate& each) {
  return each.core() ? std::string(name_of(*each.core())) : "";
}

std::vector<kernel_options> by_wishes(std::vector<candidate> offered, const kernel_options& wishes) {
  std::ranges::stable_sort(offered, {}, [&](const candidate& each) {
    const auto is_unmet = [&](const auto& wish) { return std::ranges::count(each.options, wish) == 0; };
    return std::pair(std::ranges::count_if(wishes, is_unmet), each.cycles);
  });
  return kernels::options_of(offered);
}

class surveyor {
 public:
  surveyor(engine device, const program_hooks& hooks)
      : device_(std::move(device)),
        hooks_{.skips_self_checks = true, .uploads_weights = false, .device = hooks.device} {}

  void add(const layer_case& layer, data_types type) {
    const sample subject = layer.in(type);
    if (!add_on_core(layer, type, subject, "")) return;
    // A core may need formats of its own, so each gets a plan.
    for (const std::string& core : (hooks_.device ? hooks_.device->info : device_.get_info()).matrix_cores)
      add_on_core(layer, type, subject, core);
  }

  std::vector<trial> finish() {
    std::vector<trial> all;
    for (const family* each : kernels::families) {
      std::vector<trial>& own = trials_[each];
      std::ranges::stable_sort(own, {}, [](const trial& one) { return one.check.core; });
      if (own.empty() && !has_namesake(each)) {
        refusals_.try_emplace(each, "it is not for this device");
        own.push_back({{.family = std::string(each->name), .finding = refusals_.at(each)}, each});
      }
      all.insert(all.end(), own.begin(), own.end());
    }
    return all;
  }

 private:
  // Families for different cores may go by one name, which should not be reported as skipped.
  bool has_namesake(const family* unused) const {
    return std::ranges::any_of(trials_, [&](const auto& other) {
      return other.first->name == unused->name && !other.second.empty();
    });
  }

  // Says whether the layer has anything to do with cores.
  bool add_on_core(const layer_case& layer, data_types type, const sample& subject, const std::string& core) {
    const build_options options{.precision = type == data_types::i8 ? data_types::f32 : type,
                                .matrix_core = core};
    const auto trial_of = [&](const family* each) {
      return trial{{std::string(each->name), core, std::string(layer.name), type}, each, subject, options};
    };
    try {
      const program sketch = make_program(device_, subject.description, options, hooks_);
      const detail::program_state& state = *detail::access::state(sketch);
      const plan steps = sketch_of(state);
      bool has_cores = false;
      for (const family* each : layer.families)
        has_cores |= add_trial(trial_of(each), layer.wishes, steps, state.selector);
      return has_cores;
    } catch (const unsupported& obstacle) {
      trial skipped = trial_of(layer.families.front());
      skipped.check.finding = obstacle.what();
      trials_[skipped.family].push_back(std::move(skipped));
      return false;
    }
  }

  // For the first stage that the family serves. Says the same.
  bool add_trial(trial made, const kernel_options& wishes, const plan& steps,
                 const kernels::selector& choices) {
    const auto found = std::ranges::find_if(steps.stages, made.family->serves, &plan::stage::work);
    if (found == steps.stages.end()) return false;
    kernels::offer offered = kernels::offer_of(*made.family, found->work, choices);
    const bool has_cores = !offered.refusals.empty() ||
                           std::ranges::any_of(offered.candidates,
                                               [](const candidate& each) { return each.core().has_value(); });
    // Only the reasons that hold for all cores tell the user something.
    for (const auto& [core, reason] : offered.refusals) {
      if (!core) refusals_.try_emplace(made.family, reason);
    }
    std::erase_if(offered.candidates,
                  [&](const candidate& each) { return core_of(each) != made.check.core; });
    if (offered.candidates.empty()) return has_cores;

    made.stage = static_cast<std::size_t>(found - steps.stages.begin());
    made.wanted =
        by_wishes(std::move(offered.candidates), choices.device.is_cpu() ? kernel_options() : wishes);
    made.has_rivals = std::ranges::any_of(kernels::families, [&](const family* other) {
      return other != made.family && other->serves(found->work);
    });
    trials_[made.family].push_back(std::move(made));
    return has_cores;
  }

  engine device_;
  program_hooks hooks_;
  std::map<const family*, std::vector<trial>> trials_;
  std::map<const family*, std::string> refusals_;
};

}  // namespace

plan sketch_of(const detail::program_state& state) {
  plan_key key{{}, state.outputs};
  for (const input_layout& input : state.inputs) key.inputs.push_back({fixed_layout(input).value()});
  return sketch_plan(state.segments.front(), key, plan_kind::fixed);
}

std::vector<trial> trials_for(const engine& device, const program_hooks& hooks) {
  surveyor survey(device, hooks);
  for (const layer_case& layer : layer_cases()) {
    for (const data_types type : layer.types) survey.add(layer, type);
  }
  return survey.finish();
}

}  // namespace clinfer::selftesting
