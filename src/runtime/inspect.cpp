#include "clinfer/inspect.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/errors.hpp"
#include "runtime/input_checks.hpp"
#include "runtime/network_state.hpp"

namespace clinfer {

std::vector<std::string> get_pass_names() {
  return passes::pass_names();
}

std::string get_ir(const engine& device, const topology& description,
                   const std::map<primitive_id, memory>& inputs, const build_options& options,
                   std::string_view after_pass) {
  const std::vector<std::string> names = get_pass_names();
  const auto last = after_pass.empty() ? names.end() - 1 : std::ranges::find(names, after_pass);
  require(last != names.end(), "there is no pass \"{}\"; the passes are {}", after_pass,
          fmt::join(names, ", "));
  std::string text;
  const auto keep_listing = [&](std::string_view pass, const std::function<std::string()>& listing) {
    if (std::ranges::find(names, pass) <= last) text = listing();
  };
  const program sketch =
      make_program(device, description, options,
                   {.skips_self_checks = true, .uploads_weights = false, .observer = keep_listing});

  detail::program_state& owner = *detail::access::state(sketch);
  plan_key key{{}, owner.outputs};
  for (std::size_t index = 0; index < owner.inputs.size(); ++index) {
    const primitive_id& id = owner.input_ids[index];
    const std::optional<memory> data = inputs.contains(id) ? std::optional(inputs.at(id)) : std::nullopt;
    if (data) check_input(id, owner.inputs[index], data->get_layout());
    key.inputs.push_back(plan_input_of(owner, index, data));
  }
  const plan sketched = sketch_plan(owner, key, plan_kind::general);
  if (sketched.kind != plan_kind::general) return text;
  for (const std::string& guard : sketched.symbols->guards()) text += fmt::format("guard {}\n", guard);
  return text;
}

std::vector<std::vector<passed_over_kernel>> explain_kernels(network& runner) {
  runner.prepare();
  const detail::network_state& state = *detail::access::state(runner);
  const plan& present = *state.present;
  std::vector<std::vector<passed_over_kernel>> lists(present.info.steps.size());
  for (const plan::stage& stage : present.stages) {
    lists[stage.first_launch] = kernels::explain(stage.work, detail::access::state(state.compiled)->selector,
                                                 present.info.steps[stage.first_launch].options);
  }
  return lists;
}

}  // namespace clinfer
