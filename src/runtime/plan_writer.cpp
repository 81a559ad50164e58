#include "runtime/plan_writer.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "core/errors.hpp"
#include "kernels/kernel_files.hpp"

namespace clinfer {
namespace {

// All but what the choice of a kernel decides.
step_info describe(const step& work, const plan& placed) {
  const bool multiplies = work.anchor && ops::role_of(*work.anchor) == ops::role::product;
  step_info info{.kernel = {},
                 .nodes = work.labels,
                 .format = name_of(arrangement_of(at_example(work.result.elements))),
                 .shape = work.result.elements.shape().example(),
                 .compute_type = multiplies ? work.product_type : work.result.type,
                 .operations = 0,
                 .bytes = work.bytes_moved()};
  std::set<std::size_t> sources;
  std::set<primitive_id> inputs;
  std::set<const operand*> results;
  for (const step* part : work.parts()) {
    results.insert(&part->result);
    const plan::slot& slot = placed.slots[part->result.slot];
    if (slot.kind == storage::owner::output) info.outputs.push_back(placed.info.outputs[slot.index].first);
    for (const std::string& label : part->labels) {
      if (part != &work && std::ranges::count(info.nodes, label) == 0) info.nodes.push_back(label);
    }
  }
  for (const operand* tensor : work.tensors()) {
    if (results.contains(tensor)) continue;
    const plan::slot& slot = placed.slots[tensor->slot];
    if (slot.kind == storage::owner::input) inputs.insert(placed.info.inputs[slot.index].first);
    for (const std::size_t writer : tensor->writers) {
      sources.insert(placed.stages[writer].first_launch + placed.stages[writer].launch_count - 1);
    }
  }
  info.sources.assign(sources.begin(), sources.end());
  info.inputs.assign(inputs.begin(), inputs.end());
  return info;
}

// NVIDIA's driver takes 0.4 microseconds of every launch for each buffer among its arguments. So a GPU's
// kernels reach all their tensors in the arena through the slot of the whole part.
step with_one_arena(step work, const plan& placed) {
  const auto whole_part_of = [&](const plan::slot& block) {
    return placed.slots.size() - placed.arena_parts.size() + block.index;
  };
  const auto relocate = [&](operand& tensor) {
    const plan::slot& own = placed.slots[tensor.slot];
    if (own.kind != storage::owner::arena) return;
    tensor.elements.offset += own.offset / static_cast<std::int64_t>(data_type_traits::size_of(tensor.type));
    tensor.slot = whole_part_of(own);
  };
  std::ranges::for_each(work.anchor_inputs, relocate);
  std::ranges::for_each(work.operands, relocate);
  relocate(work.result);
  for (step& each : work.siblings) each = with_one_arena(std::move(each), placed);
  if (work.producer) work.producer = std::make_shared<const step>(with_one_arena(*work.producer, placed));
  for (slot_offset* place : {&work.report, &work.tensor_maps}) {
    const plan::slot& own = placed.slots[place->slot];
    if (own.kind == storage::owner::arena) *place = {whole_part_of(own), own.offset + place->bytes};
  }
  return work;
}

// A CPU's compiler gains from knowing that tensors are apart, the user's kernel takes each by itself, and a
// library's offsets cannot follow the sizes as a slot's do.
bool keeps_slots(const kernels::candidate& chosen, const step& work, const device_caps& device) {
  const std::optional<kernels::matrix_core> core = chosen.core();
  return device.is_cpu() || (work.anchor && std::holds_alternative<custom>(*work.anchor)) ||
         (core && traits_of(*core).is_library);
}

// What a step's refused candidates suggest about the others, each of which would cost a build to try.
class refusal_pattern {
 public:
  explicit refusal_pattern(const device_info& device) : promised_local_bytes_(device.local_memory_bytes) {}

  void add(std::optional<kernels::matrix_core> core, const kernels::lowered_step& refused) {
    ++count_;
    if (core) ++by_core_[*core];
    has_large_ |= is_large(refused);
  }

  bool is_hopeless() const { return count_ >= most_for_a_step; }
  bool rules_out(std::optional<kernels::matrix_core> core) const {
    return core && by_core_.contains(*core) && by_core_.at(*core) >= most_for_a_core &&
           traits_of(*core).is_vendors;
  }
  bool rules_out(const kernels::lowered_step& lowered) const { return has_large_ && is_large(lowered); }

 private:
  static constexpr int most_for_a_core = 3;
  static constexpr int most_for_a_step = 12;

  // Whether it takes more local memory than the driver says that there is.
  bool is_large(const kernels::lowered_step& lowered) const {
    return std::ranges::any_of(lowered.launches, [&](const kernels::named_launch& each) {
      const auto* work = std::get_if<kernel_launch>(&each.work);
      return work != nullptr && std::cmp_greater(work->large_local_bytes, promised_local_bytes_);
    });
  }

  std::uint64_t promised_local_bytes_;
  int count_ = 0;
  std::map<kernels::matrix_core, int> by_core_;
  bool has_large_ = false;
};

}  // namespace

ranked_candidates rank_candidates(const step& work, const detail::program_state& program,
                                  const kernels::selector& selector, const kernel_choices& choices,
                                  std::vector<std::string>& notes) {
  std::vector<kernels::candidate> all = kernels::candidates_for(work, selector);
  std::string problem = problem_on_core(work, program.options.matrix_core);
  const std::optional<std::size_t> tuned =
      choices.contains(problem) ? find_choice(choices, problem, kernels::options_of(all), notes)
                                : std::nullopt;
  const auto wanted = all.begin() + static_cast<std::ptrdiff_t>(
                                        tuned.value_or(selector.choose ? selector.choose(work, all) : 0));
  std::rotate(all.begin(), wanted, wanted + 1);
  return {std::move(all), std::move(problem), tuned.has_value()};
}

plan_writer::plan_writer(detail::program_state& program, const kernel_choices& choices,
                         build_lessons& lessons, plan& result)
    : program_(program),
      cache_(detail::access::state(program.device)->kernels()),
      choices_(choices),
      lessons_(lessons),
      result_(result) {}

void plan_writer::write(const schedule& work) {
  for (const step& each : work.steps) add(each);
}

void plan_writer::add(const step& work) try {
  step_info info = describe(work, result_);
  auto [lowered, keys] = choose_and_lower(work, info);
  info.operations = lowered.operations;
  result_.stages.push_back({work, result_.launches.size(), lowered.launches.size()});
  result_.workspace_bytes = max_of(result_.workspace_bytes, lowered.workspace_bytes);
  result_.info.workspace_bytes = static_cast<std::uint64_t>(result_.workspace_bytes.example());
  result_.zeros_bytes = max_of(result_.zeros_bytes, lowered.zeros_bytes);
  result_.reads_seed |= lowered.reads_seed;
  for (auto key = keys.begin(); kernels::named_launch & each : lowered.launches) {
    info.kernel = std::move(each.name);
    result_.info.steps.push_back(info);
    if (&each != &lowered.launches.back()) result_.info.steps.back().outputs.clear();
    // Most sources repeat, so only one of each is kept.
    if (auto* kernel = std::get_if<kernel_launch>(&each.work))
      sources_.try_emplace(*key, kernel_source{kernel->source.entry, std::exchange(kernel->source.text, {})});
    result_.source_keys.push_back(std::move(*key++));
    result_.launches.push_back(std::move(each.work));
    result_.varying_numbers.push_back(std::move(each.varying));
    // A further launch only goes on with the work of the one before it.
    info.operations = info.bytes = 0;
    info.sources = {result_.launches.size() - 1};
    info.inputs.clear();
  }
} catch (const error&) {
  rethrow_in(fmt::format("\"{}\"", work.labels.empty() ? "" : work.labels.front()));
}

std::vector<std::string> plan_writer::unbuilt_kernels() const {
  std::vector<std::string> keys;
  for (const auto& [key, source] : sources_) {
    if (cache_.lacks(key, program_.options.binaries)) keys.push_back(key);
  }
  return keys;
}

bool plan_writer::build(const build_settings& settings) {
  build_custom_kernels(settings);
  std::vector<const kernel_source*> sources;
  sources.reserve(sources_.size());
  for (const auto& [key, source] : sources_) sources.push_back(&source);
  const auto built = cache_.build(sources, settings);
  if (std::ranges::count(built, nullptr) != 0) return false;
  for (auto next = built.begin(); const auto& [key, source] : sources_) result_.kernels[key] = *next++;

  for (std::size_t index = 0; index < result_.launches.size(); ++index) {
    const auto* work = std::get_if<kernel_launch>(&result_.launches[index]);
    const auto code = work != nullptr ? result_.kernels.at(result_.source_keys[index]) : nullptr;
    if (code && code->max_group_size() < work->group_size) {
      require<device_error>(code->max_group_size() > 0, "the device can run no work-group of a kernel");
      lessons_.selector.device.info.max_work_group_size = code->max_group_size();
      return false;
    }
    result_.commands.push_back({&result_.launches[index], code});
  }
  return true;
}

plan_writer::keyed_launches plan_writer::choose_and_lower(const step& work, step_info& info) {
  const kernels::selector& selector = lessons_.selector;
  const auto [candidates, problem, is_tuned] =
      rank_candidates(work, program_, selector, choices_, result_.info.notes);
  info.problem = problem;

  refusal_pattern pattern(selector.device.info);
  const std::string* first_refusal = nullptr;
  for (const kernels::candidate& next : candidates) {
    if (pattern.is_hopeless()) break;
    if (pattern.rules_out(next.core())) continue;
    keyed_launches tried = lower(next, work, info);
    if (pattern.rules_out(tried.lowered)) continue;
    const std::string* refusal = refusal_of(tried);
    if (refusal == nullptr) {
      info.is_tuned = is_tuned && first_refusal == nullptr;
      info.options = next.options;
      return tried;
    }
    if (first_refusal == nullptr) first_refusal = refusal;
    pattern.add(next.core(), tried.lowered);
    const std::string note =
        fmt::format(R"(the kernel "{}" is passed over, as the driver refused it: {})",
                    tried.lowered.launches.front().name, refusal->substr(0, refusal->find('\n')));
    if (std::ranges::count(result_.info.notes, note) == 0) result_.info.notes.push_back(note);
  }
  throw device_error(first_refusal != nullptr ? *first_refusal : "it has no kernel");
}

plan_writer::keyed_launches plan_writer::lower(const kernels::candidate& chosen, const step& work,
                                               step_info info) const {
  const device_caps& device = lessons_.selector.device;
  keyed_launches result{
      chosen.lower(keeps_slots(chosen, work, device) ? work : with_one_arena(work, result_), device), {}};
  info.options = chosen.options;
  for (kernels::named_launch& each : result.lowered.launches) {
    auto* kernel = std::get_if<kernel_launch>(&each.work);
    info.kernel = each.name;
    if (kernel != nullptr && program_.hooks.tamper) {
      kernel->source = kernels::with_files(kernel->source);
      program_.hooks.tamper(info, *kernel);
    }
    result.keys.push_back(kernel != nullptr ? cache_.key_of(kernel->source) : "");
  }
  return result;
}

const std::string* plan_writer::refusal_of(const keyed_launches& tried) const {
  for (const std::string& key : tried.keys) {
    if (const auto found = lessons_.refusals.find(key); found != lessons_.refusals.end())
      return &found->second;
  }
  return nullptr;
}

// Before the library's own kernels, so that a failure is known to be the user's.
void plan_writer::build_custom_kernels(build_settings settings) {
  settings.refusals = nullptr;
  settings.uses_builders = false;
  for (std::size_t index = 0; index < result_.launches.size(); ++index) {
    const auto* work = std::get_if<kernel_launch>(&result_.launches[index]);
    if (work == nullptr || !work->users_range) continue;
    try {
      cache_.build(std::array<const kernel_source*, 1>{&sources_.at(result_.source_keys[index])}, settings);
    } catch (const device_error& failure) {
      fail("custom \"{}\": {}", result_.info.steps[index].nodes.at(0), failure.what());
    }
  }
}

}  // namespace clinfer
