#include "runtime/choices.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "device/disk_cache.hpp"

namespace clinfer {
namespace {

std::string why_passed_over(const tuned_device& other, const tuned_device& own) {
  if (other.name != own.name) return fmt::format("it is for another device, {}", other.name);
  if (other.driver != own.driver) {
    return fmt::format("it was made with the driver {}, and this is {}", other.driver, own.driver);
  }
  return fmt::format("it was made with {} compute units, and there are {}", other.compute_units,
                     own.compute_units);
}

}  // namespace

tuned_device tuned_device_of(const device_info& device) {
  return {device.name, device.driver, device.compute_units};
}

kernel_choices choices_for(const device_info& device, const tuning& known, std::vector<std::string>& notes) {
  const tuned_device own = tuned_device_of(device);
  kernel_choices choices;
  if (const auto found = known.devices.find(own); found != known.devices.end()) {
    for (const auto& [problem, entry] : found->second) choices[problem] = entry.options;
    return choices;
  }
  for (const auto& [other, entries] : known.devices) {
    notes.push_back(fmt::format("a tuning is passed over: {}", why_passed_over(other, own)));
  }
  return choices;
}

std::set<std::string> result_shapes_of(const kernel_choices& choices) {
  std::set<std::string> shapes;
  for (const auto& [problem, options] : choices) {
    for (std::string& shape : kernels::result_shapes_in(problem)) shapes.insert(std::move(shape));
  }
  return shapes;
}

std::string problem_on_core(const step& work, const std::string& core) {
  const std::string problem = work.varies() ? "" : kernels::problem_name(work);
  // The best of one core must not replace a better default of another.
  return core.empty() ? problem : fmt::format("{}, on {}", problem, core);
}

std::optional<std::size_t> find_choice(const kernel_choices& choices, const std::string& problem,
                                       std::span<const kernel_options> offered,
                                       std::vector<std::string>& notes) {
  const auto chosen = choices.find(problem);
  if (chosen == choices.end() || chosen->second.empty()) return std::nullopt;
  const auto found = std::ranges::find(offered, chosen->second);
  if (found != offered.end()) return static_cast<std::size_t>(found - offered.begin());
  const std::string note =
      fmt::format(R"(the tuning for "{}" is passed over: "{}" is not among its kernels here)", problem,
                  to_string(chosen->second));
  if (std::ranges::count(notes, note) == 0) notes.push_back(note);
  return std::nullopt;
}

std::optional<plan_problem> problem_of_plan(const schedule& by_default, bool blocks_features) {
  const auto writes_blocks = [&](const step& each) {
    return by_default.storages[each.result.slot].kind == storage::owner::arena &&
           !arrangement_of(each.result.elements).blocks.empty();
  };
  const std::string features = blocks_features ? "blocked" : "innermost";
  std::vector<kernel_options> candidates{{{"features", features}}};
  if (blocks_features && std::ranges::any_of(by_default.steps, writes_blocks))
    candidates.push_back({{"features", "innermost"}});
  if (std::ranges::any_of(by_default.steps, &step::is_chain))
    candidates.push_back({{"features", features}, {"chains", "none"}});
  if (candidates.size() == 1) return std::nullopt;

  std::string problems;
  for (const step& each : by_default.steps) problems += kernels::problem_name(each);
  return plan_problem{fmt::format("plan of {} steps from {}, digest {:.8}", by_default.steps.size(),
                                  by_default.steps.front().space, digest_of({problems})),
                      std::move(candidates)};
}

bool are_for_steps_apart(const kernel_choices& choices, const schedule& work, const std::string& core) {
  const auto is_known = [&](const step& each) { return choices.contains(problem_on_core(each, core)); };
  return std::ranges::any_of(work.steps, [&](const step& each) {
    return each.is_chain() && !is_known(each) && is_known(*each.producer) &&
           is_known(each.without_producer());
  });
}

plan_choice choice_of(const kernel_options& candidate, bool optimize) {
  return {candidate.at("features") == "blocked", optimize && !candidate.contains("chains")};
}

}  // namespace clinfer
